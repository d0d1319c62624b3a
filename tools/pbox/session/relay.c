// SPDX-License-Identifier: GPL-2.0
#include <sys/ioctl.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/relay.h"

/* More than a pseudo-terminal holds.  FIONREAD sees only a part of that. */
#define TERMINAL_QUEUE_MAX	(128 << 10)

/*
 * Only one side is waited on at a time, so a stalled reader stalls the writer
 * and no more than a buffer is ever kept.
 */
struct relay {
	LIST_ENTRY(relay) link;
	struct tape tape;
	bool started;
	int fd;
	struct event *on_output;
	struct sink *to;	/* NULL in the background */
	void (*broken)(void *arg);
	void *arg;
	uint64_t background_len;
};

static void shut(struct relay *relay)
{
	event_drop(&relay->on_output);
	close_fd(&relay->fd);
	if (relay->to)
		relay->to->emptied = NULL;
}

static void keep_background(struct relay *relay, const char *data, size_t len)
{
	uint64_t before = relay->background_len;

	relay->background_len += len;
	if (before >= RELAY_BACKGROUND_MAX)
		return;
	if (relay->background_len < RELAY_BACKGROUND_MAX) {
		tape_write(&relay->tape, data, len);
		return;
	}
	tape_write(&relay->tape, data, RELAY_BACKGROUND_MAX - before);
	tape_flush(&relay->tape);
}

/* Returns how many bytes there were, or -1 if no more can come. */
static ssize_t pass(struct relay *relay)
{
	char buffer[RELAY_BUFFER_SIZE];
	ssize_t got = read(relay->fd, buffer, sizeof(buffer));

	if (got <= 0)
		return got < 0 && errno == EAGAIN ? 0 : -1;
	if (relay->to) {
		tape_write(&relay->tape, buffer, got);
		sink_write(relay->to, buffer, got);
	} else {
		keep_background(relay, buffer, got);
	}
	return got;
}

/* One read more than is there now, as a child could write for ever.  False if none can. */
static bool pass_rest(struct relay *relay)
{
	int left = TERMINAL_QUEUE_MAX;
	ssize_t got;

	if (relay->fd < 0 || (!isatty(relay->fd) && ioctl(relay->fd, FIONREAD, &left)))
		return false;
	do {
		got = pass(relay);
		left -= (int)got;
	} while (got > 0 && left >= 0);
	return got >= 0;
}

static void free_relay(struct relay *relay)
{
	shut(relay);
	tape_flush(&relay->tape);
	free(relay);
}

static void leave_background(struct relay *relay)
{
	struct tape *tape = &relay->tape;

	if (relay->background_len > RELAY_BACKGROUND_MAX) {
		session_unreplayable(tape->session, "some background output was discarded");
		session_note(tape->session, "discarded",
			     json_pack("{si,ss,sI}", "command", tape->number,
				       "stream", tape->stream, "length",
				       (json_int_t)(relay->background_len - RELAY_BACKGROUND_MAX)));
	}
	LIST_REMOVE(relay, link);
	tape->session->nr_background--;
	free_relay(relay);
}

static void resume(void *arg)
{
	struct relay *relay = arg;

	if (!relay->to || !relay->to->error) {
		event_add(relay->on_output, NULL);
		return;
	}
	/* The command then meets a closed pipe, as it would have without pbox. */
	session_unreplayable(relay->tape.session, "the reader of a command's output went away");
	pass_rest(relay);
	shut(relay);
	if (relay->broken)
		relay->broken(relay->arg);
}

static void on_output(evutil_socket_t fd, short what, void *arg)
{
	struct relay *relay = arg;
	bool ended = pass(relay) < 0;

	if (ended && !relay->to)
		leave_background(relay);
	else if (ended)
		shut(relay);
	else if (!relay->to || !sink_backlog(relay->to))
		resume(relay);
}

struct relay *relay_new(struct session *session, unsigned int command, const char *stream, int fd,
			struct sink *to)
{
	struct relay *relay = xnew(struct relay);

	relay->tape = (struct tape) {
		.session = session,
		.type = "output",
		.number = command,
		.stream = stream,
	};
	relay->fd = fd;
	relay->to = to;
	relay->on_output = must(event_new(session->loop->base, fd, EV_READ, on_output, relay));
	return relay;
}

void relay_on_break(struct relay *relay, void (*broken)(void *arg), void *arg)
{
	relay->broken = broken;
	relay->arg = arg;
}

void relay_start(struct relay *relay)
{
	relay->started = true;
	relay->to->emptied = resume;
	relay->to->arg = relay;
	event_add(relay->on_output, NULL);
}

uint64_t relay_passed(const struct relay *relay)
{
	return relay ? relay->tape.offset : 0;
}

bool relay_drain(struct relay *relay)
{
	uint64_t before = relay_passed(relay);

	if (relay && relay->started)
		pass_rest(relay);
	return relay_passed(relay) > before;
}

void relay_finish(struct relay *relay)
{
	struct session *session;

	if (!relay)
		return;
	if (!relay->started || !pass_rest(relay)) {
		free_relay(relay);
		return;
	}
	session = relay->tape.session;
	tape_flush(&relay->tape);
	relay->tape.background = true;
	relay->to->emptied = NULL;
	relay->to = NULL;
	LIST_INSERT_HEAD(&session->background, relay, link);
	session->nr_background++;
	resume(relay);
}

void relay_close_background(struct session *session)
{
	for (struct relay *next = LIST_FIRST(&session->background), *relay; (relay = next);) {
		next = LIST_NEXT(relay, link);
		pass_rest(relay);
		leave_background(relay);
	}
}
