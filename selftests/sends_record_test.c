// SPDX-License-Identifier: GPL-2.0
/* The sockets of a sandbox whose network leads to a proxy.  The wire stands for that network. */
#include <arpa/inet.h>
#include <net/if.h>

#include "wire_test.h"
#include "request.h"

#define DNS_PORT	53
#define UNRECORDED_MAX	64
#define CALLERS_MAX	4096

static int start(struct wire *w)
{
	request_prepare(&w->box);
	return wire_start(w);
}

static int connect_from(struct wire *w, int source, const char *to, int port)
{
	int fd = wire_socket(w, to, SOCK_STREAM);

	return wire_set(w, fd, SOL_SOCKET, SO_REUSEADDR, 1) ?:
	       CALL(w, bind, fd, wire_addr(w, strchr(to, ':') ? INSIDE6 : INSIDE4, source),
		    ADDR_LEN) ?:
	       CALL(w, connect, fd, wire_addr(w, to, port), ADDR_LEN) ?: fd;
}

static long send_to(struct wire *w, int fd, const char *to, int port)
{
	return CALL(w, sendto, fd, wire_text(w, "query"), 5, 0, wire_addr(w, to, port), ADDR_LEN);
}

WIRE_TEST(streams_and_queries_go_unasked_and_nothing_else_does)
{
	static const char *const addresses[] = { OUTSIDE4, OUTSIDE6 };
	int tcp, dns, fd, peer, i;

	ASSERT_EQ(0, start(w));
	tcp = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	dns = wire_outside(w, SOCK_DGRAM, DNS_PORT);
	/* Rules are for requests: they neither cut a connection nor let a datagram go. */
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, "0.0.0.0/0"));
	for (i = 0; i < ARRAY_SIZE(addresses); i++) {
		fd = connect_from(w, 0, addresses[i], WIRE_PORT);
		ASSERT_LE(0, fd);
		peer = accept(tcp, NULL, NULL);
		ASSERT_LT(0, wire_rule(w, PBOX_ACTION_DENY, i ? "[::]/0" : OUTSIDE4 ":7000"));
		EXPECT_EQ(5, wire_send(w, fd, "bytes", NULL));
		EXPECT_TRUE(wire_receives_text(peer, "bytes"));
		EXPECT_EQ(5, send_to(w, wire_socket(w, addresses[i], SOCK_DGRAM), addresses[i], DNS_PORT));
		EXPECT_TRUE(wire_receives_text(dns, "query"));
	}
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS) + wire_counter(w, PBOX_COUNTER_SENDS_DENIED));

	wire_packets(w);
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	for (i = 1; i <= 4 * UNRECORDED_MAX; i++) {
		ASSERT_EQ(-EPERM, send_to(w, fd, OUTSIDE4_B, 1000 + i));
		ASSERT_EQ(-EPERM, send_to(w, fd, OUTSIDE4_B, 1000 + i));
	}
	EXPECT_EQ(-EPERM, CALL(w, socket, AF_INET, SOCK_RAW, IPPROTO_TCP));
	EXPECT_EQ(5, send_to(w, fd, "127.0.0.1", 1000));
	EXPECT_EQ(0, wire_packets(w));
	EXPECT_EQ(8 * UNRECORDED_MAX, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
	for (i = 1; i <= 4 * UNRECORDED_MAX; i += i < UNRECORDED_MAX ? 1 : i) {
		const struct wire_event *event = wire_event(w, PBOX_EVENT_RULED);

		ASSERT_EQ(1000 + i, event->rule.dest.port);
		EXPECT_EQ(PBOX_ACTION_DENY, event->rule.action);
		EXPECT_EQ(0, event->rule.id);
		EXPECT_EQ(w->puppet, event->pid);
	}
}

WIRE_TEST(a_listener_is_not_reached_and_the_end_closes_all)
{
	int server, client, fd, inside;
	uint64_t dropped;

	ASSERT_EQ(0, start(w));
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	fd = wire_socket(w, INSIDE4, SOCK_STREAM);
	ASSERT_EQ(0, CALL(w, bind, fd, wire_addr(w, INSIDE4, 80), ADDR_LEN));
	ASSERT_EQ(0, CALL(w, listen, fd, 1));

	client = wire_outside(w, SOCK_STREAM, 0);
	EXPECT_EQ(-1, connect(client, wire_addr(w, "::ffff:" INSIDE4, 81), ADDR_LEN));
	EXPECT_EQ(ECONNREFUSED, errno);
	wire_packets(w);
	dropped = wire_counter(w, PBOX_COUNTER_PACKETS_DROPPED);
	client = wire_outside(w, SOCK_STREAM | SOCK_NONBLOCK, 0);
	EXPECT_EQ(-1, connect(client, wire_addr(w, "::ffff:" INSIDE4, 80), ADDR_LEN));
	EXPECT_TRUE(wire_counts(w, PBOX_COUNTER_PACKETS_DROPPED, dropped + 1));
	EXPECT_EQ(0, wire_packets(w));
	close(client);

	/* A socket obeys its sandbox in any process, so this one outlives the puppet. */
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = connect_from(w, 0, OUTSIDE4, WIRE_PORT);
	inside = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, w->puppet, 0), fd, 0);
	ASSERT_EQ(4, send(inside, "live", 4, MSG_NOSIGNAL));
	EXPECT_TRUE(wire_receives_text(accept(server, NULL, NULL), "live"));
	wire_packets(w);
	pb_client_close(w->box.client);
	ASSERT_EQ(0, pb_client_open(&w->box.client, &w->box.err));
	EXPECT_EQ(-1, send(inside, "dead", 4, MSG_NOSIGNAL));
	EXPECT_EQ(EPERM, errno);
	EXPECT_EQ(0, wire_packets(w));
	close(inside);
	EXPECT_EQ(128 + SIGKILL, wire_kill_puppet(w, 0));
	EXPECT_TRUE(EVENTUALLY(pb_sandbox_get(w->box.client, w->box.name, NULL, &w->box.err)));
}

WIRE_TEST(a_private_network_takes_any_datagram)
{
	int server;

	request_prepare(&w->box);
	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	wire_enter(w->inside);
	w->box.config.private_link = if_nametoindex("wire");
	wire_enter(w->home);
	ASSERT_EQ(0, pb_parse_dest("192.0.2.0/24", &w->box.config.private_net, &w->box.err));
	ASSERT_EQ(0, wire_contain(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);

	EXPECT_EQ(5, send_to(w, wire_socket(w, OUTSIDE4, SOCK_DGRAM), OUTSIDE4, WIRE_PORT));
	EXPECT_TRUE(wire_receives_text(server, "query"));
	EXPECT_EQ(PBOX_ACTION_ALLOW, wire_event(w, PBOX_EVENT_RULED)->rule.action);
	/* What is for the proxy does not go by that link. */
	EXPECT_EQ(-EPERM, connect_from(w, 0, OUTSIDE6, WIRE_PORT));
}

/* The process that the module names for a connection, or 0. */
static pid_t caller(struct wire *w, int source, int port)
{
	struct pb_request request = request_to("a.test", NULL);
	struct pb_ruling ruling;

	request.source_port = source;
	request.dest.port = port;
	REQUIRE(!pb_request(w->box.client, w->box.name, &request, &ruling, &w->box.err));
	REQUIRE(!ruling.pid == !strstr(ruling.exe, "/sends_record_test"));
	return ruling.pid;
}

/* By a reset, so that its port is free at once. */
static void hang_up(struct wire *w, int fd)
{
	struct linger *now = wire_share(w, &(struct linger){ 1, 0 }, sizeof(*now));

	REQUIRE(!CALL(w, setsockopt, fd, SOL_SOCKET, SO_LINGER, now, sizeof(*now)));
	REQUIRE(!CALL(w, close, fd));
}

/* Each of these is refused, after its SYN. */
INSIDE(knock)
{
	struct sockaddr_in to = { AF_INET, htons(1), { inet_addr(OUTSIDE4) } };

	for (int i = 0; i < atoi(arg); i++) {
		struct sockaddr_in from = { AF_INET, htons(10000 + i) };
		__autoclose int fd = socket(AF_INET, SOCK_STREAM, 0);

		REQUIRE(!bind(fd, (struct sockaddr *)&from, sizeof(from)));
		REQUIRE(connect(fd, (struct sockaddr *)&to, sizeof(to)) && errno == ECONNREFUSED);
	}
	return 0;
}

WIRE_TEST(the_owner_learns_who_connected)
{
	struct pb_request request = request_to("a.test", NULL);
	pid_t first, knocker;
	int kept, fd;

	ASSERT_EQ(0, start(w));
	wire_outside(w, SOCK_STREAM, REQUEST_PORT);
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	first = w->puppet;
	EXPECT_EQ(0, caller(w, 5000, REQUEST_PORT));
	hang_up(w, connect_from(w, 5000, OUTSIDE4, REQUEST_PORT));
	hang_up(w, connect_from(w, 5001, OUTSIDE6, REQUEST_PORT));
	fd = connect_from(w, 5002, OUTSIDE4, REQUEST_PORT);
	kept = syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, first, 0), fd, 0);
	ASSERT_LE(0, kept);

	/* Its sockets are closed, and it is gone itself. */
	ASSERT_EQ(0, wire_new_puppet(w));
	EXPECT_EQ(first, caller(w, 5000, REQUEST_PORT));
	EXPECT_EQ(0, caller(w, 5000, WIRE_PORT));
	request.source_port = 5001;
	ASSERT_NE(0, request_hold(&w->box, request, "", 0));
	EXPECT_EQ(first, wire_event(w, PBOX_EVENT_HELD)->hold.pid);

	/* Two ports pass to their next user; those that two have at once are neither's. */
	ASSERT_LE(0, connect_from(w, 5001, OUTSIDE4, WIRE_PORT));
	EXPECT_EQ(first, caller(w, 5001, REQUEST_PORT));
	ASSERT_LE(0, connect_from(w, 5000, OUTSIDE4_B, REQUEST_PORT));
	EXPECT_EQ(w->puppet, caller(w, 5000, REQUEST_PORT));
	ASSERT_LE(0, connect_from(w, 5002, OUTSIDE4, WIRE_PORT));
	EXPECT_EQ(w->puppet, caller(w, 5002, WIRE_PORT));
	EXPECT_EQ(first, caller(w, 5002, REQUEST_PORT));
	ASSERT_LE(0, connect_from(w, 5002, OUTSIDE4_B, REQUEST_PORT));
	EXPECT_EQ(0, caller(w, 5002, REQUEST_PORT));
	close(kept);

	if (!getenv("PBOX_SLOW"))
		return;
	/* The one that was asked about last is the last to be forgotten. */
	EXPECT_EQ(first, caller(w, 5001, REQUEST_PORT));
	knocker = box_call(&w->box, "knock", "%d", CALLERS_MAX - 1);
	ASSERT_EQ(0, box_wait(knocker));
	EXPECT_EQ(0, caller(w, 5000, REQUEST_PORT));
	EXPECT_EQ(first, caller(w, 5001, REQUEST_PORT));
	EXPECT_EQ(knocker, caller(w, 10000, 1));
}

TEST_HARNESS_MAIN
