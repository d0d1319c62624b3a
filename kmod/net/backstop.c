// SPDX-License-Identifier: GPL-2.0
/* Drops the packets that were not approved. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/netfilter.h>
#include <net/addrconf.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/ndisc.h>
#include <net/tcp.h>

#include "../limits.h"
#include "backstop.h"
#include "caller.h"
#include "outsider.h"
#include "traffic.h"

/* The longest that a connection with no socket spends in FIN_WAIT2 and TIME_WAIT. */
#define ENDING_JIFFIES	(2 * TCP_TIMEWAIT_LEN)

/*
 * An approved connection that has sent its FIN or RST.  What it sends later may
 * come from no socket.
 */
struct ending {
	struct hlist_node node;
	struct list_head age;
	struct pbox_dest peer;
	__be16 source;
	unsigned long expires;
};

/* A member's part. */
struct pbox_backstop {
	spinlock_t lock;	/* guards what follows */
	DECLARE_HASHTABLE(endings, 7);
	struct list_head oldest;
	unsigned int nr_endings;
};

static u32 ending_key(const struct pbox_packet *packet)
{
	return jhash_2words(ipv6_addr_hash(&packet->dest.addr), packet->dest.port,
			    (__force u32)packet->tcp.source);
}

static struct ending *find_ending(struct pbox_backstop *backstop, const struct pbox_packet *packet)
{
	struct ending *ending;

	hash_for_each_possible(backstop->endings, ending, node, ending_key(packet))
		if (ending->source == packet->tcp.source &&
		    pbox_dest_equal(&ending->peer, &packet->dest))
			return ending;
	return NULL;
}

static void forget_ending(struct pbox_backstop *backstop, struct ending *ending)
{
	hash_del(&ending->node);
	list_del(&ending->age);
	backstop->nr_endings--;
	kfree(ending);
}

static void remember_ending(struct pbox_backstop *backstop, const struct pbox_packet *packet)
{
	struct ending *ending = kmalloc(sizeof(*ending), GFP_ATOMIC | __GFP_NOWARN);
	struct ending *old;

	/* Then the peer misses a last ACK or RST, as if it had been lost. */
	if (!ending)
		return;
	ending->peer = packet->dest;
	ending->source = packet->tcp.source;
	ending->expires = jiffies + ENDING_JIFFIES;

	spin_lock_bh(&backstop->lock);
	old = find_ending(backstop, packet);
	if (!old && backstop->nr_endings == PBOX_ENDINGS_MAX)
		old = list_first_entry(&backstop->oldest, struct ending, age);
	if (old)
		forget_ending(backstop, old);
	hash_add(backstop->endings, &ending->node, ending_key(packet));
	list_add_tail(&ending->age, &backstop->oldest);
	backstop->nr_endings++;
	spin_unlock_bh(&backstop->lock);
}

static bool is_ending(struct pbox_backstop *backstop, const struct pbox_packet *packet)
{
	struct ending *ending;
	bool found;

	spin_lock_bh(&backstop->lock);
	ending = find_ending(backstop, packet);
	found = ending && time_before(jiffies, ending->expires);
	spin_unlock_bh(&backstop->lock);
	return found;
}

/* The stack sends under the socket's lock, which keeps @tp and the flow's SYN still. */
static bool flow_segment_passes(struct pbox_flow *flow, const struct pbox_packet *packet)
{
	const struct tcp_sock *tp = tcp_sk(flow->sk);
	u32 seq = ntohl(packet->tcp.seq);
	s32 ahead;

	if (!pbox_flow_opened(flow) || !pbox_dest_equal(&flow->peer, &packet->dest))
		return false;
	if (READ_ONCE(flow->cut))
		return packet->tcp.rst && !packet->length;
	if (packet->tcp.syn) {
		/* One approval opens one connection. */
		if (!flow->syn_sent) {
			flow->syn_seq = seq;
			pbox_caller_list(flow, ntohs(packet->tcp.source));
		}
		flow->syn_sent = true;
		return seq == flow->syn_seq && !packet->length;
	}
	ahead = seq + packet->length - tp->snd_una;
	return !packet->length || (s64)tp->bytes_acked + ahead <= atomic64_read(&flow->approved);
}

/* From a listener, a connection not yet accepted, TIME_WAIT, or no socket at all. */
static bool stray_segment_passes(struct pbox_net *net, const struct pbox_packet *packet)
{
	const struct tcphdr *tcp = &packet->tcp;
	const struct pbox_rule *rule;

	if (packet->length || (tcp->syn && !tcp->ack))
		return false;
	if (pbox_net_is_private(net, &packet->dest))
		return true;
	/* The rules are the proxy's to apply, and it connects to no listener. */
	if (pbox_net_recorded(net))
		return !tcp->syn;
	rule = pbox_rules_decide(&net->rules, NULL, &packet->dest);
	if (rule)
		return rule->action == PBOX_ACTION_ALLOW;
	return !tcp->syn && is_ending(net->backstop, packet);
}

static bool segment_passes(struct pbox_net *net, struct pbox_flow *flow,
			   const struct pbox_packet *packet)
{
	if (!flow || flow->sk->sk_state == TCP_LISTEN)
		return stray_segment_passes(net, packet);
	if (!flow_segment_passes(flow, packet))
		return false;
	if ((packet->tcp.fin || packet->tcp.rst) && !pbox_net_recorded(net))
		remember_ending(net->backstop, packet);
	return true;
}

static bool is_neighbour_discovery(const struct sock *sk, const struct pbox_packet *packet)
{
	u8 type = packet->icmp.icmp6_type;

	return sk && sk_fullsock(sk) && sk->sk_kern_sock &&
	       (type == NDISC_ROUTER_SOLICITATION || type == NDISC_NEIGHBOUR_SOLICITATION ||
		type == NDISC_NEIGHBOUR_ADVERTISEMENT);
}

static bool packet_passes(struct pbox_net *net, struct pbox_flow *flow,
			  const struct pbox_packet *packet)
{
	if (packet->dest.proto == IPPROTO_TCP)
		return segment_passes(net, flow, packet);
	return flow && pbox_flow_datagram_approved(flow, &packet->dest, packet->length);
}

static void count_traffic(struct pbox_flow *flow, const struct pbox_packet *packet)
{
	if (packet->dest.proto != IPPROTO_TCP)
		pbox_traffic_datagram(flow, packet->length);
	else if (flow->sk->sk_state != TCP_LISTEN)
		pbox_traffic_segment(flow, packet->tcp.syn);
}

/* Any socket may choose its interface, and the same addresses may lie beyond another. */
static bool is_open_way(const struct pbox_net *net, const struct pbox_packet *packet, int link)
{
	return !pbox_net_silent(net, &packet->dest) &&
	       pbox_net_is_private(net, &packet->dest) == (link == net->config.private_link);
}

/* What the kernel sends for the whole namespace needs one member that may use the link. */
static bool control_passes(const struct pbox_pod *pod, const struct sock *sk,
			   const struct pbox_packet *packet, int link)
{
	const struct pbox_net *net;

	for_each_pod_member(net, pod)
		if (is_open_way(net, packet, link))
			return packet->dest.proto == IPPROTO_ICMP ?
			       pbox_net_is_private(net, &packet->dest) && !pbox_is_user_sock(sk) :
			       is_neighbour_discovery(sk, packet);
	return false;
}

/*
 * Any member may have caused it, so each must allow it.  But the end of a
 * connection is for the member that had it to allow.
 */
static bool unowned_passes(const struct pbox_pod *pod, const struct pbox_packet *packet, int link)
{
	bool allowed = false, refused = false;
	struct pbox_net *net;

	/* In a pod, an outsider's listener would answer so. */
	if (packet->dest.proto != IPPROTO_TCP || (pod->id && packet->tcp.syn))
		return false;
	for_each_pod_member(net, pod) {
		if (!is_open_way(net, packet, link) || !stray_segment_passes(net, packet)) {
			refused = true;
			continue;
		}
		if (!packet->tcp.syn && is_ending(net->backstop, packet))
			return true;
		allowed = true;
	}
	return allowed && !refused;
}

/* Sets @owner to the member that answers for the packet, if one does. */
static bool passes(const struct pbox_pod *pod, const struct sk_buff *skb,
		   const struct nf_hook_state *state, struct pbox_net **owner)
{
	struct pbox_flow *flow = pbox_flow_of(skb->sk);
	struct pbox_net *net = flow ? flow->net : pbox_pod_maker(pod, skb->sk);
	struct pbox_packet packet = {};
	int link = state->out->ifindex;

	if (net && net->pod != pod)
		return false;
	*owner = net;
	if (!pbox_packet_parse(skb, state->pf, &packet))
		return false;
	if (packet.dest.proto == IPPROTO_ICMP || packet.dest.proto == IPPROTO_ICMPV6)
		return control_passes(pod, skb->sk, &packet, link);
	/* IPV6_FREEBIND needs no privilege, and would let the source carry 16 bytes. */
	if (state->pf == NFPROTO_IPV6 && !ipv6_chk_addr(state->net, &ipv6_hdr(skb)->saddr, NULL, 0))
		return false;
	if (!net)
		return unowned_passes(pod, &packet, link);

	if (!is_open_way(net, &packet, link) || (flow && flow->sk->sk_protocol != packet.dest.proto) ||
	    !packet_passes(net, flow, &packet))
		return false;
	if (flow && !pbox_net_is_private(net, &packet.dest))
		count_traffic(flow, &packet);
	return true;
}

/*
 * A rule can change between a connect()'s decision and its SYN.  TCP retries a
 * dropped SYN until it times out, unless the drop comes with this one error.
 */
static unsigned int drop(const struct sk_buff *skb)
{
	struct pbox_flow *flow = pbox_flow_of(skb->sk);

	if (!flow || READ_ONCE(flow->sk->sk_state) != TCP_SYN_SENT)
		return NF_DROP;
	WRITE_ONCE(flow->syn_dropped, true);
	return NF_DROP_ERR(-ECONNREFUSED);
}

static void count_drop(const struct pbox_pod *pod, const struct pbox_net *owner)
{
	const struct pbox_net *net;

	for_each_pod_member(net, pod)
		if (!owner || net == owner)
			pbox_count(net->sb, PBOX_COUNTER_PACKETS_DROPPED, 1);
}

/* Out of line, so that a lone sandbox's loopback saves no register for it. */
static noinline unsigned int judge(const struct pbox_pod *pod, struct sk_buff *skb,
				   const struct nf_hook_state *state)
{
	struct pbox_net *owner = NULL;

	if (state->out->flags & IFF_LOOPBACK ? pbox_loopback_passes(pod, skb, state->pf) :
					       passes(pod, skb, state, &owner))
		return NF_ACCEPT;
	count_drop(pod, owner);
	return drop(skb);
}

static unsigned int filter(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	const struct pbox_pod *pod = priv;

	return state->out->flags & IFF_LOOPBACK && !pod->id ? NF_ACCEPT : judge(pod, skb, state);
}

/* Whether a sandbox may have sent it with no hold. */
static bool is_from_within(struct pbox_pod *pod, const struct net_device *in)
{
	const struct pbox_net *net = list_first_or_null_rcu(&pod->members, struct pbox_net, pod_node);

	return in->flags & IFF_LOOPBACK || (net && in->ifindex == net->config.private_link);
}

static unsigned int filter_input(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	if (!is_from_within(priv, state->in) || pbox_inner_arrives(priv, skb, state))
		return NF_ACCEPT;
	count_drop(priv, NULL);
	return NF_DROP;
}

static void add_hooks(struct pbox_pod *pod, nf_hookfn *fn, unsigned int where)
{
	struct nf_hook_ops hook = { .hook = fn, .priv = pod, .hooknum = where, .priority = INT_MAX };

	hook.pf = NFPROTO_IPV4;
	pod->hooks[pod->nr_hooks++] = hook;
	hook.pf = NFPROTO_IPV6;
	pod->hooks[pod->nr_hooks++] = hook;
}

int pbox_backstop_start(struct pbox_pod *pod, struct net *ns)
{
	int err;

	add_hooks(pod, filter, NF_INET_POST_ROUTING);
	if (pod->id)
		add_hooks(pod, filter_input, NF_INET_LOCAL_IN);
	err = nf_register_net_hooks(ns, pod->hooks, pod->nr_hooks);
	/* The first of them were in place for a moment. */
	if (err)
		synchronize_net();
	return err;
}

void pbox_backstop_end(struct pbox_pod *pod, struct net *ns)
{
	nf_unregister_net_hooks(ns, pod->hooks, pod->nr_hooks);
}

int pbox_backstop_create(struct pbox_net *net)
{
	struct pbox_backstop *backstop = kzalloc(sizeof(*backstop), GFP_KERNEL);

	if (!backstop)
		return -ENOMEM;
	spin_lock_init(&backstop->lock);
	hash_init(backstop->endings);
	INIT_LIST_HEAD(&backstop->oldest);
	net->backstop = backstop;
	return 0;
}

void pbox_backstop_free(struct pbox_net *net)
{
	struct pbox_backstop *backstop = net->backstop;
	struct ending *ending, *next;

	if (!backstop)
		return;
	list_for_each_entry_safe(ending, next, &backstop->oldest, age)
		forget_ending(backstop, ending);
	kfree(backstop);
}
