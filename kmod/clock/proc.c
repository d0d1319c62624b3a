// SPDX-License-Identifier: GPL-2.0
/* The files of /proc and of cgroups that programs need, with their times made coarse. */
#include <linux/cpumask.h>
#include <linux/ctype.h>
#include <linux/interrupt.h>
#include <linux/seq_file.h>
#include <linux/string.h>
#include <linux/time_namespace.h>

#include "../hook.h"
#include "../sandbox.h"
#include "pause.h"

#define NSEC_PER_CLOCK_T	(NSEC_PER_SEC / USER_HZ)
/* In /proc/PID/stat, the start time is this many fields after the name. */
#define START_TIME_FIELD	20

/* The second figure is the idle time, which would tell the host's uptime. */
PBOX_WRAP(2, int, uptime_proc_show, struct seq_file *, m, void *, unused)
{
	s64 uptime = pbox_tick_read(sb->clock, CLOCK_BOOTTIME) / (NSEC_PER_SEC / 100);

	seq_printf(m, "%lld.%02lld 0.00\n", uptime / 100, uptime % 100);
	return 0;
}

/* So would the true offsets. */
PBOX_WRAP(2, void, proc_timens_show_offsets, struct task_struct *, task, struct seq_file *, m)
{
	seq_printf(m, "%-10s %10d %9d\n%-10s %10d %9d\n", "monotonic", 0, 0, "boottime", 0, 0);
}

/*
 * Each of the kernel's counters of CPU time and interrupts is a clock with a phase
 * of its own, so none is shown.  The idle time keeps pace with the sandbox's
 * clock, since programs divide by the sum.
 */
PBOX_WRAP(2, int, show_stat, struct seq_file *, m, void *, unused)
{
	const long *offset = sb->clock->page->offset;
	s64 idle = pbox_tick_read(sb->clock, CLOCK_BOOTTIME) / NSEC_PER_CLOCK_T;
	s64 boot = READ_ONCE(offset[CLOCK_REALTIME]) - READ_ONCE(offset[CLOCK_BOOTTIME]);
	int i;

	seq_printf(m, "cpu  0 0 0 %lld 0 0 0 0 0 0\n", idle * num_online_cpus());
	for_each_online_cpu(i)
		seq_printf(m, "cpu%d 0 0 0 %lld 0 0 0 0 0 0\n", i, idle);
	seq_printf(m, "intr 0\nctxt 0\nbtime %lld\n", max(boot, 0LL) / NSEC_PER_SEC);
	seq_puts(m, "processes 0\nprocs_running 1\nprocs_blocked 0\nsoftirq 0");
	for (i = 0; i < NR_SOFTIRQS; i++)
		seq_puts(m, " 0");
	seq_putc(m, '\n');
	return 0;
}

/*
 * Editing what the kernel has shown.  A place is an offset in the buffer, and its
 * count means "nowhere".  A buffer that is full is thrown away, and the file is
 * shown again in a larger one.
 */

/* Just past the first @text at or after @from. */
static size_t after(const struct seq_file *m, size_t from, const char *text)
{
	const char *found = strnstr(m->buf + from, text, m->count - from);

	return found ? found - m->buf + strlen(text) : m->count;
}

static s64 number_at(const struct seq_file *m, size_t at)
{
	u64 number = 0;

	while (at < m->count && isdigit(m->buf[at]))
		number = number * 10 + m->buf[at++] - '0';
	return number;
}

static void replace_number(struct seq_file *m, size_t at, s64 number)
{
	size_t end = at, count = m->count, size;
	char text[24];

	while (end < count && isdigit(m->buf[end]))
		end++;
	if (end == at || seq_has_overflowed(m))
		return;

	size = scnprintf(text, sizeof(text), "%lld", number);
	m->count = min(count + size - (end - at), m->size);
	if (seq_has_overflowed(m))
		return;
	memmove(m->buf + at + size, m->buf + end, count - end);
	memcpy(m->buf + at, text, size);
}

/* The CPU times are coarse already.  The start has to follow the clock, and not their edges. */
static int replace_start_time(struct pbox_clock *clock, struct seq_file *m,
			      const struct task_struct *task)
{
	s64 lag = pbox_lag_of_stamp(clock, CLOCK_MONOTONIC, task->start_time);
	s64 start = pbox_tick_shown_at(clock, CLOCK_BOOTTIME, task->start_boottime - lag);
	size_t at = m->count;
	int i;

	/* The name may hold anything, and the fields after it hold no bracket. */
	while (at && m->buf[at - 1] != ')')
		at--;
	for (i = 0; i < START_TIME_FIELD; i++)
		at = after(m, at, " ");
	replace_number(m, at, max(start, 0LL) / NSEC_PER_CLOCK_T);
	return 0;
}

PBOX_WRAP(4, int, proc_tgid_stat, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	return pbox_real(proc_tgid_stat)(m, ns, pid, task) ?: replace_start_time(sb->clock, m, task);
}

PBOX_WRAP(4, int, proc_tid_stat, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	return pbox_real(proc_tid_stat)(m, ns, pid, task) ?: replace_start_time(sb->clock, m, task);
}

/* Each line is a name and a number.  Those that are not times count the host's periods. */
PBOX_WRAP(2, int, cpu_stat_show, struct seq_file *, m, void *, unused)
{
	size_t line = m->count;
	int err = pbox_real(cpu_stat_show)(m, unused);

	while (line < m->count && !seq_has_overflowed(m)) {
		size_t at = after(m, line, " ");
		s64 ns = 0;

		if (strnstr(m->buf + line, "_usec ", at - line))
			ns = pbox_tick_blur(sb->clock, number_at(m, at) * NSEC_PER_USEC);
		replace_number(m, at, ns / NSEC_PER_USEC);
		line = after(m, at, "\n");
	}
	return err;
}

PBOX_WRAP(2, void, timerfd_show, struct seq_file *, m, struct file *, file)
{
	size_t at = m->count;

	pbox_real(timerfd_show)(m, file);
	at = after(m, at, "it_value: (");
	replace_number(m, at, 0);
	replace_number(m, after(m, at, " "), 0);
}

/* Linux 6.12 shows the polling thread's CPU time. */
PBOX_WRAP(2, void, io_uring_show_fdinfo, struct seq_file *, m, struct file *, file)
{
	size_t at = m->count;

	pbox_real(io_uring_show_fdinfo)(m, file);
	replace_number(m, after(m, at, "\nSqTotalTime:\t"), 0);
	replace_number(m, after(m, at, "\nSqWorkTime:\t"), 0);
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(uptime_proc_show, .after_exec = true),
	PBOX_WRAPPED(proc_timens_show_offsets, .after_exec = true),
	PBOX_WRAPPED(show_stat, .after_exec = true),
	PBOX_WRAPPED(proc_tgid_stat, .after_exec = true),
	PBOX_WRAPPED(proc_tid_stat, .after_exec = true),
	PBOX_WRAPPED(cpu_stat_show, .after_exec = true),
	PBOX_WRAPPED(timerfd_show, .after_exec = true),
	PBOX_WRAPPED(io_uring_show_fdinfo, .after_exec = true),
};

int pbox_proc_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
