// SPDX-License-Identifier: GPL-2.0
/*
 * The stamps on addresses and links, which are the host's uptime.  A worker may
 * write the message, so they are cleared when it is received.
 */
#include <linux/rtnetlink.h>
#include <linux/skbuff.h>
#include <net/netlink.h>
#include <net/sock.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

bool pbox_is_rtnetlink(const struct sock *sk)
{
	return sk->sk_family == AF_NETLINK && sk->sk_protocol == NETLINK_ROUTE;
}

static struct nlattr *find_within(const struct nlattr *nest, int type)
{
	return nest ? nla_find_nested(nest, type) : NULL;
}

static void clear_address(const struct nlmsghdr *header)
{
	struct nlattr *attr = nlmsg_find_attr(header, sizeof(struct ifaddrmsg), IFA_CACHEINFO);
	struct ifa_cacheinfo *info;

	if (!attr || nla_len(attr) < sizeof(*info))
		return;
	info = nla_data(attr);
	info->cstamp = 0;
	info->tstamp = 0;
}

static void clear_link(const struct nlmsghdr *header)
{
	const struct ifinfomsg *link = nlmsg_data(header);
	struct ifla_cacheinfo *info;
	struct nlattr *attr;

	if (nlmsg_len(header) < sizeof(*link))
		return;
	if (link->ifi_family == AF_INET6)
		attr = nlmsg_find_attr(header, sizeof(*link), IFLA_PROTINFO);
	else if (link->ifi_family == AF_UNSPEC)
		attr = find_within(nlmsg_find_attr(header, sizeof(*link), IFLA_AF_SPEC), AF_INET6);
	else
		return;

	attr = find_within(attr, IFLA_INET6_CACHEINFO);
	if (!attr || nla_len(attr) < sizeof(*info))
		return;
	info = nla_data(attr);
	info->tstamp = 0;
}

static void clear_stamps(struct sk_buff *skb)
{
	struct nlmsghdr *header;
	int left;

	nlmsg_for_each_msg(header, (struct nlmsghdr *)skb->data, skb_headlen(skb), left) {
		switch (header->nlmsg_type) {
		case RTM_NEWADDR:
		case RTM_DELADDR:
		case RTM_GETMULTICAST:
		case RTM_GETANYCAST:
			clear_address(header);
			break;
		case RTM_NEWLINK:
		case RTM_DELLINK:
			clear_link(header);
			break;
		}
	}
}

PBOX_CHECK(3, struct sk_buff *, skb_recv_datagram, struct sock *, sk, unsigned int, flags,
	   int *, err)
{
	return pbox_is_rtnetlink(sk) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(3, struct sk_buff *, skb_recv_datagram, struct sock *, sk, unsigned int, flags,
	  int *, err)
{
	struct sk_buff *skb = pbox_real(skb_recv_datagram)(sk, flags, err), *copy;

	if (!skb)
		return NULL;
	/* A notice is shared with other listeners, who may be outside. */
	if (skb_cloned(skb) || skb_shared(skb)) {
		copy = pskb_copy(skb, GFP_KERNEL);
		consume_skb(skb);
		if (!copy) {
			*err = -ENOBUFS;
			return NULL;
		}
		skb = copy;
	}
	clear_stamps(skb);
	return skb;
}

static struct pbox_hook hooks[] = {
	PBOX_FILTERED(skb_recv_datagram, .coarse = true),
};

int pbox_rtnetlink_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
