// SPDX-License-Identifier: GPL-2.0
/* Scopes, rules, deadlines and limits. */
#include <arpa/inet.h>
#include <time.h>

#include "../../kmod/limits.h"
#include "wire_test.h"

#define ALLOW	PBOX_ACTION_ALLOW
#define DENY	PBOX_ACTION_DENY
#define HOLD	PBOX_ACTION_HOLD

/* What becomes of a datagram from @fd, which does not block. */
static int fate(struct wire *w, int fd, const char *to)
{
	uint64_t holds = wire_counter(w, PBOX_COUNTER_HOLDS);
	long ret = wire_send(w, fd, "x", to);

	if (ret != 1)
		return ret == -EPERM ? DENY : ret;
	return wire_counter(w, PBOX_COUNTER_HOLDS) == holds ? ALLOW : HOLD;
}

static int datagram_socket(struct wire *w)
{
	return wire_socket(w, OUTSIDE6, SOCK_DGRAM | SOCK_NONBLOCK);
}

static int remove_rule(struct wire *w, uint64_t id)
{
	return pb_rule_del(w->box.client, w->box.name, id, &w->box.err);
}

struct tally {
	uint64_t count, last_id;
};

static int tally(struct tally *seen, uint64_t id)
{
	if (id <= seen->last_id)
		return -EDOM;
	seen->last_id = id;
	seen->count++;
	return 0;
}

static int tally_hold(const struct pb_hold *hold, void *seen)
{
	return tally(seen, hold->id);
}

static int tally_rule(const struct pb_rule *rule, void *seen)
{
	return tally(seen, rule->id);
}

/* These fail unless the dump is in order. */
static long count_holds(struct wire *w, const char *sandbox, uint64_t *last_id)
{
	struct tally seen = {};
	int err = pb_hold_each(w->box.client, sandbox, tally_hold, &seen, &w->box.err);

	if (last_id)
		*last_id = seen.last_id;
	return err ?: (long)seen.count;
}

static long count_rules(struct wire *w, const char *sandbox)
{
	struct tally seen = {};

	return pb_rule_each(w->box.client, sandbox, tally_rule, &seen, &w->box.err) ?:
	       (long)seen.count;
}

WIRE_TEST(the_most_specific_rule_wins_and_then_deny)
{
	static const struct {
		const char *allow;
		enum pbox_action other_action;
		const char *other, *to;
		enum pbox_action fate;
	} cases[] = {
		{ OUTSIDE4, DENY, "192.0.2.0/24", OUTSIDE4, ALLOW },
		{ OUTSIDE4, DENY, "192.0.2.0/24", OUTSIDE4_B, DENY },
		{ OUTSIDE4, DENY, "192.0.2.0/24:7000", OUTSIDE4, ALLOW },
		{ OUTSIDE4, DENY, OUTSIDE4 ":7000", OUTSIDE4, DENY },
		{ OUTSIDE4, DENY, OUTSIDE4 ":7001", OUTSIDE4, ALLOW },
		{ OUTSIDE4, DENY, OUTSIDE4, OUTSIDE4, DENY },
		{ OUTSIDE4, HOLD, OUTSIDE4, OUTSIDE4, HOLD },
		{ OUTSIDE4 ":7000", DENY, OUTSIDE4, OUTSIDE4, ALLOW },
		{ "0.0.0.0/0", HOLD, "192.0.2.0/31", OUTSIDE4, HOLD },
		{ "0.0.0.0/0", HOLD, "192.0.2.0/31", OUTSIDE4_B, ALLOW },
		{ "0.0.0.0/0", DENY, OUTSIDE4, "::ffff:" OUTSIDE4, DENY },
		{ "0.0.0.0/0", DENY, OUTSIDE4, OUTSIDE6, HOLD },
		{ "[::]/0", DENY, OUTSIDE4_B, OUTSIDE4, HOLD },
		{ "[::]/0", DENY, OUTSIDE4_B, OUTSIDE6, ALLOW },
		{ "[::]/0", DENY, "[2001:db8::]/32", OUTSIDE6, DENY },
	};
	unsigned int i;

	ASSERT_EQ(0, wire_start(w));
	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		long allow = wire_rule(w, ALLOW, cases[i].allow);
		long other = wire_rule(w, cases[i].other_action, cases[i].other);

		EXPECT_EQ(cases[i].fate, fate(w, datagram_socket(w), cases[i].to))
			TH_LOG("case %u", i);
		ASSERT_EQ(0, remove_rule(w, allow));
		ASSERT_EQ(0, remove_rule(w, other));
	}
}

WIRE_TEST(a_rule_decides_without_a_hold_and_says_so_once)
{
	const struct wire_event *event;
	int server, fd, peer;
	long allow, deny;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	allow = wire_rule(w, ALLOW, OUTSIDE4);
	deny = wire_rule(w, DENY, OUTSIDE4_B);
	EXPECT_EQ(allow, wire_rule(w, ALLOW, OUTSIDE4));
	event = wire_event(w, PBOX_EVENT_RULE_ADDED);
	EXPECT_EQ(allow, event->rule.id);
	EXPECT_EQ(getpid(), event->by.pid);

	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	ASSERT_EQ(0, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	peer = accept(server, NULL, NULL);
	EXPECT_EQ(3, wire_send(w, fd, "one", NULL));
	EXPECT_EQ(3, wire_send(w, fd, "two", NULL));
	EXPECT_TRUE(wire_receives_text(peer, "onetwo"));
	wire_packets(w);
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	EXPECT_EQ(-EPERM, CALL(w, connect, fd, wire_addr(w, OUTSIDE4_B, WIRE_PORT), ADDR_LEN));
	EXPECT_EQ(0, wire_packets(w));

	event = wire_event(w, PBOX_EVENT_RULED);
	EXPECT_EQ(allow, event->rule.id);
	EXPECT_EQ(ALLOW, event->rule.action);
	EXPECT_EQ(w->puppet, event->pid);
	EXPECT_EQ(deny, wire_event(w, PBOX_EVENT_RULED)->rule.id);
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));

	ASSERT_EQ(0, remove_rule(w, deny));
	EXPECT_EQ(deny, wire_event(w, PBOX_EVENT_RULE_REMOVED)->rule.id);
	EXPECT_EQ(-ENOENT, remove_rule(w, deny));
	EXPECT_EQ(1, count_rules(w, w->box.name));
}

WIRE_TEST(a_new_rule_settles_the_holds_that_it_decides)
{
	const struct wire_event *event;
	int server, fd;
	long rule;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	fd = datagram_socket(w);
	ASSERT_EQ(1, wire_send(w, fd, "a", OUTSIDE4_B));
	ASSERT_EQ(1, wire_send(w, fd, "b", OUTSIDE4));
	ASSERT_EQ(1, wire_send(w, fd, "c", OUTSIDE6));
	ASSERT_LT(0, wire_rule(w, DENY, OUTSIDE4_B));
	EXPECT_EQ(PBOX_OUTCOME_REJECTED, wire_outcome(w));
	rule = wire_rule(w, ALLOW, "192.0.2.0/24");
	event = wire_event(w, PBOX_EVENT_SETTLED);
	EXPECT_EQ(PBOX_OUTCOME_APPROVED, event->outcome);
	EXPECT_EQ(rule, event->rule.id);
	EXPECT_EQ(getpid(), event->by.pid);
	EXPECT_TRUE(wire_receives_text(server, "b"));
	EXPECT_EQ(1, count_holds(w, w->box.name, NULL));
}

WIRE_TEST(a_later_rule_stops_a_flow)
{
	int server, fd, peer;
	long hold;
	char byte;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	ASSERT_LT(0, wire_rule(w, ALLOW, "192.0.2.0/24"));
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	ASSERT_EQ(0, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	peer = accept(server, NULL, NULL);
	EXPECT_EQ(3, wire_send(w, fd, "one", NULL));

	hold = wire_rule(w, HOLD, OUTSIDE4);
	wire_begin_send(w, fd, "secret", NULL);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
	wire_begin_send(w, fd, "two", NULL);
	ASSERT_NE(0, wire_held(w));
	ASSERT_EQ(0, remove_rule(w, hold));
	EXPECT_EQ(3, wire_finish(w));
	EXPECT_TRUE(wire_receives_text(peer, "onetwo"));

	/* A denial ends the connection, at both ends. */
	BEGIN(w, read, fd, wire_text(w, "x"), 1);
	ASSERT_LT(0, wire_rule(w, DENY, OUTSIDE4));
	EXPECT_EQ(-EPERM, wire_finish(w));
	EXPECT_EQ(-EPERM, wire_send(w, fd, "secret", NULL));
	EXPECT_EQ(-1, read(peer, &byte, 1));
	EXPECT_EQ(ECONNRESET, errno);
}

WIRE_TEST(flow_scope_reaches_one_socket_and_one_peer)
{
	int server, fd, peer;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_connect(w, server, 0, PBOX_SCOPE_FLOW, &peer);
	EXPECT_EQ(4, wire_send(w, fd, "free", NULL));
	EXPECT_TRUE(wire_receives_text(peer, "free"));
	EXPECT_LE(0, wire_connect(w, server, 0, PBOX_SCOPE_ONCE, &peer));

	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	fd = datagram_socket(w);
	ASSERT_EQ(HOLD, fate(w, fd, OUTSIDE4));
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), ALLOW, PBOX_SCOPE_FLOW));
	EXPECT_EQ(PBOX_SCOPE_FLOW, wire_event(w, PBOX_EVENT_SETTLED)->scope);
	EXPECT_TRUE(wire_receives_text(server, "x"));
	ASSERT_EQ(HOLD, fate(w, fd, OUTSIDE4_B));
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), DENY, PBOX_SCOPE_FLOW));
	ASSERT_EQ(POLLERR, wire_poll(w, fd, 0, -1));
	EXPECT_EQ(EPERM, wire_socket_error(w, fd));
	EXPECT_EQ(DENY, fate(w, fd, OUTSIDE4_B));
	EXPECT_EQ(ALLOW, fate(w, fd, OUTSIDE4));
	EXPECT_TRUE(wire_receives_text(server, "x"));
	EXPECT_EQ(HOLD, fate(w, fd, OUTSIDE6));
	EXPECT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4));
	EXPECT_EQ(0, count_rules(w, w->box.name));

	ASSERT_LT(0, wire_rule(w, DENY, "0.0.0.0/0"));
	EXPECT_EQ(DENY, fate(w, fd, OUTSIDE4));
}

/* A stream remembers that its peer is allowed. */
WIRE_TEST(flow_scope_does_not_follow_a_stream_to_its_next_peer)
{
	struct sockaddr *nowhere;
	int server, fd, peer;

	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_connect(w, server, 0, PBOX_SCOPE_FLOW, &peer);
	for (int i = 0; i < 3; i++)
		EXPECT_EQ(1, wire_send(w, fd, "x", NULL));
	EXPECT_TRUE(wire_receives_text(peer, "xxx"));

	nowhere = wire_addr(w, OUTSIDE4, WIRE_PORT);
	nowhere->sa_family = AF_UNSPEC;
	ASSERT_EQ(0, CALL(w, connect, fd, nowhere, ADDR_LEN));
	BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4_B, WIRE_PORT), ADDR_LEN);
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), ALLOW, PBOX_SCOPE_ONCE));
	ASSERT_EQ(0, wire_finish(w));
	wire_begin_send(w, fd, "secret", NULL);
	ASSERT_EQ(0, wire_reject(w));
	EXPECT_EQ(-EPERM, wire_finish(w));
}

WIRE_TEST(destination_scope_reaches_one_address_port_and_protocol)
{
	struct pb_dest dest;
	int fd;

	ASSERT_EQ(0, wire_start(w));
	ASSERT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4));
	ASSERT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4));
	/* A rule that asks about the same destination gives way. */
	dest = wire_event(w, PBOX_EVENT_HELD)->hold.dest;
	ASSERT_EQ(0, pb_rule_add(w->box.client, w->box.name, HOLD, &dest, NULL, &w->box.err));
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), ALLOW, PBOX_SCOPE_DESTINATION));
	EXPECT_EQ(2, wire_counter(w, PBOX_COUNTER_APPROVED));
	EXPECT_EQ(PBOX_SCOPE_DESTINATION, wire_event(w, PBOX_EVENT_SETTLED)->scope);
	EXPECT_EQ(1, count_rules(w, w->box.name));

	EXPECT_EQ(ALLOW, fate(w, datagram_socket(w), OUTSIDE4));
	EXPECT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4_B));
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM | SOCK_NONBLOCK);
	CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	CALL(w, sendto, datagram_socket(w), NULL, 0, 0, wire_addr(w, OUTSIDE4, 1), ADDR_LEN);
	EXPECT_EQ(3, count_holds(w, w->box.name, NULL));
}

WIRE_TEST(a_rejected_destination_ends_the_flows_to_it)
{
	int fd, other;

	ASSERT_EQ(0, wire_start(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), ALLOW, PBOX_SCOPE_FLOW));
	ASSERT_EQ(0, wire_finish(w));

	other = wire_socket(w, OUTSIDE4, SOCK_STREAM | SOCK_NONBLOCK);
	CALL(w, connect, other, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	BEGIN(w, read, fd, wire_text(w, "x"), 1);
	ASSERT_EQ(0, wire_verdict(w, wire_held(w), DENY, PBOX_SCOPE_DESTINATION));
	EXPECT_EQ(-EPERM, wire_finish(w));
}

WIRE_TEST(a_bad_request_changes_nothing)
{
	struct pb_dest dest = { .prefix = 128, .proto = IPPROTO_SCTP };
	struct pb_hold hold;
	uint64_t id;

	ASSERT_EQ(0, wire_start(w));
	ASSERT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4));
	id = wire_held(w);
	EXPECT_GT(0, wire_verdict(w, id, HOLD, PBOX_SCOPE_ONCE));
	EXPECT_GT(0, wire_verdict(w, id, ALLOW, PBOX_SCOPE_DESTINATION + 1));
	EXPECT_EQ(-ENOENT, wire_verdict(w, 0, ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(-ENOENT, wire_verdict(w, UINT64_MAX, ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_EQ(-ENOENT, pb_hold_get(w->box.client, id + 1, &hold, &w->box.err));
	EXPECT_GT(0, pb_rule_add(w->box.client, w->box.name, ALLOW, &dest, NULL, &w->box.err));
	EXPECT_EQ(-ENOENT, count_holds(w, "nobody", NULL));
	EXPECT_EQ(-ENOENT, count_rules(w, "nobody"));
	EXPECT_EQ(0, count_rules(w, w->box.name));
	ASSERT_EQ(0, pb_hold_get(w->box.client, id, &hold, &w->box.err));
	EXPECT_EQ(id, hold.id);
	EXPECT_GT(1ULL << 53, id);
}

WIRE_TEST(an_unanswered_hold_expires)
{
	const struct wire_event *event;
	struct timespec now;
	int fd;

	w->box.config.hold_timeout = NSEC_PER_SEC / 4;
	ASSERT_EQ(0, wire_start(w));
	ASSERT_EQ(1, wire_send(w, datagram_socket(w), "x", OUTSIDE4));
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	EXPECT_EQ(-EPERM, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	clock_gettime(CLOCK_REALTIME, &now);
	EXPECT_EQ(PBOX_OUTCOME_EXPIRED, wire_outcome(w));
	event = wire_event(w, PBOX_EVENT_SETTLED);
	EXPECT_EQ(PBOX_OUTCOME_EXPIRED, event->outcome);
	EXPECT_FALSE(event->by.known);
	EXPECT_LE(event->hold.deadline, now.tv_sec * NSEC_PER_SEC + now.tv_nsec);
	EXPECT_EQ(2, wire_counter(w, PBOX_COUNTER_EXPIRED));
	EXPECT_EQ(0, wire_packets(w));
}

/* Tries a connection and a datagram, blocking and not. */
static void expect_every_send_to_fail(struct __test_metadata *_metadata, struct wire *w, int err)
{
	int flags, fd;

	for (flags = 0; flags <= SOCK_NONBLOCK; flags += SOCK_NONBLOCK) {
		fd = wire_socket(w, OUTSIDE4, SOCK_STREAM | flags);
		EXPECT_EQ(err, CALL(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
		fd = wire_socket(w, OUTSIDE6, SOCK_DGRAM | flags);
		EXPECT_EQ(err, wire_send(w, fd, "secret", OUTSIDE6));
	}
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(a_timeout_of_zero_rejects_at_once_and_reports_it)
{
	int i;

	w->box.config.hold_timeout = 0;
	ASSERT_EQ(0, wire_start(w));
	expect_every_send_to_fail(_metadata, w, -EPERM);
	for (i = 0; i < 4; i++) {
		EXPECT_NE(0, wire_held(w));
		EXPECT_EQ(PBOX_OUTCOME_EXPIRED, wire_outcome(w));
	}
	EXPECT_STREQ("secret", wire_event(w, PBOX_EVENT_PAYLOAD)->data);
}

WIRE_TEST(with_the_network_off_no_rule_helps)
{
	w->box.config.net_mode = PBOX_NET_OFF;
	ASSERT_EQ(0, wire_start(w));
	ASSERT_LT(0, wire_rule(w, ALLOW, OUTSIDE4));
	expect_every_send_to_fail(_metadata, w, -ENETUNREACH);
	EXPECT_EQ(0, wire_counter(w, PBOX_COUNTER_HOLDS));
	EXPECT_EQ(4, wire_counter(w, PBOX_COUNTER_SENDS_DENIED));
}

static int count_memory(void)
{
	return box_sh(NULL, "echo +memory >/sys/fs/cgroup/cgroup.subtree_control");
}

static void fill_queue(struct __test_metadata *_metadata, struct wire *w, size_t size, long fits)
{
	struct box other;
	uint64_t last;
	char *data;
	int server;

	w->quiet = true;
	ASSERT_EQ(0, count_memory());
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	data = wire_noise(w, size);
	REPEAT(w, fits + 10, sendto, datagram_socket(w), data, size, 0,
	       wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	EXPECT_TRUE(wire_counts(w, PBOX_COUNTER_HOLDS, fits / 2));
	EXPECT_EQ(-ENOBUFS, wire_finish(w));
	EXPECT_EQ(fits, wire_successes(w));
	EXPECT_EQ(1, wire_counter(w, PBOX_COUNTER_QUEUE_FULL));
	EXPECT_EQ(fits * size, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	EXPECT_EQ(fits, count_holds(w, w->box.name, &last));
	EXPECT_EQ(0, wire_packets(w));

	/* The memory is this sandbox's, and another's queue is as empty as ever. */
	EXPECT_EQ(0, box_sh(NULL, "[ $(sed -n 's/^kernel //p' %s/memory.stat) -ge %zu ]",
			    w->box.cgroup, fits * size));
	ASSERT_EQ(0, box_start(&other));
	box_call(&other, "send_one", "%s", "");
	EXPECT_TRUE(EVENTUALLY(box_counter(&other, PBOX_COUNTER_HOLDS_WAITING) == 1));
	EXPECT_EQ(0, box_counter(&other, PBOX_COUNTER_QUEUE_FULL));
	EXPECT_EQ(0, box_destroy(&other));

	/* A full queue lets no connection by either. */
	if (fits == PBOX_HOLDS_MAX)
		EXPECT_EQ(-ENOBUFS, CALL(w, connect, wire_socket(w, OUTSIDE4, SOCK_STREAM),
					 wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN));
	EXPECT_EQ(0, wire_packets(w));

	/* Nobody listened, and the holds waited all the same. */
	ASSERT_EQ(0, wire_verdict(w, last, ALLOW, PBOX_SCOPE_ONCE));
	EXPECT_TRUE(wire_receives(server, data, size));
}

WIRE_TEST(the_queue_is_limited_in_holds)
{
	fill_queue(_metadata, w, 1, PBOX_HOLDS_MAX);
}

WIRE_TEST(the_queue_is_limited_in_bytes)
{
	fill_queue(_metadata, w, 60000, PBOX_HOLD_BYTES_MAX / 60000);
}

WIRE_TEST(the_queue_is_limited_by_the_sandbox_s_memory)
{
	const int limit = 8 << 20;
	long ret;

	w->quiet = true;
	ASSERT_EQ(0, count_memory());
	ASSERT_EQ(0, wire_start(w));
	ASSERT_EQ(0, box_sh(NULL, "echo %d >%s/memory.max", limit, w->box.cgroup));
	REPEAT(w, PBOX_HOLDS_MAX, sendto, datagram_socket(w), wire_noise(w, 60000), 60000, 0,
	       wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	ret = wire_finish(w);
	/* The kernel fails the allocation, or kills the sender. */
	EXPECT_TRUE(ret == -ENOMEM || ret == -ECHILD);
	EXPECT_LT(0, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	EXPECT_GE(limit, wire_counter(w, PBOX_COUNTER_BYTES_WAITING));
	EXPECT_EQ(0, wire_packets(w));
}

WIRE_TEST(rules_and_flow_verdicts_are_limited_in_number)
{
	char dest[PB_DEST_SIZE];
	uint64_t id = 0;
	int i, fd;

	w->quiet = true;
	ASSERT_EQ(0, wire_start(w));
	fd = datagram_socket(w);
	for (i = 0; i <= PBOX_FLOW_VERDICTS_MAX; i++) {
		ASSERT_EQ(0, CALL(w, sendto, fd, NULL, 0, 0, wire_addr(w, OUTSIDE4, 1 + i), ADDR_LEN));
		ASSERT_EQ(1, count_holds(w, w->box.name, &id));
		ASSERT_EQ(i < PBOX_FLOW_VERDICTS_MAX ? 0 : -ENOSPC,
			  wire_verdict(w, id, ALLOW, PBOX_SCOPE_FLOW));
	}
	for (i = 1; i <= PBOX_RULES_MAX; i++) {
		snprintf(dest, sizeof(dest), OUTSIDE4_B ":%d", i);
		ASSERT_LT(0, wire_rule(w, DENY, dest));
	}
	EXPECT_EQ(-ENOSPC, wire_rule(w, ALLOW, OUTSIDE4));
	EXPECT_EQ(-ENOSPC, wire_verdict(w, id, ALLOW, PBOX_SCOPE_DESTINATION));
	EXPECT_EQ(PBOX_RULES_MAX, count_rules(w, w->box.name));
	EXPECT_EQ(PBOX_RULES_MAX, count_rules(w, NULL));
	EXPECT_EQ(0, wire_verdict(w, id, ALLOW, PBOX_SCOPE_ONCE));
}

static int measure_exe(const struct pb_hold *hold, void *length)
{
	*(size_t *)length = strlen(hold->exe);
	return 0;
}

WIRE_TEST(a_program_with_the_longest_path_is_listed)
{
	struct pb_client *fresh;
	size_t length = 0;

	ASSERT_EQ(0, wire_start(w));
	box_spawn(&w->box, (const char *const []){ "/bin/bash", "-c",
		"d=/run$(printf '/%0250d' {1..16}) && mkdir -p $d && cp /bin/bash $d && exec $d/bash -c \"$0\"",
		"echo >/dev/udp/" OUTSIDE4 "/9", NULL });
	ASSERT_NE(0, wire_held(w));
	ASSERT_EQ(0, pb_client_open(&fresh, &w->box.err));
	EXPECT_EQ(0, pb_hold_each(fresh, w->box.name, measure_exe, &length, &w->box.err));
	EXPECT_EQ(strlen("/run/bash") + 16 * 251UL, length);
	pb_client_close(fresh);
}

INSIDE(send_one)
{
	struct sockaddr_in to = { AF_INET, htons(WIRE_PORT), { inet_addr(OUTSIDE4) } };
	__autoclose int fd = socket(AF_INET, SOCK_DGRAM, 0);

	return sendto(fd, "x", 1, 0, (struct sockaddr *)&to, sizeof(to)) != 1;
}

WIRE_TEST(sandboxes_share_no_rule_and_no_hold)
{
	struct box others[4];
	unsigned int i;

	ASSERT_EQ(0, wire_start(w));
	ASSERT_LT(0, wire_rule(w, ALLOW, OUTSIDE4));
	for (i = 0; i < ARRAY_SIZE(others); i++) {
		ASSERT_EQ(0, box_start(&others[i]));
		box_call(&others[i], "send_one", "%s", "");
	}
	ASSERT_EQ(HOLD, fate(w, datagram_socket(w), OUTSIDE4_B));
	for (i = 0; i < ARRAY_SIZE(others); i++) {
		while (!box_counter(&others[i], PBOX_COUNTER_HOLDS))
			poll(NULL, 0, 10);
		EXPECT_EQ(1, count_holds(w, others[i].name, NULL));
		EXPECT_EQ(0, count_rules(w, others[i].name));
	}
	EXPECT_EQ(ARRAY_SIZE(others) + 1, count_holds(w, NULL, NULL));
	for (i = 0; i < ARRAY_SIZE(others); i++)
		EXPECT_EQ(0, box_destroy(&others[i]));
	EXPECT_EQ(1, count_holds(w, NULL, NULL));
}

TEST_HARNESS_MAIN
