/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Flows
 *
 * A flow is the module's record of one TCP or UDP socket of a sandbox.  It stays
 * past close() until its deferred sends are done and its connection has ended.
 * The sock itself is never changed, so nothing in it points into the module.  The
 * socket's inode leads to the flow, and a table does from the sock.
 */
#ifndef _PBOX_NET_FLOW_H
#define _PBOX_NET_FLOW_H

#include <linux/rhashtable-types.h>
#include <net/sock.h>

#include "hold.h"
#include "net.h"

struct pbox_caller;

/**
 * struct pbox_ruling - what was last decided for a flow
 * @dest: for which destination
 * @generation: under which rules
 * @action: the answer
 * @rule_id: the rule that gave it, or 0
 * @reported: an event has told of that rule
 */
struct pbox_ruling {
	struct pbox_dest dest;
	unsigned long generation;
	enum pbox_action action;
	u64 rule_id;
	bool reported;
};

/**
 * struct pbox_flow - a socket of a sandbox
 * @node: in the table by sock, until it is retired
 * @sk: a reference to the sock
 * @net: its sandbox's network; the flow has a reference to the sandbox
 * @inet: the kernel's own operations
 * @role: its maker's
 * @offline: that was
 * @refs: the socket's, the table's and that of @work
 * @net_node: among the sandbox's flows; the queue lock
 * @sender: its waiting holds, and its verdicts
 * @work: sends what was deferred, cuts the connection, and retires the flow
 * @rcu: frees it
 * @mutex: guards the fields from here to @retired
 * @sock: the socket, which a caller of its operations may read with no lock;
 *	after close(), @heir or NULL
 * @heir: a socket with no file, to take the sock if close() leaves sends deferred
 * @room: wakes @work, while the send buffer is full
 * @nr_deferred: holds whose senders did not wait
 * @shut: shutdown() waits for those
 * @closed: the file is gone
 * @retired: it has left the table
 * @lock: guards the fields from here to @cut; taken in softirqs
 * @ruling: saves a search of the rules
 * @allowed_in: the generation in which a stream's @peer was last found allowed, with
 *	nothing left to report; or 0.  A user may read it with no lock
 * @ready: deferred sends that are settled
 * @parked: sends whose wait was interrupted
 * @tickets: approved datagrams on their way down the stack
 * @busy: a hold of the stream is under way, and later bytes must follow it
 * @connecting: that hold is of a connection
 * @peer: of the stream; changed only under the socket's lock too, and with no @users
 * @inside: @peer is within the sandbox
 * @cut: a rule or the sandbox's end has stopped the connection
 * @opened: the connection to @peer is external, and was approved
 * @users: calls that rely on @peer; -1 while that is being changed, under @lock
 * @approved: how many bytes of the stream may leave, counting its SYN
 * @syn_sent: the backstop has seen the SYN; the socket's lock
 * @syn_seq: its sequence number
 * @syn_dropped: the backstop has dropped a SYN of this attempt to connect
 * @counted: the stream's bytes that are in its role's traffic; the socket's lock
 * @caller: who is connecting to the proxy, until the SYN leaves; the callers' lock
 * @source: the port of its last such SYN; likewise
 */
struct pbox_flow {
	struct rhash_head node;
	struct sock *sk;
	struct pbox_net *net;
	const struct proto_ops *inet;
	enum pbox_role_id role;
	bool offline;
	refcount_t refs;
	struct list_head net_node;
	struct pbox_sender sender;
	struct delayed_work work;
	struct rcu_head rcu;

	struct mutex mutex;	/* see above */
	struct socket *sock;
	struct socket *heir;
	struct wait_queue_entry room;
	unsigned int nr_deferred;
	bool shut;
	bool closed;
	bool retired;

	spinlock_t lock;	/* see above */
	struct pbox_ruling ruling;
	unsigned long allowed_in;
	struct list_head ready;
	struct list_head parked;
	struct list_head tickets;
	bool busy;
	bool connecting;
	struct pbox_dest peer;
	bool inside;
	bool cut;

	bool opened;
	atomic_t users;
	atomic64_t approved;
	bool syn_sent;
	u32 syn_seq;
	bool syn_dropped;
	s64 counted[PBOX_DIRECTIONS];
	struct pbox_caller *caller;
	u16 source;
};

/**
 * struct pbox_ticket - lets one datagram past the backstop; on its sender's stack
 * @node: among the flow's
 * @task: who is sending it
 * @hold: the approved hold
 */
struct pbox_ticket {
	struct list_head node;
	const struct task_struct *task;
	const struct pbox_hold *hold;
};

/* From pbox_flow_decide(): hold the send. */
#define PBOX_ASK	1

/* The reference that this returns is the socket's. */
struct pbox_flow *pbox_flow_new(struct pbox_net *net, struct socket *sock,
				const struct proto_ops *inet);
/* NULL if @sk has none.  Needs RCU, and returns no reference. */
struct pbox_flow *pbox_flow_of(const struct sock *sk);
/* Takes it out of the table.  Needs its mutex, and another reference. */
void pbox_flow_retire(struct pbox_flow *flow);
void pbox_flow_put(struct pbox_flow *flow);
/* Any context. */
void pbox_flow_schedule(struct pbox_flow *flow, unsigned long delay);

/* For an open socket that has the module's operations.  NULL only if accept() failed to fill it. */
static inline struct pbox_flow *pbox_flow_of_socket(struct socket *sock)
{
	return SOCK_INODE(sock)->i_private;
}

static inline bool pbox_flow_is_stream(const struct pbox_flow *flow)
{
	return flow->sk->sk_type == SOCK_STREAM;
}

static inline bool pbox_flow_opened(const struct pbox_flow *flow)
{
	return READ_ONCE(flow->opened);
}

/* Loopback, or an address of the sandbox's own. */
bool pbox_flow_is_inside(const struct pbox_flow *flow, const struct pbox_dest *dest);
/* The peer of a connected sock. */
void pbox_sock_peer(const struct sock *sk, struct pbox_dest *dest);
/* For an external send of the current task: 0 to let it go, PBOX_ASK, or its error. */
int pbox_flow_decide(struct pbox_flow *flow, const struct pbox_dest *dest);
/* Whether that would let a stream's bytes go, and do nothing else.  For a user. */
static inline bool pbox_stream_is_allowed(const struct pbox_flow *flow)
{
	return READ_ONCE(flow->allowed_in) == READ_ONCE(flow->net->generation) &&
	       !READ_ONCE(flow->net->stopped);
}

/* For the backstop. */
bool pbox_flow_datagram_approved(struct pbox_flow *flow, const struct pbox_dest *dest, u32 length);

/* These cut the connections that may not go on.  They need the queue lock. */
void pbox_flow_review(struct pbox_flow *flow);
void pbox_flows_review(struct pbox_net *net);
/* After the stop: waits until no closed flow is left. */
void pbox_flows_release(struct pbox_net *net);

int pbox_flows_init(void);
void pbox_flows_exit(void);

#endif /* _PBOX_NET_FLOW_H */
