// SPDX-License-Identifier: GPL-2.0
/* Drops the packets that were not approved. */
#include <linux/hashtable.h>
#include <linux/icmpv6.h>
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

struct pbox_backstop {
	struct nf_hook_ops hooks[2];
	spinlock_t lock;	/* guards what follows */
	DECLARE_HASHTABLE(endings, 7);
	struct list_head oldest;
	unsigned int nr_endings;
};

struct packet {
	struct pbox_dest dest;
	u32 length;		/* of the payload */
	union {
		struct tcphdr tcp;
		struct udphdr udp;
		struct icmp6hdr icmp;
	};
};

static u32 ending_key(const struct packet *packet)
{
	return jhash_2words(ipv6_addr_hash(&packet->dest.addr), packet->dest.port,
			    (__force u32)packet->tcp.source);
}

static struct ending *find_ending(struct pbox_backstop *backstop, const struct packet *packet)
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

static void remember_ending(struct pbox_backstop *backstop, const struct packet *packet)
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

static bool is_ending(struct pbox_backstop *backstop, const struct packet *packet)
{
	struct ending *ending;
	bool found;

	spin_lock_bh(&backstop->lock);
	ending = find_ending(backstop, packet);
	found = ending && time_before(jiffies, ending->expires);
	spin_unlock_bh(&backstop->lock);
	return found;
}

/* IP options and extension headers carry bytes that no hold shows, so they do not parse. */
static bool parse(const struct sk_buff *skb, u8 family, struct packet *packet)
{
	struct pbox_dest *dest = &packet->dest;
	unsigned int offset = skb_network_offset(skb);

	if (family == NFPROTO_IPV4) {
		const struct iphdr *ip = ip_hdr(skb);

		if (ip_hdrlen(skb) != sizeof(*ip) || ip_is_fragment(ip))
			return false;
		ipv6_addr_set_v4mapped(ip->daddr, &dest->addr);
		dest->proto = ip->protocol;
		offset += sizeof(*ip);
	} else {
		dest->addr = ipv6_hdr(skb)->daddr;
		dest->proto = ipv6_hdr(skb)->nexthdr;
		offset += sizeof(struct ipv6hdr);
	}
	dest->prefix = PBOX_PREFIX_ALL;

	switch (dest->proto) {
	case IPPROTO_TCP:
		if (skb_copy_bits(skb, offset, &packet->tcp, sizeof(packet->tcp)))
			return false;
		dest->port = ntohs(packet->tcp.dest);
		packet->length = skb->len - offset - __tcp_hdrlen(&packet->tcp);
		return true;
	case IPPROTO_UDP:
		if (skb_copy_bits(skb, offset, &packet->udp, sizeof(packet->udp)))
			return false;
		dest->port = ntohs(packet->udp.dest);
		packet->length = skb->len - offset - sizeof(packet->udp);
		return true;
	case IPPROTO_ICMP:
		return true;
	case IPPROTO_ICMPV6:
		return !skb_copy_bits(skb, offset, &packet->icmp, sizeof(packet->icmp));
	default:
		return false;
	}
}

/* The stack sends under the socket's lock, which keeps @tp and the flow's SYN still. */
static bool flow_segment_passes(struct pbox_flow *flow, const struct packet *packet)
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
static bool stray_segment_passes(struct pbox_net *net, const struct packet *packet)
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
			   const struct packet *packet)
{
	if (!flow || flow->sk->sk_state == TCP_LISTEN)
		return stray_segment_passes(net, packet);
	if (!flow_segment_passes(flow, packet))
		return false;
	if ((packet->tcp.fin || packet->tcp.rst) && !pbox_net_recorded(net))
		remember_ending(net->backstop, packet);
	return true;
}

static bool is_neighbour_discovery(const struct sock *sk, const struct packet *packet)
{
	u8 type = packet->icmp.icmp6_type;

	return sk && sk_fullsock(sk) && sk->sk_kern_sock &&
	       (type == NDISC_ROUTER_SOLICITATION || type == NDISC_NEIGHBOUR_SOLICITATION ||
		type == NDISC_NEIGHBOUR_ADVERTISEMENT);
}

static bool packet_passes(struct pbox_net *net, struct pbox_flow *flow, const struct packet *packet)
{
	if (packet->dest.proto == IPPROTO_TCP)
		return segment_passes(net, flow, packet);
	return flow && pbox_flow_datagram_approved(flow, &packet->dest, packet->length);
}

static void count_traffic(struct pbox_flow *flow, const struct packet *packet)
{
	if (packet->dest.proto != IPPROTO_TCP)
		pbox_traffic_datagram(flow, packet->length);
	else if (flow->sk->sk_state != TCP_LISTEN)
		pbox_traffic_segment(flow, packet->tcp.syn);
}

static bool passes(struct pbox_net *net, const struct sk_buff *skb,
		   const struct nf_hook_state *state)
{
	struct packet packet = {};
	struct pbox_flow *flow;
	u8 family = state->pf;
	bool private;

	if (!parse(skb, family, &packet) || pbox_net_silent(net, &packet.dest))
		return false;
	/* Any socket may choose its interface, and the same addresses may lie beyond another. */
	private = pbox_net_is_private(net, &packet.dest);
	if (private != (state->out->ifindex == net->config.private_link))
		return false;
	if (packet.dest.proto == IPPROTO_ICMP)
		return private;
	if (packet.dest.proto == IPPROTO_ICMPV6)
		return is_neighbour_discovery(skb->sk, &packet);
	/* IPV6_FREEBIND needs no privilege, and would let the source carry 16 bytes. */
	if (family == NFPROTO_IPV6 &&
	    !ipv6_chk_addr(net->sb->net_ns, &ipv6_hdr(skb)->saddr, NULL, 0))
		return false;

	flow = pbox_flow_of(skb->sk);
	if (flow && (flow->net != net || flow->sk->sk_protocol != packet.dest.proto))
		return false;
	if (!packet_passes(net, flow, &packet))
		return false;
	if (flow && !private)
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

static unsigned int filter(void *priv, struct sk_buff *skb, const struct nf_hook_state *state)
{
	struct pbox_net *net = priv;

	if (state->out->flags & IFF_LOOPBACK || passes(net, skb, state))
		return NF_ACCEPT;
	pbox_count(net->sb, PBOX_COUNTER_PACKETS_DROPPED, 1);
	return drop(skb);
}

int pbox_backstop_start(struct pbox_net *net)
{
	struct pbox_backstop *backstop = kzalloc(sizeof(*backstop), GFP_KERNEL);
	const struct nf_hook_ops hook = {
		.hook = filter,
		.priv = net,
		.hooknum = NF_INET_POST_ROUTING,
		.priority = INT_MAX,
	};

	if (!backstop)
		return -ENOMEM;
	spin_lock_init(&backstop->lock);
	hash_init(backstop->endings);
	INIT_LIST_HEAD(&backstop->oldest);
	backstop->hooks[0] = hook;
	backstop->hooks[0].pf = NFPROTO_IPV4;
	backstop->hooks[1] = hook;
	backstop->hooks[1].pf = NFPROTO_IPV6;
	net->backstop = backstop;
	return nf_register_net_hooks(net->sb->net_ns, backstop->hooks,
				     ARRAY_SIZE(backstop->hooks));
}

void pbox_backstop_end(struct pbox_net *net)
{
	nf_unregister_net_hooks(net->sb->net_ns, net->backstop->hooks,
				ARRAY_SIZE(net->backstop->hooks));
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
