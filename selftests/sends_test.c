// SPDX-License-Identifier: GPL-2.0
/* A hold's whole course, on every kind of socket. */
#include "harness.h"
#include "wire.h"

#define TIMEOUT	120

struct kind {
	const char *to, *shown;
	int type;
	bool blocking;
};

FIXTURE(sends) {
	struct wire wire;
};

FIXTURE_VARIANT(sends) {
	struct kind kind;
};

FIXTURE_VARIANT_ADD(sends, tcp4) {
	{ OUTSIDE4, OUTSIDE4, SOCK_STREAM, true }
};

FIXTURE_VARIANT_ADD(sends, tcp6) {
	{ OUTSIDE6, OUTSIDE6, SOCK_STREAM, true }
};

FIXTURE_VARIANT_ADD(sends, udp4) {
	{ OUTSIDE4, OUTSIDE4, SOCK_DGRAM, true }
};

FIXTURE_VARIANT_ADD(sends, udp6) {
	{ OUTSIDE6, OUTSIDE6, SOCK_DGRAM, true }
};

FIXTURE_VARIANT_ADD(sends, udp_mapped) {
	{ "::ffff:" OUTSIDE4, OUTSIDE4, SOCK_DGRAM, true }
};

FIXTURE_VARIANT_ADD(sends, tcp4_nonblocking) {
	{ OUTSIDE4, OUTSIDE4, SOCK_STREAM, false }
};

FIXTURE_VARIANT_ADD(sends, tcp6_nonblocking) {
	{ OUTSIDE6, OUTSIDE6, SOCK_STREAM, false }
};

FIXTURE_VARIANT_ADD(sends, tcp_mapped_nonblocking) {
	{ "::ffff:" OUTSIDE4, OUTSIDE4, SOCK_STREAM, false }
};

FIXTURE_VARIANT_ADD(sends, udp4_nonblocking) {
	{ OUTSIDE4, OUTSIDE4, SOCK_DGRAM, false }
};

FIXTURE_VARIANT_ADD(sends, udp6_nonblocking) {
	{ OUTSIDE6, OUTSIDE6, SOCK_DGRAM, false }
};

FIXTURE_SETUP(sends)
{
	ASSERT_EQ(0, wire_prepare(&self->wire));
}

FIXTURE_TEARDOWN(sends)
{
	EXPECT_EQ(0, wire_destroy(&self->wire));
}

static int new_socket(struct wire *w, const struct kind *kind)
{
	return wire_socket(w, kind->to, kind->type | (kind->blocking ? 0 : SOCK_NONBLOCK));
}

/* How the connect() that the puppet has begun ends. */
static int connect_result(struct wire *w, int fd)
{
	int ret = wire_finish(w);

	if (ret != -EINPROGRESS)
		return ret;
	return wire_poll(w, fd, POLLOUT, -1) > 0 ? -wire_socket_error(w, fd) : -ETIMEDOUT;
}

static int later_error(struct wire *w, int fd)
{
	return wire_poll(w, fd, 0, -1) & POLLERR ? -wire_socket_error(w, fd) : 0;
}

/* How the send that the puppet has begun fails, at once or later. */
static int send_error(struct wire *w, int fd, bool blocking)
{
	int ret = wire_finish(w);

	return blocking || ret < 0 ? ret : later_error(w, fd);
}

static void expect_hold(struct __test_metadata *_metadata, struct wire *w,
			const struct kind *kind, const struct pb_hold *hold,
			const char *text)
{
	__autofree void *payload = NULL;
	char addr[PB_DEST_SIZE];

	EXPECT_STREQ(w->box.name, hold->sandbox);
	EXPECT_EQ(text ? PBOX_HOLD_SEND : PBOX_HOLD_CONNECT, hold->kind);
	EXPECT_EQ(kind->type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP, hold->dest.proto);
	EXPECT_STREQ(kind->shown, pb_format_addr(&hold->dest, addr));
	EXPECT_EQ(WIRE_PORT, hold->dest.port);
	EXPECT_EQ(w->puppet, hold->pid);
	EXPECT_NE(NULL, strstr(hold->exe, "sends_test"));
	EXPECT_EQ(PBOX_HOLD_TIMEOUT_DEFAULT_NS, hold->deadline - hold->time);
	ASSERT_EQ(text ? strlen(text) : 0, hold->length);
	ASSERT_EQ(0, pb_hold_read(w->box.client, hold, &payload, &w->box.err));
	EXPECT_EQ(0, text ? memcmp(text, payload, hold->length) : 0);
}

TEST_F_TIMEOUT(sends, leave_at_once_without_a_sandbox, TIMEOUT)
{
	const struct kind *kind = &variant->kind;
	struct wire *w = &self->wire;
	struct sockaddr *addr;
	int server, fd, peer;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, kind->type, WIRE_PORT);
	addr = wire_addr(w, kind->to, WIRE_PORT);
	fd = new_socket(w, kind);
	BEGIN(w, connect, fd, addr, ADDR_LEN);
	ASSERT_EQ(0, connect_result(w, fd));
	peer = kind->type == SOCK_STREAM ? accept(server, NULL, NULL) : server;
	EXPECT_EQ(5, wire_send(w, fd, "hello", NULL));
	EXPECT_TRUE(wire_receives_text(peer, "hello"));
	EXPECT_LT(0, wire_packets(w));
}

TEST_F_TIMEOUT(sends, leave_only_when_approved, TIMEOUT)
{
	const struct kind *kind = &variant->kind;
	bool stream = kind->type == SOCK_STREAM;
	const char *to = stream ? NULL : kind->to;
	const struct wire_event *event;
	struct wire *w = &self->wire;
	struct sockaddr *addr;
	int server, fd, peer;
	char *text;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, kind->type, WIRE_PORT);
	addr = wire_addr(w, kind->to, WIRE_PORT);
	peer = server;

	/* Rejected: not one packet. */
	fd = new_socket(w, kind);
	if (stream)
		BEGIN(w, connect, fd, addr, ADDR_LEN);
	else
		wire_begin_send(w, fd, "secret", to);
	event = wire_event(w, PBOX_EVENT_HELD);
	expect_hold(_metadata, w, kind, &event->hold, stream ? NULL : "secret");
	ASSERT_EQ(0, wire_verdict(w, event->hold.id, PBOX_ACTION_DENY, PBOX_SCOPE_ONCE));
	EXPECT_EQ(-EPERM, stream ? connect_result(w, fd) : send_error(w, fd, kind->blocking));
	EXPECT_EQ(PBOX_OUTCOME_REJECTED, wire_outcome(w));
	EXPECT_EQ(-ENOENT, wire_verdict(w, event->hold.id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(0, wire_packets(w));

	if (stream) {
		fd = new_socket(w, kind);
		BEGIN(w, connect, fd, addr, ADDR_LEN);
		ASSERT_EQ(0, wire_approve(w));
		ASSERT_EQ(0, connect_result(w, fd));
		EXPECT_EQ(PBOX_OUTCOME_APPROVED, wire_outcome(w));
		peer = accept(server, NULL, NULL);
		EXPECT_LT(0, wire_packets(w));
	}

	/* Approved: the bytes that were shown, whatever the buffer holds by then. */
	text = wire_text(w, "shown");
	BEGIN(w, sendto, fd, text, 5, 0, to ? addr : NULL, to ? ADDR_LEN : 0);
	event = wire_event(w, PBOX_EVENT_HELD);
	memcpy(text, "other", 5);
	expect_hold(_metadata, w, kind, &event->hold, "shown");
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_HOLDS_WAITING));
	EXPECT_EQ(5, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	EXPECT_EQ(0, wire_packets(w));
	ASSERT_EQ(0, wire_verdict(w, event->hold.id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(5, wire_finish(w));
	EXPECT_TRUE(wire_receives_text(peer, "shown"));
	event = wire_event(w, PBOX_EVENT_SETTLED);
	EXPECT_EQ(PBOX_OUTCOME_APPROVED, event->outcome);
	EXPECT_EQ(getpid(), event->by.pid);

	/* Once is once. */
	ASSERT_EQ(POLLOUT, wire_poll(w, fd, POLLOUT, -1));
	wire_begin_send(w, fd, "secret", to);
	/* A verdict that came before the call's return would fail the call, and leave no hole. */
	if (!kind->blocking)
		EXPECT_EQ(6, wire_finish(w));
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, kind->blocking ? wire_finish(w) : later_error(w, fd));
	if (stream && !kind->blocking) {
		/* The stream would have a hole. */
		EXPECT_EQ(1, poll(&(struct pollfd){ peer, POLLIN }, 1, BOX_PATIENCE_MS));
		EXPECT_EQ(-1, recv(peer, text, 1, 0));
		EXPECT_EQ(ECONNRESET, errno);
	} else {
		wire_begin_send(w, fd, "next", to);
		ASSERT_EQ(0, wire_approve(w));
		EXPECT_EQ(4, wire_finish(w));
		EXPECT_TRUE(wire_receives_text(peer, "next"));
	}
	EXPECT_EQ(2, wire_counter(w, PBOX_COUNTER_REJECTED));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS_WAITING));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
}

TEST_HARNESS_MAIN
