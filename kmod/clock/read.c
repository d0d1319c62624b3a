// SPDX-License-Identifier: GPL-2.0
/* The system calls that read or set a clock, in every ABI. */
#include <linux/compat.h>
#include <linux/mm.h>
#include <linux/nospec.h>
#include <linux/security.h>
#include <linux/time.h>
#include <linux/timex.h>
#include <linux/uaccess.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* User space calls this ADJ_OFFSET_SS_READ. */
#define ADJ_READ_OFFSET	(ADJ_ADJTIME | ADJ_OFFSET_SINGLESHOT | ADJ_OFFSET_READONLY)

/* The x32 ABI uses the 64-bit entry points and layouts. */
enum layout { TIME64, TIME32 };

static bool is_served(const struct pbox_clock *clock, clockid_t id)
{
	return id >= 0 && id < PBOX_CLOCK_IDS && clock->page->served & BIT(id);
}

static long nudge(const struct pbox_tick_page *page, long last)
{
	/* See pbox_nudge() for the order. */
	smp_rmb();
	return pbox_nudge(last, READ_ONCE(page->elapsed), page->nudge_max);
}

/* This shares the vDSO's word, so a process that reads both ways sees one order. */
static long next_reading(struct pbox_clock *clock)
{
	long __user *word = pbox_vdso_last_reading();
	long last, now;
	int raced;

	if (word && !get_user(last, word)) {
		do {
			now = nudge(clock->page, last);
			raced = __try_cmpxchg_user(word, &last, now, fault);
		} while (raced > 0);
		if (!raced)
			return now;
	}

	last = atomic_long_read(&clock->last_reading);
	do {
		now = nudge(clock->page, last);
	} while (!atomic_long_try_cmpxchg(&clock->last_reading, &last, now));
	return now;
}

static struct timespec64 read_clock(struct pbox_clock *clock, clockid_t id)
{
	s64 elapsed = pbox_tick_update(clock);

	id = array_index_nospec(id, PBOX_CLOCK_IDS);
	if (clock->page->nudged & BIT(id))
		elapsed = next_reading(clock);
	return ns_to_timespec64(elapsed + READ_ONCE(clock->page->offset[id]));
}

static int put_time(struct timespec64 ts, void __user *to, enum layout layout)
{
	return layout == TIME64 ? put_timespec64(&ts, to) : put_old_timespec32(&ts, to);
}

static int put_clock(struct pbox_clock *clock, clockid_t id, void __user *to, enum layout layout)
{
	return put_time(read_clock(clock, id), to, layout);
}

/* CPU-time clocks go on to the kernel, and meet the hooks in cputime.c. */
PBOX_WRAP(1, long, __x64_sys_clock_gettime, const struct pt_regs *, regs)
{
	if (!is_served(sb->clock, regs->di))
		return pbox_real(__x64_sys_clock_gettime)(regs);
	return put_clock(sb->clock, regs->di, (void __user *)regs->si, TIME64);
}

PBOX_WRAP(1, long, __ia32_sys_clock_gettime, const struct pt_regs *, regs)
{
	if (!is_served(sb->clock, regs->bx))
		return pbox_real(__ia32_sys_clock_gettime)(regs);
	return put_clock(sb->clock, regs->bx, compat_ptr(regs->cx), TIME64);
}

PBOX_WRAP(1, long, __ia32_sys_clock_gettime32, const struct pt_regs *, regs)
{
	if (!is_served(sb->clock, regs->bx))
		return pbox_real(__ia32_sys_clock_gettime32)(regs);
	return put_clock(sb->clock, regs->bx, compat_ptr(regs->cx), TIME32);
}

static int put_resolution(const struct pbox_clock *clock, void __user *to, enum layout layout)
{
	return to ? put_time(ns_to_timespec64(clock->resolution), to, layout) : 0;
}

/* The kernel says whether the clock exists. */
PBOX_WRAP(1, long, __x64_sys_clock_getres, const struct pt_regs *, regs)
{
	return pbox_real(__x64_sys_clock_getres)(regs) ?:
	       put_resolution(sb->clock, (void __user *)regs->si, TIME64);
}

PBOX_WRAP(1, long, __ia32_sys_clock_getres, const struct pt_regs *, regs)
{
	return pbox_real(__ia32_sys_clock_getres)(regs) ?:
	       put_resolution(sb->clock, compat_ptr(regs->cx), TIME64);
}

PBOX_WRAP(1, long, __ia32_sys_clock_getres_time32, const struct pt_regs *, regs)
{
	return pbox_real(__ia32_sys_clock_getres_time32)(regs) ?:
	       put_resolution(sb->clock, compat_ptr(regs->cx), TIME32);
}

static long get_time_of_day(struct pbox_clock *clock, void __user *tv, void __user *zone,
			    enum layout layout)
{
	struct timespec64 now = read_clock(clock, CLOCK_REALTIME);

	/* A timeval is laid out as a timespec is. */
	now.tv_nsec /= NSEC_PER_USEC;
	if (tv && put_time(now, tv, layout))
		return -EFAULT;
	return zone && copy_to_user(zone, &sys_tz, sizeof(sys_tz)) ? -EFAULT : 0;
}

PBOX_WRAP(1, long, __x64_sys_gettimeofday, const struct pt_regs *, regs)
{
	return get_time_of_day(sb->clock, (void __user *)regs->di, (void __user *)regs->si, TIME64);
}

PBOX_WRAP(1, long, __ia32_compat_sys_gettimeofday, const struct pt_regs *, regs)
{
	return get_time_of_day(sb->clock, compat_ptr(regs->bx), compat_ptr(regs->cx), TIME32);
}

PBOX_WRAP(1, long, __x64_sys_time, const struct pt_regs *, regs)
{
	__kernel_old_time_t now = read_clock(sb->clock, CLOCK_REALTIME).tv_sec;
	__kernel_old_time_t __user *to = (void __user *)regs->di;

	return to && put_user(now, to) ? -EFAULT : now;
}

PBOX_WRAP(1, long, __ia32_sys_time32, const struct pt_regs *, regs)
{
	old_time32_t now = read_clock(sb->clock, CLOCK_REALTIME).tv_sec;
	old_time32_t __user *to = compat_ptr(regs->bx);

	return to && put_user(now, to) ? -EFAULT : now;
}

/* times() returns the host's jiffies. */
static long replace_jiffies(struct pbox_clock *clock, long result)
{
	if (result == -EFAULT)
		return result;
	return pbox_tick_read(clock, CLOCK_MONOTONIC) / (NSEC_PER_SEC / USER_HZ);
}

PBOX_WRAP(1, long, __x64_sys_times, const struct pt_regs *, regs)
{
	return replace_jiffies(sb->clock, pbox_real(__x64_sys_times)(regs));
}

PBOX_WRAP(1, long, __ia32_compat_sys_times, const struct pt_regs *, regs)
{
	return replace_jiffies(sb->clock, pbox_real(__ia32_compat_sys_times)(regs));
}

PBOX_WRAP(1, int, do_adjtimex, struct __kernel_timex *, timex)
{
	struct timespec64 now;
	int state;

	if (timex->modes && timex->modes != ADJ_READ_OFFSET)
		return -EPERM;
	state = pbox_real(do_adjtimex)(timex);
	if (sb->real_clock)
		return state;
	/* These two move at each of the host's seconds. */
	timex->offset = 0;
	timex->maxerror = timex->esterror;
	now = read_clock(sb->clock, CLOCK_REALTIME);
	timex->time.tv_sec = now.tv_sec;
	timex->time.tv_usec = timex->status & STA_NANO ? now.tv_nsec : now.tv_nsec / NSEC_PER_USEC;
	return state;
}

/* It would be the host's clock that was set. */
PBOX_CHECK(2, int, security_settime64, const struct timespec64 *, ts,
	   const struct timezone *, zone)
{
	return -EPERM;
}

/* sysinfo() calls this once it has the uptime.  No other caller reads that field. */
PBOX_CHECK(1, void, si_meminfo, struct sysinfo *, info)
{
	info->uptime = DIV_ROUND_UP(pbox_tick_read(sb->clock, CLOCK_BOOTTIME), NSEC_PER_SEC);
	return 0;
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(__x64_sys_clock_gettime, .coarse = true),
	PBOX_WRAPPED(__ia32_sys_clock_gettime, .coarse = true),
	PBOX_WRAPPED(__ia32_sys_clock_gettime32, .coarse = true),
	PBOX_WRAPPED(__x64_sys_clock_getres, .coarse = true),
	PBOX_WRAPPED(__ia32_sys_clock_getres, .coarse = true),
	PBOX_WRAPPED(__ia32_sys_clock_getres_time32, .coarse = true),
	PBOX_WRAPPED(__x64_sys_gettimeofday, .coarse = true),
	PBOX_WRAPPED(__ia32_compat_sys_gettimeofday, .coarse = true),
	PBOX_WRAPPED(__x64_sys_time, .coarse = true),
	PBOX_WRAPPED(__ia32_sys_time32, .coarse = true),
	PBOX_WRAPPED(__x64_sys_times, .coarse = true),
	PBOX_WRAPPED(__ia32_compat_sys_times, .coarse = true),
	PBOX_WRAPPED(do_adjtimex, .after_exec = true),
	PBOX_CHECKED(security_settime64, .after_exec = true),
	PBOX_CHECKED(si_meminfo, .coarse = true),
};

int pbox_read_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
