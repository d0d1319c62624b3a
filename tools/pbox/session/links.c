// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <net/if.h>
#include <sched.h>

#include <linux/rtnetlink.h>
#include <linux/veth.h>

#include "session/fs.h"
#include "session/links.h"
#include "session/netns.h"

/*
 * A port's index is this and its number.  The kernel may take a second to notice the carrier of
 * a pair whose ends have the same index.
 */
#define BRIDGE_INDEX	1000
#define CREATE		(NLM_F_CREATE | NLM_F_EXCL)

union request {
	struct nlmsghdr msg;
	char room[1024];
};

static struct nlmsghdr *begin(union request *request, int type, int flags)
{
	*request = (union request){ .room = {} };
	mnl_nlmsg_put_header(request);
	request->msg.nlmsg_type = type;
	request->msg.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
	return &request->msg;
}

static void put_link(struct nlmsghdr *msg, unsigned int index, unsigned int flags)
{
	struct ifinfomsg *link = mnl_nlmsg_put_extra_header(msg, sizeof(*link));

	link->ifi_index = (int)index;
	link->ifi_flags = flags;
	link->ifi_change = flags;
}

/* In the caller's namespace.  Like the functions that use it, returns -1 and sets errno. */
static int call(const struct nlmsghdr *msg)
{
	__autoclose int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	union request replies[2];
	ssize_t len;

	if (fd < 0 || send(fd, msg, msg->nlmsg_len, 0) < 0)
		return -1;
	len = recv(fd, replies, sizeof(replies), 0);
	return len < 0 || mnl_cb_run(replies, len, 0, 0, NULL, NULL) < 0 ? -1 : 0;
}

static int disable_ipv6(const char *path)
{
	return write_file(AT_FDCWD, path, "1") && errno != ENOENT ? -1 : 0;
}

static int add_bridge(void *unused)
{
	union request request;
	struct nlmsghdr *msg = begin(&request, RTM_NEWLINK, CREATE);
	struct nlattr *info;

	put_link(msg, BRIDGE_INDEX, IFF_UP);
	info = mnl_attr_nest_start(msg, IFLA_LINKINFO);
	mnl_attr_put_strz(msg, IFLA_INFO_KIND, "bridge");
	mnl_attr_nest_end(msg, info);
	return disable_ipv6("/proc/sys/net/ipv6/conf/default/disable_ipv6") ?: call(msg);
}

int links_make_hub(struct pb_error *err)
{
	int hub = netns_new(add_bridge, NULL);

	if (hub < 0)
		return pb_fail(err, errno, "cannot make a bridge: %m; it needs the %s",
			       "kernel's bridge module");
	return hub;
}

/* A member that was killed keeps its link until the kernel has freed its namespace. */
static int remove_port(unsigned int number)
{
	union request request;
	struct nlmsghdr *msg = begin(&request, RTM_DELLINK, 0);

	put_link(msg, BRIDGE_INDEX + number, 0);
	return call(msg) && errno != ENODEV ? -1 : 0;
}

static int add_pair(int netns, unsigned int number)
{
	/* By its number, so that what the others have learnt holds for the next to have that. */
	const uint8_t hardware[] = { 0x02, 0x00, 0x0a, 0x5d, 0x00, number };
	union request request;
	struct nlmsghdr *msg = begin(&request, RTM_NEWLINK, CREATE);
	struct nlattr *info, *data, *peer;

	put_link(msg, BRIDGE_INDEX + number, IFF_UP);
	mnl_attr_put_u32(msg, IFLA_MASTER, BRIDGE_INDEX);
	info = mnl_attr_nest_start(msg, IFLA_LINKINFO);
	mnl_attr_put_strz(msg, IFLA_INFO_KIND, "veth");
	data = mnl_attr_nest_start(msg, IFLA_INFO_DATA);
	peer = mnl_attr_nest_start(msg, VETH_INFO_PEER);
	put_link(msg, 0, 0);
	mnl_attr_put_strz(msg, IFLA_IFNAME, LINKS_NAME);
	mnl_attr_put(msg, IFLA_ADDRESS, sizeof(hardware), hardware);
	mnl_attr_put_u32(msg, IFLA_NET_NS_FD, netns);
	mnl_attr_nest_end(msg, peer);
	mnl_attr_nest_end(msg, data);
	mnl_attr_nest_end(msg, info);
	return call(msg);
}

static int add_address(unsigned int index, unsigned int number)
{
	union request request;
	struct nlmsghdr *msg = begin(&request, RTM_NEWADDR, CREATE);
	struct ifaddrmsg *address = mnl_nlmsg_put_extra_header(msg, sizeof(*address));

	address->ifa_family = AF_INET;
	address->ifa_prefixlen = LINKS_PREFIX;
	address->ifa_index = index;
	mnl_attr_put_u32(msg, IFA_LOCAL, htonl(LINKS_SUBNET | number));
	mnl_attr_put_u32(msg, IFA_BROADCAST, htonl(LINKS_SUBNET | ~0U >> LINKS_PREFIX));
	return call(msg);
}

/* Returns its index. */
static int raise_link(unsigned int number)
{
	unsigned int index = if_nametoindex(LINKS_NAME);
	union request request;
	struct nlmsghdr *msg = begin(&request, RTM_SETLINK, 0);

	put_link(msg, index, IFF_UP);
	if (!index || disable_ipv6("/proc/sys/net/ipv6/conf/" LINKS_NAME "/disable_ipv6"))
		return -1;
	return add_address(index, number) ?: call(msg) ?: (int)index;
}

int links_plug(int hub, int netns, unsigned int number, struct pb_error *err)
{
	int own = netns_visit(hub), ret;

	if (own < 0)
		return pb_fail_errno(err, "cannot enter the network's namespace");
	ret = remove_port(number) ?: add_pair(netns, number) ?: setns(netns, CLONE_NEWNET) ?:
	      raise_link(number);
	if (ret < 0)
		ret = pb_fail_errno(err, "cannot give the sandbox a veth link");
	netns_return(own);
	return ret;
}
