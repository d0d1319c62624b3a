// SPDX-License-Identifier: GPL-2.0
/* The bytes that a role has exchanged with the outside. */
#include "wire_test.h"

static bool has_counts(struct wire *w, uint64_t sent, uint64_t received)
{
	struct pb_status status;

	REQUIRE(!pb_sandbox_get(w->box.client, w->box.name, &status, &w->box.err));
	return status.has_traffic && status.sent[PBOX_ROLE_SUT] == sent &&
	       status.received[PBOX_ROLE_SUT] == received && !status.sent[PBOX_ROLE_HARNESS];
}

WIRE_TEST(a_stream_counts_what_left_and_what_came_and_no_fin)
{
	int server, peer, fd;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_connect(w, server, 0, PBOX_SCOPE_ONCE, &peer);
	wire_begin_send(w, fd, "hello", NULL);
	ASSERT_EQ(0, wire_approve(w));
	ASSERT_EQ(5, wire_finish(w));
	ASSERT_TRUE(wire_receives_text(peer, "hello"));
	wire_begin_send(w, fd, "never", NULL);
	ASSERT_EQ(0, wire_reject(w));
	ASSERT_EQ(-EPERM, wire_finish(w));

	ASSERT_EQ(3, write(peer, "abc", 3));
	ASSERT_EQ(0, shutdown(peer, SHUT_WR));
	ASSERT_EQ(3, CALL(w, recvfrom, fd, wire_share(w, NULL, 8), 8, MSG_WAITALL));
	ASSERT_EQ(0, CALL(w, close, fd));
	ASSERT_EQ(0, read(peer, &fd, 1));
	EXPECT_TRUE(has_counts(w, 5, 3));
}

WIRE_TEST(a_datagram_counts_whole_and_once_and_loopback_does_not)
{
	struct sockaddr_in6 from;
	socklen_t len = sizeof(from);
	char *buf, got[8];
	int server, fd;

	ASSERT_EQ(0, wire_start(w));
	buf = wire_share(w, NULL, 16);
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM);
	ASSERT_EQ(0, CALL(w, bind, fd, wire_addr(w, "0.0.0.0", WIRE_PORT), sizeof(from)));
	ASSERT_EQ(4, wire_send(w, fd, "ping", OUTSIDE4));
	ASSERT_EQ(4, recvfrom(server, got, sizeof(got), 0, (void *)&from, &len));
	for (int i = 0; i < 2; i++)
		ASSERT_EQ(6, sendto(server, "answer", 6, 0, (void *)&from, len));
	EXPECT_EQ(6, CALL(w, recvfrom, fd, buf, 16, MSG_PEEK));
	EXPECT_EQ(2, CALL(w, read, fd, buf, 2));
	EXPECT_EQ(6, CALL(w, recvfrom, fd, buf, 2, MSG_TRUNC));

	ASSERT_EQ(4, wire_send(w, fd, "self", "127.0.0.1"));
	EXPECT_EQ(4, CALL(w, read, fd, buf, 16));
	EXPECT_TRUE(has_counts(w, 4, 12));
}

TEST_HARNESS_MAIN
