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

struct pbox_hold;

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
 * struct pbox_sender - what a verdict of flow scope reaches; it outlives its waiting holds
 * @waiting: its holds in the queue; the queue lock
 * @verdicts: those of flow scope
 * @settled: told of each hold's end, under the queue lock
 */
struct pbox_sender {
	struct list_head waiting;
	struct pbox_rules verdicts;
	void (*settled)(struct pbox_sender *sender, struct pbox_hold *hold);
};

/**
 * struct pbox_origin - who made a send
 * @pid: the process
 * @exe: its program, or an empty string
 */
struct pbox_origin {
	pid_t pid;
	char *exe;
};

/**
 * struct pbox_hold - a send that needs a verdict
 * @net: its queue; the hold has a reference to the sandbox
 * @refs: the sender's, the queue's while it waits, and those of requests
 * @state: the queue lock to change
 * @outcome: fixed once it is settled
 * @queue_node: in the queue, while it waits
 * @sender_node: among its sender's, while it waits
 * @sender: not to be followed once it is settled
 * @kind: what is held
 * @dest: where it goes
 * @origin: who sent it
 * @id: set when it is submitted
 * @time: the wall time then
 * @expires: its deadline, on the monotonic clock
 * @length: the size of @payload
 * @payload: the bytes that are shown and sent; fixed once it is submitted
 * @private: for the sender
 */
struct pbox_hold {
	struct pbox_net *net;
	refcount_t refs;
	enum pbox_hold_state state;
	enum pbox_outcome outcome;
	struct list_head queue_node;
	struct list_head sender_node;
	struct pbox_sender *sender;
	enum pbox_hold_kind kind;
	struct pbox_dest dest;
	struct pbox_origin origin;
	u64 id;
	u64 time;
	u64 expires;
	u32 length;
	u8 *payload;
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
int pbox_origin_current(struct pbox_origin *origin);

/*
 * A hold from the current task, with room for its payload and @private bytes.
 * -ENOBUFS if the queue is full.
 */
struct pbox_hold *pbox_hold_new(struct pbox_net *net, enum pbox_hold_kind kind,
				const struct pbox_dest *dest, u32 length, size_t private);
/*
 * Waits for the owner to read its events.  On success @sender is called back,
 * perhaps before this returns.
 */
int pbox_hold_submit(struct pbox_hold *hold, struct pbox_sender *sender);
/* Does nothing to one that is settled. */
void pbox_hold_cancel(struct pbox_hold *hold);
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

/* These need the queue lock. */
void pbox_hold_settle(struct pbox_hold *hold, const struct pbox_decision *decision);
/* Settles @hold if a rule or a verdict of flow scope now decides it. */
void pbox_hold_reconsider(struct pbox_hold *hold);
void pbox_holds_expire(struct pbox_net *net);
void pbox_holds_cancel(struct pbox_net *net);

void pbox_holds_create(struct pbox_net *net);
int pbox_holds_init(void);

#endif /* _PBOX_NET_HOLD_H */
