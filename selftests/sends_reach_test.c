// SPDX-License-Identifier: GPL-2.0
/* A verdict or a rule reaches as far as it says, and no bytes ride outside the payload. */
#include <netinet/ip.h>
#include <sys/mman.h>

#include "wire_test.h"

WIRE_TEST(port_zero_is_never_held)
{
	int fd;

	ASSERT_EQ(0, wire_start(w));
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM | SOCK_NONBLOCK);
	EXPECT_EQ(-ECONNREFUSED, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, 0), ADDR_LEN));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS));
}

WIRE_TEST(an_inherited_socket_takes_no_ip_options)
{
	static const uint8_t route[8] = { IPOPT_RR, 7, 8, 'l', 'e', 'a', 'k' };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	EXPECT_EQ(0, setsockopt(fd, SOL_IP, IP_OPTIONS, route, sizeof(route)));
	ASSERT_EQ(0, wire_start(w));
	EXPECT_EQ(-EPERM, CALL(w, setsockopt, fd, SOL_IP, IP_OPTIONS,
			       wire_share(w, route, sizeof(route)), sizeof(route)));
}

static void send_from_a_chosen_address(struct wire *w, int server)
{
	int fd = wire_socket(w, OUTSIDE6, SOCK_DGRAM);

	/* First from the true address, so that the neighbour is known. */
	REQUIRE(wire_send(w, wire_socket(w, OUTSIDE6, SOCK_DGRAM), "own", OUTSIDE6) == 3);
	REQUIRE(wire_receives_text(server, "own"));
	REQUIRE(!wire_set(w, fd, SOL_IPV6, IPV6_FREEBIND, 1));
	REQUIRE(!CALL(w, bind, fd, wire_addr(w, "2001:db8::6c65:616b", 0), ADDR_LEN));
	wire_send(w, fd, "chosen", OUTSIDE6);
}

WIRE_TEST(without_pbox_the_source_address_is_free)
{
	int server;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	send_from_a_chosen_address(w, server);
	EXPECT_TRUE(wire_receives_text(server, "chosen"));
}

WIRE_TEST(the_source_address_is_the_sandbox_s)
{
	int server;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, "[" OUTSIDE6 "]"));
	send_from_a_chosen_address(w, server);
	EXPECT_EQ(3, wire_send(w, wire_socket(w, OUTSIDE6, SOCK_DGRAM), "own", OUTSIDE6));
	EXPECT_TRUE(wire_receives_text(server, "own"));
}

WIRE_TEST(a_deny_rule_cuts_a_connection_that_is_accepted_later)
{
	int listener, peer;
	char byte;

	ASSERT_EQ(0, wire_start(w));
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, "[" OUTSIDE6 "]"));
	listener = wire_socket(w, INSIDE6, SOCK_STREAM);
	ASSERT_EQ(0, CALL(w, bind, listener, wire_addr(w, INSIDE6, WIRE_PORT), ADDR_LEN));
	ASSERT_EQ(0, CALL(w, listen, listener, 1));
	peer = wire_outside(w, SOCK_STREAM, 0);
	ASSERT_EQ(0, connect(peer, wire_addr(w, INSIDE6, WIRE_PORT), ADDR_LEN));
	ASSERT_EQ(POLLIN, wire_poll(w, listener, POLLIN, -1));

	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_DENY, "[" OUTSIDE6 "]"));
	ASSERT_LE(0, CALL(w, accept, listener));
	EXPECT_EQ(-1, read(peer, &byte, 1));
	EXPECT_EQ(ECONNRESET, errno);
}

WIRE_TEST(a_spliced_datagram_stays_whole)
{
	static char got[3 * 4096];
	int file = memfd_create("file", 0), server, fd;

	ASSERT_EQ(0, ftruncate(file, sizeof(got)));
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	ASSERT_EQ(0, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	EXPECT_EQ(sizeof(got), CALL(w, sendfile, fd, file, 0, sizeof(got)));
	EXPECT_EQ(sizeof(got), recv(server, got, sizeof(got), 0));
}

#define SENDERS	64

INSIDE(send_at_once)
{
	struct sockaddr_in to = { AF_INET, htons(WIRE_PORT), { htonl(0xc0000201) } };
	static char payload[60000];
	int i;

	for (i = 1; i < SENDERS && fork(); i++)
		;
	sendto(socket(AF_INET, SOCK_DGRAM, 0), payload, sizeof(payload), MSG_DONTWAIT,
	       (struct sockaddr *)&to, sizeof(to));
	return 0;
}

static int count_holds(const struct pb_event *event, void *arg)
{
	*(int *)arg += event->type == PBOX_EVENT_HELD;
	return 0;
}

/* The buffer has room for a few payloads, and the owner reads only now and then. */
WIRE_TEST(many_senders_at_once_lose_the_owner_nothing)
{
	int size = 512 << 10, held = 0;
	struct box *box = &w->box;

	box->config.owned = true;
	pb_client_on_event(box->client, count_holds, &held);
	ASSERT_EQ(0, box_register(box));
	ASSERT_EQ(0, setsockopt(pb_client_fd(box->client), SOL_SOCKET, SO_RCVBUFFORCE, &size,
				sizeof(size)));

	EXPECT_LT(0, box_call(box, "send_at_once", "-"));
	EXPECT_TRUE(EVENTUALLY(pb_client_dispatch(box->client, &box->err) < 0 || held == SENDERS));
	EXPECT_EQ(SENDERS, held);
	EXPECT_EQ(0, box_counter(box, PBOX_COUNTER_EVENTS_LOST));
}

TEST_HARNESS_MAIN
