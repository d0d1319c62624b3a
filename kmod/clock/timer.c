// SPDX-License-Identifier: GPL-2.0
/*
 * Timers that run while their task does: timerfd, POSIX timers, ITIMER_REAL and
 * io_uring's time-outs.  Every expiry is at an edge.  They are told from the
 * kernel's own timers by their callbacks, so no private structure is read.
 */
#include <linux/hrtimer.h>
#include <linux/overflow.h>
#include <linux/pid.h>
#include <linux/poll.h>
#include <linux/posix-timers.h>
#include <linux/sched/signal.h>
#include <linux/time_namespace.h>
#include <uapi/linux/io_uring.h>
#include <asm/ibt.h>
#include <asm/syscall.h>

#include "../compat.h"
#include "../hook.h"
#include "../sandbox.h"
#include "pause.h"

/* The kinds of timer, and the first entries of the table of hooks. */
enum kind {
	TIMERFD, POSIX_TIMER, ITIMER, SLEEP, URING_TIMEOUT, URING_LINK_TIMEOUT, URING_WAIT,
	URING_MIN_WAIT,
};

static unsigned long site_of(enum kind kind);

/* A function's fentry site follows its ENDBR, if it has one. */
static bool is_kind(const struct hrtimer *timer, enum kind kind)
{
	return site_of(kind) - (unsigned long)timer->function <= ENDBR_INSN_SIZE;
}

PBOX_IMPORT(1, enum hrtimer_restart, hrtimer_wakeup, struct hrtimer *, timer)
PBOX_IMPORT(1, enum hrtimer_restart, timerfd_tmrproc, struct hrtimer *, timer)
PBOX_IMPORT(1, enum hrtimer_restart, io_timeout_fn, struct hrtimer *, timer)
PBOX_IMPORT(1, enum hrtimer_restart, io_link_timeout_fn, struct hrtimer *, timer)

#ifdef PBOX_HAS_URING_WAIT_TIMER
PBOX_IMPORT(1, enum hrtimer_restart, io_cqring_timer_wakeup, struct hrtimer *, timer)
PBOX_IMPORT(1, enum hrtimer_restart, io_cqring_min_timer_wakeup, struct hrtimer *, timer)

static bool is_uring_wait(const struct hrtimer *timer)
{
	return is_kind(timer, URING_WAIT) || is_kind(timer, URING_MIN_WAIT);
}

/*
 * After a minimum wait the timer would go on to the full time-out by itself, in
 * its interrupt, where no hook can move that to an edge.  So it ends the wait.
 */
static bool end_at_minimum(struct hrtimer *timer)
{
	if (!is_kind(timer, URING_MIN_WAIT))
		return false;
	timer->function = (void *)timer->function + (site_of(URING_WAIT) - site_of(URING_MIN_WAIT));
	return true;
}

/* Only io_uring_enter()'s flags tell whether the deadline is the caller's or the kernel's. */
static bool uring_wait_is_absolute(void)
{
	unsigned long args[6];

	syscall_get_arguments(current, current_pt_regs(), args);
	return args[3] & IORING_ENTER_ABS_TIMER;
}
#else
static bool is_uring_wait(const struct hrtimer *timer)
{
	return false;
}

static bool end_at_minimum(struct hrtimer *timer)
{
	return false;
}

static bool uring_wait_is_absolute(void)
{
	return false;
}
#endif

static bool is_uring_request(const struct hrtimer *timer)
{
	return is_kind(timer, URING_TIMEOUT) || is_kind(timer, URING_LINK_TIMEOUT);
}

static bool is_moved_at_start(const struct hrtimer *timer)
{
	return is_kind(timer, TIMERFD) || is_kind(timer, ITIMER) || is_uring_request(timer) ||
	       is_uring_wait(timer);
}

/* Of these kinds, the host gives slack to its sleeps alone. */
bool pbox_timer_belongs(const struct pbox_clock *clock, const struct hrtimer *timer)
{
	const struct task_struct *task;

	if (!is_kind(timer, SLEEP))
		return is_kind(timer, POSIX_TIMER) || is_moved_at_start(timer);
	/* A task does not change its namespaces while its sleeper is queued. */
	task = container_of(timer, struct hrtimer_sleeper, timer)->task;
	return task && task->nsproxy && task->nsproxy->time_ns == clock->time_ns;
}

/* Starting */

PBOX_CHECK(4, void, hrtimer_start_range_ns, struct hrtimer *, timer, ktime_t, time, u64, slack,
	   enum hrtimer_mode, mode)
{
	if (sb->clock->pause)
		return is_kind(timer, SLEEP) || is_kind(timer, POSIX_TIMER) ||
		       is_moved_at_start(timer) ? PBOX_DIVERT : 0;
	if (slack == SLACK_AT_EDGE)
		return 0;
	if (is_kind(timer, SLEEP))
		return slack ? PBOX_DIVERT : 0;
	return is_moved_at_start(timer) ? PBOX_DIVERT : 0;
}

/* io_uring does not apply the time namespace. */
static ktime_t leave_namespace(const struct pbox_clock *clock, clockid_t id, ktime_t time)
{
	const struct timens_offsets *ns = &clock->time_ns->offsets;
	s64 offset = 0;

	if (id == CLOCK_MONOTONIC)
		offset = timespec64_to_ns(&ns->monotonic);
	else if (id == CLOCK_BOOTTIME)
		offset = timespec64_to_ns(&ns->boottime);
	if (time < offset)
		return 0;
	return check_sub_overflow(time, offset, &time) ? KTIME_MAX : time;
}

/* The edge at which a timer that has just been set is to expire. */
static ktime_t first_edge(struct pbox_clock *clock, struct hrtimer *timer, clockid_t id,
			  ktime_t time, enum hrtimer_mode mode)
{
	if (mode & HRTIMER_MODE_REL)
		return pbox_tick_after(clock, id, time);
	if (end_at_minimum(timer) || (is_uring_wait(timer) && !uring_wait_is_absolute()))
		time = pbox_park_counted(clock, id, time);
	else if (is_uring_request(timer) || is_uring_wait(timer))
		time = leave_namespace(clock, id, time);
	return pbox_tick_reaching(clock, id, time);
}

/* For a pausable clock, which sees every start of a timer and not just the first. */
static ktime_t own_deadline(struct pbox_clock *clock, struct hrtimer *timer, clockid_t id,
			    ktime_t time, u64 slack, enum hrtimer_mode mode)
{
	if (is_kind(timer, SLEEP) && mode & HRTIMER_MODE_REL)
		return ktime_add_safe(pbox_tick_now(clock, id), time);
	if (slack == clock->pause->mark)
		return pbox_park_own(clock, id, time);
	if (slack == SLACK_AT_EDGE || !is_moved_at_start(timer))
		return time;
	return first_edge(clock, timer, id, time, mode);
}

PBOX_WRAP(4, void, hrtimer_start_range_ns, struct hrtimer *, timer, ktime_t, time, u64, slack,
	  enum hrtimer_mode, mode)
{
	clockid_t id = READ_ONCE(timer->base)->clockid;
	struct pbox_clock *clock = sb->clock;
	bool sleep = is_kind(timer, SLEEP);
	unsigned long flags;

	/*
	 * A sleep is at its edge already.  Its slack is a delay that the task can choose.
	 * The kernel's own delays cannot be interrupted, and go on during a pause.
	 */
	if (sleep && (!clock->pause || get_current_state() & (TASK_UNINTERRUPTIBLE | TASK_WAKEKILL))) {
		pbox_real(hrtimer_start_range_ns)(timer, time, 0, mode);
		return;
	}
	if (!clock->pause) {
		pbox_real(hrtimer_start_range_ns)(timer, first_edge(clock, timer, id, time, mode),
						  slack, mode & ~HRTIMER_MODE_REL);
		return;
	}
	/* A futex that was woken in vain has read its expiry back, perhaps as that was moved. */
	if (sleep && hrtimer_is_queued(timer))
		return;

	raw_spin_lock_irqsave(&clock->pause->timers_lock, flags);
	time = pbox_park_place(clock, id, own_deadline(clock, timer, id, time, slack, mode));
	pbox_real(hrtimer_start_range_ns)(timer, time, clock->pause->mark, mode & ~HRTIMER_MODE_REL);
	raw_spin_unlock_irqrestore(&clock->pause->timers_lock, flags);
}

PBOX_WRAP(4, void, common_hrtimer_arm, struct k_itimer *, timer, ktime_t, time, bool, absolute,
	  bool, sigev_none)
{
	struct hrtimer *hrtimer = &timer->it.real.timer;
	clockid_t id = timer->it_clock;

	/* While its signal is ignored, it repeats in its interrupt, where no hook is. */
	timer->it_interval = pbox_tick_period(sb->clock, timer->it_interval);

	/* A relative timer on the wall clock must not move when the host sets that. */
	if (!absolute && id == CLOCK_REALTIME)
		id = CLOCK_MONOTONIC;
	/* Told that it has no signal, the kernel sets it up and does not start it. */
	pbox_real(common_hrtimer_arm)(timer, time, absolute, true);
	hrtimer_set_expires(hrtimer, absolute ? pbox_tick_reaching(sb->clock, id, time) :
						pbox_tick_after(sb->clock, id, time));
	if (!sigev_none)
		hrtimer_start_expires(hrtimer, HRTIMER_MODE_ABS);
}

/* Repeating.  The kernel does this when a task takes the expiry, in that task. */

PBOX_CHECK(3, u64, hrtimer_forward, struct hrtimer *, timer, ktime_t, now, ktime_t, period)
{
	return is_kind(timer, TIMERFD) || is_kind(timer, POSIX_TIMER) || is_kind(timer, ITIMER) ?
	       PBOX_DIVERT : 0;
}

PBOX_WRAP(3, u64, hrtimer_forward, struct hrtimer *, timer, ktime_t, now, ktime_t, period)
{
	struct pbox_clock *clock = sb->clock;
	clockid_t id = timer->base->clockid;
	u64 periods = 0, slack = SLACK_AT_EDGE;
	unsigned long flags;
	ktime_t expiry;

	if (hrtimer_is_queued(timer))
		return pbox_real(hrtimer_forward)(timer, now, period);
	expiry = pbox_park_deadline(clock, timer);
	if ((clock->pause ? pbox_tick_now(clock, id) : now) >= expiry)
		periods = pbox_tick_forward(clock, id, &expiry, period);
	/* A timerfd works out the time left by itself, and then at once starts or is set anew. */
	if (clock->pause && is_kind(timer, TIMERFD)) {
		raw_spin_lock_irqsave(&clock->pause->timers_lock, flags);
		expiry = pbox_park_place(clock, id, expiry);
		raw_spin_unlock_irqrestore(&clock->pause->timers_lock, flags);
		slack = clock->pause->mark;
	}
	/* At KTIME_MAX the slack is lost, but converting that again changes nothing. */
	hrtimer_set_expires_range_ns(timer, expiry, slack);
	return periods;
}

/* The time left */

static ktime_t time_left(struct pbox_clock *clock, const struct hrtimer *timer, ktime_t true_left)
{
	clockid_t id = READ_ONCE(timer->base)->clockid;
	ktime_t expiry = pbox_park_deadline(clock, timer);

	if (clock->pause)
		true_left = expiry - pbox_tick_now(clock, id);
	return true_left <= 0 ? true_left : pbox_tick_left(clock, id, expiry);
}

PBOX_WRAP(2, ktime_t, common_hrtimer_remaining, struct k_itimer *, timer, ktime_t, now)
{
	return time_left(sb->clock, &timer->it.real.timer,
			 pbox_real(common_hrtimer_remaining)(timer, now));
}

PBOX_CHECK(2, ktime_t, __hrtimer_get_remaining, const struct hrtimer *, timer, bool, adjust)
{
	return is_kind(timer, ITIMER) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, ktime_t, __hrtimer_get_remaining, const struct hrtimer *, timer, bool, adjust)
{
	return time_left(sb->clock, timer, pbox_real(__hrtimer_get_remaining)(timer, adjust));
}

static int blur_timerfd(struct pbox_clock *clock, struct itimerspec64 *setting)
{
	ktime_t left = timespec64_to_ktime(setting->it_value), expiry;

	if (left) {
		expiry = pbox_park_own(clock, CLOCK_MONOTONIC, ktime_add_safe(ktime_get(), left));
		setting->it_value = ktime_to_timespec64(pbox_tick_left(clock, CLOCK_MONOTONIC, expiry));
	}
	return 0;
}

PBOX_WRAP(2, int, do_timerfd_gettime, int, fd, struct itimerspec64 *, setting)
{
	return pbox_real(do_timerfd_gettime)(fd, setting) ?: blur_timerfd(sb->clock, setting);
}

PBOX_WRAP(4, int, do_timerfd_settime, int, fd, int, flags, const struct itimerspec64 *, setting,
	  struct itimerspec64 *, old)
{
	return pbox_real(do_timerfd_settime)(fd, flags, setting, old) ?:
	       blur_timerfd(sb->clock, old);
}

/*
 * Expiring.  A timer may fire on one CPU just before the ticker does on another,
 * where a task that never slept would hear of it and then read the old tick.
 */

static void update_clock_of(struct pid *pid)
{
	struct task_struct *task;
	struct pbox_sandbox *sb;

	rcu_read_lock();
	task = pid_task(pid, PIDTYPE_PID);
	sb = task ? pbox_sandbox_of(task) : NULL;
	if (sb)
		pbox_tick_update(sb->clock);
	rcu_read_unlock();
}

PBOX_NOTIFY(1, enum hrtimer_restart, posix_timer_fn, struct hrtimer *, timer)
{
	update_clock_of(container_of(timer, struct k_itimer, it.real.timer)->it_pid);
}

PBOX_NOTIFY(1, enum hrtimer_restart, it_real_fn, struct hrtimer *, timer)
{
	struct signal_struct *signal = container_of(timer, struct signal_struct, real_timer);

	update_clock_of(signal->pids[PIDTYPE_TGID]);
}

/* A timerfd does not know its task, so the reader brings the page up to date. */
PBOX_WRAP(2, __poll_t, timerfd_poll, struct file *, file, poll_table *, wait)
{
	__poll_t events = pbox_real(timerfd_poll)(file, wait);

	if (events)
		pbox_tick_update(sb->clock);
	return events;
}

#ifdef PBOX_HAS_TIMERFD_READ_ITER
PBOX_WRAP(2, ssize_t, timerfd_read_iter, struct kiocb *, iocb, struct iov_iter *, to)
{
	ssize_t ret = pbox_real(timerfd_read_iter)(iocb, to);

	pbox_tick_update(sb->clock);
	return ret;
}
#else
PBOX_WRAP(4, ssize_t, timerfd_read, struct file *, file, char __user *, to, size_t, size,
	  loff_t *, pos)
{
	ssize_t ret = pbox_real(timerfd_read)(file, to, size, pos);

	pbox_tick_update(sb->clock);
	return ret;
}
#endif

static struct pbox_hook hooks[] = {
	[TIMERFD] = PBOX_IMPORTED(timerfd_tmrproc),
	[POSIX_TIMER] = PBOX_NOTIFIED(posix_timer_fn),
	[ITIMER] = PBOX_NOTIFIED(it_real_fn),
	[SLEEP] = PBOX_IMPORTED(hrtimer_wakeup),
	[URING_TIMEOUT] = PBOX_IMPORTED(io_timeout_fn),
	[URING_LINK_TIMEOUT] = PBOX_IMPORTED(io_link_timeout_fn),
#ifdef PBOX_HAS_URING_WAIT_TIMER
	[URING_WAIT] = PBOX_IMPORTED(io_cqring_timer_wakeup),
	[URING_MIN_WAIT] = PBOX_IMPORTED(io_cqring_min_timer_wakeup),
#endif
	PBOX_FILTERED(hrtimer_start_range_ns, .coarse = true),
	PBOX_WRAPPED(common_hrtimer_arm, .coarse = true),
	PBOX_FILTERED(hrtimer_forward, .coarse = true),
	PBOX_WRAPPED(common_hrtimer_remaining, .coarse = true),
	PBOX_FILTERED(__hrtimer_get_remaining, .coarse = true),
	PBOX_WRAPPED(do_timerfd_gettime, .coarse = true),
	PBOX_WRAPPED(do_timerfd_settime, .coarse = true),
	PBOX_WRAPPED(timerfd_poll, .coarse = true),
#ifdef PBOX_HAS_TIMERFD_READ_ITER
	PBOX_WRAPPED(timerfd_read_iter, .coarse = true),
#else
	PBOX_WRAPPED(timerfd_read, .coarse = true),
#endif
};

static unsigned long site_of(enum kind kind)
{
	return hooks[kind].site;
}

int pbox_timer_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
