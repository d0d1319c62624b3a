/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: A sandbox's network
 *
 * Lock order: the registry's lock, a flow's mutex, the queue lock, a flow's
 * spinlock or the callers'.  No socket is locked and no user memory is touched
 * under the queue lock, so a sandbox cannot make a verdict wait.
 */
#ifndef _PBOX_NET_STATE_H
#define _PBOX_NET_STATE_H

#include <linux/mutex.h>
#include <linux/workqueue.h>

#include "../sandbox.h"
#include "rule.h"

struct pbox_backstop;
struct pbox_callers;
struct pbox_hold;
struct pbox_pod;

/**
 * struct pbox_sender - what a verdict of flow scope reaches; it outlives its waiting holds
 * @waiting: its holds in the queue; the queue lock
 * @verdicts: those of flow scope
 * @settled: told of each hold's end, under the queue lock; or NULL
 */
struct pbox_sender {
	struct list_head waiting;
	struct pbox_rules verdicts;
	void (*settled)(struct pbox_sender *sender, struct pbox_hold *hold);
};

/**
 * struct pbox_net - rules, holds and flows; owned by the sandbox
 * @sb: the sandbox
 * @config: its settings
 * @pod: a reference to the sandboxes of its network namespace
 * @pod_node: among them
 * @backstop: its part of their packet filter
 * @callers: who connected to its proxy; NULL if it has none
 * @wq: its own, since work waits for locks that its tasks can hold at will
 * @lock: the queue lock; guards changes to what follows, and to the state of holds
 * @stopped: nothing leaves any more
 * @generation: changes after anything that may decide a send differently; never 0
 * @rules: the standing verdicts
 * @last_rule_id: the newest rule's id
 * @holds: those that wait, oldest first, which is the order of their deadlines
 * @by_dest: the same, by a hash of their destinations
 * @proxy: the sender of its requests
 * @expiry: runs no later than the first deadline
 * @flows: its sockets, and the closed ones that still have something to send
 * @nr_holds: holds in memory, whether they wait or are being sent; no lock
 * @nr_bytes: their payloads, but for files; no lock
 * @nr_unrecorded: flows of datagrams that were refused for want of a proxy; no lock
 * @traffic: bytes exchanged with the outside; no lock
 */
struct pbox_net {
	struct pbox_sandbox *sb;
	struct pbox_net_config config;
	struct pbox_pod *pod;
	struct list_head pod_node;
	struct pbox_backstop *backstop;
	struct pbox_callers *callers;
	struct workqueue_struct *wq;
	struct mutex lock;	/* see above */
	bool stopped;
	unsigned long generation;
	struct pbox_rules rules;
	u64 last_rule_id;
	struct list_head holds;
	struct list_head by_dest[256];
	struct pbox_sender proxy;
	struct delayed_work expiry;
	struct list_head flows;
	atomic_t nr_holds;
	atomic_t nr_bytes;
	atomic64_t nr_unrecorded;
	atomic64_t traffic[PBOX_DIRECTIONS][__PBOX_ROLE_COUNT];
};

/* In the place of a rule's id: the private network, and that the proxy takes no such datagram. */
#define PBOX_RULE_PRIVATE	U64_MAX
#define PBOX_RULE_UNRECORDED	(U64_MAX - 1)

/* Any context, as are the next two. */
static inline bool pbox_net_recorded(const struct pbox_net *net)
{
	return net->config.mode == PBOX_NET_RECORD;
}

static inline bool pbox_net_is_private(const struct pbox_net *net, const struct pbox_dest *dest)
{
	return net->config.private_link && pbox_dest_matches(&net->config.private, dest);
}

/* Whether nothing at all may go to @dest. */
static inline bool pbox_net_silent(const struct pbox_net *net, const struct pbox_dest *dest)
{
	return READ_ONCE(net->stopped) ||
	       (net->config.mode == PBOX_NET_OFF && !pbox_net_is_private(net, dest));
}

/* Counts a send that is refused outright, and returns its error. */
static inline int pbox_deny_send(struct pbox_sandbox *sb)
{
	pbox_count(sb, PBOX_COUNTER_SENDS_DENIED, 1);
	return -EPERM;
}

#endif /* _PBOX_NET_STATE_H */
