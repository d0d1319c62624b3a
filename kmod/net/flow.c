// SPDX-License-Identifier: GPL-2.0
/* The table of flows, and what the rules say of each. */
#include <linux/hash.h>
#include <linux/inetdevice.h>
#include <linux/rhashtable.h>
#include <net/addrconf.h>
#include <net/ipv6.h>

#include "../limits.h"
#include "caller.h"
#include "deliver.h"
#include "message.h"

#define DNS_PORT	53

static struct rhashtable flows;

static u32 hash_sock(const void *key, u32 len, u32 seed)
{
	return hash_64(*(const unsigned long *)key ^ seed, 32);
}

static int compare_sock(struct rhashtable_compare_arg *arg, const void *flow)
{
	return ((const struct pbox_flow *)flow)->sk != *(struct sock *const *)arg->key;
}

static const struct rhashtable_params flow_params = {
	.head_offset = offsetof(struct pbox_flow, node),
	.key_offset = offsetof(struct pbox_flow, sk),
	.key_len = sizeof_field(struct pbox_flow, sk),
	.hashfn = hash_sock,
	.obj_cmpfn = compare_sock,
	.automatic_shrinking = true,
};

struct pbox_flow *pbox_flow_of(const struct sock *sk)
{
	return rhashtable_lookup(&flows, &sk, flow_params);
}

struct pbox_flow *pbox_flow_new(struct pbox_net *net, struct socket *sock,
				const struct proto_ops *inet)
{
	struct pbox_flow *flow = kzalloc(sizeof(*flow), GFP_KERNEL_ACCOUNT);
	int err;

	if (!flow)
		return ERR_PTR(-ENOMEM);
	flow->sk = sock->sk;
	flow->sock = sock;
	flow->net = net;
	flow->inet = inet;
	flow->role = pbox_current_role(net->sb);
	flow->offline = pbox_is_offline(net->sb);
	refcount_set(&flow->refs, 2);
	mutex_init(&flow->mutex);
	spin_lock_init(&flow->lock);
	INIT_LIST_HEAD(&flow->sender.waiting);
	pbox_rules_init(&flow->sender.verdicts);
	INIT_LIST_HEAD(&flow->tickets);
	pbox_delivery_init(flow);

	err = rhashtable_insert_fast(&flows, &flow->node, flow_params);
	if (err) {
		kfree(flow);
		return ERR_PTR(err);
	}
	SOCK_INODE(sock)->i_private = flow;
	sock_hold(flow->sk);
	pbox_sandbox_get(net->sb);
	mutex_lock(&net->lock);
	list_add_tail(&flow->net_node, &net->flows);
	mutex_unlock(&net->lock);
	return flow;
}

void pbox_flow_retire(struct pbox_flow *flow)
{
	flow->retired = true;
	rhashtable_remove_fast(&flows, &flow->node, flow_params);
	mutex_lock(&flow->net->lock);
	list_del_init(&flow->net_node);
	mutex_unlock(&flow->net->lock);
	refcount_dec(&flow->refs);
}

void pbox_flow_put(struct pbox_flow *flow)
{
	struct pbox_sandbox *sb = flow->net->sb;

	if (!refcount_dec_and_test(&flow->refs))
		return;
	pbox_caller_end(flow);
	pbox_rules_clear(&flow->sender.verdicts);
	sock_put(flow->sk);
	kfree_rcu(flow, rcu);
	pbox_sandbox_put(sb);
}

void pbox_flow_schedule(struct pbox_flow *flow, unsigned long delay)
{
	bool was_pending;

	refcount_inc(&flow->refs);
	/* A run may be brought forward, but never put off. */
	if (delay)
		was_pending = !queue_delayed_work(flow->net->wq, &flow->work, delay);
	else
		was_pending = mod_delayed_work(flow->net->wq, &flow->work, 0);
	if (was_pending)
		refcount_dec(&flow->refs);
}

/* Not by route: a local route may cover addresses that are not the namespace's own. */
static bool is_own_ipv4(struct net *net, __be32 addr)
{
	const struct in_ifaddr *ifa;
	struct in_device *in_dev;
	struct net_device *dev;
	bool found = false;

	rcu_read_lock();
	for_each_netdev_rcu(net, dev) {
		in_dev = __in_dev_get_rcu(dev);
		if (!in_dev)
			continue;
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			found |= ifa->ifa_local == addr;
	}
	rcu_read_unlock();
	return found;
}

bool pbox_flow_is_inside(const struct pbox_flow *flow, const struct pbox_dest *dest)
{
	const struct in6_addr *addr = &dest->addr;
	struct net *net = sock_net(flow->sk);
	__be32 ipv4 = addr->s6_addr32[3];

	if (ipv6_addr_v4mapped(addr))
		return ipv4_is_loopback(ipv4) || !ipv4 || is_own_ipv4(net, ipv4);
	return ipv6_addr_loopback(addr) || ipv6_addr_any(addr) || ipv6_chk_addr(net, addr, NULL, 0);
}

void pbox_sock_peer(const struct sock *sk, struct pbox_dest *dest)
{
	if (sk->sk_family == AF_INET6)
		dest->addr = sk->sk_v6_daddr;
	else
		ipv6_addr_set_v4mapped(sk->sk_daddr, &dest->addr);
	dest->port = ntohs(sk->sk_dport);
	dest->proto = sk->sk_protocol;
	dest->prefix = PBOX_PREFIX_ALL;
}

/* As pbox_rules_decide(), but no rule or verdict reaches the private network or the proxy. */
static const struct pbox_rule *deciding_rule(const struct pbox_net *net,
					     const struct pbox_rules *verdicts,
					     const struct pbox_dest *dest)
{
	static const struct pbox_rule private = {
		.action = PBOX_ACTION_ALLOW,
		.id = PBOX_RULE_PRIVATE,
	};
	static const struct pbox_rule unrecorded = {
		.action = PBOX_ACTION_DENY,
		.id = PBOX_RULE_UNRECORDED,
	};
	static const struct pbox_rule proxied = { .action = PBOX_ACTION_ALLOW };

	if (pbox_net_is_private(net, dest))
		return &private;
	if (pbox_net_recorded(net))
		return dest->proto == IPPROTO_TCP || dest->port == DNS_PORT ? &proxied : &unrecorded;
	return pbox_rules_decide(&net->rules, verdicts, dest);
}

static struct pbox_ruling *current_ruling(struct pbox_flow *flow, const struct pbox_dest *dest)
{
	/* Pairs with the release in new_generation(). */
	unsigned long generation = smp_load_acquire(&flow->net->generation);
	struct pbox_ruling *ruling = &flow->ruling;
	bool same = pbox_dest_equal(&ruling->dest, dest);
	const struct pbox_rule *rule;
	u64 rule_id;

	lockdep_assert_held(&flow->lock);
	if (same && ruling->generation == generation)
		return ruling;

	rcu_read_lock();
	rule = deciding_rule(flow->net, &flow->sender.verdicts, dest);
	ruling->action = rule ? rule->action : PBOX_ACTION_HOLD;
	rule_id = rule ? rule->id : 0;
	rcu_read_unlock();

	if (!same || ruling->rule_id != rule_id)
		ruling->reported = false;
	ruling->rule_id = rule_id;
	ruling->dest = *dest;
	ruling->generation = generation;
	return ruling;
}

static bool is_newsworthy(struct pbox_net *net, u64 rule_id)
{
	u64 count;

	if (rule_id != PBOX_RULE_UNRECORDED)
		return true;
	count = atomic64_inc_return(&net->nr_unrecorded);
	return count <= PBOX_UNRECORDED_MAX || is_power_of_2(count);
}

int pbox_flow_decide(struct pbox_flow *flow, const struct pbox_dest *dest)
{
	struct pbox_net *net = flow->net;
	struct pbox_ruling *ruling;
	enum pbox_action action;
	u64 news;
	int err;

	if (flow->offline || pbox_net_silent(net, dest)) {
		pbox_count(net->sb, PBOX_COUNTER_SENDS_DENIED, 1);
		return flow->offline || net->config.mode == PBOX_NET_OFF ? -ENETUNREACH : -EPERM;
	}

	spin_lock_bh(&flow->lock);
	ruling = current_ruling(flow, dest);
	action = ruling->action;
	news = ruling->reported ? 0 : ruling->rule_id;
	ruling->reported = true;
	if (action == PBOX_ACTION_ALLOW && !news)
		WRITE_ONCE(flow->allowed_in, ruling->generation);
	spin_unlock_bh(&flow->lock);

	if (news && is_newsworthy(net, news)) {
		err = pbox_report_ruled(net, news, action, dest);
		if (err) {
			spin_lock_bh(&flow->lock);
			ruling->reported = false;
			WRITE_ONCE(flow->allowed_in, 0);
			spin_unlock_bh(&flow->lock);
			return err;
		}
	}
	if (action == PBOX_ACTION_DENY)
		return pbox_deny_send(net->sb);
	return action == PBOX_ACTION_HOLD ? PBOX_ASK : 0;
}

static bool has_ticket(struct pbox_flow *flow, const struct pbox_dest *dest, u32 length)
{
	const struct pbox_ticket *ticket;

	list_for_each_entry(ticket, &flow->tickets, node)
		if (ticket->task == current && ticket->hold->length == length &&
		    pbox_dest_equal(&ticket->hold->dest, dest))
			return true;
	return false;
}

bool pbox_flow_datagram_approved(struct pbox_flow *flow, const struct pbox_dest *dest, u32 length)
{
	bool approved;

	spin_lock_bh(&flow->lock);
	approved = has_ticket(flow, dest, length) ||
		   current_ruling(flow, dest)->action == PBOX_ACTION_ALLOW;
	spin_unlock_bh(&flow->lock);
	return approved;
}

static bool must_cut(const struct pbox_flow *flow)
{
	const struct pbox_rule *rule;

	if (!flow->peer.proto || flow->inside)
		return false;
	rule = deciding_rule(flow->net, NULL, &flow->peer);
	return flow->net->stopped || (rule && rule->action == PBOX_ACTION_DENY);
}

void pbox_flow_review(struct pbox_flow *flow)
{
	spin_lock_bh(&flow->lock);
	if (must_cut(flow)) {
		WRITE_ONCE(flow->cut, true);
		pbox_flow_schedule(flow, 0);
	}
	spin_unlock_bh(&flow->lock);
}

void pbox_flows_review(struct pbox_net *net)
{
	struct pbox_flow *flow;

	list_for_each_entry(flow, &net->flows, net_node) {
		pbox_flow_review(flow);
		cond_resched();
	}
}

static struct pbox_flow *take_flow(struct pbox_net *net)
{
	struct pbox_flow *flow;

	mutex_lock(&net->lock);
	flow = list_first_entry_or_null(&net->flows, struct pbox_flow, net_node);
	if (flow) {
		list_del_init(&flow->net_node);
		refcount_inc(&flow->refs);
	}
	mutex_unlock(&net->lock);
	return flow;
}

void pbox_flows_release(struct pbox_net *net)
{
	struct pbox_flow *flow;

	while ((flow = take_flow(net))) {
		pbox_flow_schedule(flow, 0);
		while (flush_delayed_work(&flow->work))
			;
		pbox_flow_put(flow);
	}
	/* A flow that has just left the list still pins the module, until its work returns. */
	flush_workqueue(net->wq);
}

int __init pbox_flows_init(void)
{
	return rhashtable_init(&flows, &flow_params);
}

void pbox_flows_exit(void)
{
	rhashtable_destroy(&flows);
}
