/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Holds
 *
 * The queue knows nothing of sockets.  A sender fills a hold and submits it, and
 * is called back once, for whichever comes first of a verdict, a rule, the
 * deadline and a cancellation.
 */
#ifndef _PBOX_NET_HOLD_H
#define _PBOX_NET_HOLD_H

#include <linux/refcount.h>

#include "state.h"

/**
 * enum pbox_hold_state - a hold only moves down this list
 * @PBOX_HOLD_NEW: its sender is filling it
 * @PBOX_HOLD_WAITING: it is in the queue
 * @PBOX_HOLD_SETTLED: it has its outcome
 */
enum pbox_hold_state {
	PBOX_HOLD_NEW,
	PBOX_HOLD_WAITING,
	PBOX_HOLD_SETTLED,
};

/**
 * struct pbox_origin - who made a send
 * @pid: the process
 * @role: its role
 * @exe: its program, or an empty string
 */
struct pbox_origin {
	pid_t pid;
	enum pbox_role_id role;
	char *exe;
};

/**
 * struct pbox_request - what a hold of the proxy's has beyond a send's
 * @target: where it goes
 * @file: a reference to its payload
 * @truncated: @url was cut
 * @method: to be shown
 * @url: likewise
 */
struct pbox_request {
	struct pbox_target target;
	struct file *file;
	bool truncated;
	char method[PBOX_METHOD_SIZE];
	char url[];
};

/**
 * struct pbox_hold - a send that needs a verdict
 * @net: its queue; the hold has a reference to the sandbox
 * @refs: the sender's, the queue's while it waits, and those of requests
 * @state: the queue lock to change
 * @outcome: fixed once it is settled
 * @queue_node: in the queue, while it waits
 * @sender_node: among its sender's, while it waits
 * @dest_node: among those whose destinations hash alike, while it waits
 * @sender: not to be followed once it is settled
 * @kind: what is held
 * @dest: where it goes
 * @origin: who sent it
 * @id: set when it is submitted
 * @time: the wall time then
 * @expires: its deadline, on the monotonic clock
 * @length: the size of its payload
 * @payload: the bytes that are shown and sent; fixed once it is submitted
 * @request: in the place of @payload, if it is of that kind; it lies in @private
 * @private: for the sender
 */
struct pbox_hold {
	struct pbox_net *net;
	refcount_t refs;
	enum pbox_hold_state state;
	enum pbox_outcome outcome;
	struct list_head queue_node;
	struct list_head sender_node;
	struct list_head dest_node;
	struct pbox_sender *sender;
	enum pbox_hold_kind kind;
	struct pbox_dest dest;
	struct pbox_origin origin;
	u64 id;
	u64 time;
	u64 expires;
	u32 length;
	u8 *payload;
	struct pbox_request *request;
	u8 private[] __aligned(8);
};

/**
 * struct pbox_decision - why a hold was settled
 * @outcome: how
 * @scope: how far that reaches
 * @rule_id: the rule that decided, or 0
 * @by: who decided, or NULL
 */
struct pbox_decision {
	enum pbox_outcome outcome;
	enum pbox_scope scope;
	u64 rule_id;
	const struct pbox_operator *by;
};

/* The caller frees @origin->exe. */
int pbox_origin_current(const struct pbox_sandbox *sb, struct pbox_origin *origin);

/* A hold with room for @private bytes, and no origin or payload.  -ENOBUFS if the queue is full. */
struct pbox_hold *pbox_hold_alloc(struct pbox_net *net, enum pbox_hold_kind kind,
				  const struct pbox_dest *dest, u32 length, size_t private);
/* The same, from the current task and with room for its payload. */
struct pbox_hold *pbox_hold_new(struct pbox_net *net, enum pbox_hold_kind kind,
				const struct pbox_dest *dest, u32 length, size_t private);
/*
 * Waits for the owner to read its events.  On success @sender is called back,
 * perhaps before this returns.
 */
int pbox_hold_submit(struct pbox_hold *hold, struct pbox_sender *sender);
/* Does nothing, and returns false, if it is settled. */
bool pbox_hold_cancel(struct pbox_hold *hold);
void pbox_hold_put(struct pbox_hold *hold);

/* No lock.  Once this is true, the outcome may be read. */
static inline bool pbox_hold_settled(const struct pbox_hold *hold)
{
	/* Pairs with the release in advance(). */
	return smp_load_acquire(&hold->state) == PBOX_HOLD_SETTLED;
}

/* These return a reference to a waiting hold, or NULL.  A NULL @net is every one. */
struct pbox_hold *pbox_hold_find(u64 id);
struct pbox_hold *pbox_hold_next(const struct pbox_net *net, u64 id);

/* These need the queue lock.  The first is pbox_hold_submit() with no wait, before the stop. */
int pbox_hold_enqueue(struct pbox_hold *hold, struct pbox_sender *sender);
void pbox_hold_settle(struct pbox_hold *hold, const struct pbox_decision *decision);
/* Settles @hold if a rule or a verdict of flow scope now decides it. */
void pbox_hold_reconsider(struct pbox_hold *hold);
/* The same for each hold that goes to just @dest, oldest first. */
void pbox_holds_reconsider(struct pbox_net *net, const struct pbox_dest *dest);
void pbox_holds_expire(struct pbox_net *net);
void pbox_holds_cancel(struct pbox_net *net);

void pbox_holds_create(struct pbox_net *net);
int pbox_holds_init(void);

#endif /* _PBOX_NET_HOLD_H */
