// SPDX-License-Identifier: GPL-2.0
/* What may happen while a send waits for the owner to read its events. */
#include <fcntl.h>
#include <linux/sock_diag.h>

#include "knob.h"
#include "wire_test.h"

/* Sizes the owner's buffer so that what it has not read is this share of it. */
static void fill_to(struct pb_client *owner, int percent)
{
	uint32_t memory[SK_MEMINFO_VARS];
	socklen_t length = sizeof(memory);
	int fd = pb_client_fd(owner), half;

	REQUIRE(!getsockopt(fd, SOL_SOCKET, SO_MEMINFO, memory, &length));
	half = memory[SK_MEMINFO_RMEM_ALLOC] * 50 / percent;
	REQUIRE(!setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &half, sizeof(half)));
}

/* Returns the owner, which is behind.  From now on the test's requests go by another client. */
static struct pb_client *fall_behind(struct wire *w)
{
	struct pb_client *owner = w->box.client;
	int fd;

	REQUIRE(!pb_client_open(&w->box.client, &w->box.err));
	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	REQUIRE(CALL(w, sendto, fd, wire_noise(w, 40000), 40000, 0,
		     wire_addr(w, OUTSIDE4_B, WIRE_PORT), ADDR_LEN) == 40000);
	REQUIRE(wire_held(w));
	fill_to(owner, 60);
	return owner;
}

static int catch_up(struct wire *w, struct pb_client *owner)
{
	pb_client_close(w->box.client);
	w->box.client = owner;
	return wire_counter(w, PBOX_COUNTER_EVENTS_LOST);
}

static bool waits_for_the_owner(struct wire *w)
{
	return EVENTUALLY(strstr(text_of("/proc/%d/stack", w->puppet), "pbox_event_throttle"));
}

WIRE_TEST(a_deny_rule_that_overtakes_a_connect_fails_it)
{
	struct pb_client *owner;
	int fd;

	w->box.config.owned = true;
	ASSERT_EQ(0, wire_start(w));
	wire_outside(w, SOCK_STREAM, WIRE_PORT);
	ASSERT_LT(0, wire_rule(w, PBOX_ACTION_ALLOW, OUTSIDE4));
	owner = fall_behind(w);

	/* The call has its decision, and waits to report that. */
	fd = wire_socket(w, OUTSIDE4, SOCK_STREAM);
	BEGIN(w, connect, fd, wire_addr(w, OUTSIDE4, WIRE_PORT), ADDR_LEN);
	EXPECT_TRUE(waits_for_the_owner(w));
	EXPECT_LT(0, wire_rule(w, PBOX_ACTION_DENY, OUTSIDE4));
	EXPECT_EQ(0, catch_up(w, owner));
	EXPECT_EQ(-EPERM, wire_finish(w));
	EXPECT_EQ(PBOX_ACTION_ALLOW, wire_event(w, PBOX_EVENT_RULED)->rule.action);
	EXPECT_EQ(0, wire_packets(w));
}

/* This one waits under its socket's mutex. */
WIRE_TEST(a_send_that_waits_for_the_owner_can_be_frozen)
{
	struct pb_client *owner;
	int fd, server;

	w->box.config.owned = true;
	ASSERT_EQ(0, wire_start(w));
	server = wire_outside(w, SOCK_DGRAM, WIRE_PORT);
	owner = fall_behind(w);

	fd = wire_socket(w, OUTSIDE4, SOCK_DGRAM | SOCK_NONBLOCK);
	wire_begin_send(w, fd, "once", OUTSIDE4);
	EXPECT_TRUE(waits_for_the_owner(w));
	/* A suspend freezes the owner too, so it cannot wait for room. */
	ASSERT_EQ(0, knobs_set(freezer_knobs, NR_FREEZER_KNOBS));
	EXPECT_TRUE(!knob_write("/sys/power/state", "freeze") || errno == EAGAIN);
	knobs_restore(freezer_knobs, NR_FREEZER_KNOBS);
	EXPECT_TRUE(waits_for_the_owner(w));

	EXPECT_EQ(0, box_sh(NULL, "echo 1 >%s/cgroup.freeze", w->box.cgroup));
	/* Not while the owner might lose events by it. */
	usleep(100000);
	EXPECT_NE(NULL, strstr(text_of("%s/cgroup.events", w->box.cgroup), "frozen 0"));
	fill_to(owner, 35);
	EXPECT_TRUE(EVENTUALLY(strstr(text_of("%s/cgroup.events", w->box.cgroup), "frozen 1")));
	EXPECT_EQ(0, box_sh(NULL, "echo 0 >%s/cgroup.freeze", w->box.cgroup));
	EXPECT_TRUE(waits_for_the_owner(w));

	EXPECT_EQ(0, catch_up(w, owner));
	EXPECT_EQ(4, wire_finish(w));
	ASSERT_EQ(0, wire_approve(w));
	EXPECT_TRUE(wire_receives_text(server, "once"));
	EXPECT_EQ(2, wire_counter(w, PBOX_COUNTER_HOLDS));
}

TEST_HARNESS_MAIN
