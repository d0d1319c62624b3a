// SPDX-License-Identifier: GPL-2.0
/* CPU time: its clocks, its statistics and its timers, all in whole ticks. */
#include <linux/jiffies.h>
#include <linux/posix-timers.h>
#include <linux/resource.h>
#include <linux/sched/signal.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* Reading */

static int read_cpu_clock(const struct pbox_clock *clock, clockid_t id, struct timespec64 *ts);

PBOX_WRAP(2, int, posix_cpu_clock_get, clockid_t, id, struct timespec64 *, ts)
{
	return read_cpu_clock(sb->clock, id, ts);
}

static int read_cpu_clock(const struct pbox_clock *clock, clockid_t id, struct timespec64 *ts)
{
	int err = pbox_real(posix_cpu_clock_get)(id, ts);

	if (!err)
		*ts = ns_to_timespec64(pbox_tick_blur(clock, timespec64_to_ns(ts)));
	return err;
}

/* These two may have that function inlined, or may call it, and must be blurred once. */
PBOX_WRAP(2, int, process_cpu_clock_get, clockid_t, id, struct timespec64 *, ts)
{
	return read_cpu_clock(sb->clock, make_process_cpuclock(0, CPUCLOCK_SCHED), ts);
}

PBOX_WRAP(2, int, thread_cpu_clock_get, clockid_t, id, struct timespec64 *, ts)
{
	return read_cpu_clock(sb->clock, make_thread_cpuclock(0, CPUCLOCK_SCHED), ts);
}

static void blur_usage(const struct pbox_clock *clock, struct __kernel_old_timeval *tv)
{
	s64 ns = tv->tv_sec * NSEC_PER_SEC + tv->tv_usec * NSEC_PER_USEC;

	*tv = ns_to_kernel_old_timeval(pbox_tick_blur(clock, ns));
}

PBOX_WRAP(3, void, getrusage, struct task_struct *, task, int, who, struct rusage *, usage)
{
	pbox_real(getrusage)(task, who, usage);
	blur_usage(sb->clock, &usage->ru_utime);
	blur_usage(sb->clock, &usage->ru_stime);
}

/*
 * times(), SIGCHLD and /proc/PID/stat.  Before its exec, crun compares a start
 * time with one that it read outside.  A task that reports its own exit has left
 * its namespaces, and is not to be taken for such a one.
 */
PBOX_CHECK(1, u64, nsec_to_clock_t, u64, ns)
{
	if (sb->real_clock)
		return 0;
	return !current->nsproxy || pbox_sandbox_entered(sb, current) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(1, u64, nsec_to_clock_t, u64, ns)
{
	return pbox_real(nsec_to_clock_t)(pbox_tick_blur(sb->clock, ns));
}

/* Timers.  The kernel keeps their expiries in true CPU time, each in the slot that it is due in. */

/* The true time on a CPU-time clock, or a negative errno. */
static s64 true_time(clockid_t id)
{
	struct timespec64 ts;

	return pbox_real(posix_cpu_clock_get)(id, &ts) ?: timespec64_to_ns(&ts);
}

/* The timer's own id may say "this thread", and mean another than the caller. */
static s64 time_of_timer(const struct pbox_clock *clock, const struct k_itimer *timer)
{
	clockid_t kind = timer->it_clock & (CPUCLOCK_CLOCK_MASK | CPUCLOCK_PERTHREAD_MASK);
	pid_t pid = pid_vnr(timer->it.cpu.pid);
	s64 now = pid ? true_time(make_process_cpuclock(pid, kind)) : -ESRCH;

	return now < 0 ? -ESRCH : pbox_tick_blur(clock, now);
}

static s64 due(const struct pbox_clock *clock, u64 expiry)
{
	return rounddown(min_t(u64, expiry, KTIME_MAX), clock->resolution);
}

/* Replaces the true time left, if there is any.  @now is blurred. */
static void set_left(const struct pbox_clock *clock, struct itimerspec64 *setting, u64 expiry,
		     s64 now)
{
	s64 period = timespec64_to_ns(&setting->it_interval), left = due(clock, expiry) - now;

	if (!timespec64_to_ns(&setting->it_value))
		return;
	if (left <= 0)
		left = period ? period + left % period : NSEC_PER_USEC;
	setting->it_value = ns_to_timespec64(left);
}

/* The expiry, in true CPU time, and the period of a setting that counts from @start. */
static struct itimerspec64 at_edge(const struct pbox_clock *clock, const struct itimerspec64 *asked,
				   s64 start)
{
	s64 period = pbox_tick_period(clock, timespec64_to_ktime(asked->it_interval));
	s64 expiry = timespec64_to_ktime(asked->it_value);

	if (expiry)
		expiry = pbox_tick_unblur(clock, ktime_add_safe(start, expiry));
	return (struct itimerspec64){
		.it_interval = ns_to_timespec64(period),
		.it_value = ns_to_timespec64(expiry),
	};
}

PBOX_WRAP(4, int, posix_cpu_timer_set, struct k_itimer *, timer, int, flags,
	  struct itimerspec64 *, asked, struct itimerspec64 *, old)
{
	u64 old_expiry = cpu_timer_getexpires(&timer->it.cpu);
	s64 now = time_of_timer(sb->clock, timer);
	struct itimerspec64 setting;
	int err;

	if (now < 0)
		return now;
	setting = at_edge(sb->clock, asked, flags & TIMER_ABSTIME ? 0 : now);
	err = pbox_real(posix_cpu_timer_set)(timer, TIMER_ABSTIME, &setting, old);
	if (old)
		set_left(sb->clock, old, old_expiry, now);
	return err;
}

PBOX_WRAP(2, void, posix_cpu_timer_get, struct k_itimer *, timer, struct itimerspec64 *, setting)
{
	pbox_real(posix_cpu_timer_get)(timer, setting);
	set_left(sb->clock, setting, cpu_timer_getexpires(&timer->it.cpu),
		 max(time_of_timer(sb->clock, timer), 0LL));
}

/* The timer is locked, and has fired.  The kernel finds its next expiry in place. */
PBOX_WRAP(1, void, posix_cpu_timer_rearm, struct k_itimer *, timer)
{
	struct cpu_timer *cpu = &timer->it.cpu;
	s64 next = due(sb->clock, cpu_timer_getexpires(cpu));
	s64 late = time_of_timer(sb->clock, timer) - next;

	if (late >= 0 && timer->it_interval && !cpu->head) {
		s64 periods = late / timer->it_interval + 1;

		next = ktime_add_safe(next, periods * timer->it_interval);
		cpu_timer_setexpires(cpu, pbox_tick_unblur(sb->clock, next));
		timer->it_overrun += periods;
	}
	pbox_real(posix_cpu_timer_rearm)(timer);
}

static int check_itimer(int which)
{
	return which == ITIMER_VIRTUAL || which == ITIMER_PROF ? PBOX_DIVERT : 0;
}

static clockid_t itimer_kind(int which)
{
	return which == ITIMER_VIRTUAL ? CPUCLOCK_VIRT : CPUCLOCK_PROF;
}

PBOX_CHECK(2, int, do_getitimer, int, which, struct itimerspec64 *, setting)
{
	return check_itimer(which);
}

PBOX_WRAP(2, int, do_getitimer, int, which, struct itimerspec64 *, setting)
{
	clockid_t kind = itimer_kind(which);
	int err = pbox_real(do_getitimer)(which, setting);

	set_left(sb->clock, setting, READ_ONCE(current->signal->it[kind].expires),
		 pbox_tick_blur(sb->clock, true_time(make_process_cpuclock(0, kind))));
	return err;
}

PBOX_CHECK(3, int, do_setitimer, int, which, struct itimerspec64 *, asked,
	   struct itimerspec64 *, old)
{
	return check_itimer(which);
}

PBOX_WRAP(3, int, do_setitimer, int, which, struct itimerspec64 *, asked,
	  struct itimerspec64 *, old)
{
	clockid_t kind = itimer_kind(which);
	u64 old_expiry = READ_ONCE(current->signal->it[kind].expires);
	s64 true_now = true_time(make_process_cpuclock(0, kind));
	s64 now = pbox_tick_blur(sb->clock, true_now);
	struct itimerspec64 setting = at_edge(sb->clock, asked, now);
	s64 expiry = timespec64_to_ns(&setting.it_value);
	int err;

	/* The kernel takes a duration, and adds a jiffy to it. */
	if (expiry)
		setting.it_value = ns_to_timespec64(max_t(s64, expiry - true_now - TICK_NSEC, 1));
	err = pbox_real(do_setitimer)(which, &setting, old);
	if (old)
		set_left(sb->clock, old, old_expiry, now);
	return err;
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(posix_cpu_clock_get, .coarse = true),
	PBOX_WRAPPED(process_cpu_clock_get, .coarse = true),
	PBOX_WRAPPED(thread_cpu_clock_get, .coarse = true),
	PBOX_WRAPPED(getrusage, .coarse = true),
	PBOX_FILTERED(nsec_to_clock_t),
	PBOX_WRAPPED(posix_cpu_timer_set, .coarse = true),
	PBOX_WRAPPED(posix_cpu_timer_get, .coarse = true),
	PBOX_WRAPPED(posix_cpu_timer_rearm, .coarse = true),
	PBOX_FILTERED(do_getitimer, .coarse = true),
	PBOX_FILTERED(do_setitimer, .coarse = true),
};

int pbox_cpu_time_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
