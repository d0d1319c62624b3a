// SPDX-License-Identifier: GPL-2.0
#include <event2/buffer.h>
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/session.h"
#include "telemetry/notes.h"
#include "telemetry/tasks.h"
#include "text.h"

#define READ_SIZE	(32 << 10)
/* Only a longer line is stored as a blob, since a folder has room for few files. */
#define INLINE_MAX	(64 << 10)

struct notes {
	LIST_HEAD(, note_stream) streams;
	unsigned int count;
	size_t pending;
	uint64_t lost, tool_calls;
	bool inside, outside;
};

static json_t *origin_of(const struct note_stream *stream)
{
	struct notes *notes = stream->session->notes;

	notes->outside |= !stream->command;
	if (!stream->command)
		return must(json_pack("{ss}", "from", "outside"));
	return must(json_pack("{ss,si}", "from", "inside", "command", stream->command));
}

static void add_blob(struct session *session, json_t *fields, const char *line, size_t len)
{
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	if (evidence_put_blob(session->evidence, line, len, hash, &err))
		session_fail(session, &err);
	xjson_set(fields, "blob", json_string(hash));
	xjson_set(fields, "length", json_integer((json_int_t)len));
}

static void add_raw(json_t *fields, const char *line, size_t len)
{
	xjson_set(fields, "raw", evidence_text(line, len));
	xjson_set(fields, "length", json_integer((json_int_t)len));
}

/* @line is NULL if it was too long to keep. */
static void refuse(struct note_stream *stream, const char *line, size_t len, struct pb_error *why)
{
	json_t *fields = origin_of(stream);

	xjson_set(fields, "line", json_integer((json_int_t)stream->lines));
	xjson_set(fields, "reason", evidence_text(why->text, strlen(why->text)));
	/* A task that found no room ran all the same, and is in no figure. */
	if (!line || why->code == ENOSPC)
		stream->session->notes->lost++;
	if (line && len > INLINE_MAX) {
		add_blob(stream->session, fields, line, len);
	} else if (line) {
		xjson_set(fields, "length", json_integer((json_int_t)len));
		fields = evidence_with_bytes(fields, "data", line, len);
	}
	session_note(stream->session, "note_refused", fields);
	pb_context(why, "line %" PRIu64, stream->lines);
	if (stream->refused)
		stream->refused(stream, why);
}

static void take_line(struct note_stream *stream, const char *line, size_t len)
{
	__cleanup(note_free) struct note note = {};
	struct session *session = stream->session;
	struct pb_error err = {};
	size_t blank = 0;
	json_t *fields;

	if (stream->lines == 1 && len >= strlen(PB_UTF8_MARK) &&
	    !memcmp(line, PB_UTF8_MARK, strlen(PB_UTF8_MARK)))
		blank = strlen(PB_UTF8_MARK);
	while (blank < len && line[blank] && strchr(" \t\r", line[blank]))
		blank++;
	if (blank == len)
		return;
	if (note_parse(line + blank, len - blank, &note, &err) ||
	    tasks_take(session, &note, &err)) {
		refuse(stream, line, len, &err);
		return;
	}

	fields = origin_of(stream);
	xjson_set(fields, "kind", json_string(note_kind_name(note.kind)));
	if (note.task)
		xjson_set(fields, "task", json_string(note.task));
	if (len > INLINE_MAX)
		add_blob(session, fields, line + blank, len - blank);
	else if (note.exact)
		xjson_set(fields, "data", json_incref(note.data));
	else
		add_raw(fields, line + blank, len - blank);
	session_note(session, "note", fields);
	stream->recorded++;
	session->notes->tool_calls += note.kind == NOTE_TOOL_CALL;
}

static void drop_line(struct note_stream *stream)
{
	size_t len = evbuffer_get_length(stream->line);

	stream->session->notes->pending -= len;
	evbuffer_drain(stream->line, len);
}

static void end_line(struct note_stream *stream)
{
	size_t len = evbuffer_get_length(stream->line);
	struct pb_error err = {};

	stream->lines++;
	if (stream->overlong) {
		pb_fail(&err, E2BIG, "it is lost: a line has up to %d MiB, and all at once %d",
			NOTE_LINE_MAX >> 20, NOTES_PENDING_MAX >> 20);
		refuse(stream, NULL, 0, &err);
	} else if (len) {
		take_line(stream, must(evbuffer_pullup(stream->line, -1)), len);
	}
	drop_line(stream);
	stream->overlong = false;
}

static void add_to_line(struct note_stream *stream, const char *data, size_t len)
{
	struct notes *notes = stream->session->notes;

	stream->overlong |= evbuffer_get_length(stream->line) + len > NOTE_LINE_MAX ||
			    notes->pending + len > NOTES_PENDING_MAX;
	if (stream->overlong) {
		drop_line(stream);
		return;
	}
	must(evbuffer_add(stream->line, data, len) ? NULL : stream);
	notes->pending += len;
}

/* Returns how many bytes there were, or -1 if no more can come. */
static ssize_t read_some(struct note_stream *stream)
{
	char buffer[READ_SIZE], *rest = buffer;
	ssize_t got = read(stream->fd, buffer, sizeof(buffer));

	if (got <= 0)
		return got < 0 && errno == EAGAIN ? 0 : -1;
	for (char *end; (end = memchr(rest, '\n', buffer + got - rest)); rest = end + 1) {
		add_to_line(stream, rest, end - rest);
		end_line(stream);
	}
	add_to_line(stream, rest, buffer + got - rest);
	return got;
}

/* No more than is there now, as a writer could go on for ever. */
static void read_rest(struct note_stream *stream)
{
	ssize_t got = 1;
	int left = 0;

	for (ioctl(stream->fd, FIONREAD, &left); left > 0 && got > 0; left -= (int)got)
		got = read_some(stream);
}

static void close_stream(struct note_stream *stream)
{
	LIST_REMOVE(stream, link);
	stream->session->notes->count--;
	event_drop(&stream->on_input);
	evbuffer_free(stream->line);
	close_fd(&stream->fd);
	if (stream->ended)
		stream->ended(stream);
}

void note_stream_end(struct note_stream *stream)
{
	read_rest(stream);
	if (stream->overlong || evbuffer_get_length(stream->line))
		end_line(stream);
	close_stream(stream);
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	if (read_some(arg) < 0)
		note_stream_end(arg);
}

int note_stream_open(struct note_stream *stream, struct session *session, int fd,
		     struct pb_error *err)
{
	struct notes *notes = session->notes ?: xnew(struct notes);

	session->notes = notes;
	if (notes->count == NOTES_STREAMS_MAX)
		return pb_fail(err, EMFILE, "%d streams of notes are open; end one first",
			       NOTES_STREAMS_MAX);
	if (fcntl(fd, F_GETPIPE_SZ) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK))
		return pb_fail_errno(err, "cannot read notes from a pipe");
	stream->session = session;
	stream->fd = fd;
	stream->line = must(evbuffer_new());
	stream->on_input = must(event_new(session->loop->base, fd, EV_READ | EV_PERSIST, on_input,
					  stream));
	event_add(stream->on_input, NULL);
	LIST_INSERT_HEAD(&notes->streams, stream, link);
	notes->count++;
	return 0;
}

static void free_channel(struct note_stream *stream)
{
	free(stream);
}

int notes_channel(struct session *session, unsigned int command, struct pb_error *err)
{
	struct note_stream *stream;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(err, "cannot make a pipe for notes");
	stream = xnew(struct note_stream);
	stream->command = command;
	stream->ended = free_channel;
	if (!note_stream_open(stream, session, ends[0], err)) {
		session->notes->inside = true;
		return ends[1];
	}
	free(stream);
	close(ends[0]);
	close(ends[1]);
	return -err->code;
}

static void visit_streams(struct notes *notes, void (*act)(struct note_stream *stream))
{
	struct note_stream *next = notes ? LIST_FIRST(&notes->streams) : NULL;

	for (struct note_stream *stream; (stream = next);) {
		next = LIST_NEXT(stream, link);
		act(stream);
	}
}

void notes_drain(struct session *session)
{
	visit_streams(session->notes, read_rest);
}

/* A Harness can also run a tool by itself, and only its notes tell of that. */
static void check_tool_calls(struct session *session)
{
	uint64_t reported = session->notes->tool_calls;
	struct guarantees *all = &session->guarantees;
	json_int_t ran = 0;

	json_unpack(session->resource, "{s{s{sI}}}", "roles", "tool", "sub_sandboxes", &ran);
	if (all->of[GUARANTEE_TOOL_SUB_SANDBOX].held && reported > (uint64_t)ran)
		guarantee_set(all, GUARANTEE_TOOL_SUB_SANDBOX, false,
			      "of %" PRIu64 " calls that the Harness reported, %lld had a sub-sandbox",
			      reported, ran);
}

void notes_finish(struct session *session)
{
	struct guarantees *all = &session->guarantees;
	struct notes *notes = session->notes;

	if (!notes)
		return;
	visit_streams(notes, note_stream_end);
	check_tool_calls(session);
	if (notes->lost && all->of[GUARANTEE_NO_LOST_EVENTS].held)
		guarantee_set(all, GUARANTEE_NO_LOST_EVENTS, false,
			      "%" PRIu64 " of the Harness's notes were beyond a limit", notes->lost);
	if (notes->outside)
		guarantee_set(all, GUARANTEE_HARNESS_INSIDE, false,
			      "a Harness reported from outside, by 'pbox note'");
}

const char *notes_source(const struct session *session)
{
	const struct notes *notes = session->notes;

	if (!notes || (!notes->inside && !notes->outside))
		return NULL;
	if (notes->inside && notes->outside)
		return "both";
	return notes->inside ? "inside" : "outside";
}

void notes_close(struct session *session)
{
	visit_streams(session->notes, close_stream);
	free(session->notes);
	session->notes = NULL;
}
