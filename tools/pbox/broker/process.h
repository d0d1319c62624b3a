/* SPDX-License-Identifier: GPL-2.0 */
/* pbox-proxy as a child of the Supervisor, which never waits for it to read. */
#ifndef PBOX_PROCESS_H
#define PBOX_PROCESS_H

#include "broker/channel.h"
#include "session/loop.h"

#define PROXY_PROGRAM	"pbox-proxy"

struct parcel;

/**
 * struct process - the proxy
 * @child: the process
 * @socket: the channel; -1 before the start and after the end
 * @log: a pipe with what it says on stderr
 * @readable: reads @socket
 * @writable: sends @parcels
 * @parcels: messages that did not fit, the oldest first
 * @nr_parcels: how many
 * @received: gets each message, which lasts until it returns
 * @lost: is told once that the channel has ended, and why; but not during process_stop()
 */
struct process {
	struct child child;
	int socket;
	int log;
	struct event *readable, *writable;
	STAILQ_HEAD(, parcel) parcels;
	unsigned int nr_parcels;
	void (*received)(struct process *process, struct message *message);
	void (*lost)(struct process *process, const struct pb_error *why);
};

#define PROCESS_INIT	{ .socket = -1, .log = -1 }

/* The one beside this program.  Free it. */
int process_find(char **program, struct pb_error *err);
int process_start(struct process *process, struct loop *loop, const char *program,
		  struct pb_error *err);
/* Consumes the message's JSON, and no descriptor.  A failure comes to @lost later. */
void process_send(struct process *process, struct message *message);
/* Takes what it has still to say, and waits for its end.  Repeatable. */
void process_stop(struct process *process, struct loop *loop);

#endif /* PBOX_PROCESS_H */
