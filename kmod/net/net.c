// SPDX-License-Identifier: GPL-2.0
/* The life of a sandbox's network, and of this part of the module. */
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "../limits.h"
#include "admin.h"
#include "backstop.h"
#include "caller.h"
#include "deliver.h"
#include "pod.h"
#include "socket.h"
#include "unix.h"

struct pbox_net *pbox_net_create(struct pbox_sandbox *sb, const struct pbox_net_config *config,
				 const struct pbox_net *fellow)
{
	struct pbox_net *net = kzalloc(sizeof(*net), GFP_KERNEL);
	int err;

	if (!net)
		return ERR_PTR(-ENOMEM);
	net->sb = sb;
	net->config = *config;
	net->generation = 1;
	mutex_init(&net->lock);
	pbox_rules_init(&net->rules);
	pbox_holds_create(net);
	INIT_LIST_HEAD(&net->flows);
	net->wq = alloc_workqueue("pbox_net_%llu", 0, 0, sb->id);
	err = net->wq ? pbox_callers_create(net) ?: pbox_backstop_create(net) : -ENOMEM;
	err = err ?: pbox_pod_enter(net, fellow);
	if (err) {
		pbox_net_free(net);
		return ERR_PTR(err);
	}
	return net;
}

static u64 count_undelivered(struct pbox_net *net)
{
	struct pbox_flow *flow;
	u64 bytes = 0;

	mutex_lock(&net->lock);
	if (!net->stopped)
		list_for_each_entry(flow, &net->flows, net_node)
			bytes += pbox_undelivered(flow);
	mutex_unlock(&net->lock);
	return bytes;
}

void pbox_net_drain(struct pbox_net *net)
{
	unsigned long end = jiffies + msecs_to_jiffies(PBOX_DRAIN_MS);
	unsigned long idle = end;
	u64 left, least = U64_MAX;

	while ((left = count_undelivered(net))) {
		if (left < least) {
			least = left;
			idle = jiffies + msecs_to_jiffies(PBOX_DRAIN_IDLE_MS);
		}
		if (time_is_before_jiffies(idle) || time_is_before_jiffies(end) ||
		    fatal_signal_pending(current))
			return;
		schedule_timeout_killable(1);
	}
}

void pbox_net_stop(struct pbox_net *net)
{
	mutex_lock(&net->lock);
	WRITE_ONCE(net->stopped, true);
	pbox_holds_cancel(net);
	pbox_flows_review(net);
	mutex_unlock(&net->lock);
	cancel_delayed_work_sync(&net->expiry);
}

void pbox_net_release(struct pbox_net *net)
{
	/* In this order, so that no connection is left to send once nothing drops its packets. */
	pbox_flows_release(net);
	pbox_pod_leave(net);
}

void pbox_net_free(struct pbox_net *net)
{
	if (!net)
		return;
	if (net->wq)
		destroy_workqueue(net->wq);
	pbox_pod_put(net->pod);
	pbox_backstop_free(net);
	pbox_callers_free(net);
	pbox_rules_clear(&net->rules);
	kfree(net);
}

const struct pbox_net_config *pbox_net_config(const struct pbox_net *net)
{
	return &net->config;
}

int __init pbox_net_init(void)
{
	return pbox_holds_init() ?: pbox_sockets_init() ?: pbox_unix_init() ?: pbox_admin_init() ?:
	       pbox_flows_init();
}

void pbox_net_exit(void)
{
	pbox_flows_exit();
}
