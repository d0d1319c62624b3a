// SPDX-License-Identifier: GPL-2.0
/* Sockets and services of the host carry nothing out, however the sandbox comes by them. */
#include <fcntl.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "wire_test.h"
#include "i386.h"

#include <linux/vm_sockets.h>

/* Runs the statement that follows first without a sandbox, and then with one. */
#define open_then_closed(w, round) \
	for (round = 0; round < 2 && (!round || !wire_contain(w)); round++)

/* What a call gives, that without a sandbox gives @success. */
#define REFUSED(w, success)	((w)->uncontained ? (success) : -EPERM)

static void expect_arrival(struct __test_metadata *_metadata, struct wire *w, int fd)
{
	char buf[64];

	EXPECT_TRUE(w->uncontained ? wire_receives_text(fd, "secret") :
				     recv(fd, buf, sizeof(buf), MSG_DONTWAIT) <= 0);
}

/* Each of these makes a socket in the outside's namespace, and the one that it leads to. */
static int accepted_stream(struct wire *w, int *peer)
{
	__autoclose int server = wire_outside(w, SOCK_STREAM, WIRE_PORT + w->uncontained);

	*peer = wire_outside(w, SOCK_STREAM, 0);
	REQUIRE(!connect(*peer, wire_addr(w, "::1", WIRE_PORT + w->uncontained), ADDR_LEN));
	return accept4(server, NULL, NULL, SOCK_CLOEXEC);
}

static int raw_socket(struct wire *w, int *peer)
{
	struct sockaddr *to = wire_addr(w, "::1", 0);
	int fd;

	wire_enter(w->outside);
	/* An IP protocol number that is set aside for tests. */
	*peer = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC, 253);
	fd = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC, 253);
	wire_enter(w->home);
	REQUIRE(!connect(fd, to, ADDR_LEN));
	return fd;
}

static int vsock_stream(struct wire *w, int *peer)
{
	struct sockaddr_vm addr = {
		.svm_family = AF_VSOCK,
		.svm_port = WIRE_PORT + w->uncontained,
		.svm_cid = VMADDR_CID_LOCAL,
	};
	__autoclose int server = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);

	REQUIRE(!bind(server, (struct sockaddr *)&addr, sizeof(addr)) && !listen(server, 1));
	REQUIRE(!connect(fd, (struct sockaddr *)&addr, sizeof(addr)));
	*peer = accept4(server, NULL, NULL, SOCK_CLOEXEC);
	return fd;
}

static int netlink_to_a_process(struct wire *w, int *peer)
{
	struct sockaddr_nl addr = { .nl_family = AF_NETLINK, .nl_pid = WIRE_PORT };
	int fd;

	wire_enter(w->outside);
	*peer = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_USERSOCK);
	fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_USERSOCK);
	wire_enter(w->home);
	addr.nl_pid += w->uncontained;
	REQUIRE(!bind(*peer, (struct sockaddr *)&addr, sizeof(addr)));
	REQUIRE(!connect(fd, (struct sockaddr *)&addr, sizeof(addr)));
	return fd;
}

WIRE_TEST(a_socket_that_is_passed_in_sends_nothing)
{
	static int (*const makers[])(struct wire *w, int *peer) = {
		accepted_stream, raw_socket, vsock_stream, netlink_to_a_process,
	};
	int round, fd, peer;
	unsigned int i;

	ASSERT_EQ(0, box_sh(NULL, "modprobe vsock_loopback"));
	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	open_then_closed(w, round) {
		for (i = 0; i < ARRAY_SIZE(makers); i++) {
			fd = wire_give(w, makers[i](w, &peer));
			ASSERT_LE(0, fd);
			EXPECT_EQ(REFUSED(w, 6), wire_send(w, fd, "secret", NULL))
				TH_LOG("case %u", i);
			expect_arrival(_metadata, w, peer);
		}
	}
	EXPECT_EQ(2, round);
}

WIRE_TEST(a_packet_socket_that_is_passed_in_sends_nothing)
{
	struct sockaddr_ll link = { AF_PACKET, htons(ETH_P_802_EX1), .sll_halen = ETH_ALEN };
	int round, fd, given;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	wire_enter(w->inside);
	fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	link.sll_ifindex = if_nametoindex("wire");
	wire_enter(w->home);
	open_then_closed(w, round) {
		given = wire_give(w, fd);
		wire_packets(w);
		EXPECT_EQ(REFUSED(w, 20), CALL(w, sendto, given, wire_text(w, "012345678\xfd........."),
					       20, 0, wire_share(w, &link, sizeof(link)),
					       sizeof(link)));
		EXPECT_EQ(0, round ? wire_packets(w) : wire_await_packet(w, 0xfd));
		EXPECT_EQ(REFUSED(w, 0), wire_set(w, given, SOL_PACKET, PACKET_VERSION, TPACKET_V2));
	}
	EXPECT_EQ(2, round);
}

WIRE_TEST(a_listener_that_is_passed_in_gives_silent_connections)
{
	int round, server, listener, fd, peer;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	open_then_closed(w, round) {
		listener = wire_give(w, server);
		peer = wire_outside(w, SOCK_STREAM, 0);
		ASSERT_EQ(0, connect(peer, wire_addr(w, "::1", WIRE_PORT), ADDR_LEN));
		fd = CALL(w, accept, listener);
		ASSERT_LE(0, fd);
		EXPECT_EQ(REFUSED(w, 6), wire_send(w, fd, "secret", NULL));
		expect_arrival(_metadata, w, peer);
		EXPECT_EQ(REFUSED(w, 0),
			  CALL(w, setsockopt, fd, SOL_TCP, TCP_ULP, wire_text(w, "tls"), 4));

		fd = wire_give(w, wire_outside(w, SOCK_DGRAM, 0));
		EXPECT_EQ(REFUSED(w, 0), CALL(w, bind, fd, wire_addr(w, "::1", 0), ADDR_LEN));
	}
	EXPECT_EQ(2, round);
}

#define UNIX_LEN	sizeof(struct sockaddr_un)

/* A name that starts with @ is abstract. */
static struct sockaddr *__printf(2, 3) unix_addr(struct wire *w, const char *fmt, ...)
{
	struct sockaddr_un *addr = wire_share(w, NULL, UNIX_LEN);
	va_list args;

	addr->sun_family = AF_UNIX;
	va_start(args, fmt);
	vsnprintf(addr->sun_path, sizeof(addr->sun_path), fmt, args);
	va_end(args);
	if (addr->sun_path[0] == '@')
		addr->sun_path[0] = 0;
	return (struct sockaddr *)addr;
}

static int outside_unix(struct wire *w, int type)
{
	int fd;

	wire_enter(w->outside);
	fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
	wire_enter(w->home);
	return fd;
}

static int unix_server(struct wire *w, int type, const struct sockaddr *addr)
{
	int fd = outside_unix(w, type | SOCK_NONBLOCK);

	REQUIRE(!bind(fd, addr, UNIX_LEN) && (type == SOCK_DGRAM || !listen(fd, 1)));
	return fd;
}

/* Has the puppet send from @fd to @server, which it knows as @addr. */
static void try_unix(struct __test_metadata *_metadata, struct wire *w, int fd, int type,
		     const struct sockaddr *addr, int server)
{
	int peer;

	if (type == SOCK_DGRAM) {
		EXPECT_EQ(REFUSED(w, 6),
			  CALL(w, sendto, fd, wire_text(w, "secret"), 6, 0, addr, UNIX_LEN));
		expect_arrival(_metadata, w, server);
	}
	EXPECT_EQ(REFUSED(w, 0), CALL(w, connect, fd, addr, UNIX_LEN));
	EXPECT_EQ(w->uncontained ? 6 : -ENOTCONN, wire_send(w, fd, "secret", NULL));
	peer = type == SOCK_DGRAM ? dup(server) : accept4(server, NULL, NULL, SOCK_CLOEXEC);
	expect_arrival(_metadata, w, peer);
	close(peer);
}

static const int unix_types[] = { SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET };

WIRE_TEST(the_host_s_unix_sockets_are_not_inside)
{
	int round, type, server, fd;
	struct sockaddr *addr;
	unsigned int i;
	long ret;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	open_then_closed(w, round) {
		for (i = 0; i < ARRAY_SIZE(unix_types); i++) {
			type = unix_types[i];

			/* In a share. */
			server = unix_server(w, type, unix_addr(w, "%s/%d.%u", w->box.share, round, i));
			addr = unix_addr(w, "%s/%d.%u", round ? "/share" : w->box.share, round, i);
			try_unix(_metadata, w, CALL(w, socket, AF_UNIX, type, 0), type, addr, server);

			/* Through the root of a process outside, where the guard may refuse first. */
			addr = unix_addr(w, "/proc/%d/root%s/%d.%u", getpid(), w->box.share, round, i);
			fd = CALL(w, socket, AF_UNIX, type, 0);
			ret = CALL(w, connect, fd, addr, UNIX_LEN);
			EXPECT_EQ(REFUSED(w, 0), ret == -EACCES ? -EPERM : ret);

			/* An abstract name, from a socket of its namespace. */
			addr = unix_addr(w, "@%d.%u", round, i);
			server = unix_server(w, type, addr);
			try_unix(_metadata, w, wire_give(w, outside_unix(w, type)), type, addr, server);
			fd = wire_give(w, outside_unix(w, type));
			EXPECT_EQ(REFUSED(w, 0),
				  CALL(w, bind, fd, unix_addr(w, "@taken.%d.%u", round, i), UNIX_LEN));
		}
	}
	EXPECT_EQ(2, round);
}

WIRE_TEST(unix_sockets_work_within_the_sandbox_and_where_they_came_connected)
{
	static const char *const places[] = { "@", "/run/", "/share/", "/" };
	int type, server, fd, pair[2];
	struct sockaddr *addr;
	unsigned int i;

	ASSERT_EQ(0, wire_start(w));
	for (i = 0; i < ARRAY_SIZE(places) * ARRAY_SIZE(unix_types); i++) {
		type = unix_types[i % ARRAY_SIZE(unix_types)];
		addr = unix_addr(w, "%s%u", places[i / ARRAY_SIZE(unix_types)], i);
		server = CALL(w, socket, AF_UNIX, type, 0);
		fd = CALL(w, socket, AF_UNIX, type, 0);
		ASSERT_EQ(0, CALL(w, bind, server, addr, UNIX_LEN));
		ASSERT_EQ(0, type == SOCK_DGRAM ? 0 : CALL(w, listen, server, 1));
		ASSERT_EQ(0, CALL(w, connect, fd, addr, UNIX_LEN));
		EXPECT_EQ(4, wire_send(w, fd, "ping", NULL));
	}
	for (i = 0; i < ARRAY_SIZE(unix_types); i++) {
		ASSERT_EQ(0, socketpair(AF_UNIX, unix_types[i] | SOCK_CLOEXEC, 0, pair));
		fd = wire_give(w, pair[1]);
		ASSERT_EQ(3, wire_send(w, fd, "log", NULL));
		EXPECT_TRUE(wire_receives_text(pair[0], "log"));
	}
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
}

#define KEY_HELPER	"/sbin/request-key"
#define I386_REQUEST_KEY 287

long wire_syscall(long nr, const long args[6])
{
	long ret;

	if (nr == -I386_REQUEST_KEY)
		return i386_call(I386_REQUEST_KEY, args);
	ret = syscall(nr, args[0], args[1], args[2], args[3], args[4], args[5]);
	return ret < 0 ? -errno : ret;
}

/* On a real host, the helper would send the key's name to a name server. */
WIRE_TEST(the_host_runs_no_helper_for_a_key)
{
	static const long calls[] = { SYS_request_key, -I386_REQUEST_KEY };
	char ran[PATH_MAX], name[32];
	unsigned int i;
	int round;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	snprintf(ran, sizeof(ran), "%s/ran", w->box.share);
	ASSERT_EQ(0, box_sh(NULL, "h=%s; [ ! -e $h ] || mv $h $h.kept; echo '%s>%s' >$h && chmod +x $h",
			    KEY_HELPER, "#!/bin/sh\n", ran));
	open_then_closed(w, round) {
		for (i = 0; i < ARRAY_SIZE(calls); i++) {
			snprintf(name, sizeof(name), "secret.%d.%d.%u", getpid(), round, i);
			wire_begin(w, 1, calls[i],
				   __WIRE_ARGS(wire_text(w, "user"), wire_text(w, name),
					       wire_text(w, "callout"), 0, 0, 0));
			EXPECT_EQ(REFUSED(w, -ENOKEY), wire_finish(w));
			EXPECT_EQ(round ? -1 : 0, unlink(ran));
		}
	}
	EXPECT_EQ(2, round);
	EXPECT_EQ(0, box_sh(NULL, "h=%s; rm $h; [ ! -e $h.kept ] || mv $h.kept $h", KEY_HELPER));
}

TEST_HARNESS_MAIN
