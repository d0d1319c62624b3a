// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <net/if.h>

#include <linux/veth.h>

#include "session/rtnl.h"
#include "util.h"

static size_t size_of(int family)
{
	return family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
}

struct nlmsghdr *rtnl_begin(union rtnl_request *request, int type, int flags)
{
	*request = (union rtnl_request){ .room = {} };
	mnl_nlmsg_put_header(request);
	request->msg.nlmsg_type = type;
	request->msg.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return &request->msg;
}

void rtnl_put_link(struct nlmsghdr *msg, unsigned int index, unsigned int flags)
{
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(msg, sizeof(*link));

	link->ifi_index = (int)index;
	link->ifi_flags = flags;
	link->ifi_change = flags;
}

static int ask(const struct nlmsghdr *msg, mnl_cb_t on_reply, void *arg)
{
	__autoclose int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	union rtnl_request replies[2];
	ssize_t len;

	if (fd < 0 || send(fd, msg, msg->nlmsg_len, 0) < 0)
		return -1;
	len = recv(fd, replies, sizeof(replies), 0);
	return len < 0 || mnl_cb_run(replies, len, 0, 0, on_reply, arg) < 0 ? -1 : 0;
}

int rtnl_call(const struct nlmsghdr *msg)
{
	return ask(msg, NULL, NULL);
}

int rtnl_add_veth(unsigned int index, unsigned int bridge, int netns, const char *name,
		  uint32_t suffix)
{
	const uint8_t hardware[] = { 0x02, 0x00, suffix >> 24, suffix >> 16, suffix >> 8, suffix };
	union rtnl_request request;
	struct nlmsghdr *msg = rtnl_begin(&request, RTM_NEWLINK, RTNL_CREATE);
	struct nlattr *info, *data, *peer;

	rtnl_put_link(msg, index, IFF_UP);
	if (bridge)
		mnl_attr_put_u32(msg, IFLA_MASTER, bridge);
	info = mnl_attr_nest_start(msg, IFLA_LINKINFO);
	mnl_attr_put_strz(msg, IFLA_INFO_KIND, "veth");
	data = mnl_attr_nest_start(msg, IFLA_INFO_DATA);
	peer = mnl_attr_nest_start(msg, VETH_INFO_PEER);
	rtnl_put_link(msg, 0, 0);
	mnl_attr_put_strz(msg, IFLA_IFNAME, name);
	mnl_attr_put(msg, IFLA_ADDRESS, sizeof(hardware), hardware);
	mnl_attr_put_u32(msg, IFLA_NET_NS_FD, netns);
	mnl_attr_nest_end(msg, peer);
	mnl_attr_nest_end(msg, data);
	mnl_attr_nest_end(msg, info);
	return rtnl_call(msg);
}

int rtnl_raise(unsigned int link)
{
	union rtnl_request request;
	struct nlmsghdr *msg = rtnl_begin(&request, RTM_SETLINK, 0);

	rtnl_put_link(msg, link, IFF_UP);
	return rtnl_call(msg);
}

int rtnl_add_address(unsigned int link, int family, const void *addr, unsigned int prefix)
{
	union rtnl_request request;
	struct nlmsghdr *msg = rtnl_begin(&request, RTM_NEWADDR, RTNL_CREATE);
	struct ifaddrmsg *address = mnl_nlmsg_put_extra_header(msg, sizeof(*address));

	address->ifa_family = family;
	address->ifa_prefixlen = prefix;
	address->ifa_index = link;
	mnl_attr_put(msg, IFA_LOCAL, size_of(family), addr);
	if (family == AF_INET6)
		address->ifa_flags = IFA_F_NODAD;
	else if (prefix < 32)
		mnl_attr_put_u32(msg, IFA_BROADCAST, *(const uint32_t *)addr | htonl(~0U >> prefix));
	return rtnl_call(msg);
}

static struct rtmsg *put_route(struct nlmsghdr *msg, int family, const void *to)
{
	struct rtmsg *route = mnl_nlmsg_put_extra_header(msg, sizeof(*route));

	route->rtm_family = family;
	if (to) {
		route->rtm_dst_len = 8 * size_of(family);
		mnl_attr_put(msg, RTA_DST, size_of(family), to);
	}
	return route;
}

int rtnl_add_route(const struct rtnl_route *wanted)
{
	union rtnl_request request;
	struct nlmsghdr *msg = rtnl_begin(&request, RTM_NEWROUTE, RTNL_CREATE);
	struct rtmsg *route = put_route(msg, wanted->family, wanted->to);

	route->rtm_table = wanted->table;
	route->rtm_type = wanted->type;
	route->rtm_protocol = RTPROT_BOOT;
	if (wanted->via)
		mnl_attr_put(msg, RTA_GATEWAY, size_of(wanted->family), wanted->via);
	else
		route->rtm_scope = wanted->type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK;
	mnl_attr_put_u32(msg, RTA_OIF, wanted->link);
	return rtnl_call(msg);
}

static int take_type(const struct nlmsghdr *reply, void *type)
{
	*(int *)type = ((const struct rtmsg *)mnl_nlmsg_get_payload(reply))->rtm_type;
	return MNL_CB_STOP;
}

int rtnl_route_type(int family, const void *addr)
{
	union rtnl_request request;
	struct nlmsghdr *msg = rtnl_begin(&request, RTM_GETROUTE, 0);
	int type = RTN_UNSPEC;

	msg->nlmsg_flags &= ~NLM_F_ACK;
	put_route(msg, family, addr);
	return ask(msg, take_type, &type) ?: type;
}
