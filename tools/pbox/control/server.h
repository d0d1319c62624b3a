/* SPDX-License-Identifier: GPL-2.0 */
/* The Supervisor's side of the control socket. */
#ifndef PBOX_CONTROL_SERVER_H
#define PBOX_CONTROL_SERVER_H

#include "session/session.h"

struct server;

int server_open(struct session *session, struct server **server, struct pb_error *err);
/*
 * Refuses further work, ends the forwards, cancels the calls, and runs the loop until
 * those left only linger.
 */
void server_drain(struct server *server);
/*
 * After that, once the session is sealed or @failure has kept it from that: runs the
 * loop until every call has ended, and removes the socket.  Takes NULL.
 */
void server_close(struct server *server, const struct pb_error *failure);

#endif /* PBOX_CONTROL_SERVER_H */
