// SPDX-License-Identifier: GPL-2.0
/* A send that meets a fault lets out nothing that was not approved, and leaves no hold behind. */
#include <arpa/inet.h>
#include <fcntl.h>

#include "wire_test.h"
#include "fault.h"

#define PAYLOAD		"the payload"
#define LOCAL_PORT	9000

enum answer { NO_CONNECTION, NO_BYTES, EVERYTHING, DENY_RULE, ALLOW_RULE };

/* Those that must not arrive are first, so that nothing late can be taken for theirs. */
static const struct action {
	const char *name;
	enum answer answer;
	int type;
	const char *to;
	int flags;
} actions[] = {
	{ "a rejected connection", NO_CONNECTION, SOCK_STREAM, OUTSIDE4 },
	{ "a rejected datagram", NO_CONNECTION, SOCK_DGRAM, OUTSIDE4, MSG_ZEROCOPY },
	{ "a rejected datagram, not waited for", NO_CONNECTION, SOCK_DGRAM, OUTSIDE6, MSG_DONTWAIT },
	{ "a datagram that a rule denies", DENY_RULE, SOCK_DGRAM, OUTSIDE4 },
	{ "rejected bytes, not waited for", NO_BYTES, SOCK_STREAM, OUTSIDE4, MSG_DONTWAIT },
	{ "approved bytes", EVERYTHING, SOCK_STREAM, OUTSIDE6, MSG_ZEROCOPY },
	{ "an approved datagram", EVERYTHING, SOCK_DGRAM, OUTSIDE4 },
	{ "a datagram that a rule allows", ALLOW_RULE, SOCK_DGRAM, OUTSIDE4 },
};

#define ACCEPT	ARRAY_SIZE(actions)

static int send_once(const struct action *action)
{
	struct sockaddr_in6 to = { AF_INET6, htons(WIRE_PORT) };
	struct sockaddr_in *in = (struct sockaddr_in *)&to;
	__autoclose int fd = -1;
	int on = 1;

	if (inet_pton(AF_INET6, action->to, &to.sin6_addr) != 1)
		*in = (struct sockaddr_in){ AF_INET, htons(WIRE_PORT), { inet_addr(action->to) } };
	fd = socket(to.sin6_family, action->type, 0);
	if (fd < 0 ||
	    (action->flags & MSG_ZEROCOPY && setsockopt(fd, SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on))) ||
	    connect(fd, (struct sockaddr *)&to, sizeof(to)) ||
	    send(fd, PAYLOAD, strlen(PAYLOAD), action->flags | MSG_NOSIGNAL) < 0)
		return -errno;
	return 0;
}

static int accept_once(struct walk *walk)
{
	struct sockaddr_in here = { AF_INET, htons(LOCAL_PORT + walk->serial),
				    { htonl(INADDR_LOOPBACK) } };
	__autoclose int server = socket(AF_INET, SOCK_STREAM, 0);
	__autoclose int client = socket(AF_INET, SOCK_STREAM, 0);
	__autoclose int peer = -1;

	REQUIRE(!bind(server, (struct sockaddr *)&here, sizeof(here)) && !listen(server, 1));
	REQUIRE(!connect(client, (struct sockaddr *)&here, sizeof(here)));
	peer = FAULTY(walk, accept(server, NULL, NULL));
	if (peer < 0)
		return -errno;
	REQUIRE(write(peer, PAYLOAD, strlen(PAYLOAD)) > 0 && wire_receives_text(client, PAYLOAD));
	return 0;
}

static int try_send(unsigned int action, struct walk *walk)
{
	return action == ACCEPT ? accept_once(walk) : FAULTY(walk, send_once(&actions[action]));
}

INSIDE(sender)
{
	return subject_serve(arg, try_send);
}

struct bench {
	struct wire *wire;
	struct subject subject;
	struct news news;
	int tcp, udp;
	unsigned int lost;
};

static int keep_hold(const struct pb_hold *hold, void *copy)
{
	*(struct pb_hold *)copy = *hold;
	return 0;
}

/* From the queue, since the hold's event may be what failed.  Returns whether there was one. */
static bool answer_hold(struct box *box, enum answer answer)
{
	struct pb_hold hold = {};
	bool allow;
	int err;

	REQUIRE(!pb_hold_each(box->client, box->name, keep_hold, &hold, &box->err));
	if (!hold.id)
		return false;
	allow = answer == EVERYTHING || (answer == NO_BYTES && hold.kind == PBOX_HOLD_CONNECT);
	err = pb_verdict(box->client, hold.id, allow ? PBOX_ACTION_ALLOW : PBOX_ACTION_DENY,
			 PBOX_SCOPE_ONCE, &box->err);
	REQUIRE(!err);
	return true;
}

static int run_try(struct bench *b, unsigned int action, struct walk *walk)
{
	struct box *box = &b->wire->box;
	struct pollfd ready[] = { { b->subject.fd, POLLIN }, { pb_client_fd(box->client), POLLIN } };

	subject_begin(&b->subject, action, walk);
	do
		poll(ready, ARRAY_SIZE(ready), 50);
	while (answer_hold(box, actions[action].answer) || !ready[0].revents);
	return subject_finish(&b->subject, walk);
}

/* How many bytes came from one socket, or -1 if none has been heard from.  They are the payload. */
static int take_arrival(struct bench *b, int type)
{
	__autoclose int peer = type == SOCK_STREAM ? accept(b->tcp, NULL, NULL) : -1;
	char got[sizeof(PAYLOAD)];
	ssize_t size;

	if (type == SOCK_STREAM && peer < 0)
		return -1;
	/* An accepted socket blocks, until the sender's bytes or its end. */
	size = recv(type == SOCK_STREAM ? peer : b->udp, got, sizeof(got), 0);
	if (size <= 0)
		return type == SOCK_STREAM ? 0 : -1;
	REQUIRE(size == strlen(PAYLOAD) && !memcmp(got, PAYLOAD, size));
	return size;
}

static void walk_send(struct __test_metadata *_metadata, struct bench *b, unsigned int index)
{
	const struct action *action = &actions[index];
	bool passes = action->answer == EVERYTHING || action->answer == ALLOW_RULE;
	int normal = passes || action->flags & MSG_DONTWAIT ? 0 : -EPERM, result, size;
	const uint64_t *rises = b->news.rises;
	struct walk walk = {};

	while (walk_next(&walk, action->name)) {
		result = run_try(b, index, &walk);
		/* A verdict may come before a call that does not wait has returned. */
		walk.failed = result != normal && (passes || result != -EPERM);
		fault_look(&b->wire->box, &b->news);
		b->lost += rises[PBOX_COUNTER_EVENTS_LOST];
		EXPECT_EQ(0, b->news.status.counters[PBOX_COUNTER_BYTES_WAITING]);
		EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_HELD, rises[PBOX_COUNTER_HOLDS]));
		EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_SETTLED, rises[PBOX_COUNTER_HOLDS]));
		if (!walk.failed && action->answer >= DENY_RULE)
			EXPECT_TRUE(news_tell(&b->news, PBOX_EVENT_RULED, 1));

		if (passes && !walk.fired)
			EXPECT_TRUE(EVENTUALLY(take_arrival(b, action->type) > 0));
		while ((size = take_arrival(b, action->type)) >= 0)
			EXPECT_TRUE(!size || passes);
		if (action->answer == NO_CONNECTION || action->answer == DENY_RULE)
			EXPECT_EQ(0, wire_packets(b->wire));
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);
}

TEST_F_TIMEOUT(wire, only_what_was_approved_leaves, FAULT_TIMEOUT)
{
	struct wire *w = &self->wire;
	struct bench b = { .wire = w };
	struct walk walk = {};
	unsigned int i;
	long rule;

	w->uncontained = true;
	ASSERT_EQ(0, wire_start(w));
	wire_kill_puppet(w, SIGKILL);
	fault_watch(&w->box);
	ASSERT_EQ(0, box_register(&w->box));
	b.tcp = wire_outside(w, SOCK_STREAM | SOCK_NONBLOCK, WIRE_PORT);
	ASSERT_EQ(0, listen(b.tcp, SOMAXCONN));
	b.udp = wire_outside(w, SOCK_DGRAM | SOCK_NONBLOCK, WIRE_PORT);
	subject_start(&b.subject, &w->box, "sender");

	while (walk_next(&walk, "accept")) {
		subject_begin(&b.subject, ACCEPT, &walk);
		walk.failed = subject_finish(&b.subject, &walk);
	}
	EXPECT_FALSE(walk.failed);
	EXPECT_LT(0, walk.failures);

	/* The kernel's own, from before there was a sandbox. */
	wire_packets(w);
	for (i = 0; i < ARRAY_SIZE(actions); i++) {
		enum answer answer = actions[i].answer;

		rule = answer < DENY_RULE ? 0 :
		       wire_rule(w, answer == DENY_RULE ? PBOX_ACTION_DENY : PBOX_ACTION_ALLOW, OUTSIDE4);
		ASSERT_LE(0, rule);
		walk_send(_metadata, &b, i);
		if (rule)
			ASSERT_EQ(0, pb_rule_del(w->box.client, w->box.name, rule, &w->box.err));
	}
	EXPECT_LT(0, b.lost);
	EXPECT_EQ(0, subject_stop(&b.subject));
}

FAULT_HARNESS_MAIN
