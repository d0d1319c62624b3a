/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What all of pbox-proxy shares.  It has one thread.  A callback only notes what happened and
 * wakes its connection, whose turn does the work and is the one place where anything is freed.
 */
#ifndef PBOX_PROXY_H
#define PBOX_PROXY_H

#include <event2/event.h>

#include "broker/channel.h"
#include "proxy/parse/secret.h"
#include "session/alloc.h"

struct proxy {
	struct event_base *base;
	struct secrets *secrets;
	bool replay;
};

extern struct proxy proxy;

/*
 * Sends to the Supervisor, waiting for room, and drops the message's JSON.  Returns false if the
 * message is too large; if the Supervisor is gone it exits.
 */
bool proxy_send(struct message *message);
bool proxy_tell(enum message_type type, uint64_t id, json_t *json);

/* Runs @wake's callback before the loop next waits; or after the others have had a turn. */
void wake_now(struct event *wake);
void wake_soon(struct event *wake);

#endif /* PBOX_PROXY_H */
