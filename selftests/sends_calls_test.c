// SPDX-License-Identifier: GPL-2.0
/* The calls that a program makes around a hold behave as they would on a slow network. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/errqueue.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/epoll.h>

#include "wire_test.h"

static const int both_types[] = { SOCK_STREAM, SOCK_DGRAM };

/* A connected socket of the puppet whose sends are held; what they reach is in @peer. */
static int connected(struct wire *w, int type, int flags, int *peer)
{
	int server = wire_outside(w, type, WIRE_PORT), fd;

	if (type == SOCK_STREAM) {
		fd = wire_connect(w, server, flags, PBOX_SCOPE_ONCE, peer);
		close(server);
		return fd;
	}
	*peer = server;
	fd = wire_socket(w, OUTSIDE4, type | flags);
	return CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN) ?: fd;
}

static int freeze(struct wire *w, int frozen)
{
	return box_sh(NULL, "cd %s && echo %d >cgroup.freeze && for i in $(seq 300); do %s; done; false",
		      w->box.cgroup, frozen,
		      frozen ? "grep -q 'frozen 1' cgroup.events && exit; sleep .1" : "exit 0");
}

/* Approves holds until @size bytes have reached @peer.  Returns how many, or -1. */
static int approve_all(struct wire *w, int peer, const char *data, size_t size)
{
	size_t done = 0;
	int holds;

	for (holds = 0; done < size; holds++) {
		const struct pb_hold *hold = &wire_event(w, PBOX_EVENT_HELD)->hold;
		__autofree void *shown = NULL;

		if (hold->length > size - done ||
		    pb_hold_read(w->box.client, hold, &shown, &w->box.err) ||
		    memcmp(shown, data + done, hold->length) ||
		    wire_verdict(w, hold->id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE) ||
		    !wire_receives(peer, shown, hold->length))
			return -1;
		done += hold->length;
	}
	return holds;
}

WIRE_TEST(traffic_within_the_sandbox_is_never_held)
{
	static const char *const addrs[] = {
		"127.0.0.1", "127.0.0.53", "::1", "::ffff:127.0.0.1", "0.0.0.0", INSIDE4, INSIDE6,
	};
	unsigned int i;
	char *buf;
	int *pair;

	w->box.config.net_mode = PBOX_NET_OFF;
	ASSERT_EQ(0, wire_start(w));
	buf = wire_share(w, NULL, 8);
	for (i = 0; i < 2 * ARRAY_SIZE(addrs); i++) {
		struct sockaddr *addr = wire_addr(w, addrs[i / 2], WIRE_PORT + i);
		int server = wire_socket(w, addrs[i / 2], both_types[i % 2]);
		int client = wire_socket(w, addrs[i / 2], both_types[i % 2]);

		ASSERT_EQ(0, CALL(w, bind, server, addr, ADDR_LEN));
		if (both_types[i % 2] == SOCK_STREAM)
			ASSERT_EQ(0, CALL(w, listen, server, 1));
		ASSERT_EQ(0, CALL(w, connect, client, addr, ADDR_LEN));
		ASSERT_EQ(4, wire_send(w, client, "ping", NULL));
		if (both_types[i % 2] == SOCK_STREAM) {
			server = CALL(w, accept, server);
			ASSERT_EQ(4, wire_send(w, server, "pong", NULL));
			ASSERT_EQ(4, CALL(w, read, client, buf, 8));
		}
		ASSERT_EQ(4, CALL(w, read, server, buf, 8));
	}
	pair = wire_share(w, NULL, 2 * sizeof(int));
	ASSERT_EQ(0, CALL(w, socketpair, AF_UNIX, SOCK_STREAM, 0, pair));
	EXPECT_EQ(4, wire_send(w, pair[0], "ping", NULL));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(a_held_connection_looks_like_a_slow_one)
{
	struct epoll_event *event;
	struct sockaddr *addr;
	int fd, epoll;

	ASSERT_EQ(0, wire_start(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	addr = wire_addr(w, OUTSIDE4, WIRE_PORT);
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM | SOCK_NONBLOCK);
	ASSERT_EQ(-EINPROGRESS, CALL(w, connect, fd, addr, ADDR_LEN));
	EXPECT_EQ(-EALREADY, CALL(w, connect, fd, addr, ADDR_LEN));
	EXPECT_EQ(0, wire_poll(w, fd, POLLIN | POLLOUT, 0));
	EXPECT_EQ(0, wire_socket_error(w, fd));
	EXPECT_EQ(-EAGAIN, CALL(w, read, fd, wire_text(w, "x"), 1));
	EXPECT_EQ(-EAGAIN, wire_send(w, fd, "early", NULL));

	epoll = CALL(w, epoll_create1, 0);
	event = wire_share(w, &(struct epoll_event){ EPOLLOUT | EPOLLET }, sizeof(*event));
	ASSERT_EQ(0, CALL(w, epoll_ctl, epoll, EPOLL_CTL_ADD, fd, event));
	ASSERT_EQ(0, wire_approve(w));
	ASSERT_EQ(1, CALL(w, epoll_wait, epoll, event, 1, -1));
	EXPECT_EQ(EPOLLOUT, event->events);
	EXPECT_EQ(0, CALL(w, connect, fd, addr, ADDR_LEN));
	EXPECT_EQ(-EISCONN, CALL(w, connect, fd, addr, ADDR_LEN));

	/* One hold at a time keeps the order, and its end is an edge. */
	EXPECT_EQ(3, wire_send(w, fd, "one", NULL));
	EXPECT_EQ(-EAGAIN, wire_send(w, fd, "two", NULL));
	EXPECT_EQ(0, CALL(w, epoll_wait, epoll, event, 1, 0));
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(1, CALL(w, epoll_wait, epoll, event, 1, -1));
	EXPECT_EQ(3, wire_send(w, fd, "two", NULL));
}

WIRE_TEST(each_attempt_to_connect_is_held)
{
	struct sockaddr *addr;
	int fd;

	ASSERT_EQ(0, wire_start(w));
	addr = wire_addr(w, OUTSIDE4, WIRE_PORT);
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN(w, connect, fd, addr, ADDR_LEN);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
	BEGIN(w, connect, fd, addr, ADDR_LEN);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(-ECONNREFUSED, wire_finish(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	BEGIN(w, connect, fd, addr, ADDR_LEN);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(0, wire_finish(w));
	EXPECT_EQ(0, CALL(w, connect, fd, wire_share(w, NULL, ADDR_LEN), ADDR_LEN));
	BEGIN(w, connect, fd, addr, ADDR_LEN);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
}

WIRE_TEST(giving_up_on_a_connection_cancels_it)
{
	int way;

	ASSERT_EQ(0, wire_start(w));
	for (way = 0; way < 3; way++) {
		int fd = wire_socket(w, OUTSIDE4, SOCK_STREAM | SOCK_NONBLOCK);

		ASSERT_EQ(-EINPROGRESS,
			  CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
		if (way == 0)
			CALL(w, close, fd);
		else if (way == 1)
			CALL(w, shutdown, fd, SHUT_RDWR);
		else
			CALL(w, connect, fd, wire_share(w, NULL, ADDR_LEN), ADDR_LEN);
		EXPECT_EQ(PBOX_OUTCOME_CANCELLED, wire_outcome(w));
		EXPECT_EQ(-ENOENT, wire_approve(w));
	}
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(a_held_process_dies_on_a_signal)
{
	static const int signals[] = { SIGKILL, SIGINT };
	unsigned int i;

	ASSERT_EQ(0, wire_start(w));
	for (i = 0; i < 2 * ARRAY_SIZE(signals); i++) {
		int fd = wire_socket(w, OUTSIDE4, both_types[i % 2]);
		uint64_t id;

		if (both_types[i % 2] == SOCK_STREAM)
			BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
		else
			wire_begin_send(w, fd, "secret", OUTSIDE4);
		id = wire_held(w);
		EXPECT_EQ(128 + signals[i / 2], wire_kill_puppet(w, signals[i / 2]));
		EXPECT_EQ(PBOX_OUTCOME_CANCELLED, wire_outcome(w));
		EXPECT_EQ(-ENOENT, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
		ASSERT_EQ(0, wire_new_puppet(w));
	}
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(a_restarted_connect_keeps_its_hold)
{
	uint64_t id;
	int fd;

	ASSERT_EQ(0, wire_start(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	id = wire_held(w);
	ASSERT_EQ(0, wire_signal(w, SIG_RESTART));
	ASSERT_EQ(0, freeze(w, 1));
	ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	ASSERT_EQ(0, freeze(w, 0));
	EXPECT_EQ(0, wire_finish(w));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_HOLDS));

	/* As POSIX says, an interrupted connection goes on being made. */
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	id = wire_held(w);
	ASSERT_EQ(0, wire_signal(w, SIG_INTERRUPT));
	EXPECT_EQ(-EINTR, wire_finish(w));
	ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(POLLOUT, wire_poll(w, fd, POLLOUT, -1));
}

WIRE_TEST(a_restarted_send_keeps_its_hold)
{
	unsigned int i;

	ASSERT_EQ(0, wire_start(w));
	for (i = 0; i < ARRAY_SIZE(both_types); i++) {
		int peer, fd = connected(w, both_types[i], 0, &peer);
		uint64_t id, holds = wire_counter(w, PBOX_COUNTER_HOLDS);

		wire_begin_send(w, fd, "rejected", NULL);
		id = wire_held(w);
		ASSERT_EQ(0, freeze(w, 1));
		ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_DENY, PBOX_SCOPE_ONCE));
		ASSERT_EQ(0, freeze(w, 0));
		EXPECT_EQ(-EPERM, wire_finish(w));

		wire_begin_send(w, fd, "approved", NULL);
		id = wire_held(w);
		ASSERT_EQ(0, wire_signal(w, SIG_RESTART));
		ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
		EXPECT_EQ(8, wire_finish(w));
		EXPECT_TRUE(wire_receives_text(peer, "approved"));
		EXPECT_EQ(holds + 2, wire_counter(w, PBOX_COUNTER_HOLDS));

		/* The approval of an abandoned send is not one of other bytes. */
		wire_begin_send(w, fd, "harmless", NULL);
		id = wire_held(w);
		ASSERT_EQ(0, wire_signal(w, SIG_INTERRUPT));
		EXPECT_EQ(-EINTR, wire_finish(w));
		ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
		wire_begin_send(w, fd, "harmful!", NULL);
		EXPECT_EQ(1, approve_all(w, peer, "harmful!", 8));
		EXPECT_EQ(8, wire_finish(w));
	}
}

WIRE_TEST(a_send_timeout_ends_the_wait)
{
	struct timeval limit = { .tv_usec = 20000 };
	int fd, peer;

	ASSERT_EQ(0, wire_start(w));
	fd = connected(w, SOCK_DGRAM, 0, &peer);
	ASSERT_EQ(0, CALL(w, setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO,
			  wire_share(w, &limit, sizeof(limit)), sizeof(limit)));
	EXPECT_EQ(-EAGAIN, wire_send(w, fd, "first", NULL));
	EXPECT_EQ(-EAGAIN, wire_send(w, fd, "second", NULL));
	EXPECT_EQ(PBOX_OUTCOME_CANCELLED, wire_outcome(w));
	EXPECT_EQ(-ENOENT, wire_approve(w));
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(6, wire_send(w, fd, "second", NULL));
	EXPECT_TRUE(wire_receives_text(peer, "second"));
}

WIRE_TEST(shutdown_close_and_exit_come_after_a_held_send)
{
	int way, fd, peer, server;
	char byte;

	ASSERT_EQ(0, wire_start(w));
	for (way = 0; way < 2; way++) {
		server = wire_outside(w, way ? SOCK_DGRAM : SOCK_STREAM, WIRE_PORT);
		if (!way) {
			fd = wire_connect(w, server, O_NONBLOCK, PBOX_SCOPE_ONCE, &peer);
			ASSERT_EQ(3, wire_send(w, fd, "bye", NULL));
			ASSERT_EQ(0, CALL(w, shutdown, fd, SHUT_WR));
			EXPECT_EQ(-EPIPE, wire_send(w, fd, "more", NULL));
			EXPECT_EQ(1, approve_all(w, peer, "bye", 3));
			EXPECT_EQ(0, read(peer, &byte, 1));
			EXPECT_EQ(PBOX_OUTCOME_APPROVED, wire_outcome(w));
			fd = wire_connect(w, server, O_NONBLOCK, PBOX_SCOPE_ONCE, &peer);
		} else {
			fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
			peer = server;
		}
		ASSERT_EQ(3, wire_send(w, fd, "bye", way ? OUTSIDE4 : NULL));
		wire_packets(w);
		ASSERT_EQ(0, wire_new_puppet(w));
		EXPECT_EQ(0, wire_packets(w));
		EXPECT_EQ(1, approve_all(w, peer, "bye", 3));
		if (!way)
			EXPECT_EQ(0, read(peer, &byte, 1));
	}
}

WIRE_TEST(a_deferred_send_waits_for_room)
{
	int fd, peer;
	char *data;

	ASSERT_EQ(0, wire_start(w));
	data = wire_noise(w, 2 * PBOX_PAYLOAD_MAX);
	fd = connected(w, SOCK_STREAM, O_NONBLOCK, &peer);
	ASSERT_EQ(0, wire_set(w, fd, SOL_SOCKET, SO_SNDBUF, 4096));
	ASSERT_EQ(PBOX_PAYLOAD_MAX, CALL(w, write, fd, data, 2 * PBOX_PAYLOAD_MAX));
	ASSERT_EQ(0, wire_approve(w));
	ASSERT_TRUE(wire_receives(peer, data, 100));
	EXPECT_EQ(0, wire_poll(w, fd, POLLOUT, 0));
	ASSERT_EQ(0, CALL(w, close, fd));
	EXPECT_TRUE(wire_receives(peer, data + 100, PBOX_PAYLOAD_MAX - 100));
	EXPECT_EQ(0, read(peer, data, 1));
}

WIRE_TEST(a_large_send_is_several_holds)
{
	const size_t size = 2 * PBOX_PAYLOAD_MAX + 1000;
	const struct wire_event *chunk;
	size_t offset;
	int fd, peer;
	char *data;

	ASSERT_EQ(0, wire_start(w));
	data = wire_noise(w, size);
	fd = connected(w, SOCK_STREAM, 0, &peer);
	BEGIN(w, write, fd, data, size);
	EXPECT_EQ(3, approve_all(w, peer, data, size));
	EXPECT_EQ(size, wire_finish(w));
	for (offset = 0; offset < size; offset += chunk->data_len) {
		chunk = wire_event(w, PBOX_EVENT_PAYLOAD);
		ASSERT_EQ(offset % PBOX_PAYLOAD_MAX, chunk->offset);
		ASSERT_EQ(0, memcmp(data + offset, chunk->data, sizeof(chunk->data)));
	}
	EXPECT_EQ(size, offset);

	/* A rejection half way is a short count, and then an error with no second hold. */
	BEGIN(w, write, fd, data, size);
	EXPECT_EQ(1, approve_all(w, peer, data, PBOX_PAYLOAD_MAX));
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(PBOX_PAYLOAD_MAX, wire_finish(w));
	EXPECT_EQ(-EPERM, CALL(w, write, fd, data + PBOX_PAYLOAD_MAX, size - PBOX_PAYLOAD_MAX));
}

WIRE_TEST(pages_are_copied_when_they_are_held)
{
	const size_t size = 10000;
	int fd, peer, file, *pipe;
	uint64_t id;
	char *data;

	ASSERT_EQ(0, wire_start(w));
	data = wire_noise(w, size);
	fd = connected(w, SOCK_STREAM, 0, &peer);
	file = CALL(w, open, wire_text(w, "/run/file"), O_RDWR | O_CREAT, 0600);
	ASSERT_EQ(size, CALL(w, pwrite64, file, data, size, 0));
	BEGIN(w, sendfile, fd, file, NULL, size);
	EXPECT_LT(0, approve_all(w, peer, data, size));
	EXPECT_EQ(size, wire_finish(w));

	pipe = wire_share(w, NULL, 2 * sizeof(int));
	ASSERT_EQ(0, CALL(w, pipe, pipe));
	data = wire_text(w, "shown");
	ASSERT_EQ(5, CALL(w, vmsplice, pipe[1],
			  wire_share(w, &(struct iovec){ data, 5 }, sizeof(struct iovec)), 1, 0));
	BEGIN(w, splice, pipe[0], NULL, fd, NULL, 5, 0);
	id = wire_held(w);
	memcpy(data, "other", 5);
	ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(5, wire_finish(w));
	EXPECT_TRUE(wire_receives_text(peer, "shown"));
}

static struct msghdr *message(struct wire *w, const char *text, size_t control)
{
	struct iovec iov = { wire_text(w, text), strlen(text) };
	struct msghdr msg = {
		.msg_iov = wire_share(w, &iov, sizeof(iov)),
		.msg_iovlen = 1,
		.msg_control = wire_share(w, NULL, control),
		.msg_controllen = control,
	};

	return wire_share(w, &msg, sizeof(msg));
}

static struct msghdr *with_control(struct wire *w, const char *text, int level, int type, int value)
{
	struct msghdr *msg = message(w, text, CMSG_SPACE(sizeof(value)));
	struct cmsghdr *cmsg = msg->msg_control;

	*cmsg = (struct cmsghdr){ CMSG_LEN(sizeof(value)), level, type };
	memcpy(CMSG_DATA(cmsg), &value, sizeof(value));
	return msg;
}

WIRE_TEST(a_zero_copy_send_is_told_that_it_was_copied)
{
	struct sock_extended_err notice;
	struct msghdr *msg;
	int fd, peer;

	ASSERT_EQ(0, wire_start(w));
	fd = connected(w, SOCK_STREAM, 0, &peer);
	ASSERT_EQ(0, wire_set(w, fd, SOL_SOCKET, SO_ZEROCOPY, 1));
	BEGIN(w, sendto, fd, wire_text(w, "shown"), 5, MSG_ZEROCOPY);
	EXPECT_EQ(1, approve_all(w, peer, "shown", 5));
	EXPECT_EQ(5, wire_finish(w));
	msg = message(w, "", 128);
	ASSERT_EQ(0, CALL(w, recvmsg, fd, msg, MSG_ERRQUEUE));
	memcpy(&notice, CMSG_DATA((struct cmsghdr *)msg->msg_control), sizeof(notice));
	EXPECT_EQ(SO_EE_ORIGIN_ZEROCOPY, notice.ee_origin);
	EXPECT_EQ(SO_EE_CODE_ZEROCOPY_COPIED, notice.ee_code);
	EXPECT_EQ(0, notice.ee_data);
}

WIRE_TEST(a_corked_stream_sends_what_was_shown)
{
	int fd, peer;

	ASSERT_EQ(0, wire_start(w));
	fd = connected(w, SOCK_STREAM, 0, &peer);
	ASSERT_EQ(0, wire_set(w, fd, SOL_TCP, TCP_CORK, 1));
	BEGIN(w, sendto, fd, wire_text(w, "one"), 3, MSG_MORE);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(3, wire_finish(w));
	wire_begin_send(w, fd, "secret", NULL);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
	wire_begin_send(w, fd, "two", NULL);
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_EQ(3, wire_finish(w));
	ASSERT_EQ(0, wire_set(w, fd, SOL_TCP, TCP_CORK, 0));
	EXPECT_TRUE(wire_receives_text(peer, "onetwo"));
}

WIRE_TEST(a_datagram_keeps_its_plain_control_messages)
{
	struct msghdr *got;
	int fd, peer, on = 1, ttl;

	ASSERT_EQ(0, wire_start(w));
	fd = connected(w, SOCK_DGRAM, O_NONBLOCK, &peer);
	ASSERT_EQ(0, setsockopt(peer, SOL_IP, IP_RECVTTL, &on, sizeof(on)));
	ASSERT_EQ(5, CALL(w, sendmsg, fd, with_control(w, "shown", SOL_IP, IP_TTL, 7)));
	ASSERT_EQ(0, wire_approve(w));
	got = message(w, "......", 64);
	ASSERT_EQ(5, recvmsg(peer, got, 0));
	memcpy(&ttl, CMSG_DATA((struct cmsghdr *)got->msg_control), sizeof(ttl));
	EXPECT_EQ(7, ttl);

	ASSERT_EQ(0, wire_set(w, fd, SOL_UDP, UDP_SEGMENT, 3));
	ASSERT_EQ(6, wire_send(w, fd, "onetwo", NULL));
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_TRUE(wire_receives_text(peer, "one"));
	EXPECT_TRUE(wire_receives_text(peer, "two"));
}

WIRE_TEST(datagrams_of_every_size_are_held_whole)
{
	static const size_t sizes[] = { 0, 1, 65507 };
	unsigned int i;
	int fd, peer;
	char *data;

	ASSERT_EQ(0, wire_start(w));
	data = wire_noise(w, 65508);
	fd = connected(w, SOCK_DGRAM, O_NONBLOCK, &peer);
	for (i = 0; i < ARRAY_SIZE(sizes); i++) {
		ASSERT_EQ(sizes[i], CALL(w, sendto, fd, data, sizes[i]));
		ASSERT_EQ(0, wire_approve(w));
		EXPECT_TRUE(wire_receives(peer, data, sizes[i]));
	}
	EXPECT_EQ(-EMSGSIZE, CALL(w, sendto, fd, data, 65508));
}

WIRE_TEST(what_a_hold_cannot_show_fails_cleanly)
{
	int tcp, udp, fresh, peer;
	struct sockaddr *addr;
	char *text;

	ASSERT_EQ(0, wire_start(w));
	addr = wire_addr(w, OUTSIDE4, WIRE_PORT);
	text = wire_text(w, "secret");
	tcp = connected(w, SOCK_STREAM, 0, &peer);
	udp = connected(w, SOCK_DGRAM, 0, &peer);
	fresh = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	wire_packets(w);

	EXPECT_EQ(-EOPNOTSUPP, CALL(w, sendto, fresh, text, 6, MSG_FASTOPEN, addr, ADDR_LEN));
	EXPECT_EQ(-EOPNOTSUPP, wire_set(w, fresh, SOL_TCP, TCP_FASTOPEN_CONNECT, 1));
	EXPECT_EQ(-EPIPE, CALL(w, sendto, fresh, text, 6, 0, addr, ADDR_LEN));
	EXPECT_EQ(-EINVAL, CALL(w, connect, fresh, addr, 4));
	EXPECT_EQ(-EAFNOSUPPORT, CALL(w, connect, fresh, wire_addr(w, OUTSIDE6, 1), ADDR_LEN));
	EXPECT_EQ(-EOPNOTSUPP, CALL(w, sendmsg, tcp, with_control(w, "x", SOL_SOCKET, SO_MARK, 1)));
	EXPECT_EQ(-EFAULT, CALL(w, write, tcp, 8, 6));

	EXPECT_EQ(-EOPNOTSUPP, CALL(w, sendmsg, udp, with_control(w, "x", SOL_SOCKET, SO_MARK, 1)));
	EXPECT_EQ(-EOPNOTSUPP, CALL(w, sendmsg, udp, with_control(w, "x", SOL_IP, IP_RETOPTS, 1)));
	EXPECT_EQ(-ENOBUFS, CALL(w, sendmsg, udp, message(w, "x", 264)));
	EXPECT_EQ(-EINVAL, CALL(w, sendto, udp, text, 6, 0, wire_addr(w, OUTSIDE4, 0), ADDR_LEN));
	EXPECT_EQ(-EINVAL, CALL(w, sendto, udp, text, 6, 0, addr, 4));
	EXPECT_EQ(-EFAULT, CALL(w, write, udp, 8, 6));
	EXPECT_EQ(-EOPNOTSUPP, CALL(w, sendto, udp, text, 6, MSG_MORE));
	ASSERT_EQ(0, wire_set(w, udp, SOL_UDP, UDP_CORK, 1));
	EXPECT_EQ(-EOPNOTSUPP, CALL(w, write, udp, text, 6));

	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(a_rejected_datagram_does_not_stop_an_approved_one)
{
	int fd, peer;

	ASSERT_EQ(0, wire_start(w));
	fd = connected(w, SOCK_DGRAM, O_NONBLOCK, &peer);
	ASSERT_EQ(3, wire_send(w, fd, "one", NULL));
	ASSERT_EQ(3, wire_send(w, fd, "two", NULL));
	ASSERT_EQ(0, wire_reject(w));
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_TRUE(wire_receives_text(peer, "two"));
	EXPECT_EQ(POLLERR, wire_poll(w, fd, 0, -1));
	EXPECT_EQ(-EPERM, CALL(w, read, fd, wire_text(w, "x"), 1));
}

INSIDE(resolve)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *found;

	REQUIRE(!getaddrinfo(arg, NULL, &hints, &found));
	REQUIRE(found->ai_next && found->ai_family != found->ai_next->ai_family);
	freeaddrinfo(found);
	return 0;
}

/* Gives an A or AAAA query an address in a documentation range. */
static int answer_query(int server)
{
	static const unsigned char a[] = { 0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 9, 0, 4, 192, 0, 2, 9 };
	static const unsigned char aaaa[28] = {
		0xc0, 12, 0, 28, 0, 1, 0, 0, 0, 9, 0, 16, 0x20, 0x01, 0x0d, 0xb8, [27] = 9,
	};
	struct sockaddr_in6 from;
	socklen_t from_len = sizeof(from);
	unsigned char buf[512];
	ssize_t len;

	len = recvfrom(server, buf, 256, 0, (struct sockaddr *)&from, &from_len);
	if (len < 16)
		return -1;
	buf[2] = 0x81;
	buf[3] = 0x80;
	buf[7] = 1;
	if (buf[len - 3] == a[3])
		len = (unsigned char *)mempcpy(buf + len, a, sizeof(a)) - buf;
	else
		len = (unsigned char *)mempcpy(buf + len, aaaa, sizeof(aaaa)) - buf;
	return sendto(server, buf, len, 0, (struct sockaddr *)&from, from_len) == len ? 0 : -1;
}

WIRE_TEST(one_verdict_serves_a_name_lookup)
{
	uint64_t first, second;
	int server;
	pid_t pid;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, 53);
	ASSERT_EQ(0, box_sh(&w->box, "cd /etc && rm -f resolv.conf && echo '%s' >resolv.conf && %s",
			    "nameserver " OUTSIDE4 "\noptions timeout:30",
			    "echo 'hosts: dns' >nsswitch.conf"));
	pid = box_call(&w->box, "resolve", "secret.example.");
	first = wire_held(w);
	second = wire_held(w);
	EXPECT_LT(first, second);
	EXPECT_NE(NULL, memmem(wire_event(w, PBOX_EVENT_PAYLOAD)->data, 64, "\6secret", 7));
	EXPECT_EQ(0, wire_packets(w));
	ASSERT_EQ(0, wire_verdict(w, second, PBOX_ACTION_ALLOW, PBOX_SCOPE_FLOW));
	EXPECT_EQ(0, answer_query(server));
	EXPECT_EQ(0, answer_query(server));
	EXPECT_EQ(0, box_wait(pid));
	EXPECT_EQ(2, wire_counter(w, PBOX_COUNTER_HOLDS));
}

TEST_HARNESS_MAIN
