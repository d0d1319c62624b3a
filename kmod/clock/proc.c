// SPDX-License-Identifier: GPL-2.0
/* Where /proc tells when the machine started.  ps dates processes from these. */
#include <linux/seq_file.h>
#include <linux/string.h>
#include <linux/time_namespace.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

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

/* Rewrites the rest of the line after @label. */
static void replace_number(struct seq_file *m, const char *label, s64 number)
{
	char *end = m->buf + m->count, *old, *rest, text[24];
	int size = scnprintf(text, sizeof(text), "%lld", number);

	old = strnstr(m->buf, label, m->count);
	if (!old)
		return;
	old += strlen(label);
	rest = memchr(old, '\n', end - old) ?: end;

	/* A buffer that is full is thrown away, and the file is shown again in a larger one. */
	m->count = min_t(size_t, m->count + size - (rest - old), m->size);
	if (seq_has_overflowed(m))
		return;
	memmove(old + size, rest, end - rest);
	memcpy(old, text, size);
}

PBOX_WRAP(2, int, show_stat, struct seq_file *, m, void *, unused)
{
	const long *offset = sb->clock->page->offset;
	s64 boot = READ_ONCE(offset[CLOCK_REALTIME]) - READ_ONCE(offset[CLOCK_BOOTTIME]);
	int err = pbox_real(show_stat)(m, unused);

	if (!err && !seq_has_overflowed(m))
		replace_number(m, "\nbtime ", max(boot, 0LL) / NSEC_PER_SEC);
	return err;
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(uptime_proc_show, .after_exec = true),
	PBOX_WRAPPED(proc_timens_show_offsets, .after_exec = true),
	PBOX_WRAPPED(show_stat, .after_exec = true),
};

int pbox_proc_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
