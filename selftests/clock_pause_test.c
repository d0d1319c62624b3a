// SPDX-License-Identifier: GPL-2.0
/* Pauses: tasks and their waits stand still, and nothing else does. */
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>

#include "pause_test.h"

/* clock_wait fails if a wait is interrupted, or ends before the sandbox's clock says. */
TEST_F(pause, waits_keep_what_they_had_left)
{
	static const struct {
		const char *abi;
		int64_t interval, pause, wait;
	} cases[] = {
		{ "glibc", 5 * MSEC, 25 * MSEC, 10 * MSEC },
		{ "i386", 5 * MSEC, 8 * MSEC, 20 * MSEC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		pid_t pauser = clock_box_pause_often(&self->box, cases[i].interval, cases[i].pause);

		EXPECT_EQ(0, clock_box_run(&self->box, "clock_wait", cases[i].abi, "%ld 1",
					   cases[i].wait));
		EXPECT_EQ(0, clock_box_stop_pausing(pauser));
	}
}

/* The kernel takes these up again after SIGSTOP, by a deadline that it has kept. */
INSIDE(restarted_waits)
{
	struct timespec length = to_timespec(200 * MSEC), left;
	int link = strtol(arg, NULL, 10), word = 0;

	tell(link, 0);
	for (int kind = 0; kind < 3; kind++) {
		int64_t end = now(CLOCK_MONOTONIC) + to_ns(length);

		tell(link, 0);
		if (kind == 0)
			REQUIRE(!nanosleep(&length, &left));
		else if (kind == 1)
			REQUIRE(syscall(SYS_futex, &word, FUTEX_WAIT, 0, &length) && errno == ETIMEDOUT);
		else
			REQUIRE(!poll(NULL, 0, to_ns(length) / MSEC));
		REQUIRE(now(CLOCK_MONOTONIC) >= end);
	}
	return 0;
}

TEST_F(pause, stopped_waits_keep_it_too)
{
	pid_t pid = call_linked(&self->box, "restarted_waits", self->link);

	for (int kind = 0; kind < 3; kind++) {
		hear(self->link[0]);
		usleep(20000);
		kill(pid, SIGSTOP);
		usleep(20000);
		set_paused(&self->box, true);
		usleep(100000);
		set_paused(&self->box, false);
		kill(pid, SIGCONT);
	}
	EXPECT_EQ(0, box_wait(pid));
}

/* Several batches of them: half share a deadline, and half have one each. */
INSIDE(many_timers)
{
	int epoll = epoll_create1(0), count = 600;
	int64_t first = now(CLOCK_MONOTONIC) + SECOND;
	struct epoll_event event;

	for (int i = 0; i < count; i++) {
		int64_t deadline = first + (i % 2 ? i / 2 * MSEC : 0);
		struct itimerspec setting = { .it_value = to_timespec(deadline) };
		int fd = timerfd_create(CLOCK_MONOTONIC, 0);

		event = (struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .u64 = deadline } };
		REQUIRE(!timerfd_settime(fd, TFD_TIMER_ABSTIME, &setting, NULL));
		REQUIRE(!epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	}
	tell(strtol(arg, NULL, 10), 0);
	while (count--) {
		REQUIRE(epoll_wait(epoll, &event, 1, -1) == 1);
		REQUIRE(now(CLOCK_MONOTONIC) >= (int64_t)event.data.u64);
	}
	return 0;
}

TEST_F(pause, no_timer_of_many_is_missed)
{
	pid_t pid = call_linked(&self->box, "many_timers", self->link);

	set_paused(&self->box, true);
	usleep(1400000);
	set_paused(&self->box, false);
	EXPECT_EQ(0, box_wait(pid));
}

static long *map_counter(const char *share)
{
	long *counter;
	int fd;

	REQUIRE(!chdir(share));
	fd = open("counter", O_CREAT | O_RDWR | O_CLOEXEC, 0600);
	REQUIRE(!ftruncate(fd, sizeof(*counter)));
	counter = mmap(NULL, sizeof(*counter), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	REQUIRE(counter != MAP_FAILED);
	return counter;
}

static long add(long *counter, long amount)
{
	return __atomic_add_fetch(counter, amount, __ATOMIC_SEQ_CST);
}

static void do_nothing(int signal)
{
}

INSIDE(count)
{
	long *counter = map_counter("/share");

	signal(SIGUSR1, do_nothing);
	while (add(counter, 1))
		;
	return 1;
}

TEST_F(pause, tasks_stand_still_but_can_be_killed)
{
	long *counter = map_counter(self->box.share), stood;
	pid_t first = box_call(&self->box, "count", "%s", ""), second;

	ASSERT_TRUE(EVENTUALLY(add(counter, 0)));
	set_paused(&self->box, true);
	stood = add(counter, 0);
	kill(first, SIGUSR1);
	second = box_call(&self->box, "count", "%s", "");
	ASSERT_TRUE(EVENTUALLY(box_counter(&self->box, PBOX_COUNTER_EXECS) == 2));
	usleep(500000);
	EXPECT_EQ(stood, add(counter, 0));

	kill(first, SIGTERM);
	EXPECT_EQ(128 + SIGTERM, box_wait(first));
	EXPECT_EQ(stood, add(counter, 0));
	set_paused(&self->box, false);
	EXPECT_TRUE(EVENTUALLY(add(counter, 0) > stood));

	set_paused(&self->box, true);
	kill(second, SIGKILL);
	EXPECT_EQ(128 + SIGKILL, box_wait(second));
}

INSIDE(write_much)
{
	static char data[4 << 20];

	return write(strtol(arg, NULL, 10), data, sizeof(data)) != sizeof(data);
}

TEST_F(pause, a_write_is_not_cut_short)
{
	pid_t pid = call_linked(&self->box, "write_much", self->link);
	static char data[65536];

	set_paused(&self->box, true);
	usleep(50000);
	set_paused(&self->box, false);
	while (read(self->link[0], data, sizeof(data)) > 0)
		;
	EXPECT_EQ(0, box_wait(pid));
}

/* Their waits would never end if they were parked too. */
TEST_F(pause, others_go_on)
{
	pid_t pauser;

	ASSERT_EQ(0, clock_box_start_pausable(&self->other, MSEC, YEAR_2001));
	pauser = clock_box_pause_often(&self->box, MSEC, 5 * MSEC);
	EXPECT_EQ(0, clock_box_run(&self->other, "clock_wait", "static", "%lld 1", 5 * MSEC));
	EXPECT_EQ(0, clock_box_stop_pausing(pauser));

	set_paused(&self->box, true);
	EXPECT_EQ(0, box_sh(&self->other, "sleep .01"));
}

static bool is_gone(struct box *box)
{
	struct pb_status status;

	return pb_sandbox_get(box->client, box->name, &status, &box->err) == -ENOENT;
}

INSIDE(sleep_for_long)
{
	tell(strtol(arg, NULL, 10), 0);
	return sleep(HOUR / SECOND);
}

TEST_F(pause, the_owners_end_is_the_sandboxs)
{
	pid_t sleeper = call_linked(&self->box, "sleep_for_long", self->link);
	pid_t counter = box_call(&self->box, "count", "%s", "");
	long *count = map_counter(self->box.share);

	ASSERT_TRUE(EVENTUALLY(add(count, 0)));
	set_paused(&self->box, true);
	pb_client_close(self->box.client);
	ASSERT_EQ(0, pb_client_open(&self->box.client, &self->box.err));
	EXPECT_EQ(128 + SIGKILL, box_wait(sleeper));
	EXPECT_EQ(128 + SIGKILL, box_wait(counter));
	EXPECT_TRUE(EVENTUALLY(is_gone(&self->box)));
}

TEST_F(pause, requests_are_checked)
{
	struct box *box = &self->box, *other = &self->other;
	struct pb_status status, plain;

	set_paused(box, false);
	set_paused(box, true);
	set_paused(box, true);
	set_paused(box, false);
	EXPECT_EQ(-ENOENT, pb_sandbox_pause(box->client, "nothing", true, NULL, &box->err));
	ASSERT_EQ(0, pb_sandbox_get(box->client, box->name, &status, &box->err));

	ASSERT_EQ(0, box_prepare(other));
	EXPECT_EQ(-EPERM, pb_sandbox_pause(other->client, box->name, true, NULL, &box->err));
	other->config.pausable = true;
	EXPECT_EQ(-EINVAL, pb_sandbox_new(other->client, &other->config, NULL, &box->err));
	other->config.owned = true;
	other->config.pausable = false;
	other->config.clock_of = status.id;
	EXPECT_EQ(-EINVAL, pb_sandbox_new(other->client, &other->config, NULL, &box->err));

	other->config.clock_of = 0;
	ASSERT_EQ(0, pb_sandbox_new(other->client, &other->config, &plain, &box->err));
	EXPECT_FALSE(plain.pausable || plain.paused);
	EXPECT_EQ(-EINVAL, pb_sandbox_pause(other->client, other->name, true, NULL, &box->err));

	ASSERT_EQ(0, pb_sandbox_del(box->client, box->name, NULL, &box->err));
	box->config.has_clock_start = false;
	box->config.clock_resolution = 0;
	box->config.clock_of = plain.id;
	EXPECT_EQ(-EINVAL, pb_sandbox_new(box->client, &box->config, NULL, &box->err));
	box->config.pausable = false;
	EXPECT_EQ(0, pb_sandbox_new(box->client, &box->config, NULL, &box->err));
}

static bool gate_is_hooked(void)
{
	return !box_sh(NULL, "unshare -m sh -c 'mount -t tracefs none /mnt && %s'",
		       "grep -q ^blkcg_maybe_throttle_current /mnt/enabled_functions");
}

TEST_F(pause, its_hook_goes_with_the_last_pausable_sandbox)
{
	EXPECT_TRUE(gate_is_hooked());
	set_paused(&self->box, true);
	ASSERT_EQ(0, box_destroy(&self->box));
	EXPECT_TRUE(EVENTUALLY(!gate_is_hooked()));
}

TEST_HARNESS_MAIN
