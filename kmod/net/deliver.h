/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Delivery
 *
 * A caller that blocks waits for its hold and then transmits it.  Any other hold
 * is deferred: the call returns, and the flow's work transmits it or reports the
 * failure on the socket.  shutdown() and close() take effect after those.
 */
#ifndef _PBOX_NET_DELIVER_H
#define _PBOX_NET_DELIVER_H

#include <linux/in.h>

#include "flow.h"

/**
 * struct pbox_send - how to transmit a hold; its private part
 * @node: among the flow's ready or parked sends, or empty
 * @deferred: the flow's work has the sender's reference
 * @thread: who parked it
 * @flags: those of sendmsg()
 * @sent: how much of the payload the stack has taken
 * @name: the destination, for a connection or a datagram
 * @name_len: its size, or 0
 * @control_len: the size of @control
 * @control: control messages
 */
struct pbox_send {
	struct list_head node;
	bool deferred;
	pid_t thread;
	unsigned int flags;
	u32 sent;
	union {
		struct sockaddr any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	} name;
	int name_len;
	size_t control_len;
	u8 control[];
};

static inline struct pbox_send *pbox_send_of(struct pbox_hold *hold)
{
	return (struct pbox_send *)hold->private;
}

static inline struct pbox_hold *pbox_hold_of(struct pbox_send *send)
{
	return (void *)send - offsetof(struct pbox_hold, private);
}

/* As pbox_hold_new(), with a &struct pbox_send. */
struct pbox_hold *pbox_send_new(struct pbox_flow *flow, enum pbox_hold_kind kind,
				const struct pbox_dest *dest, u32 length, size_t control_len);
/* 0 if the settled @hold was approved, or else what its call fails with. */
int pbox_send_error(const struct pbox_hold *hold);

/* The kernel's connect() of a stream.  -EPERM if the backstop drops the SYN. */
int pbox_connect(struct pbox_flow *flow, struct sockaddr *addr, int len, int flags);
/* Hands bytes that may leave to the stack, and tells the backstop to expect them. */
int pbox_stream_transmit(struct pbox_flow *flow, struct msghdr *msg);
/* Hands over what is left of an approved payload.  Returns how much was taken. */
int pbox_transmit(struct pbox_flow *flow, struct pbox_hold *hold, unsigned int flags);

/*
 * Submits @hold and consumes it.  Fails if it is refused at once.  A stream's
 * caller has made the flow busy; after a success, the work ends that.
 */
int pbox_defer(struct pbox_flow *flow, struct pbox_hold *hold);
/* Ends the flow's being busy. */
void pbox_flow_idle(struct pbox_flow *flow);
/* Cancels a held connection, and waits until the sock shows how it ended. */
void pbox_abandon_connect(struct pbox_flow *flow);

/* Roughly how many approved bytes have yet to reach the peer; 0 if none. */
u64 pbox_undelivered(struct pbox_flow *flow);

int pbox_shutdown(struct pbox_flow *flow, int how);
/* Releases the sock, now or later, and drops the socket's reference. */
void pbox_close(struct pbox_flow *flow);

void pbox_delivery_init(struct pbox_flow *flow);

#endif /* _PBOX_NET_DELIVER_H */
