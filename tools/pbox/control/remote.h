/* SPDX-License-Identifier: GPL-2.0 */
/* A client's request to a session's Supervisor.  These block, and raise no SIGPIPE. */
#ifndef PBOX_CONTROL_REMOTE_H
#define PBOX_CONTROL_REMOTE_H

#include "control/protocol.h"
#include "session/record.h"

/**
 * struct remote - a connection, good for one request
 * @record: the session's, opened; not loaded unless the Supervisor was missed
 * @fd: the socket; when poll() finds it readable, remote_receive() has work
 * @pid: the Supervisor's
 */
struct remote {
	struct record record;
	int fd;
	pid_t pid;
};

#define REMOTE_INIT	{ .record = RECORD_INIT, .fd = -1 }
#define REMOTE_MESSAGE	1

/*
 * @session is a name or an id.  A session that has stopped is ESHUTDOWN, and one
 * whose Supervisor died EOWNERDEAD, here or later.  Close @remote whatever the result.
 */
int remote_open(const char *session, struct remote *remote, struct pb_error *err);
/* The Supervisor then cancels the request, if it has not ended. */
void remote_close(struct remote *remote);

/* These two consume an object. */
int remote_request(struct remote *remote, const char *name, json_t *fields, const int *fds,
		   unsigned int nr_fds, struct pb_error *err);
int remote_send(struct remote *remote, json_t *message, struct pb_error *err);
/* Gives the reply and 0, or a message and REMOTE_MESSAGE; or fails, as the request did. */
int remote_receive(struct remote *remote, json_t **object, struct pb_error *err);

/* Stops the session if it runs, waits until it has, and loads @record; it may be unsealed. */
int remote_stop(const char *session, struct record *record, struct pb_error *err);

/* From open to close, for a request that has no messages.  Drop @reply. */
int remote_call(const char *session, const char *name, json_t *fields, const int *fds,
		unsigned int nr_fds, json_t **reply, struct pb_error *err);

#endif /* PBOX_CONTROL_REMOTE_H */
