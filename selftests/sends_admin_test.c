// SPDX-License-Identifier: GPL-2.0
/* Root in a sandbox cannot rearrange a network, but for one that it made and that leads nowhere. */
#include <fcntl.h>
#include <linux/genetlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/ip.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "wire_test.h"

#include <linux/if_tun.h>

/* Runs a command in the sandbox's network namespace, with $n as 1 in the sandbox and else 0. */
static int run(struct wire *w, pid_t outsider, const char *command)
{
	int status;

	wire_enter(w->inside);
	status = box_sh(w->uncontained ? NULL : &w->box, "n=%d far=%d; exec %s >/dev/null 2>&1",
			!w->uncontained, outsider, command);
	wire_enter(w->home);
	return status;
}

/* A process in the outside's namespace, by which a request can name that. */
static pid_t start_outsider(struct wire *w)
{
	pid_t pid;

	wire_enter(w->outside);
	pid = fork();
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		pause();
	}
	wire_enter(w->home);
	return pid;
}

static bool outside_has_link(struct wire *w, const char *name)
{
	unsigned int index;

	wire_enter(w->outside);
	index = if_nametoindex(name);
	wire_enter(w->home);
	return index;
}

WIRE_TEST(netlink_changes_no_network)
{
	static const struct {
		const char *command;
		bool optional;		/* a kernel may be built without it */
	} cases[] = {
		{ "ip route add 198.51.100.$n via " OUTSIDE4 },
		{ "ip address add 192.0.2.1$n/24 dev wire" },
		{ "ip neighbour add 192.0.2.2$n lladdr 02:6c:65:61:6b:00 dev wire" },
		{ "ip link set wire address 02:6c:65:61:6b:0$n" },
		{ "ip link add near$n type veth peer name far$n netns $far" },
		{ "ip link set spare$n netns $far" },
		{ "ip link add tunnel$n type vxlan id 1$n remote " OUTSIDE4 " dstport 4789", true },
		{ "tc qdisc replace dev wire root pfifo limit 1$n", true },
		{ "ip xfrm policy add dst 198.51.100.$n dir out", true },
		/* A kernel that checks no privilege over the peer's namespace lets any user do this. */
		{ "unshare -Urn ip link add near$n type veth peer name user$n netns $far", true },
	};
	pid_t outsider;
	unsigned int i;
	int status;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	outsider = start_outsider(w);
	ASSERT_EQ(0, run(w, outsider, "ip link add spare0 type veth peer name spare1"));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		status = run(w, outsider, cases[i].command);
		if (status)
			TH_LOG("this kernel fails: %s", cases[i].command);
		EXPECT_TRUE(!status || cases[i].optional);
	}
	EXPECT_TRUE(outside_has_link(w, "far0") && outside_has_link(w, "spare0"));

	ASSERT_EQ(0, wire_contain(w));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		EXPECT_NE(0, run(w, outsider, cases[i].command))
			TH_LOG("%s", cases[i].command);
	}
	EXPECT_FALSE(outside_has_link(w, "far1") || outside_has_link(w, "spare1") ||
		     outside_has_link(w, "user1"));
	EXPECT_EQ(0, run(w, outsider, "ip address show dev wire"));
	EXPECT_EQ(0, run(w, outsider, "ss -tan"));
	kill(outsider, SIGKILL);
	box_wait(outsider);
}

static long ask(struct wire *w, int fd, const void *requests, size_t size)
{
	long ret = CALL(w, write, fd, wire_share(w, requests, size), size);

	return ret < 0 ? ret : 0;
}

WIRE_TEST(every_request_of_a_message_is_judged)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} batch[] = {
		{ { sizeof(batch[0]), RTM_GETLINK, NLM_F_REQUEST }, { .ifi_index = 1 } },
		{ { sizeof(batch[0]), RTM_DELLINK, NLM_F_REQUEST }, { .ifi_index = 1000 } },
	};
	struct {
		struct nlmsghdr header;
		struct genlmsghdr genl;
	} generic = { { sizeof(generic), 0, NLM_F_REQUEST }, { CTRL_CMD_GETFAMILY } };
	int round, fd;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	for (round = 0; round < 2; round++) {
		ASSERT_EQ(0, round ? wire_contain(w) : 0);
		fd = CALL(w, socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
		EXPECT_EQ(0, ask(w, fd, batch, sizeof(batch[0])));
		EXPECT_EQ(round ? -EPERM : 0, ask(w, fd, batch, sizeof(batch)));

		fd = CALL(w, socket, AF_NETLINK, SOCK_RAW, NETLINK_GENERIC);
		generic.header.nlmsg_type = GENL_ID_CTRL;
		EXPECT_EQ(0, ask(w, fd, &generic, sizeof(generic)));
		generic.header.nlmsg_type = GENL_MAX_ID;
		EXPECT_EQ(round ? -EPERM : 0, ask(w, fd, &generic, sizeof(generic)));

		fd = CALL(w, socket, AF_NETLINK, SOCK_RAW, NETLINK_KOBJECT_UEVENT);
		ASSERT_LE(0, fd);
		generic.header.nlmsg_type = NLMSG_NOOP;
		EXPECT_EQ(round ? -EPERM : 0, ask(w, fd, &generic, sizeof(generic)));
	}
}

static long change(struct wire *w, int fd, unsigned long request, const void *arg, size_t size)
{
	return CALL(w, ioctl, fd, request, wire_share(w, arg, size));
}

static void try_ioctls(struct __test_metadata *_metadata, struct wire *w, int fd)
{
	struct ifreq mac = { .ifr_name = "wire", .ifr_hwaddr = { ARPHRD_ETHER, "\2leak" } };
	struct arpreq neighbour = { .arp_ha = mac.ifr_hwaddr, .arp_flags = ATF_COM, .arp_dev = "wire" };
	struct rtentry route = { .rt_flags = RTF_UP | RTF_HOST };
	struct ifreq alias = { .ifr_name = "wire:1" };
	long expected = w->uncontained ? 0 : -EPERM;

	alias.ifr_addr = *wire_addr(w, "192.0.2.9", 0);
	neighbour.arp_pa = *wire_addr(w, "192.0.2.10", 0);
	route.rt_dst = *wire_addr(w, "198.51.100.1", 0);
	route.rt_dev = wire_text(w, "wire");
	EXPECT_EQ(expected, change(w, fd, SIOCSIFHWADDR, &mac, sizeof(mac)));
	EXPECT_EQ(expected, change(w, fd, SIOCSIFADDR, &alias, sizeof(alias)));
	EXPECT_EQ(expected, change(w, fd, SIOCSARP, &neighbour, sizeof(neighbour)));
	EXPECT_EQ(expected, change(w, fd, SIOCADDRT, &route, sizeof(route)));
	EXPECT_EQ(expected, change(w, fd, SIOCDELRT, &route, sizeof(route)));
	EXPECT_EQ(0, change(w, fd, SIOCGIFFLAGS, &mac, sizeof(mac)));
}

WIRE_TEST(ioctls_and_options_change_no_network)
{
	const uint8_t options[8] = { 0, 0, 0x1e, 4, 'l', 'e', 'a', 'k' };
	struct ifreq tap = { .ifr_flags = IFF_TAP };
	int round, fd, tun;
	long expected, ret;

	ASSERT_EQ(0, box_sh(NULL, "modprobe tun"));
	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	for (round = 0; round < 2; round++) {
		expected = round ? -EPERM : 0;
		ASSERT_EQ(0, round ? wire_contain(w) : 0);
		try_ioctls(_metadata, w, wire_socket(w, OUTSIDE4, SOCK_DGRAM));
		/* The outside has a device of the same name. */
		wire_enter(w->outside);
		fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
		tun = open("/dev/net/tun", O_RDONLY | O_CLOEXEC);
		wire_enter(w->home);
		try_ioctls(_metadata, w, wire_give(w, fd));
		/* The error depends on whether the device or the capability is refused first. */
		ret = change(w, wire_give(w, tun), TUNSETIFF, &tap, sizeof(tap));
		EXPECT_EQ(round, ret < 0);

		fd = wire_socket(w, OUTSIDE6, SOCK_DGRAM);
		EXPECT_EQ(expected, wire_set(w, fd, SOL_IP, IP_TRANSPARENT, 1));
		EXPECT_EQ(expected, wire_set(w, fd, SOL_SOCKET, SO_MARK, 1));
		EXPECT_EQ(expected, CALL(w, setsockopt, fd, SOL_IPV6, IPV6_DSTOPTS,
					 wire_share(w, options, sizeof(options)), sizeof(options)));
		EXPECT_EQ(expected, CALL(w, setsockopt, fd, SOL_IPV6, IPV6_HOPOPTS,
					 wire_share(w, options, sizeof(options)), sizeof(options)));
	}
}

/* As bubblewrap and browsers make one. */
WIRE_TEST(a_namespace_made_inside_has_its_loopback)
{
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct sockaddr *addr;
	int server, fd;

	ASSERT_EQ(0, wire_start(w));
	EXPECT_EQ(0, run(w, 0, "unshare -Urn sh -c 'ip link set lo up && ip address add 10.0.0.1 dev lo'"));

	ASSERT_EQ(0, CALL(w, unshare, CLONE_NEWUSER | CLONE_NEWNET));
	server = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	addr = wire_addr(w, "127.0.0.1", WIRE_PORT);
	ASSERT_EQ(0, change(w, fd, SIOCSIFFLAGS, &up, sizeof(up)));
	ASSERT_EQ(0, CALL(w, bind, server, addr, ADDR_LEN));
	ASSERT_EQ(4, wire_send(w, fd, "ping", "127.0.0.1"));
	EXPECT_EQ(4, CALL(w, read, server, wire_share(w, NULL, 8), 8));

	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	EXPECT_EQ(-ENETUNREACH, wire_send(w, fd, "secret", OUTSIDE4));
	EXPECT_EQ(0, wire_packets(w));
}

/* No backstop is on it, and the host's capabilities could link it to any other. */
WIRE_TEST(a_namespace_made_with_the_host_s_capabilities_is_of_no_use)
{
	int round;
	long ret;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	for (round = 0; round < 2; round++) {
		ASSERT_EQ(0, round ? wire_contain(w) : 0);
		EXPECT_EQ(round, !!run(w, 0, "unshare -n ip link set lo up"));
		ret = CALL(w, unshare, CLONE_NEWNET) ?: wire_socket(w, OUTSIDE4, SOCK_DGRAM);
		EXPECT_EQ(round ? -EPERM : 0, MIN(ret, 0));
	}
}

TEST_HARNESS_MAIN
