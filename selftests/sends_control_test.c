// SPDX-License-Identifier: GPL-2.0
/* The control messages that QUIC stacks and name servers use reach the peer through a hold. */
#include <arpa/inet.h>
#include <netinet/udp.h>

#include "wire_test.h"

#define ECN_AND_CLASS	0x2a
#define CONTROL_SIZE	128

struct control {
	const char *to;
	int level, type;
	int receive_option, received_type;	/* how the peer sees @value */
	int value;
};

static const struct control plain[] = {
	{ OUTSIDE4, SOL_IP, IP_TOS, IP_RECVTOS, IP_TOS, ECN_AND_CLASS },
	{ OUTSIDE4, SOL_IP, IP_TTL, IP_RECVTTL, IP_TTL, 7 },
	{ "::ffff:" OUTSIDE4, SOL_IP, IP_TOS, IP_RECVTOS, IP_TOS, ECN_AND_CLASS },
	{ OUTSIDE6, SOL_IPV6, IPV6_TCLASS, IPV6_RECVTCLASS, IPV6_TCLASS, ECN_AND_CLASS },
	{ OUTSIDE6, SOL_IPV6, IPV6_HOPLIMIT, IPV6_RECVHOPLIMIT, IPV6_HOPLIMIT, 7 },
};

/* Sends six bytes with one control message, and approves them. */
static long send_with(struct wire *w, const char *to, int flags, int level, int type,
		      const void *value, size_t size)
{
	struct cmsghdr *cmsg = wire_share(w, NULL, CMSG_SPACE(size));
	struct iovec iov = { wire_text(w, "onetwo"), 6 };
	struct msghdr msg = {
		.msg_name = wire_addr(w, to, WIRE_PORT),
		.msg_namelen = ADDR_LEN,
		.msg_iov = wire_share(w, &iov, sizeof(iov)),
		.msg_iovlen = 1,
		.msg_control = cmsg,
		.msg_controllen = CMSG_SPACE(size),
	};
	int fd = wire_socket(w, to, SOCK_DGRAM);

	*cmsg = (struct cmsghdr){ CMSG_LEN(size), level, type };
	memcpy(CMSG_DATA(cmsg), value, size);
	BEGIN(w, sendmsg, fd, wire_share(w, &msg, sizeof(msg)), flags);
	return wire_approve(w) ?: wire_finish(w);
}

/* The first byte of the datagram's control message, or -1. */
static int received_value(int server, int level, int type)
{
	char control[CONTROL_SIZE] __attribute__((__aligned__(8)));
	struct msghdr msg = { .msg_control = control, .msg_controllen = sizeof(control) };
	struct cmsghdr *cmsg;

	if (recvmsg(server, &msg, MSG_TRUNC) != 6)
		return -1;
	for (cmsg = CMSG_FIRSTHDR(&msg); cmsg; cmsg = CMSG_NXTHDR(&msg, cmsg))
		if (cmsg->cmsg_level == level && cmsg->cmsg_type == type)
			return *CMSG_DATA(cmsg);
	return -1;
}

static bool comes_from(int server, const char *source)
{
	struct sockaddr_in6 from;
	socklen_t len = sizeof(from);
	char text[INET6_ADDRSTRLEN];

	return recvfrom(server, NULL, 0, MSG_TRUNC, (struct sockaddr *)&from, &len) == 6 &&
	       !strcmp(source, inet_ntop(AF_INET6, &from.sin6_addr, text, sizeof(text)));
}

static void try_controls(struct __test_metadata *_metadata, struct wire *w, int server, int flags)
{
	struct in_pktinfo info4 = { .ipi_spec_dst = { inet_addr("192.0.2.4") } };
	struct in6_pktinfo info6 = {};
	const struct control *c;
	uint16_t segment = 3;
	int on = 1;

	for (c = plain; c < plain + ARRAY_SIZE(plain); c++) {
		ASSERT_EQ(0, setsockopt(server, c->level, c->receive_option, &on, sizeof(on)));
		ASSERT_EQ(6, send_with(w, c->to, flags, c->level, c->type, &c->value, sizeof(int)));
		EXPECT_EQ(c->value, received_value(server, c->level, c->received_type))
			TH_LOG("case %td", c - plain);
	}

	ASSERT_EQ(6, send_with(w, OUTSIDE4, flags, SOL_IP, IP_PKTINFO, &info4, sizeof(info4)));
	EXPECT_TRUE(comes_from(server, "::ffff:192.0.2.4"));
	inet_pton(AF_INET6, "2001:db8::8000", &info6.ipi6_addr);
	ASSERT_EQ(6, send_with(w, OUTSIDE6, flags, SOL_IPV6, IPV6_PKTINFO, &info6, sizeof(info6)));
	EXPECT_TRUE(comes_from(server, "2001:db8::8000"));

	ASSERT_EQ(6, send_with(w, OUTSIDE6, flags, SOL_IPV6, IPV6_DONTFRAG, &on, sizeof(on)));
	EXPECT_TRUE(wire_receives_text(server, "onetwo"));
	ASSERT_EQ(6, send_with(w, OUTSIDE6, flags, SOL_UDP, UDP_SEGMENT, &segment, sizeof(segment)));
	EXPECT_TRUE(wire_receives_text(server, "one"));
	EXPECT_TRUE(wire_receives_text(server, "two"));
}

WIRE_TEST(the_usual_control_messages_take_effect)
{
	int server;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	/* Second addresses, that the kernel would not choose. */
	wire_enter(w->inside);
	ASSERT_EQ(0, box_sh(NULL, "ip address add 192.0.2.4/24 dev wire && %s",
			    "ip address add 2001:db8::8000/32 dev wire nodad preferred_lft 0"));
	wire_enter(w->home);
	try_controls(_metadata, w, server, 0);
	try_controls(_metadata, w, server, MSG_DONTWAIT);
}

TEST_HARNESS_MAIN
