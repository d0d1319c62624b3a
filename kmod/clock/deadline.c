// SPDX-License-Identifier: GPL-2.0
/*
 * Sleeps and time-outs: each ends at the edge at which the sandbox's clock
 * reaches its deadline.  The sleeper finds the page current, since that is seen
 * to whenever a task is scheduled.
 */
#include <linux/aio_abi.h>
#include <linux/compat.h>
#include <linux/hrtimer.h>
#include <linux/sched.h>
#include <linux/timekeeping.h>
#include <uapi/linux/futex.h>
#include <asm/syscall.h>

#include "../hook.h"
#include "../sandbox.h"
#include "pause.h"

/* The kernel has no header of these that goes with the 64-bit ones. */
#define NR_I386_IPC			117
#define NR_I386_FUTEX			240
#define NR_I386_SEMTIMEDOP_TIME64	420
#define NR_I386_FUTEX_TIME64		422

static bool in_call(int nr, int nr_i386, int other_nr_i386)
{
	int call = syscall_get_nr(current, current_pt_regs());

	if (in_ia32_syscall())
		return call == nr_i386 || call == other_nr_i386;
	return (call & ~__X32_SYSCALL_BIT) == nr;
}

/*
 * A few calls turn a length into a deadline by ktime_get(), which knows of no pause,
 * and cannot be hooked.  Only the call tells such a deadline from the caller's own.
 */
static bool in_relative_futex_wait(void)
{
	unsigned long args[6];

	syscall_get_arguments(current, current_pt_regs(), args);
	return in_call(__NR_futex, NR_I386_FUTEX, NR_I386_FUTEX_TIME64) &&
	       ((int)args[1] & FUTEX_CMD_MASK) == FUTEX_WAIT;
}

static bool in_counted_wait(void)
{
	return in_call(__NR_semtimedop, NR_I386_IPC, NR_I386_SEMTIMEDOP_TIME64) ||
	       in_call(__NR_io_uring_enter, __NR_io_uring_enter, __NR_io_uring_enter);
}

/* For a wait that has to stay relative.  One that has a length keeps some. */
static ktime_t duration_to_edge(struct pbox_clock *clock, ktime_t duration)
{
	ktime_t end;

	if (duration <= 0)
		return duration;
	end = pbox_tick_after(clock, CLOCK_MONOTONIC, duration);
	return end == KTIME_MAX ? end : max(end - pbox_tick_now(clock, CLOCK_MONOTONIC), 1LL);
}

static ktime_t to_edge(struct pbox_clock *clock, ktime_t time, enum hrtimer_mode mode, clockid_t id)
{
	if (mode & HRTIMER_MODE_REL)
		return duration_to_edge(clock, time);
	return pbox_tick_reaching(clock, id, time);
}

PBOX_WRAP(3, long, hrtimer_nanosleep, ktime_t, time, enum hrtimer_mode, mode, clockid_t, id)
{
	struct pbox_clock *clock = sb->clock;
	/* The task's slack becomes its timer's, and must not pass for the mark. */
	bool clash = clock->pause && current->timer_slack_ns == clock->pause->mark;
	ktime_t end = 0;
	long ret;

	if (clock->pause && mode & HRTIMER_MODE_REL)
		end = pbox_tick_after(clock, id == CLOCK_REALTIME ? CLOCK_MONOTONIC : id, time);
	if (clash)
		current->timer_slack_ns = 0;
	ret = pbox_real(hrtimer_nanosleep)(to_edge(clock, time, mode, id), mode, id);
	if (clash)
		current->timer_slack_ns = clock->pause->mark;
	/* A restart makes a timer without the mark. */
	if (clock->pause && ret == -ERESTART_RESTARTBLOCK)
		current->restart_block.nanosleep.expires = end;

	/* A sleep can be over before the task has left the CPU. */
	pbox_tick_update(clock);
	return ret;
}

PBOX_WRAP(2, int, nanosleep_copyout, struct restart_block *, restart, struct timespec64 *, left)
{
	ktime_t expiry = ktime_add_safe(ktime_get(), timespec64_to_ktime(*left));

	expiry = pbox_park_own(sb->clock, CLOCK_MONOTONIC, expiry);
	*left = ktime_to_timespec64(pbox_tick_left(sb->clock, CLOCK_MONOTONIC, expiry));
	return pbox_real(nanosleep_copyout)(restart, left);
}

PBOX_WRAP(4, struct hrtimer_sleeper *, futex_setup_timer, ktime_t *, deadline,
	  struct hrtimer_sleeper *, sleeper, int, flags, u64, slack)
{
	struct hrtimer *timer;

	if (!pbox_real(futex_setup_timer)(deadline, sleeper, flags, slack))
		return NULL;
	/* A restart is another call, and passes *deadline again.  So that must not be an edge. */
	if (sb->clock->pause && in_relative_futex_wait())
		*deadline = pbox_park_counted(sb->clock, CLOCK_MONOTONIC, *deadline);
	timer = &sleeper->timer;
	hrtimer_set_expires(timer, pbox_tick_reaching(sb->clock, timer->base->clockid, *deadline));
	return sleeper;
}

/* Most futex waits have no time-out. */
PBOX_CHECK(4, struct hrtimer_sleeper *, futex_setup_timer, ktime_t *, deadline,
	   struct hrtimer_sleeper *, sleeper, int, flags, u64, slack)
{
	return deadline ? PBOX_DIVERT : 0;
}

/* poll, select, epoll, sigtimedwait, semtimedop and message queues. */
PBOX_WRAP(4, int, schedule_hrtimeout_range_clock, ktime_t *, time, u64, slack,
	  enum hrtimer_mode, mode, clockid_t, id)
{
	ktime_t edge = *time;
	int ret;

	if (sb->clock->pause && !(mode & HRTIMER_MODE_REL) && in_counted_wait())
		edge = pbox_park_counted(sb->clock, id, edge);
	edge = to_edge(sb->clock, edge, mode, id);
	ret = pbox_real(schedule_hrtimeout_range_clock)(&edge, 0, mode, id);
	pbox_tick_update(sb->clock);
	return ret;
}

/* The kernel's own delays cannot be interrupted, and keep their true length. */
PBOX_CHECK(4, int, schedule_hrtimeout_range_clock, ktime_t *, time, u64, slack,
	   enum hrtimer_mode, mode, clockid_t, id)
{
	unsigned int state = get_current_state();

	return time && *time && !(state & (TASK_UNINTERRUPTIBLE | TASK_WAKEKILL)) ? PBOX_DIVERT : 0;
}

/*
 * poll, select, epoll and recvmmsg make their deadlines from this, and the time
 * left that they write back.  The kernel times its own work in ktime_t.
 */
PBOX_WRAP(1, void, ktime_get_ts64, struct timespec64 *, ts)
{
	*ts = ktime_to_timespec64(pbox_tick_wait_start(sb->clock));
}

PBOX_WRAP(5, long, do_io_getevents, aio_context_t, context, long, min_nr, long, nr,
	  struct io_event __user *, events, struct timespec64 *, timeout)
{
	struct timespec64 edge;

	if (timeout)
		edge = ns_to_timespec64(duration_to_edge(sb->clock, timespec64_to_ktime(*timeout)));
	return pbox_real(do_io_getevents)(context, min_nr, nr, events, timeout ? &edge : NULL);
}

/*
 * Sockets and terminals count in jiffies.  Such a wait is lengthened, and never
 * shortened.  After a wake-up, what is left is counted by the sandbox's clock.
 */
PBOX_WRAP(1, long, schedule_timeout, long, timeout)
{
	long began = pbox_tick_update(sb->clock) / TICK_NSEC;
	ktime_t duration = duration_to_edge(sb->clock, timeout * TICK_NSEC);
	bool woken;

	/* A timer of the wheel could not be parked. */
	if (sb->clock->pause)
		woken = pbox_real(schedule_hrtimeout_range_clock)(&duration, 0, HRTIMER_MODE_REL,
								  CLOCK_MONOTONIC);
	else
		woken = pbox_real(schedule_timeout)(max_t(long, DIV_ROUND_UP(duration, TICK_NSEC),
							  timeout));
	if (!woken)
		return 0;
	return max_t(long, timeout - (pbox_tick_update(sb->clock) / TICK_NSEC - began), 0);
}

PBOX_CHECK(1, long, schedule_timeout, long, timeout)
{
	return timeout > 0 && timeout < KTIME_MAX / 2 / TICK_NSEC &&
	       get_current_state() & TASK_INTERRUPTIBLE ? PBOX_DIVERT : 0;
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(hrtimer_nanosleep, .coarse = true),
	PBOX_WRAPPED(nanosleep_copyout, .coarse = true),
	PBOX_FILTERED(futex_setup_timer, .coarse = true),
	PBOX_FILTERED(schedule_hrtimeout_range_clock, .coarse = true),
	PBOX_WRAPPED(ktime_get_ts64, .coarse = true),
	PBOX_WRAPPED(do_io_getevents, .coarse = true),
	PBOX_FILTERED(schedule_timeout, .coarse = true),
};

int pbox_deadline_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
