/* SPDX-License-Identifier: GPL-2.0 */
/* A stream of the caller's, written without ever blocking the loop or changing its flags. */
#ifndef PBOX_SINK_H
#define PBOX_SINK_H

#include <event2/buffer.h>

#include "session/loop.h"

/**
 * struct sink - where output goes
 * @fd: a descriptor of the sink's own
 * @is_socket: it takes MSG_DONTWAIT
 * @burst: the most that one write takes without blocking, once poll() allows it
 * @queue: what is yet to be written
 * @event: waits for room
 * @error: the errno that ended it, after which bytes are dropped; or 0
 * @emptied: called when @queue has become empty, by writing or by @error
 * @arg: for @emptied
 * @raw: it may be a terminal in raw mode, where a notice must end in CR LF
 * @notified: it is in a session's list of those that get notices
 * @link: in that list
 */
struct sink {
	int fd;
	bool is_socket;
	size_t burst;
	struct evbuffer *queue;
	struct event *event;
	int error;
	void (*emptied)(void *arg);
	void *arg;
	bool raw;
	bool notified;

	LIST_ENTRY(sink) link;
};

int sink_open(struct sink *sink, struct loop *loop, int fd, struct pb_error *err);
/* Takes a zeroed sink. */
void sink_close(struct sink *sink);
void sink_write(struct sink *sink, const void *data, size_t len);
/* A line of pbox's own.  The text is escaped. */
void sink_notice(struct sink *sink, const char *text);
size_t sink_backlog(const struct sink *sink);

/* A non-blocking descriptor of its own for the pipe or terminal at @fd, or -1. */
int reopen_nonblocking(int fd, int mode);

#endif /* PBOX_SINK_H */
