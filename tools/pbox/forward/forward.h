/* SPDX-License-Identifier: GPL-2.0 */
/* Ports of the host's loopback that lead into a session's sandbox. */
#ifndef PBOX_FORWARD_H
#define PBOX_FORWARD_H

#include "session/session.h"

/* Of a session.  Further connections wait to be accepted until one has ended. */
#define FORWARDS_MAX		64
#define FORWARD_CONNECTIONS_MAX	256

/* A non-blocking TCP socket in the network of a sandbox on this kernel; or -1 and errno. */
int forwards_socket(struct session *session, int family);
/* That of the connection @number, or NULL if it is not open. */
struct tunnel *forwards_find(const struct session *session, uint64_t number);

/*
 * Closes the ports, and resets and records the connections.  It comes before the sandbox's
 * servers are killed, whose last sockets would tell a client that it had been sent everything.
 */
void forwards_stop(struct session *session);
/* For a session that had a connection: says so where the tier has said that sends were held. */
void forwards_qualify(struct guarantees *all);

#endif /* PBOX_FORWARD_H */
