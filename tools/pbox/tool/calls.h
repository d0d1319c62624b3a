/* SPDX-License-Identifier: GPL-2.0 */
/* The tools that a Harness starts: one for each connection, on any stream socket. */
#ifndef PBOX_TOOL_CALLS_H
#define PBOX_TOOL_CALLS_H

#include "session/session.h"

#define CALLS_MAX	32

/* Takes @fd.  It is session->tool_caller wherever the evidence is kept. */
void calls_serve(struct session *session, int fd);
/* Outside the loop's callbacks: ends every call, waits for the tools, and takes no more. */
void calls_drain(struct session *session);
void calls_close(struct session *session);

/*
 * For a replay, in which each command must get its recorded number.  A call then waits to be
 * admitted, and has a copy of @granted in the place of the session's settings.
 */
void calls_hold(struct session *session, const struct exec_config *granted);
/* Starts the oldest that waits with these words, or for NULL with any.  False if none does. */
bool calls_admit(struct session *session, char *const *argv);
/* Starts those that wait, and holds no more. */
void calls_release(struct session *session);

#endif /* PBOX_TOOL_CALLS_H */
