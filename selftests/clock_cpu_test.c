// SPDX-License-Identifier: GPL-2.0
/* CPU time, its timers, and the ways to be woken between two ticks. */
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>

#include "harness.h"
#include "clock_box.h"

#define CLOCK_T			(10 * MSEC)
#define I386_TIMES		43
#define I386_TIMERFD_CREATE	322

FIXTURE(cpu) {
	struct box box;
};

FIXTURE_SETUP(cpu)
{
	ASSERT_EQ(0, clock_box_start(&self->box, SOURCE_TICK, SOURCE_DATE));
}

FIXTURE_TEARDOWN(cpu)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

static int64_t in_ns(struct timeval tv)
{
	return tv.tv_sec * SECOND + tv.tv_usec * USEC;
}

static void burn_until(clockid_t id, int64_t time)
{
	while (now(id) < time)
		;
}

/* ITIMER_VIRTUAL counts only this kind of work. */
static void compute(void)
{
	for (int i = 0; i < 20000; i++)
		asm volatile("");
}

static int64_t by_times(long abi)
{
	void *tms = low_page();

	REQUIRE(call_in(abi, SYS_times, I386_TIMES, (long)tms, 0, 0) != -ENOSYS);
	if (abi == ABI_I386)
		return (((int *)tms)[0] + ((int *)tms)[1]) * CLOCK_T;
	return (((long *)tms)[0] + ((long *)tms)[1]) * CLOCK_T;
}

static int64_t by_x32_clock(long id)
{
	struct timespec *ts = low_page();

	REQUIRE(!call_in(ABI_X32, SYS_clock_gettime, 0, id, (long)ts, 0));
	return to_ns(*ts);
}

static int64_t by_x32_gettimeofday(long unused)
{
	struct timeval *tv = low_page();

	REQUIRE(!call_in(ABI_X32, SYS_gettimeofday, 0, (long)tv, 0, 0));
	return in_ns(*tv);
}

static sigset_t block(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	REQUIRE(!sigprocmask(SIG_BLOCK, &set, NULL));
	return set;
}

enum { BY_SIGCHLD, BY_WAIT4 };

/* Each child works for another time than the last. */
static int64_t of_a_child(long way)
{
	static int serial;
	int64_t work = serial++ % 4 * CLOCK_T * 3 / 2;
	sigset_t set = block(SIGCHLD);
	struct rusage usage;
	siginfo_t info;
	pid_t child = fork();

	if (!child) {
		burn_until(CLOCK_PROCESS_CPUTIME_ID, work);
		_exit(0);
	}
	REQUIRE(sigwaitinfo(&set, &info) == SIGCHLD && wait4(child, NULL, 0, &usage) == child);
	if (way == BY_SIGCHLD)
		return (info.si_utime + info.si_stime) * CLOCK_T;
	return in_ns(usage.ru_utime) + in_ns(usage.ru_stime);
}

static timer_t start_timer(clockid_t id, int flags, int64_t value, int64_t period)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec setting = { to_timespec(period), to_timespec(value) };
	timer_t timer;

	block(SIGUSR1);
	REQUIRE(!timer_create(id, &event, &timer) && !timer_settime(timer, flags, &setting, NULL));
	return timer;
}

static bool has_fired(void)
{
	sigset_t set = block(SIGUSR1);

	return sigtimedwait(&set, NULL, &(struct timespec){}) == SIGUSR1;
}

static int64_t left_on_timer(long id)
{
	timer_t timer = start_timer(id, TIMER_ABSTIME, HOUR, 0);
	struct itimerspec setting;

	REQUIRE(!timer_gettime(timer, &setting) && !timer_delete(timer));
	REQUIRE(to_ns(setting.it_value) > HOUR / 2 && to_ns(setting.it_value) <= HOUR);
	return to_ns(setting.it_value);
}

static int64_t left_on_replaced_timer(long id)
{
	timer_t timer = start_timer(id, TIMER_ABSTIME, HOUR, 0);
	struct itimerspec old;

	REQUIRE(!timer_settime(timer, 0, &(struct itimerspec){}, &old) && !timer_delete(timer));
	return to_ns(old.it_value);
}

static int64_t left_on_itimer(long which)
{
	struct itimerval setting;

	REQUIRE(!getitimer(which, &setting));
	if (!in_ns(setting.it_value)) {
		setting.it_value.tv_sec = HOUR / SECOND;
		REQUIRE(!setitimer(which, &setting, NULL) && !getitimer(which, &setting));
	}
	compute();
	return in_ns(setting.it_value);
}

static int64_t left_on_replaced_itimer(long which)
{
	struct itimerval setting = { .it_value.tv_sec = HOUR / SECOND }, old;

	REQUIRE(!setitimer(which, &setting, NULL));
	compute();
	REQUIRE(!setitimer(which, &setting, &old));
	return in_ns(old.it_value);
}

/* A timer for a moment past the last reading tells whether the true time is further on. */
static bool fires_between_ticks(const struct clock_source *source)
{
	for (int round = 0; round < 5; round++) {
		int64_t start = now(source->arg);
		timer_t timer = start_timer(source->arg, TIMER_ABSTIME, start + 1, 0);

		while (!has_fired())
			;
		REQUIRE(!timer_delete(timer));
		if (now(source->arg) - start < SOURCE_TICK)
			return true;
	}
	return false;
}

/* A timer that repeats each nanosecond would count them.  It must count the ticks. */
static bool counts_nanoseconds(const struct clock_source *source)
{
	int64_t start = now(source->arg), ticks, overruns;
	timer_t timer = start_timer(source->arg, 0, 1, 1);

	burn_until(source->arg, now(source->arg) + 3 * SOURCE_TICK);
	while (!has_fired())
		;
	overruns = timer_getoverrun(timer);
	ticks = (now(source->arg) - start) / SOURCE_TICK;
	REQUIRE(overruns >= 2 && !timer_delete(timer));
	has_fired();
	return overruns >= ticks;
}

/* This is the period at which it repeats while its signal is ignored. */
static bool keeps_a_fine_period(const struct clock_source *source)
{
	timer_t timer = start_timer(source->arg, 0, HOUR, SOURCE_TICK + 1);
	struct itimerspec setting;

	REQUIRE(!timer_gettime(timer, &setting) && !timer_delete(timer));
	return to_ns(setting.it_interval) != 2 * SOURCE_TICK;
}

static int64_t make_timer(long id)
{
	timer_t timer;

	return timer_create(id, NULL, &timer) ? errno : 0;
}

static int64_t sleep_on(long id)
{
	return clock_nanosleep(id, TIMER_ABSTIME, &(struct timespec){ .tv_nsec = 1 }, NULL);
}

static int64_t sleep_on_process_clock(long unused)
{
	clockid_t id;

	REQUIRE(!clock_getcpuclockid(getpid(), &id));
	return sleep_on(id);
}

static int64_t make_alarm_timerfd(long abi)
{
	long fd = call_in(abi, SYS_timerfd_create, I386_TIMERFD_CREATE, CLOCK_BOOTTIME_ALARM, 0, 0);

	return fd < 0 ? -fd : 0;
}

static int64_t become_deadline_task(long unused)
{
	struct {
		uint32_t size, policy;
		uint64_t flags, nice_and_priority, runtime, deadline, period;
	} attr = { sizeof(attr), SCHED_DEADLINE, .runtime = 10 * MSEC, .deadline = 30 * MSEC };

	if (syscall(SYS_sched_setattr, 0, &attr, 0))
		return errno;
	REQUIRE(!sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){}));
	return 0;
}

#define PROCESS	CLOCK_PROCESS_CPUTIME_ID
#define THREAD	CLOCK_THREAD_CPUTIME_ID

static const struct clock_source sources[] = {
	{ "times", has_fine_steps, by_times, ABI_64 },
	{ "x32 times", has_fine_steps, by_times, ABI_X32 },
	{ "i386 times", has_fine_steps, by_times, ABI_I386 },
	{ "an x32 CPU-time clock", has_fine_steps, by_x32_clock, THREAD },
	{ "the x32 wall clock", has_host_date, by_x32_clock, CLOCK_REALTIME },
	{ "x32 gettimeofday", has_host_date, by_x32_gettimeofday },
	{ "SIGCHLD", has_fine_steps, of_a_child, BY_SIGCHLD },
	{ "wait4", has_fine_steps, of_a_child, BY_WAIT4 },
	{ "a process timer's time left", has_fine_steps, left_on_timer, PROCESS },
	{ "a thread timer's time left", has_fine_steps, left_on_timer, THREAD },
	{ "a replaced timer's time left", has_fine_steps, left_on_replaced_timer, PROCESS },
	{ "ITIMER_PROF", has_fine_steps, left_on_itimer, ITIMER_PROF },
	{ "ITIMER_VIRTUAL", has_fine_steps, left_on_itimer, ITIMER_VIRTUAL },
	{ "a replaced ITIMER_PROF", has_fine_steps, left_on_replaced_itimer, ITIMER_PROF },
	{ "a process timer's expiry", fires_between_ticks, NULL, PROCESS },
	{ "a thread timer's expiry", fires_between_ticks, NULL, THREAD },
	{ "a process timer's overruns", counts_nanoseconds, NULL, PROCESS },
	{ "a thread timer's overruns", counts_nanoseconds, NULL, THREAD },
	{ "a timer's period", keeps_a_fine_period, NULL, CLOCK_MONOTONIC },
	{ "a sleep on this process's clock", is_allowed, sleep_on, PROCESS },
	{ "a sleep on a named process's clock", is_allowed, sleep_on_process_clock },
	{ "an alarm timer", is_allowed, make_timer, CLOCK_REALTIME_ALARM },
	{ "an alarm sleep", is_allowed, sleep_on, CLOCK_REALTIME_ALARM },
	{ "an alarm timerfd", is_allowed, make_alarm_timerfd, ABI_64 },
	{ "an x32 alarm timerfd", is_allowed, make_alarm_timerfd, ABI_X32 },
	{ "an i386 alarm timerfd", is_allowed, make_alarm_timerfd, ABI_I386 },
	{ "SCHED_DEADLINE", is_allowed, become_deadline_task },
};

INSIDE(sources_are)
{
	return clock_sources_check(sources, ARRAY_SIZE(sources), arg);
}

TEST_F_TIMEOUT(cpu, sources, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, box_wait(box_call(NULL, "sources_are", "open")));
	EXPECT_EQ(0, box_wait(box_call(&self->box, "sources_are", "closed")));
}

INSIDE(profile)
{
	struct timeval period = { .tv_usec = 1000 };
	sigset_t set = block(SIGPROF);

	REQUIRE(!setitimer(ITIMER_PROF, &(struct itimerval){ period, period }, NULL));
	for (int samples = 0; samples < 3;)
		samples += sigtimedwait(&set, NULL, &(struct timespec){}) == SIGPROF;
	return 0;
}

TEST_F_TIMEOUT(cpu, a_profiler_still_gets_its_signals, CLOCK_PATIENCE)
{
	EXPECT_EQ(0, clock_box_call(&self->box, "profile"));
}

/* These two stand out in the host's list of timers. */
#define LONG_SLEEP	(100 * HOUR)
#define SLACK		(123 * SECOND)

INSIDE(sleep_with_slack)
{
	struct timespec length = to_timespec(LONG_SLEEP);

	REQUIRE(!prctl(PR_SET_TIMERSLACK, SLACK));
	if (!strcmp(arg, "nanosleep"))
		return nanosleep(&length, NULL);
	if (!strcmp(arg, "poll"))
		return ppoll(NULL, 0, &length, NULL);
	return syscall(SYS_futex, &(int){ 0 }, FUTEX_WAIT, 0, &length);
}

/* The slack of the long sleep, or -1 if there is none. */
static int64_t listed_slack(void)
{
	const char *text = text_of("/proc/timer_list");

	while ((text = strstr(text + 1, "[in "))) {
		int64_t soft = number_after(text, "[in ");

		if (soft > LONG_SLEEP - HOUR && soft < LONG_SLEEP + HOUR)
			return number_after(text, " to ") - soft;
	}
	return -1;
}

static int64_t slack_of(const struct box *box, const char *way)
{
	pid_t pid = box_call(box, "sleep_with_slack", "%s", way);
	int64_t slack;

	REQUIRE(EVENTUALLY((slack = listed_slack()) >= 0));
	REQUIRE(!kill(pid, SIGKILL) && box_wait(pid) == 128 + SIGKILL);
	return slack;
}

TEST_F_TIMEOUT(cpu, slack_does_not_move_a_wait_off_its_edge, CLOCK_PATIENCE)
{
	static const char *const ways[] = { "nanosleep", "poll", "futex" };

	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		EXPECT_EQ(SLACK, slack_of(NULL, ways[i]));
		EXPECT_EQ(0, slack_of(&self->box, ways[i]));
	}
}

TEST_HARNESS_MAIN
