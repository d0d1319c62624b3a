// SPDX-License-Identifier: GPL-2.0
/* The files of /proc and of cgroups that programs need, with their times made coarse. */
#include <linux/cpumask.h>
#include <linux/interrupt.h>
#include <linux/seq_file.h>
#include <linux/string.h>
#include <linux/time_namespace.h>

#include "../appearance/appearance.h"
#include "../hook.h"
#include "../sandbox.h"
#include "../seq.h"
#include "pause.h"

#define NSEC_PER_CLOCK_T	(NSEC_PER_SEC / USER_HZ)
/* In /proc/PID/stat, these are so many fields after the name. */
#define PARENT_FIELD		2
#define START_TIME_FIELD	20

/* What each CPU is shown to have done before the sandbox began. */
#define PAST_SECONDS		(FIRST_UPTIME / NSEC_PER_SEC)
#define PAST_USER		(FIRST_UPTIME / 31 / NSEC_PER_CLOCK_T)
#define PAST_SYSTEM		(FIRST_UPTIME / 97 / NSEC_PER_CLOCK_T)
#define PAST_INTERRUPTS		(PAST_SECONDS * 113)
#define PAST_SWITCHES		(PAST_SECONDS * 211)
#define PAST_FORKS		(PAST_SECONDS / 7)
/* When init started. */
#define INIT_START		(70 * NSEC_PER_MSEC)

/* Of one CPU.  It keeps pace with the sandbox's clock, since programs divide by the sum. */
static s64 idle_time(s64 uptime)
{
	return uptime / NSEC_PER_CLOCK_T - PAST_USER - PAST_SYSTEM;
}

/* The true idle time would tell the host's uptime. */
PBOX_WRAP(2, int, uptime_proc_show, struct seq_file *, m, void *, unused)
{
	s64 uptime = pbox_tick_read(sb->clock, CLOCK_BOOTTIME);
	s64 idle = idle_time(uptime) * num_online_cpus();

	static_assert(USER_HZ == 100);
	uptime /= NSEC_PER_CLOCK_T;
	seq_printf(m, "%lld.%02lld %lld.%02lld\n", uptime / 100, uptime % 100, idle / 100,
		   idle % 100);
	return 0;
}

/* So would the true offsets. */
PBOX_WRAP(2, void, proc_timens_show_offsets, struct task_struct *, task, struct seq_file *, m)
{
	seq_printf(m, "%-10s %10d %9d\n%-10s %10d %9d\n", "monotonic", 0, 0, "boottime", 0, 0);
}

static void show_cpu_times(struct seq_file *m, s64 idle, s64 cpus)
{
	seq_printf(m, " %lld 0 %lld %lld 0 0 0 0 0 0\n", PAST_USER * cpus, PAST_SYSTEM * cpus,
		   idle * cpus);
}

/*
 * Each of the kernel's counters of CPU time and interrupts is a clock with a phase
 * of its own, so those shown stand still.
 */
PBOX_WRAP(2, int, show_stat, struct seq_file *, m, void *, unused)
{
	const long *offset = sb->clock->page->offset;
	s64 idle = idle_time(pbox_tick_read(sb->clock, CLOCK_BOOTTIME));
	s64 boot = READ_ONCE(offset[CLOCK_REALTIME]) - READ_ONCE(offset[CLOCK_BOOTTIME]);
	s64 cpus = num_online_cpus();
	int i;

	seq_puts(m, "cpu ");
	show_cpu_times(m, idle, cpus);
	for_each_online_cpu(i) {
		seq_printf(m, "cpu%d", i);
		show_cpu_times(m, idle, 1);
	}
	seq_printf(m, "intr %lld\nctxt %lld\nbtime %lld\nprocesses %lld\n", PAST_INTERRUPTS * cpus,
		   PAST_SWITCHES * cpus, max(boot, 0LL) / NSEC_PER_SEC, PAST_FORKS * cpus);
	seq_puts(m, "procs_running 1\nprocs_blocked 0\nsoftirq 0");
	for (i = 0; i < NR_SOFTIRQS; i++)
		seq_puts(m, " 0");
	seq_putc(m, '\n');
	return 0;
}

static size_t stat_field(const struct seq_file *m, unsigned int field)
{
	size_t at = m->count;

	/* The name may hold anything, and the fields after it hold no bracket. */
	while (at && m->buf[at - 1] != ')')
		at--;
	while (field--)
		at = pbox_seq_after(m, at, " ");
	return at;
}

/* The CPU times are coarse already.  The start has to follow the clock, and not their edges. */
static int edit_stat(struct pbox_sandbox *sb, struct seq_file *m, struct pid_namespace *ns,
		     struct task_struct *task)
{
	s64 lag = pbox_lag_of_stamp(sb->clock, CLOCK_MONOTONIC, task->start_time);
	s64 start = pbox_tick_shown_at(sb->clock, CLOCK_BOOTTIME, task->start_boottime - lag);

	if (pbox_is_init(sb, task, ns))
		start = INIT_START;
	pbox_seq_replace(m, stat_field(m, START_TIME_FIELD), max(start, 0LL) / NSEC_PER_CLOCK_T);
	pbox_show_parent(sb, m, stat_field(m, PARENT_FIELD), task, ns);
	return 0;
}

PBOX_WRAP(4, int, proc_tgid_stat, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	return pbox_real(proc_tgid_stat)(m, ns, pid, task) ?: edit_stat(sb, m, ns, task);
}

PBOX_WRAP(4, int, proc_tid_stat, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	return pbox_real(proc_tid_stat)(m, ns, pid, task) ?: edit_stat(sb, m, ns, task);
}

/* Each line is a name and a number.  Those that are not times count the host's periods. */
PBOX_WRAP(2, int, cpu_stat_show, struct seq_file *, m, void *, unused)
{
	size_t line = m->count;
	int err = pbox_real(cpu_stat_show)(m, unused);

	while (line < m->count && !seq_has_overflowed(m)) {
		size_t at = pbox_seq_after(m, line, " ");
		s64 ns = 0;

		if (strnstr(m->buf + line, "_usec ", at - line))
			ns = pbox_tick_blur(sb->clock, pbox_seq_number(m, at) * NSEC_PER_USEC);
		pbox_seq_replace(m, at, ns / NSEC_PER_USEC);
		line = pbox_seq_after(m, at, "\n");
	}
	return err;
}

PBOX_WRAP(2, void, timerfd_show, struct seq_file *, m, struct file *, file)
{
	size_t at = m->count;

	pbox_real(timerfd_show)(m, file);
	at = pbox_seq_after(m, at, "it_value: (");
	pbox_seq_replace(m, at, 0);
	pbox_seq_replace(m, pbox_seq_after(m, at, " "), 0);
}

/* Linux 6.12 shows the polling thread's CPU time. */
PBOX_WRAP(2, void, io_uring_show_fdinfo, struct seq_file *, m, struct file *, file)
{
	size_t at = m->count;

	pbox_real(io_uring_show_fdinfo)(m, file);
	pbox_seq_replace(m, pbox_seq_after(m, at, "\nSqTotalTime:\t"), 0);
	pbox_seq_replace(m, pbox_seq_after(m, at, "\nSqWorkTime:\t"), 0);
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(uptime_proc_show, .coarse = true),
	PBOX_WRAPPED(proc_timens_show_offsets, .coarse = true),
	PBOX_WRAPPED(show_stat, .coarse = true),
	PBOX_WRAPPED(proc_tgid_stat, .coarse = true),
	PBOX_WRAPPED(proc_tid_stat, .coarse = true),
	PBOX_WRAPPED(cpu_stat_show, .coarse = true),
	PBOX_WRAPPED(timerfd_show, .coarse = true),
	PBOX_WRAPPED(io_uring_show_fdinfo, .coarse = true),
};

int pbox_proc_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
