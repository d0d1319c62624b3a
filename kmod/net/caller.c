// SPDX-License-Identifier: GPL-2.0
/* Who made each connection to the proxy. */
#include <linux/hashtable.h>

#include "../limits.h"
#include "caller.h"

/**
 * struct pbox_caller - who made a connection; its flow's until it is listed
 * @node: in the table by @source
 * @age: among the listed, least recently used first
 * @flow: compared and never followed; NULL once the connection is over
 * @peer: where it went
 * @source: from which port
 * @origin: who made it
 */
struct pbox_caller {
	struct hlist_node node;
	struct list_head age;
	const struct pbox_flow *flow;
	struct pbox_dest peer;
	u16 source;
	struct pbox_origin origin;
};

struct pbox_callers {
	spinlock_t lock;	/* guards what follows, and each flow's caller and source */
	DECLARE_HASHTABLE(by_source, 8);
	struct list_head oldest;
	unsigned int count;
};

static void free_caller(struct pbox_caller *caller)
{
	if (caller)
		kfree(caller->origin.exe);
	kfree(caller);
}

static void forget(struct pbox_callers *callers, struct pbox_caller *caller)
{
	hash_del(&caller->node);
	list_del(&caller->age);
	callers->count--;
	free_caller(caller);
}

/* Ends the flow's last connection.  @next, which may be NULL, is to make its next. */
static void replace(struct pbox_flow *flow, struct pbox_caller *next)
{
	struct pbox_callers *callers = flow->net->callers;
	struct pbox_caller *caller;

	spin_lock_bh(&callers->lock);
	hash_for_each_possible(callers->by_source, caller, node, flow->source)
		if (caller->flow == flow)
			caller->flow = NULL;
	free_caller(flow->caller);
	flow->caller = next;
	spin_unlock_bh(&callers->lock);
}

int pbox_caller_note(struct pbox_flow *flow)
{
	struct pbox_net *net = flow->net;
	struct pbox_caller *caller;

	if (!net->callers || pbox_net_is_private(net, &flow->peer))
		return 0;
	caller = kzalloc(sizeof(*caller), GFP_KERNEL_ACCOUNT);
	if (!caller || pbox_origin_current(net->sb, &caller->origin)) {
		kfree(caller);
		return -ENOMEM;
	}
	caller->flow = flow;
	caller->peer = flow->peer;
	replace(flow, caller);
	return 0;
}

static void insert(struct pbox_callers *callers, struct pbox_caller *new)
{
	struct pbox_caller *old;
	struct hlist_node *next;

	/* Connections to different peers can have one port at once. */
	hash_for_each_possible_safe(callers->by_source, old, next, node, new->source)
		if (old->source == new->source && old->peer.port == new->peer.port &&
		    (!old->flow || pbox_dest_equal(&old->peer, &new->peer)))
			forget(callers, old);
	if (callers->count == PBOX_CALLERS_MAX)
		forget(callers, list_first_entry(&callers->oldest, struct pbox_caller, age));
	hash_add(callers->by_source, &new->node, new->source);
	list_add_tail(&new->age, &callers->oldest);
	callers->count++;
}

void pbox_caller_list(struct pbox_flow *flow, u16 source)
{
	struct pbox_callers *callers = flow->net->callers;

	if (!callers)
		return;
	spin_lock_bh(&callers->lock);
	if (flow->caller && pbox_dest_equal(&flow->caller->peer, &flow->peer)) {
		flow->source = source;
		flow->caller->source = source;
		insert(callers, flow->caller);
		flow->caller = NULL;
	}
	spin_unlock_bh(&callers->lock);
}

void pbox_caller_end(struct pbox_flow *flow)
{
	if (flow->net->callers)
		replace(flow, NULL);
}

static struct pbox_caller *only_caller(struct pbox_callers *callers, u16 source, u16 port)
{
	struct pbox_caller *caller, *found = NULL;
	unsigned int matches = 0;

	hash_for_each_possible(callers->by_source, caller, node, source) {
		if (caller->source != source || caller->peer.port != port)
			continue;
		if (++matches > PBOX_CALLER_TWINS_MAX)
			return NULL;
		if (found && (found->origin.pid != caller->origin.pid ||
			      strcmp(found->origin.exe, caller->origin.exe)))
			return NULL;
		found = caller;
	}
	return found;
}

int pbox_caller_find(struct pbox_net *net, u16 source, u16 port, struct pbox_origin *origin)
{
	struct pbox_callers *callers = net->callers;
	struct pbox_caller *caller;

	origin->exe = kmalloc(PBOX_PATH_SIZE, GFP_KERNEL);
	if (!origin->exe)
		return -ENOMEM;
	spin_lock_bh(&callers->lock);
	caller = only_caller(callers, source, port);
	if (caller)
		list_move_tail(&caller->age, &callers->oldest);
	origin->pid = caller ? caller->origin.pid : 0;
	origin->role = caller ? caller->origin.role : PBOX_ROLE_SUT;
	strscpy(origin->exe, caller ? caller->origin.exe : "", PBOX_PATH_SIZE);
	spin_unlock_bh(&callers->lock);
	return 0;
}

int pbox_callers_create(struct pbox_net *net)
{
	struct pbox_callers *callers;

	if (!pbox_net_recorded(net))
		return 0;
	callers = kzalloc(sizeof(*callers), GFP_KERNEL);
	if (!callers)
		return -ENOMEM;
	spin_lock_init(&callers->lock);
	hash_init(callers->by_source);
	INIT_LIST_HEAD(&callers->oldest);
	net->callers = callers;
	return 0;
}

void pbox_callers_free(struct pbox_net *net)
{
	struct pbox_caller *caller, *next;

	if (!net->callers)
		return;
	list_for_each_entry_safe(caller, next, &net->callers->oldest, age)
		free_caller(caller);
	kfree(net->callers);
}
