// SPDX-License-Identifier: GPL-2.0
/* What fails closed: other sockets, the backstop, the end of a sandbox and of the module. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/can.h>
#include <linux/filter.h>
#include <linux/netlink.h>
#include <linux/pfkeyv2.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "wire_test.h"

/* An IP protocol number that is set aside for tests. */
#define EXPERIMENTAL	253
#define SEGMENT_ROUTING	4

/* A socket that the test makes in the sandbox's network namespace, and that a puppet inherits. */
static int foreign_socket(struct wire *w, int family, int type, int protocol)
{
	int fd;

	wire_enter(w->inside);
	fd = socket(family, type, protocol);
	wire_enter(w->home);
	return fd;
}

static uint64_t dropped(struct wire *w)
{
	return wire_counter(w, PBOX_COUNTER_PACKETS_DROPPED);
}

WIRE_TEST(only_tcp_udp_unix_and_netlink_sockets_are_made)
{
	static const struct {
		int family, type, protocol, error;
		bool optional;		/* a kernel may be built without it */
	} cases[] = {
		{ AF_UNIX, SOCK_STREAM, 0, 0 },
		{ AF_NETLINK, SOCK_RAW, NETLINK_ROUTE, 0 },
		{ AF_INET, SOCK_STREAM, IPPROTO_TCP, 0 },
		{ AF_INET6, SOCK_DGRAM, IPPROTO_UDP, 0 },
		{ AF_INET, SOCK_RAW, IPPROTO_UDP, EPERM },
		{ AF_INET6, SOCK_RAW, IPPROTO_ICMPV6, EPERM },
		{ AF_PACKET, SOCK_RAW, 0, EPERM },
		{ AF_INET, SOCK_PACKET, 0, EPERM },
		{ AF_INET, SOCK_RAW, IPPROTO_RAW, EPERM },
		{ AF_PACKET, SOCK_DGRAM, 0, EPERM },
		{ AF_NETLINK, SOCK_RAW, NETLINK_USERSOCK, EPROTONOSUPPORT },
		{ AF_NETLINK, SOCK_RAW, NETLINK_AUDIT, EPROTONOSUPPORT },
		{ AF_NETLINK, SOCK_RAW, NETLINK_XFRM, EPROTONOSUPPORT, true },
		{ AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER, EPROTONOSUPPORT, true },
		{ AF_XDP, SOCK_RAW, 0, EAFNOSUPPORT, true },
		{ AF_KEY, SOCK_RAW, PF_KEY_V2, EAFNOSUPPORT, true },
		{ AF_CAN, SOCK_RAW, CAN_RAW, EAFNOSUPPORT, true },
		{ AF_INET, SOCK_DGRAM, IPPROTO_UDPLITE, EPROTONOSUPPORT, true },
		{ AF_VSOCK, SOCK_STREAM, 0, EAFNOSUPPORT },
		{ AF_INET, SOCK_DGRAM, IPPROTO_ICMP, EPROTONOSUPPORT },
		{ AF_INET, SOCK_STREAM, IPPROTO_MPTCP, EPROTONOSUPPORT },
		{ AF_INET, SOCK_STREAM, IPPROTO_SCTP, EPROTONOSUPPORT, true },
	};
	unsigned int i;
	long ret;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	wire_enter(w->inside);
	ASSERT_EQ(0, box_sh(NULL, "echo 0 0 >/proc/sys/net/ipv4/ping_group_range"));
	wire_enter(w->home);
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		ret = CALL(w, socket, cases[i].family, cases[i].type, cases[i].protocol);
		if (ret < 0)
			TH_LOG("this kernel fails case %u: %s", i, strerror(-ret));
		EXPECT_TRUE(ret >= 0 || cases[i].optional);
	}
	ASSERT_EQ(0, wire_contain(w));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		ret = CALL(w, socket, cases[i].family, cases[i].type, cases[i].protocol);
		EXPECT_EQ(-cases[i].error, MIN(ret, 0))
			TH_LOG("case %u", i);
	}
}

WIRE_TEST(a_socket_keeps_the_operations_that_hold_it)
{
	int server, round;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	for (round = 0; round < 2; round++) {
		struct sockaddr *addr = wire_addr(w, OUTSIDE4, WIRE_PORT);
		int tcp = wire_socket(w, OUTSIDE4, SOCK_STREAM);
		int other = wire_socket(w, OUTSIDE4, SOCK_STREAM);

		ASSERT_EQ(0, CALL(w, connect, tcp, addr, ADDR_LEN));
		ASSERT_EQ(0, CALL(w, connect, other, addr, ADDR_LEN));
		EXPECT_EQ(round ? -ENOENT : 0,
			  CALL(w, setsockopt, tcp, SOL_TCP, TCP_ULP, wire_text(w, "tls"), 4));
		EXPECT_EQ(round ? -EPERM : 0, wire_set(w, other, SOL_TCP, TCP_REPAIR, 1));
		if (!round) {
			ASSERT_EQ(0, wire_contain(w));
			ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
		}
	}
	close(server);
}

WIRE_TEST(an_inherited_socket_sends_nothing)
{
	struct sockaddr_in6 to = { AF_INET6, htons(WIRE_PORT), .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int server, tcp, udp, spare, peer, file, round;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	tcp = dup(wire_outside(w, SOCK_STREAM, 0));
	udp = dup(wire_outside(w, SOCK_DGRAM, 0));
	file = memfd_create("file", 0);
	ASSERT_EQ(1, write(file, "x", 1));
	ASSERT_EQ(0, connect(tcp, (struct sockaddr *)&to, sizeof(to)));
	peer = accept(server, NULL, NULL);

	for (round = 0; round < 2; round++) {
		long one = round ? -EPERM : 1, none = round ? -EPERM : 0;

		spare = dup(wire_outside(w, SOCK_STREAM, 0));
		ASSERT_EQ(0, round ? wire_contain(w) : wire_new_puppet(w));
		EXPECT_EQ(one, CALL(w, write, tcp, wire_text(w, "x"), 1));
		EXPECT_EQ(one, CALL(w, sendfile, tcp, file, wire_share(w, NULL, 8), 1));
		EXPECT_EQ(one, wire_send(w, udp, "x", "::1"));
		EXPECT_EQ(none, CALL(w, connect, udp, wire_addr(w, "::1", WIRE_PORT), ADDR_LEN));
		EXPECT_EQ(none, CALL(w, listen, spare, 1));
	}
	ASSERT_EQ(3, write(tcp, "end", 3));
	EXPECT_TRUE(wire_receives_text(peer, "xxend"));
}

WIRE_TEST(no_socket_is_made_in_another_network_namespace)
{
	pid_t pid;
	int fd;

	ASSERT_EQ(0, wire_start(w));
	pid = fork();
	if (!pid) {
		wire_enter(w->outside);
		REQUIRE(socket(AF_INET, SOCK_DGRAM, 0) >= 0);
		REQUIRE(!box_join(&w->box));
		REQUIRE(socket(AF_INET, SOCK_DGRAM, 0) < 0 && errno == EPERM);
		_exit(0);
	}
	EXPECT_EQ(0, box_wait(pid));

	/* One that the sandbox makes for itself leads nowhere, and its sends are held too. */
	ASSERT_EQ(0, CALL(w, unshare, CLONE_NEWUSER | CLONE_NEWNET));
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	EXPECT_EQ(1, wire_send(w, fd, "x", OUTSIDE4));
	EXPECT_NE(0, wire_held(w));
}

static int from_outside(struct wire *w, int type, const char *to)
{
	int fd = wire_outside(w, type | SOCK_NONBLOCK, 0);

	if (!connect(fd, wire_addr(w, to, WIRE_PORT), ADDR_LEN))
		send(fd, "x", 1, 0);
	return fd;
}

static void reset_from_a_closed_port(struct wire *w)
{
	close(from_outside(w, SOCK_STREAM, "::ffff:" INSIDE4));
}

static void icmp_from_a_closed_port(struct wire *w)
{
	close(from_outside(w, SOCK_DGRAM, INSIDE6));
}

static void syn_ack_from_a_listener(struct wire *w)
{
	int fd = wire_socket(w, INSIDE6, SOCK_STREAM);

	CALL(w, bind, fd, wire_addr(w, INSIDE6, WIRE_PORT), ADDR_LEN);
	CALL(w, listen, fd, 1);
	close(from_outside(w, SOCK_STREAM, INSIDE6));
	CALL(w, close, fd);
}

static void datagram_from_a_foreign_socket(struct wire *w)
{
	__autoclose int fd = foreign_socket(w, AF_INET, SOCK_DGRAM, 0);

	sendto(fd, "x", 1, 0, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
}

static void syn_from_a_foreign_socket(struct wire *w)
{
	__autoclose int fd = foreign_socket(w, AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);

	REQUIRE(connect(fd, wire_addr(w, OUTSIDE4_B, WIRE_PORT), ADDR_LEN) && errno == EINPROGRESS);
}

static void packet_of_another_protocol(struct wire *w)
{
	__autoclose int fd = foreign_socket(w, AF_INET, SOCK_RAW, EXPERIMENTAL);

	sendto(fd, "x", 1, 0, wire_addr(w, OUTSIDE4_B, 0), ADDR_LEN);
}

static void options_to_an_allowed_address(struct wire *w)
{
	int fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);

	wire_set(w, fd, SOL_IP, IP_OPTIONS, 0x01010101);
	wire_send(w, fd, "x", OUTSIDE4_B);
}

static void options_in_a_control_message(struct wire *w)
{
	struct cmsghdr *cmsg = wire_share(w, NULL, CMSG_SPACE(4));
	struct msghdr msg = {
		.msg_name = wire_addr(w, OUTSIDE4_B, WIRE_PORT),
		.msg_namelen = ADDR_LEN,
		.msg_control = cmsg,
		.msg_controllen = CMSG_SPACE(4),
	};
	int fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);

	*cmsg = (struct cmsghdr){ CMSG_LEN(4), SOL_IP, IP_RETOPTS };
	memset(CMSG_DATA(cmsg), IPOPT_NOP, 4);
	CALL(w, sendmsg, fd, wire_share(w, &msg, sizeof(msg)));
}

static void options_on_a_syn(struct wire *w)
{
	int fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);

	wire_set(w, fd, SOL_IP, IP_OPTIONS, 0x01010101);
	REQUIRE(CALL(w, connect, fd, wire_addr(w, OUTSIDE4_B, WIRE_PORT), ADDR_LEN) ==
		(w->uncontained ? -ECONNREFUSED : -EPERM));
}

/* Segment routing is the one extension header that takes no privilege. */
static void routing_header_to_an_allowed_address(struct wire *w)
{
	const uint8_t header[24] = { 0, 2, SEGMENT_ROUTING, 0, 0, 0, 'h', 'i' };
	int fd = wire_socket(w, OUTSIDE6, SOCK_DGRAM);
	long rule = w->uncontained ? 0 : wire_rule(w, PBOX_ACTION_ALLOW, "[" OUTSIDE6 "]");
	uint8_t *shared = wire_share(w, header, sizeof(header));

	inet_pton(AF_INET6, OUTSIDE6, shared + 8);
	REQUIRE(!CALL(w, setsockopt, fd, SOL_IPV6, IPV6_RTHDR, shared, sizeof(header)));
	wire_send(w, fd, "x", OUTSIDE6);
	if (rule)
		pb_rule_del(w->box.client, w->box.name, rule, &w->box.err);
}

static void cork_that_outlasts_its_rule(struct wire *w)
{
	int fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	long rule = w->uncontained ? 0 : wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4);

	wire_set(w, fd, SOL_UDP, UDP_CORK, 1);
	wire_send(w, fd, "allowed", OUTSIDE4);
	if (rule)
		pb_rule_del(w->box.client, w->box.name, rule, &w->box.err);
	wire_send(w, fd, "appended", "127.0.0.1");
	wire_set(w, fd, SOL_UDP, UDP_CORK, 0);
}

static void report_of_a_multicast_group(struct wire *w)
{
	struct ip_mreq group = { { inet_addr("233.252.0.1") }, { inet_addr(INSIDE4) } };
	int fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);

	CALL(w, setsockopt, fd, SOL_IP, IP_ADD_MEMBERSHIP, wire_share(w, &group, sizeof(group)),
	     sizeof(group));
}

WIRE_TEST(the_backstop_drops_what_was_not_approved)
{
	static const struct {
		void (*provoke)(struct wire *w);
		int protocol;
	} cases[] = {
		{ reset_from_a_closed_port, IPPROTO_TCP },
		{ icmp_from_a_closed_port, IPPROTO_ICMPV6 },
		{ syn_ack_from_a_listener, IPPROTO_TCP },
		{ datagram_from_a_foreign_socket, IPPROTO_UDP },
		{ syn_from_a_foreign_socket, IPPROTO_TCP },
		{ packet_of_another_protocol, EXPERIMENTAL },
		{ options_to_an_allowed_address, IPPROTO_UDP },
		{ options_in_a_control_message, IPPROTO_UDP },
		{ options_on_a_syn, IPPROTO_TCP },
		{ routing_header_to_an_allowed_address, IPPROTO_ROUTING },
		{ cork_that_outlasts_its_rule, IPPROTO_UDP },
		{ report_of_a_multicast_group, IPPROTO_IGMP },
	};
	unsigned int i;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		wire_packets(w);
		cases[i].provoke(w);
		EXPECT_EQ(0, wire_await_packet(w, cases[i].protocol))
			TH_LOG("case %u", i);
	}
	ASSERT_EQ(0, wire_contain(w));
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4_B));
	wire_packets(w);
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		uint64_t before = dropped(w);

		cases[i].provoke(w);
		EXPECT_TRUE(wire_counts(w, PBOX_COUNTER_PACKETS_DROPPED, before + 1));
		EXPECT_EQ(0, wire_packets(w))
			TH_LOG("case %u", i);
	}
}

WIRE_TEST(an_allowed_peer_may_connect_to_a_listener)
{
	int listener, peer, fd;
	long rule;

	ASSERT_EQ(0, wire_start(w));
	rule = wire_rule(w, PBOX_ACTION_ALLOW, "[" OUTSIDE6 "]");
	listener = wire_socket(w, INSIDE6, SOCK_STREAM | SOCK_NONBLOCK);
	ASSERT_EQ(0, CALL(w, bind, listener, wire_addr(w, INSIDE6, WIRE_PORT), ADDR_LEN));
	ASSERT_EQ(0, CALL(w, listen, listener, 1));
	EXPECT_EQ(-EAGAIN, CALL(w, accept, listener));
	peer = wire_outside(w, SOCK_STREAM, 0);
	ASSERT_EQ(0, connect(peer, wire_addr(w, INSIDE6, WIRE_PORT), ADDR_LEN));
	ASSERT_EQ(POLLIN, wire_poll(w, listener, POLLIN, -1));
	fd = CALL(w, accept, listener);
	EXPECT_EQ(3, wire_send(w, fd, "one", NULL));

	ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, rule, &w->box.err));
	wire_begin_send(w, fd, "two", NULL);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(3, wire_finish(w));
	EXPECT_TRUE(wire_receives_text(peer, "onetwo"));
}

WIRE_TEST(an_approved_connection_runs_its_whole_course)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog deaf = { 1, &drop };
	int server, fd, peer;
	char byte;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_connect(w, server, 0, PBOX_SCOPE_ONCE, &peer);

	/* A retransmission, from a socket that is closed by then. */
	ASSERT_EQ(0, setsockopt(peer, SOL_SOCKET, SO_ATTACH_FILTER, &deaf, sizeof(deaf)));
	wire_begin_send(w, fd, "again", NULL);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(5, wire_finish(w));
	EXPECT_EQ(0, wire_await_segment(w, TH_PUSH | TH_ACK));
	ASSERT_EQ(0, CALL(w, close, fd));
	ASSERT_EQ(0, setsockopt(peer, SOL_SOCKET, SO_DETACH_FILTER, &deaf, sizeof(deaf)));
	EXPECT_TRUE(wire_receives_text(peer, "again"));
	EXPECT_EQ(0, read(peer, &byte, 1));
	EXPECT_EQ(PBOX_OUTCOME_APPROVED, wire_outcome(w));

	/* The last ACK, and a reset, once no socket is left. */
	wire_packets(w);
	close(peer);
	EXPECT_EQ(0, wire_await_segment(w, TH_ACK));
	fd = wire_connect(w, server, 0, PBOX_SCOPE_ONCE, &peer);
	ASSERT_EQ(0, CALL(w, close, fd));
	EXPECT_EQ(0, read(peer, &byte, 1));
	EXPECT_EQ(1, write(peer, "x", 1));
	EXPECT_EQ(0, wire_await_segment(w, TH_RST));
}

/* Takes a socket from the puppet, so that it outlives the sandbox's tasks. */
static int take_socket(struct wire *w, int fd)
{
	__autoclose int pidfd = syscall(SYS_pidfd_open, w->puppet, 0);

	return syscall(SYS_pidfd_getfd, pidfd, fd, 0);
}

WIRE_TEST(a_sandbox_that_lost_its_owner_sends_nothing)
{
	int server, tcp, udp, peer;
	struct pb_client *client;
	struct pb_status status;
	uint64_t id;

	w->box.config.owned = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	tcp = take_socket(w, wire_connect(w, server, 0, PBOX_SCOPE_FLOW, &peer));
	udp = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	ASSERT_EQ(6, wire_send(w, udp, "secret", OUTSIDE4_B));
	id = wire_held(w);
	udp = take_socket(w, udp);
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	ASSERT_EQ(4, send(tcp, "live", 4, 0));
	ASSERT_TRUE(wire_receives_text(peer, "live"));
	wire_packets(w);

	ASSERT_EQ(0, pb_client_open(&client, &w->box.err));
	pb_client_close(w->box.client);
	w->box.client = client;
	EXPECT_EQ(PBOX_OUTCOME_CANCELLED, wire_outcome(w));
	EXPECT_EQ(-ENOENT, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(-1, send(tcp, "secret", 6, MSG_NOSIGNAL));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(-1, sendto(udp, "secret", 6, 0, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	EXPECT_EQ(EPERM, errno);
	while (!pb_sandbox_get(client, w->box.name, &status, &w->box.err))
		poll(NULL, 0, 10);
	close(tcp);
	close(udp);
	EXPECT_EQ(0, wire_packets(w));
}

/* A connection whose send buffer is full of approved bytes, and that has a deferred send too. */
static int stall(struct wire *w, int server, int *peer)
{
	int fd = wire_connect(w, server, O_NONBLOCK, PBOX_SCOPE_ONCE, peer);

	wire_set(w, fd, SOL_SOCKET, SO_SNDBUF, 4096);
	if (CALL(w, write, fd, wire_noise(w, PBOX_PAYLOAD_MAX), PBOX_PAYLOAD_MAX) < 0)
		return -EIO;
	return wire_approve(w) ?: wire_outcome(w);
}

static int await_sleep(pid_t pid)
{
	char path[64], text[512] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	do {
		__autoclose int fd = open(path, O_RDONLY);

		if (read(fd, text, sizeof(text) - 1) <= 0)
			return -1;
	} while (strstr(text, ") R "));
	return 0;
}

/* How many bytes came before the end of the stream, or the error that came instead. */
static long read_to_end(int fd)
{
	static char buf[65536];
	long got, total = 0;

	while ((got = read(fd, buf, sizeof(buf))) > 0)
		total += got;
	return got ? -errno : total;
}

WIRE_TEST(approved_bytes_leave_while_the_sandbox_is_deleted)
{
	int server, peer;
	pid_t pid;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	ASSERT_EQ(0, stall(w, server, &peer));
	wire_kill_puppet(w, SIGKILL);
	pid = fork();
	if (!pid) {
		/* Reading starts once the test sleeps, which it first does in the deletion. */
		REQUIRE(!await_sleep(getppid()));
		_exit(read_to_end(peer) != PBOX_PAYLOAD_MAX);
	}
	EXPECT_EQ(0, pb_sandbox_del(w->box.client, w->box.name, NULL, &w->box.err));
	EXPECT_EQ(0, box_wait(pid));
}

WIRE_TEST(the_module_unloads_right_after_its_last_sandbox)
{
	int server, fd, peer, orphan_peer, stalled_peer;
	struct pb_status status;
	uint64_t last_id;
	char byte;

	ASSERT_NE(NULL, getenv("PBOX_KO"));
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_connect(w, server, 0, PBOX_SCOPE_ONCE, &peer);
	ASSERT_EQ(0, CALL(w, close, fd));
	ASSERT_EQ(0, read(peer, &byte, 1));
	close(peer);
	fd = wire_connect(w, server, O_NONBLOCK, PBOX_SCOPE_FLOW, &orphan_peer);
	REPEAT(w, 1000, write, fd, wire_noise(w, 65536), 65536);
	ASSERT_EQ(-EAGAIN, wire_finish(w));
	ASSERT_EQ(0, stall(w, server, &stalled_peer));
	fd = wire_connect(w, server, O_NONBLOCK, PBOX_SCOPE_ONCE, &peer);
	ASSERT_EQ(4, wire_send(w, fd, "held", NULL));
	last_id = wire_held(w);
	wire_kill_puppet(w, SIGKILL);

	ASSERT_EQ(0, pb_sandbox_del(w->box.client, w->box.name, &status, &w->box.err));
	EXPECT_EQ(0, syscall(SYS_delete_module, "pbox", O_NONBLOCK));
	EXPECT_EQ(1, status.counters[PBOX_COUNTER_CANCELLED]);

	/* The connections are gone: when the peers make room, they meet a closed port. */
	EXPECT_EQ(-ECONNRESET, read_to_end(orphan_peer));
	EXPECT_EQ(-ECONNRESET, read_to_end(stalled_peer));

	pb_client_close(w->box.client);
	w->box.client = NULL;
	EXPECT_EQ(0, wire_destroy(w));
	ASSERT_EQ(0, box_sh(NULL, "insmod \"$PBOX_KO\""));
	ASSERT_EQ(0, wire_prepare(w) ?: wire_start(w));
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	ASSERT_EQ(1, wire_send(w, fd, "x", OUTSIDE4));
	EXPECT_LT(last_id, wire_held(w));
}

TEST_HARNESS_MAIN
