// SPDX-License-Identifier: GPL-2.0
/* Every system-call ABI, and io_uring, meets the same holds and refusals. */
#include <fcntl.h>
#include <liburing.h>
#include <linux/filter.h>
#include <linux/net.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "wire_test.h"
#include "i386.h"

#define X32_BIT			0x40000000
#define I386_SOCKETCALL		102
#define URING_SETSOCKOPT	3

enum way { NATIVE = 1, I386, SOCKETCALL, X32, RING, RING_WORKER, RING_POLLER, NR_WAYS };

/* The first three take their system call's arguments; the rest a socket, bytes and a length. */
enum op {
	SOCKET, CONNECT, SETSOCKOPT,
	SEND, SENDMSG, SENDMMSG, WRITE, WRITEV, SENDFILE, SPLICE, SEND_ZC, SENDMSG_ZC, NR_OPS
};

#define FIRST_SEND	SEND
#define WAY_SHIFT	16

/* For each way but the rings; 0 where it has no such call. */
static const long numbers[NR_OPS][RING] = {
	[SOCKET] =	{ 0, SYS_socket, 359, SYS_SOCKET, SYS_socket },
	[CONNECT] =	{ 0, SYS_connect, 362, SYS_CONNECT, SYS_connect },
	[SETSOCKOPT] =	{ 0, SYS_setsockopt, 366, SYS_SETSOCKOPT, 541 },
	[SEND] =	{ 0, SYS_sendto, 369, SYS_SEND, SYS_sendto },
	[SENDMSG] =	{ 0, SYS_sendmsg, 370, SYS_SENDMSG, 518 },
	[SENDMMSG] =	{ 0, SYS_sendmmsg, 345, SYS_SENDMMSG, 538 },
	[WRITE] =	{ 0, SYS_write, 4, 0, SYS_write },
	[WRITEV] =	{ 0, SYS_writev, 146, 0, 516 },
	[SENDFILE] =	{ 0, SYS_sendfile, 239, 0, SYS_sendfile },
	[SPLICE] =	{ 0, SYS_splice, 313, 0, SYS_splice },
};

static bool has_op(enum way way, enum op op)
{
	return way < RING ? numbers[op][way] : op != SENDMMSG && op != SENDFILE;
}

/* What a call's arguments point to, in both layouts, below 4 GiB. */
struct operands {
	struct iovec iov;
	struct mmsghdr message;
	uint32_t iov32[2];
	uint32_t message32[8];
	uint32_t socketcall[6];
};

static struct operands *describe(long data, long length)
{
	static struct operands *low;

	if (!low)
		low = mmap(NULL, sizeof(*low), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	REQUIRE(low != MAP_FAILED);
	*low = (struct operands){
		.iov = { (void *)data, length },
		.message.msg_hdr = { .msg_iov = &low->iov, .msg_iovlen = 1 },
		.iov32 = { data, length },
		.message32 = { [2] = (uintptr_t)low->iov32, [3] = 1 },
	};
	return low;
}

/* A file or a pipe that holds the bytes. */
static int source_of(enum op op, const struct iovec *bytes)
{
	int ends[2];

	if (op == SENDFILE) {
		ends[0] = memfd_create("source", 0);
		REQUIRE(pwritev(ends[0], bytes, 1, 0) == (ssize_t)bytes->iov_len);
		return ends[0];
	}
	if (op != SPLICE)
		return -1;
	REQUIRE(!pipe(ends) && writev(ends[1], bytes, 1) == (ssize_t)bytes->iov_len);
	close(ends[1]);
	return ends[0];
}

static long call64(long nr, const long *args)
{
	long ret = syscall(nr, args[0], args[1], args[2], args[3], args[4], 0L);

	return ret < 0 ? -errno : ret;
}

#define ARGS(...)	__WIRE_ARGS(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static long call_by(enum way way, long nr, struct operands *low, const long *args)
{
	int i;

	if (way == NATIVE || way == X32)
		return call64(way == X32 ? nr | X32_BIT : nr, args);
	if (way == I386)
		return i386_call(nr, args);
	for (i = 0; i < 6; i++)
		low->socketcall[i] = args[i];
	return i386_call(I386_SOCKETCALL, ARGS(nr, low->socketcall));
}

static long by_system_call(enum way way, enum op op, const long *args)
{
	struct operands *low = describe(args[1], args[2]);
	void *message = way == NATIVE ? (void *)&low->message : low->message32;
	void *iov = way == NATIVE ? (void *)&low->iov : low->iov32;
	__autoclose int source = source_of(op, &low->iov);
	long nr = numbers[op][way], ret;

	switch (op) {
	case SENDMSG:
		return call_by(way, nr, low, ARGS(args[0], message));
	case SENDMMSG:
		ret = call_by(way, nr, low, ARGS(args[0], message, 1));
		return ret == 1 ? args[2] : ret;
	case WRITEV:
		return call_by(way, nr, low, ARGS(args[0], iov, 1));
	case SENDFILE:
		return call_by(way, nr, low, ARGS(args[0], source, NULL, args[2]));
	case SPLICE:
		return call_by(way, nr, low, ARGS(source, NULL, args[0], NULL, args[2]));
	default:
		return call_by(way, nr, low, args);
	}
}

static void prepare(struct io_uring_sqe *sqe, enum op op, const long *args, struct operands *low,
		    int source)
{
	void *data = (void *)args[1];

	switch (op) {
	case SOCKET:
		return io_uring_prep_socket(sqe, args[0], args[1], args[2], 0);
	case CONNECT:
		return io_uring_prep_connect(sqe, args[0], data, args[2]);
	case SETSOCKOPT:
		/* This liburing has no names for a socket command's fields. */
		io_uring_prep_rw(IORING_OP_URING_CMD, sqe, args[0], NULL, 0, URING_SETSOCKOPT);
		sqe->addr = args[2] << 32 | args[1];
		sqe->addr3 = args[3];
		sqe->file_index = args[4];
		return;
	case SEND:
		return io_uring_prep_send(sqe, args[0], data, args[2], 0);
	case SEND_ZC:
		return io_uring_prep_send_zc(sqe, args[0], data, args[2], 0, 0);
	case SENDMSG:
		return io_uring_prep_sendmsg(sqe, args[0], &low->message.msg_hdr, 0);
	case SENDMSG_ZC:
		return io_uring_prep_sendmsg_zc(sqe, args[0], &low->message.msg_hdr, 0);
	case WRITE:
		return io_uring_prep_write(sqe, args[0], data, args[2], 0);
	case WRITEV:
		return io_uring_prep_writev(sqe, args[0], &low->iov, 1, 0);
	default:
		return io_uring_prep_splice(sqe, source, -1, args[0], -1, args[2], 0);
	}
}

static long by_ring(enum way way, enum op op, const long *args)
{
	struct io_uring_params params = { .sq_thread_idle = 1 };
	struct operands *low = describe(args[1], args[2]);
	__autoclose int source = source_of(op, &low->iov);
	static struct io_uring rings[NR_WAYS];
	struct io_uring *ring = &rings[way];
	struct io_uring_sqe *sqe;
	struct io_uring_cqe *cqe;
	long ret = 0;
	bool more;

	params.flags = way == RING_POLLER ? IORING_SETUP_SQPOLL : 0;
	REQUIRE(ring->ring_fd || !io_uring_queue_init_params(4, ring, &params));
	sqe = io_uring_get_sqe(ring);
	prepare(sqe, op, args, low, source);
	sqe->flags = way == RING_WORKER ? IOSQE_ASYNC : 0;
	REQUIRE(io_uring_submit(ring) >= 0);

	/* A zero-copy send must also tell that its pages are free. */
	do {
		while (io_uring_wait_cqe(ring, &cqe) == -EINTR)
			;
		if (!(cqe->flags & IORING_CQE_F_NOTIF))
			ret = cqe->res;
		more = cqe->flags & IORING_CQE_F_MORE;
		io_uring_cqe_seen(ring, cqe);
	} while (more);
	return ret;
}

long wire_syscall(long nr, const long args[6])
{
	enum op op = nr & ((1 << WAY_SHIFT) - 1);
	enum way way = nr >> WAY_SHIFT;

	if (!way)
		return call64(nr, args);
	return way < RING ? by_system_call(way, op, args) : by_ring(way, op, args);
}

#define BEGIN_BY(w, way, op, ...) wire_begin(w, 1, (way) << WAY_SHIFT | (op), ARGS(__VA_ARGS__))
#define CALL_BY(w, ...)		(BEGIN_BY(w, __VA_ARGS__), wire_finish(w))

struct route {
	enum way way;
	enum op op;
	int type;
	int server;
};

#define LOG_ROUTE(route) TH_LOG("way %d, op %d, type %d", (route)->way, (route)->op, (route)->type)

static bool is_quiet(int fd)
{
	char byte;

	return recv(fd, &byte, 1, MSG_DONTWAIT) <= 0;
}

/* The puppet's socket; its other end is in @peer. */
static int connect_by(struct __test_metadata *_metadata, struct wire *w, const struct route *route,
		      int *peer)
{
	int fd = CALL_BY(w, route->way, SOCKET, AF_INET, route->type, 0);
	bool stream = route->type == SOCK_STREAM;

	ASSERT_LE(0, fd)
		LOG_ROUTE(route);
	BEGIN_BY(w, route->way, CONNECT, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	if (stream && !w->uncontained) {
		uint64_t id = wire_held(w);

		EXPECT_EQ(0, poll(&(struct pollfd){ route->server, POLLIN }, 1, 0));
		ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE))
			LOG_ROUTE(route);
	}
	ASSERT_EQ(0, wire_finish(w))
		LOG_ROUTE(route);
	*peer = stream ? accept4(route->server, NULL, NULL, SOCK_CLOEXEC) : dup(route->server);
	return fd;
}

static void expect_open(struct __test_metadata *_metadata, struct wire *w,
			const struct route *route, int fd, int peer)
{
	BEGIN_BY(w, route->way, route->op, fd, wire_text(w, "secret"), 6);
	ASSERT_TRUE(wire_receives_text(peer, "secret"))
		LOG_ROUTE(route);
	EXPECT_EQ(6, wire_finish(w));
}

static void expect_held(struct __test_metadata *_metadata, struct wire *w,
			const struct route *route, int fd, int peer)
{
	char *data = wire_text(w, "public");
	uint64_t id;
	long ret;

	BEGIN_BY(w, route->way, route->op, fd, data, 6);
	id = wire_held(w);
	EXPECT_EQ(0, memcmp("public", wire_event(w, PBOX_EVENT_PAYLOAD)->data, 6));
	EXPECT_TRUE(is_quiet(peer));
	memcpy(data, "secret", 6);
	ASSERT_EQ(0, wire_verdict(w, id, PBOX_ACTION_ALLOW, PBOX_SCOPE_ONCE))
		LOG_ROUTE(route);
	ASSERT_TRUE(wire_receives_text(peer, "public"))
		LOG_ROUTE(route);
	EXPECT_EQ(6, wire_finish(w));

	/* A ring's send does not block, so its rejection comes later. */
	BEGIN_BY(w, route->way, route->op, fd, data, 6);
	ASSERT_EQ(0, wire_reject(w))
		LOG_ROUTE(route);
	EXPECT_EQ(0, memcmp("secret", wire_event(w, PBOX_EVENT_PAYLOAD)->data, 6));
	ret = wire_finish(w);
	if (route->way >= RING && ret == 6 && wire_poll(w, fd, 0, -1) & POLLERR)
		ret = -wire_socket_error(w, fd);
	EXPECT_EQ(-EPERM, ret)
		LOG_ROUTE(route);
	EXPECT_TRUE(is_quiet(peer));
	wire_forget_events(w);
}

static void try_each_send(struct __test_metadata *_metadata, struct wire *w, struct route *route)
{
	int fd, peer;

	for (route->way = NATIVE; route->way < NR_WAYS; route->way++) {
		for (route->op = FIRST_SEND; route->op < NR_OPS; route->op++) {
			if (!has_op(route->way, route->op))
				continue;
			fd = connect_by(_metadata, w, route, &peer);
			(w->uncontained ? expect_open : expect_held)(_metadata, w, route, fd, peer);
			CALL(w, close, fd);
			close(peer);
		}
	}
}

WIRE_TEST(every_way_to_send_is_held)
{
	struct route tcp = { .type = SOCK_STREAM }, udp = { .type = SOCK_DGRAM };
	int round;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	tcp.server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	udp.server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	for (round = 0; round < 2; round++) {
		ASSERT_EQ(0, round ? wire_contain(w) : 0);
		try_each_send(_metadata, w, &tcp);
		try_each_send(_metadata, w, &udp);
	}
}

/* A ring tries again at every wake-up, and takes EALREADY for a failure. */
WIRE_TEST(a_ring_s_connect_waits_for_a_slow_peer)
{
	struct sock_filter drop = BPF_STMT(BPF_RET | BPF_K, 0);
	struct sock_fprog deaf = { 1, &drop };
	int server, fd;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	ASSERT_EQ(0, setsockopt(server, SOL_SOCKET, SO_ATTACH_FILTER, &deaf, sizeof(deaf)));
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN_BY(w, RING, CONNECT, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	ASSERT_EQ(0, wire_approve(w));
	ASSERT_EQ(0, wire_await_segment(w, TH_SYN));
	ASSERT_EQ(0, setsockopt(server, SOL_SOCKET, SO_DETACH_FILTER, &deaf, sizeof(deaf)));
	EXPECT_EQ(0, wire_finish(w));

	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN_BY(w, RING, CONNECT, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
}

static void try_each_refusal(struct __test_metadata *_metadata, struct wire *w, struct route *route,
			     int foreign)
{
	enum way way = route->way;
	long ret;
	int fd;

	ret = CALL_BY(w, way, SOCKET, AF_INET, SOCK_RAW, IPPROTO_RAW);
	EXPECT_EQ(w->uncontained ? 0 : -EPERM, MIN(ret, 0));
	ret = CALL_BY(w, way, SOCKET, AF_PACKET, SOCK_RAW, 0);
	EXPECT_EQ(w->uncontained ? 0 : -EPERM, MIN(ret, 0));
	ret = CALL_BY(w, way, SOCKET, AF_VSOCK, SOCK_STREAM, 0);
	EXPECT_EQ(w->uncontained ? 0 : -EAFNOSUPPORT, MIN(ret, 0));

	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	ASSERT_EQ(0, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	ret = CALL_BY(w, way, SETSOCKOPT, fd, SOL_TCP, TCP_ULP, wire_text(w, "tls"), 4);
	/* Linux 6.1 has no commands on sockets. */
	if (way < RING || ret != -EOPNOTSUPP) {
		EXPECT_EQ(w->uncontained ? 0 : -ENOENT, ret)
			LOG_ROUTE(route);
	}

	for (route->op = FIRST_SEND; route->op < NR_OPS; route->op++) {
		if (!has_op(way, route->op))
			continue;
		if (w->uncontained) {
			expect_open(_metadata, w, route, foreign, route->server);
			continue;
		}
		EXPECT_EQ(-EPERM, CALL_BY(w, way, route->op, foreign, wire_text(w, "x"), 1))
			LOG_ROUTE(route);
	}
	EXPECT_TRUE(is_quiet(route->server));
}

WIRE_TEST(every_way_meets_the_same_refusals)
{
	struct route route = { .type = SOCK_DGRAM };
	int foreign, round;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	route.server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	foreign = dup(wire_outside(w, SOCK_DGRAM, 0));
	ASSERT_EQ(0, connect(foreign, wire_addr(w, "::1", WIRE_PORT), ADDR_LEN));
	for (round = 0; round < 2; round++) {
		ASSERT_EQ(0, round ? wire_contain(w) : wire_new_puppet(w));
		if (round)
			ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
		for (route.way = NATIVE; route.way < NR_WAYS; route.way++)
			try_each_refusal(_metadata, w, &route, foreign);
	}
}

TEST_HARNESS_MAIN
