/* SPDX-License-Identifier: GPL-2.0 */
/* A command's stdout or stderr, whose bytes are recorded as they pass. */
#ifndef PBOX_RELAY_H
#define PBOX_RELAY_H

#include "session/tape.h"

#define RELAY_BUFFER_SIZE	(64 << 10)
/* So much is recorded of what a command's children write after its end.  The rest is counted. */
#define RELAY_BACKGROUND_MAX	(1 << 20)

struct relay;

/* Takes @fd, which must not block: the Supervisor's end of a pipe, or a terminal's master. */
struct relay *relay_new(struct session *session, unsigned int command, const char *stream, int fd,
			struct sink *to);
/* @broken hears that the sink has failed, and that @fd is closed. */
void relay_on_break(struct relay *relay, void (*broken)(void *arg), void *arg);
/* Nothing passes before this, so a runtime's own complaints are not taken for output. */
void relay_start(struct relay *relay);
/* How many bytes have passed.  Takes NULL. */
uint64_t relay_passed(const struct relay *relay);
/* Passes on what is there now, however full the sink is.  False if nothing passes.  Takes NULL. */
bool relay_drain(struct relay *relay);
/*
 * For the command's end: passes on what is there now, and lets go of the sink.
 * While a child holds the stream, the session goes on reading it.  Takes NULL.
 */
void relay_finish(struct relay *relay);
/* Completes the record of such streams, for a session that has no processes left. */
void relay_close_background(struct session *session);

#endif /* PBOX_RELAY_H */
