// SPDX-License-Identifier: GPL-2.0
/* Counting each role's bytes on the network. */
#include <linux/tcp.h>
#include <net/ipv6.h>

#include "state.h"
#include "traffic.h"

static void add(struct pbox_flow *flow, enum pbox_direction direction, u64 bytes)
{
	atomic64_add(bytes, &flow->net->traffic[direction][flow->role]);
}

u64 pbox_net_traffic(const struct pbox_net *net, enum pbox_direction direction,
		     enum pbox_role_id role)
{
	return atomic64_read(&net->traffic[direction][role]);
}

static void catch_up(struct pbox_flow *flow, enum pbox_direction direction, s64 total)
{
	if (total <= flow->counted[direction])
		return;
	add(flow, direction, total - flow->counted[direction]);
	flow->counted[direction] = total;
}

void pbox_traffic_segment(struct pbox_flow *flow, bool syn)
{
	const struct tcp_sock *tp = tcp_sk(flow->sk);

	/* A socket that connects again counts from 0 again. */
	if (syn)
		memset(flow->counted, 0, sizeof(flow->counted));
	catch_up(flow, PBOX_SENT, tp->bytes_sent - tp->bytes_retrans);
	/* The stack counts the peer's FIN as a byte. */
	catch_up(flow, PBOX_RECEIVED, tp->bytes_received - sock_flag(flow->sk, SOCK_DONE));
}

void pbox_traffic_datagram(struct pbox_flow *flow, u32 length)
{
	add(flow, PBOX_SENT, length);
}

static bool is_outside(const struct pbox_flow *flow, const struct sockaddr *name)
{
	struct pbox_dest from = { .proto = IPPROTO_UDP, .prefix = PBOX_PREFIX_ALL };

	if (name->sa_family == AF_INET6)
		from.addr = ((const struct sockaddr_in6 *)name)->sin6_addr;
	else
		ipv6_addr_set_v4mapped(((const struct sockaddr_in *)name)->sin_addr.s_addr,
				       &from.addr);
	return !pbox_flow_is_inside(flow, &from) && !pbox_net_is_private(flow->net, &from);
}

int pbox_traffic_receive(struct pbox_flow *flow, struct msghdr *msg, size_t len, int flags)
{
	int name_len = msg->msg_namelen, ret;
	void *name = msg->msg_name;
	struct sockaddr_in6 own;

	if (flags & (MSG_PEEK | MSG_ERRQUEUE))
		return flow->inet->recvmsg(flow->sock, msg, len, flags);

	/* The sender's name and the whole length are needed, whether or not the caller asks. */
	msg->msg_name = name ?: &own;
	ret = flow->inet->recvmsg(flow->sock, msg, len, flags | MSG_TRUNC);
	if (ret > 0 && is_outside(flow, msg->msg_name))
		add(flow, PBOX_RECEIVED, ret);
	if (!name) {
		msg->msg_name = NULL;
		msg->msg_namelen = name_len;
	}
	return ret < 0 || flags & MSG_TRUNC ? ret : min_t(size_t, ret, len);
}
