// SPDX-License-Identifier: GPL-2.0
/* The network stack's clocks, all on loopback. */
#include <libmnl/libmnl.h>
#include <linux/filter.h>
#include <linux/inet_diag.h>
#include <linux/net_tstamp.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "harness.h"
#include "clock_box.h"

#define X32_IOCTL	514
#define I386_IOCTL	54
#define X32_RECVMSG	519
#define I386_RECVMSG	372

/* Beside an option's number: by TCP, not UDP. */
#define BY_TCP		0x1000

FIXTURE(sockets) {
	struct box box;
};

FIXTURE_SETUP(sockets)
{
	ASSERT_EQ(0, clock_box_start(&self->box, SOURCE_TICK, SOURCE_DATE));
}

FIXTURE_TEARDOWN(sockets)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

struct pair {
	int from, to;
};

static void set_option(int fd, int level, int name, int value)
{
	REQUIRE(!setsockopt(fd, level, name, &value, sizeof(value)));
}

/* The descriptors last until the process ends. */
static struct pair make_pair(int type)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct pair pair = { socket(AF_INET, type, 0), socket(AF_INET, type, 0) };
	socklen_t size = sizeof(address);

	REQUIRE(!bind(pair.to, &address, size) && !getsockname(pair.to, &address, &size));
	if (type == SOCK_STREAM) {
		set_option(pair.to, IPPROTO_TCP, TCP_SAVE_SYN, 1);
		REQUIRE(!listen(pair.to, 1));
	}
	REQUIRE(!connect(pair.from, &address, size));
	if (type == SOCK_STREAM)
		pair.to = accept(pair.to, NULL, NULL);
	return pair;
}

/* The data of the control message of this type, or NULL. */
static const int64_t *receive(int fd, int flags, int type)
{
	static int64_t control[128];
	struct iovec byte = { &(char){ 0 }, 1 };
	struct msghdr msg = {
		.msg_iov = &byte,
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};

	REQUIRE(recvmsg(fd, &msg, flags) >= 0);
	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(&msg); cmsg; cmsg = CMSG_NXTHDR(&msg, cmsg))
		if (cmsg->cmsg_level == SOL_SOCKET && cmsg->cmsg_type == type)
			return (const int64_t *)CMSG_DATA(cmsg);
	return NULL;
}

static int64_t stamp_on_arrival(long way)
{
	struct pair pair = make_pair(way & BY_TCP ? SOCK_STREAM : SOCK_DGRAM);
	int option = way & ~BY_TCP;
	const int64_t *stamp;

	/* The other options take any value for "on".  Stamping starts a moment later. */
	set_option(pair.to, SOL_SOCKET, option,
		   SOF_TIMESTAMPING_RX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE);
	do {
		REQUIRE(write(pair.from, "", 1) == 1);
		stamp = receive(pair.to, 0, option);
	} while (!stamp);
	return stamp[0] * SECOND +
	       stamp[1] * (option == SO_TIMESTAMP_OLD || option == SO_TIMESTAMP_NEW ? USEC : 1);
}

static int64_t stamp_in_32_bits(long abi)
{
	struct pair pair = make_pair(SOCK_DGRAM);
	/* A 32-bit msghdr, and after it a cmsghdr of three words with its data. */
	uint32_t *msg = low_page(), *control = msg + 8;
	const int64_t *wide = (const int64_t *)(control + 3);

	msg[4] = (uintptr_t)control;
	msg[5] = 64;
	set_option(pair.to, SOL_SOCKET, SO_TIMESTAMPNS_OLD, 1);
	REQUIRE(write(pair.from, "", 1) == 1);
	REQUIRE(!call_in(abi, X32_RECVMSG, I386_RECVMSG, pair.to, (long)msg, 0));
	return abi == ABI_X32 ? wide[0] * SECOND + wide[1] : control[3] * SECOND + control[4];
}

static const int64_t *on_leaving(int type)
{
	struct pair pair = make_pair(SOCK_STREAM);

	set_option(pair.from, SOL_SOCKET, SO_TIMESTAMPING_OLD,
		   SOF_TIMESTAMPING_TX_SOFTWARE | SOF_TIMESTAMPING_SOFTWARE |
		   SOF_TIMESTAMPING_OPT_TSONLY | SOF_TIMESTAMPING_OPT_STATS);
	REQUIRE(write(pair.from, "", 1) == 1);
	REQUIRE(poll(&(struct pollfd){ .fd = pair.from }, 1, -1) == 1);
	return receive(pair.from, MSG_ERRQUEUE, type);
}

static int64_t stamp_on_leaving(long unused)
{
	const int64_t *stamp = on_leaving(SO_TIMESTAMPING_OLD);

	REQUIRE(stamp);
	return stamp[0] * SECOND + stamp[1];
}

static int64_t statistics_on_leaving(long unused)
{
	return !!on_leaving(SCM_TIMESTAMPING_OPT_STATS);
}

static int64_t last_stamp(long abi)
{
	struct pair pair = make_pair(SOCK_DGRAM);
	long nr = abi == ABI_X32 ? X32_IOCTL : SYS_ioctl;
	int64_t *wide = low_page();
	int32_t *narrow = (int32_t *)wide;

	REQUIRE(ioctl(pair.to, SIOCGSTAMP_OLD, wide) && errno == ENOENT);
	REQUIRE(write(pair.from, "", 1) == 1 && read(pair.to, wide, 1) == 1);
	REQUIRE(ioctl(pair.to, SIOCGSTAMP_OLD, NULL) && errno == EFAULT);
	REQUIRE(!call_in(abi, nr, I386_IOCTL, pair.to, SIOCGSTAMP_OLD, (long)wide));
	if (abi == ABI_I386)
		return narrow[0] * SECOND + narrow[1] * USEC;
	return wide[0] * SECOND + wide[1] * USEC;
}

static int64_t times_in_tcp_info(long unused)
{
	struct pair pair = make_pair(SOCK_STREAM);
	struct tcp_info info = {};

	REQUIRE(write(pair.from, "", 1) == 1 && !usleep(2 * SOURCE_TICK / USEC));
	REQUIRE(!getsockopt(pair.from, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	REQUIRE(info.tcpi_snd_mss && info.tcpi_bytes_sent);
	return info.tcpi_rto | info.tcpi_ato | info.tcpi_last_data_sent | info.tcpi_last_data_recv |
	       info.tcpi_last_ack_recv | info.tcpi_rtt | info.tcpi_rttvar | info.tcpi_min_rtt |
	       info.tcpi_pacing_rate | info.tcpi_delivery_rate | info.tcpi_busy_time;
}

static int64_t get_tcp_option(long name)
{
	struct pair pair = make_pair(SOCK_STREAM);
	char value[256];

	return getsockopt(pair.to, IPPROTO_TCP, name, value, &(socklen_t){ sizeof(value) }) ? errno : 0;
}

/* The time left on a keep-alive timer, which is timer 2 of a connection in state 1. */
static int64_t timer_in_proc(long unused)
{
	static const char before[] = " 01 00000000:00000000 02:";
	const char *found;

	set_option(make_pair(SOCK_STREAM).from, SOL_SOCKET, SO_KEEPALIVE, 1);
	found = strstr(text_of("/proc/net/tcp"), before);
	REQUIRE(found);
	return strtoll(found + strlen(before), NULL, 16);
}

/* The errno with which a dump is answered. */
static int dump(int protocol, int type, int family)
{
	__autoclose int fd = socket(AF_NETLINK, SOCK_RAW, protocol);
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), type, NLM_F_REQUEST | NLM_F_DUMP },
		{ family, family == AF_INET ? IPPROTO_TCP : 0 },
	};
	struct {
		struct nlmsghdr header;
		int error;
	} reply;

	REQUIRE(write(fd, &request, sizeof(request)) > 0 && read(fd, &reply, sizeof(reply)) > 0);
	return reply.header.nlmsg_type < NLMSG_MIN_TYPE ? -reply.error : 0;
}

static int64_t dump_sockets(long family)
{
	return dump(NETLINK_SOCK_DIAG, SOCK_DIAG_BY_FAMILY, family);
}

static int64_t dump_neighbour_tables(long unused)
{
	return dump(NETLINK_ROUTE, RTM_GETNEIGHTBL, AF_UNSPEC);
}

static int64_t pace(long unused)
{
	__autoclose int fd = socket(AF_INET, SOCK_STREAM, 0);
	int rate = 1000;

	return setsockopt(fd, SOL_SOCKET, SO_MAX_PACING_RATE, &rate, sizeof(rate)) ? errno : 0;
}

static int attach_filter(int fd, int name)
{
	struct sock_fprog keep_all = { 1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, -1) };

	set_option(fd, SOL_SOCKET, SO_REUSEPORT, name == SO_ATTACH_REUSEPORT_CBPF);
	return setsockopt(fd, SOL_SOCKET, name, &keep_all, sizeof(keep_all)) ? errno : 0;
}

static int64_t filter_tcp(long name)
{
	/* A datagram has no stamp in it. */
	REQUIRE(!attach_filter(socket(AF_INET, SOCK_DGRAM, 0), name));
	return attach_filter(socket(AF_INET, SOCK_STREAM, 0), name);
}

static int64_t filter_rtnetlink(long unused)
{
	return attach_filter(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), SO_ATTACH_FILTER);
}

static const struct nlattr *find_attr(const void *start, size_t size, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload((void *)start, size)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

/* The stamps of the first message that comes, which lie at the end of these nested attributes. */
static int64_t received_stamps(int fd, int flags, size_t head, const int *types)
{
	static struct nlmsghdr reply[2048];
	const void *data = NLMSG_DATA(reply) + head;
	size_t size;

	REQUIRE(recv(fd, reply, sizeof(reply), flags) > 0);
	for (size = reply->nlmsg_len - NLMSG_LENGTH(head); *types; types++) {
		const struct nlattr *attr = find_attr(data, size, *types);

		REQUIRE(attr);
		data = mnl_attr_get_payload(attr);
		size = mnl_attr_get_payload_len(attr);
	}
	if (head == sizeof(struct ifinfomsg))
		return ((const struct ifla_cacheinfo *)data)->tstamp;
	return ((const struct ifa_cacheinfo *)data)->cstamp |
	       ((const struct ifa_cacheinfo *)data)->tstamp;
}

static int64_t address_stamps(int fd, int flags)
{
	return received_stamps(fd, flags, sizeof(struct ifaddrmsg), (int []){ IFA_CACHEINFO, 0 });
}

#define DUMP(type, family)	((type) << 8 | (family))

static int64_t dumped_stamps(long what)
{
	static const int in_any[] = { IFLA_AF_SPEC, AF_INET6, IFLA_INET6_CACHEINFO, 0 };
	static const int in_ipv6[] = { IFLA_PROTINFO, IFLA_INET6_CACHEINFO, 0 };
	__autoclose int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct ifinfomsg body;
	} request = { { sizeof(request), what >> 8, NLM_F_REQUEST | NLM_F_DUMP }, { what & 0xff } };

	REQUIRE(write(fd, &request, sizeof(request)) > 0);
	if (request.header.nlmsg_type == RTM_GETLINK)
		return received_stamps(fd, 0, sizeof(request.body),
				       request.body.ifi_family ? in_ipv6 : in_any);
	return address_stamps(fd, MSG_PEEK) | address_stamps(fd, 0);
}

/* In a network of its own, where it may raise the loopback device.  Two listeners share a notice. */
static int64_t announced_stamps(long unused)
{
	struct sockaddr_nl group = { AF_NETLINK, .nl_groups = RTMGRP_IPV4_IFADDR };
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	pid_t pid = fork();
	int fds[2], status;

	if (!pid) {
		REQUIRE(!unshare(CLONE_NEWUSER | CLONE_NEWNET));
		for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
			fds[i] = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
			REQUIRE(!bind(fds[i], (void *)&group, sizeof(group)));
		}
		REQUIRE(!ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &up));
		_exit(address_stamps(fds[0], 0) || address_stamps(fds[1], 0) ? 2 : 0);
	}
	status = box_wait(pid);
	REQUIRE(!status || status == 2);
	return status;
}

#define STAMP(way)	{ #way, has_host_date, stamp_on_arrival, way }

static const struct clock_source sources[] = {
	STAMP(SO_TIMESTAMP_OLD),
	STAMP(SO_TIMESTAMP_NEW),
	STAMP(SO_TIMESTAMPNS_OLD),
	STAMP(SO_TIMESTAMPNS_NEW),
	STAMP(SO_TIMESTAMPING_OLD),
	STAMP(SO_TIMESTAMPING_NEW),
	STAMP(SO_TIMESTAMP_OLD | BY_TCP),
	STAMP(SO_TIMESTAMPNS_NEW | BY_TCP),
	STAMP(SO_TIMESTAMPING_NEW | BY_TCP),
	{ "an x32 stamp", has_host_date, stamp_in_32_bits, ABI_X32 },
	{ "an i386 stamp", has_host_date, stamp_in_32_bits, ABI_I386 },
	{ "a stamp on the error queue", has_host_date, stamp_on_leaving },
	{ "the statistics that come with it", is_not_zero, statistics_on_leaving },
	{ "SIOCGSTAMP", has_host_date, last_stamp, ABI_64 },
	{ "x32 SIOCGSTAMP", has_host_date, last_stamp, ABI_X32 },
	{ "i386 SIOCGSTAMP", has_host_date, last_stamp, ABI_I386 },
	{ "TCP_INFO", is_not_zero, times_in_tcp_info },
	{ "TCP_TIMESTAMP", is_allowed, get_tcp_option, TCP_TIMESTAMP },
	{ "TCP_SAVED_SYN", is_allowed, get_tcp_option, TCP_SAVED_SYN },
	{ "TCP_CC_INFO", is_allowed, get_tcp_option, TCP_CC_INFO },
	{ "/proc/net/tcp", is_not_zero, timer_in_proc },
	{ "sock_diag", is_allowed, dump_sockets, AF_INET },
	{ "the neighbour tables", is_allowed, dump_neighbour_tables },
	{ "pacing", is_allowed, pace },
	{ "a filter on TCP", is_allowed, filter_tcp, SO_ATTACH_FILTER },
	{ "one that chooses a listener", is_allowed, filter_tcp, SO_ATTACH_REUSEPORT_CBPF },
	{ "a filter on rtnetlink", is_allowed, filter_rtnetlink },
	{ "an IPv4 address", is_not_zero, dumped_stamps, DUMP(RTM_GETADDR, AF_INET) },
	{ "an IPv6 address", is_not_zero, dumped_stamps, DUMP(RTM_GETADDR, AF_INET6) },
	{ "a multicast address", is_not_zero, dumped_stamps, DUMP(RTM_GETMULTICAST, AF_INET6) },
	{ "a link", is_not_zero, dumped_stamps, DUMP(RTM_GETLINK, AF_UNSPEC) },
	{ "a link's IPv6 side", is_not_zero, dumped_stamps, DUMP(RTM_GETLINK, AF_INET6) },
	{ "the notice of an address", is_not_zero, announced_stamps },
};

INSIDE(sources_are)
{
	return clock_sources_check(sources, ARRAY_SIZE(sources), arg);
}

TEST_F_TIMEOUT(sockets, sources, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "sources_are", "open")));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "sources_are", "closed")));
}

INSIDE(list_sockets)
{
	make_pair(SOCK_STREAM);
	return box_sh(NULL, "ss -tn 2>&1 | grep -c '^ESTAB.*127.0.0.1' | grep -qx 2");
}

TEST_F_TIMEOUT(sockets, ss_still_lists_connections, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, clock_box_call(&self->box, "list_sockets"));
}

TEST_HARNESS_MAIN
