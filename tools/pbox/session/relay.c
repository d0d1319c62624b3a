// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/relay.h"
#include "session/session.h"

#define BACKGROUND_RETRY	(200 * MSEC)

/*
 * Only one side is waited on at a time, so a stalled reader stalls the writer
 * and no more than a buffer is ever kept.
 */
struct relay {
	struct session *session;
	unsigned int command;
	const char *stream;
	bool started;
	int pipe;
	struct event *on_pipe;

	struct sink *to;	/* output only */

	int from;		/* input only, as are the next three */
	struct event *on_from;
	struct event *retry;
	size_t start, end;	/* what of @buffer is yet to be written */

	uint64_t offset;	/* bytes recorded, those in @blob included */
	struct evidence_blob *blob;
	size_t blob_len;
	char buffer[RELAY_BUFFER_SIZE];
};

static void note(struct relay *relay, size_t len, json_t *fields)
{
	xjson_set(fields, "command", json_integer(relay->command));
	xjson_set(fields, "stream", json_string(relay->stream));
	xjson_set(fields, "offset", json_integer((json_int_t)(relay->offset - len)));
	xjson_set(fields, "length", json_integer((json_int_t)len));
	session_note(relay->session, relay->to ? "output" : "input", fields);
}

static void finish_blob(struct relay *relay)
{
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;

	if (!relay->blob)
		return;
	if (evidence_blob_finish(relay->blob, hash, &err))
		session_fail(relay->session, &err);
	else
		note(relay, relay->blob_len, json_pack("{ss}", "blob", hash));
	relay->blob = NULL;
	relay->blob_len = 0;
}

static void record(struct relay *relay, const char *data, size_t len)
{
	struct pb_error err;

	relay->offset += len;
	if (relay->offset <= RELAY_INLINE_MAX) {
		note(relay, len, evidence_with_bytes(json_object(), "data", data, len));
		return;
	}
	if ((!relay->blob && evidence_blob_open(relay->session->evidence, &relay->blob, &err)) ||
	    evidence_blob_write(relay->blob, data, len, &err)) {
		session_fail(relay->session, &err);
		return;
	}
	relay->blob_len += len;
	if (relay->blob_len > RELAY_BLOB_MAX - RELAY_BUFFER_SIZE)
		finish_blob(relay);
}

static void shut(struct relay *relay)
{
	event_drop(&relay->on_pipe);
	event_drop(&relay->on_from);
	event_drop(&relay->retry);
	close_fd(&relay->pipe);
	close_fd(&relay->from);
	if (relay->to)
		relay->to->emptied = NULL;
}

static void resume_input(evutil_socket_t fd, short what, void *arg)
{
	struct relay *relay = arg;

	event_add(relay->on_from, NULL);
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct relay *relay = arg;
	ssize_t got = read(fd, relay->buffer, sizeof(relay->buffer));
	int code = got < 0 ? errno : 0;
	struct pb_error err;

	if (got > 0) {
		relay->start = 0;
		relay->end = got;
		event_add(relay->on_pipe, NULL);
	} else if (code == EAGAIN || code == EINTR) {
		event_add(relay->on_from, NULL);
	} else if (code == EIO && tcgetpgrp(fd) > 0) {
		/* In the background, what is typed is for someone else. */
		timer_start(relay->retry, BACKGROUND_RETRY);
	} else {
		/* The command would take a failed read for the end of its input. */
		if (code && lseek(fd, 0, SEEK_CUR) >= 0 && code != EBADF) {
			pb_fail(&err, code, "cannot read standard input: %s", strerror(code));
			session_fail(relay->session, &err);
		}
		shut(relay);
	}
}

static void on_pipe_room(evutil_socket_t fd, short what, void *arg)
{
	struct relay *relay = arg;
	ssize_t put = write(fd, relay->buffer + relay->start, relay->end - relay->start);

	if (put < 0 && errno != EAGAIN) {
		shut(relay);
		return;
	}
	if (put > 0) {
		record(relay, relay->buffer + relay->start, put);
		relay->start += put;
	}
	event_add(relay->start < relay->end ? relay->on_pipe : relay->on_from, NULL);
}

static ssize_t pass_output(struct relay *relay)
{
	ssize_t got = read(relay->pipe, relay->buffer, sizeof(relay->buffer));

	if (got > 0) {
		record(relay, relay->buffer, got);
		sink_write(relay->to, relay->buffer, got);
	}
	return got;
}

/* No more than is there now: a child left behind could write for ever. */
static void pass_rest(struct relay *relay)
{
	int left = 0;

	if (relay->pipe < 0 || ioctl(relay->pipe, FIONREAD, &left))
		return;
	for (ssize_t got; left > 0 && (got = pass_output(relay)) > 0;)
		left -= (int)got;
}

static void resume_output(void *arg)
{
	struct relay *relay = arg;

	if (!relay->to->error) {
		event_add(relay->on_pipe, NULL);
		return;
	}
	/* The command then meets a closed pipe, as it would have without pbox. */
	pass_rest(relay);
	shut(relay);
}

static void on_output(evutil_socket_t fd, short what, void *arg)
{
	struct relay *relay = arg;
	ssize_t got = pass_output(relay);

	if (!got || (got < 0 && errno != EAGAIN))
		shut(relay);
	else if (!sink_backlog(relay->to))
		resume_output(relay);
}

static struct relay *relay_new(struct session *session, unsigned int command, const char *stream,
			       int ours, int *end)
{
	struct relay *relay;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return NULL;
	/* Any user inside may then open it again, as /dev/stdout. */
	fchmod(ends[0], 0666);
	fcntl(ends[ours], F_SETFL, O_NONBLOCK);
	*end = ends[!ours];

	relay = xnew(struct relay);
	relay->session = session;
	relay->command = command;
	relay->stream = stream;
	relay->pipe = ends[ours];
	relay->from = -1;
	return relay;
}

int relay_input(struct session *session, unsigned int command, int from, struct relay **relay,
		int *end, struct pb_error *err)
{
	struct event_base *base = session->loop->base;
	struct relay *input = relay_new(session, command, "stdin", 1, end);

	*relay = input;
	if (!input)
		return pb_fail_errno(err, "cannot make a pipe");
	/* A terminal has other readers, which may take what poll() saw. */
	if (isatty(from))
		input->from = reopen_nonblocking(from, O_RDONLY);
	if (input->from < 0)
		input->from = fcntl(from, F_DUPFD_CLOEXEC, 0);
	if (input->from < 0)
		return pb_fail_errno(err, "cannot use standard input");
	input->on_from = must(event_new(base, input->from, EV_READ, on_input, input));
	input->on_pipe = must(event_new(base, input->pipe, EV_WRITE, on_pipe_room, input));
	input->retry = must(evtimer_new(base, resume_input, input));
	return 0;
}

int relay_output(struct session *session, unsigned int command, const char *stream,
		 struct sink *to, struct relay **relay, int *end, struct pb_error *err)
{
	struct event_base *base = session->loop->base;
	struct relay *output = relay_new(session, command, stream, 0, end);

	*relay = output;
	if (!output)
		return pb_fail_errno(err, "cannot make a pipe");
	output->to = to;
	output->on_pipe = must(event_new(base, output->pipe, EV_READ, on_output, output));
	return 0;
}

void relay_start(struct relay *relay)
{
	relay->started = true;
	if (relay->to) {
		relay->to->emptied = resume_output;
		relay->to->arg = relay;
	}
	event_add(relay->to ? relay->on_pipe : relay->on_from, NULL);
}

void relay_close(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->to && relay->started)
		pass_rest(relay);
	shut(relay);
	finish_blob(relay);
	free(relay);
}
