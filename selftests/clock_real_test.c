// SPDX-License-Identifier: GPL-2.0
/* A sandbox that keeps the real clock is in all else a sandbox. */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/timex.h>
#include <time.h>
#include <x86intrin.h>

#include "harness.h"
#include "clock_box.h"

FIXTURE(real) {
	struct box box, other;
};

FIXTURE_SETUP(real)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	self->box.config.real_clock = true;
}

FIXTURE_TEARDOWN(real)
{
	EXPECT_EQ(0, box_destroy(&self->box));
	if (self->other.keeper)
		EXPECT_EQ(0, box_destroy(&self->other));
}

/* @arg has the host's monotonic time and counter from before.  A coarse clock shows nine days. */
INSIDE(read_the_host)
{
	char *rest;
	int64_t before = strtoll(arg, &rest, 10), time = now(CLOCK_MONOTONIC);
	uint64_t cycles = strtoull(rest, NULL, 10);
	struct timespec step;

	REQUIRE(time > before && time < before + HOUR);
	REQUIRE(now_by_syscall(CLOCK_MONOTONIC) >= time);
	REQUIRE(!clock_getres(CLOCK_MONOTONIC, &step) && to_ns(step) == 1);
	/* The counter of a coarse clock shows those nine days too. */
	REQUIRE(__rdtsc() > cycles && __rdtsc() - cycles < 10ULL * HOUR);
	return 0;
}

static int compare(const struct box *box)
{
	return box_wait(box_call(box, "read_the_host", "%ld %llu", now(CLOCK_MONOTONIC),
				 __rdtsc()));
}

TEST_F(real, its_tasks_read_the_hosts_clock)
{
	struct box *box = &self->box;
	struct pb_status status;

	ASSERT_EQ(0, box_register(box));
	EXPECT_EQ(0, compare(box));
	ASSERT_EQ(0, pb_sandbox_get(box->client, box->name, &status, &box->err));
	EXPECT_TRUE(status.real_clock);
	EXPECT_EQ(0, status.clock_resolution);
	EXPECT_EQ(0, status.clock_offset);
	EXPECT_EQ(0, box_sh(NULL, "pbctl status %s | grep -q 'the real clock'", box->name));

	ASSERT_EQ(0, box_start(&self->other));
	EXPECT_EQ(1, compare(&self->other));
}

INSIDE(set_the_clock)
{
	struct timespec time = to_timespec(now(CLOCK_REALTIME));
	struct timex same = {};

	REQUIRE(adjtimex(&same) >= 0 && same.time.tv_sec >= time.tv_sec);
	REQUIRE(clock_settime(CLOCK_REALTIME, &time) && errno == EPERM);
	same.modes = ADJ_FREQUENCY;
	REQUIRE(adjtimex(&same) < 0 && errno == EPERM);
	return 0;
}

TEST_F(real, they_cannot_set_it_and_are_contained)
{
	struct box *box = &self->box;

	ASSERT_EQ(0, box_register(box));
	EXPECT_EQ(0, clock_box_call(box, "set_the_clock"));
	EXPECT_EQ(0, box_sh(box, "echo x >/etc/real-clock"));
	EXPECT_EQ(-1, access("/etc/real-clock", F_OK));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_FILES_REDIRECTED));
}

INSIDE(list_sockets)
{
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	struct {
		struct nlmsghdr header;
		struct inet_diag_req_v2 body;
	} request = {
		{ sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP },
		{ AF_INET, IPPROTO_TCP },
	};
	struct {
		struct nlmsghdr header;
		int error;
	} reply;

	REQUIRE(write(fd, &request, sizeof(request)) > 0 && read(fd, &reply, sizeof(reply)) > 0);
	return reply.header.nlmsg_type == NLMSG_ERROR ? -reply.error : 0;
}

TEST_F(real, sock_diag_loads_no_module_for_them)
{
	ASSERT_EQ(0, box_register(&self->box));
	EXPECT_EQ(EOPNOTSUPP, clock_box_call(&self->box, "list_sockets"));
}

TEST_F(real, it_has_no_settings_and_is_not_shared)
{
	struct box *box = &self->box, *other = &self->other;
	struct pb_sandbox_config refused[] = { box->config, box->config, box->config, box->config };
	struct pb_status status;

	ASSERT_EQ(0, box_prepare(other));
	ASSERT_EQ(0, pb_sandbox_new(other->client, &other->config, &status, &box->err));
	EXPECT_FALSE(status.real_clock);
	refused[0].clock_resolution = PBOX_RESOLUTION_DEFAULT_NS;
	refused[1].has_clock_start = true;
	refused[2].clock_of = status.id;
	refused[3].owned = true;
	refused[3].pausable = true;
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		EXPECT_EQ(-EINVAL, pb_sandbox_new(box->client, &refused[i], NULL, &box->err));
		EXPECT_NE(NULL, strstr(box->err.text, "the real clock has no settings"));
	}

	ASSERT_EQ(0, pb_sandbox_del(other->client, other->name, NULL, &box->err));
	ASSERT_EQ(0, pb_sandbox_new(box->client, &box->config, &status, &box->err));
	other->config.clock_of = status.id;
	EXPECT_EQ(-ENOENT, pb_sandbox_new(other->client, &other->config, NULL, &box->err));
}

TEST_HARNESS_MAIN
