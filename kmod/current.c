// SPDX-License-Identifier: GPL-2.0
/* Keeps each CPU's note of its task's sandbox true. */
#include <linux/cgroup.h>
#include <linux/smp.h>
#include <linux/tracepoint.h>

#include "current.h"
#include "hook.h"
#include "sandbox.h"

DEFINE_PER_CPU(struct pbox_current, pbox_current);

static struct tracepoint *sched_switch;

/* Interrupts are off, so an old answer cannot be stored after pbox_current_forget(). */
static notrace struct pbox_sandbox *remember(struct task_struct *task)
{
	struct pbox_current *note = this_cpu_ptr(&pbox_current);
	const struct css_set *cset = task_css_set(task);
	struct pbox_sandbox *sb = pbox_sandbox_of_cgroup(cset->dfl_cgrp);

	if (sb) {
		note->role = pbox_role_of_cgroup(sb, cset->dfl_cgrp);
		/* It may have been reserved just now. */
		if (!pbox_role_started(note->role))
			sb = NULL;
	}
	note->sb = sb;
	note->clock = sb && !sb->real_clock && pbox_sandbox_entered(sb, task) ? sb->clock : NULL;
	note->overlay = NULL;
	WRITE_ONCE(note->outside, sb ? NULL : cset);
	WRITE_ONCE(note->inside, sb ? cset : NULL);
	return sb;
}

notrace struct pbox_sandbox *pbox_current_look_up(void)
{
	struct pbox_sandbox *sb;
	unsigned long flags;

	local_irq_save(flags);
	sb = remember(current);
	local_irq_restore(flags);
	return sb;
}

static void forget(struct pbox_current *note)
{
	WRITE_ONCE(note->outside, NULL);
	WRITE_ONCE(note->inside, NULL);
}

static void forget_here(void *unused)
{
	forget(this_cpu_ptr(&pbox_current));
}

void pbox_current_forget(void)
{
	on_each_cpu(forget_here, NULL, true);
}

/*
 * For each task that has been given another css_set.  Its CPU may yet store the old tag, but a
 * grace period and one more move lie between that and a new css_set at the same address.
 */
PBOX_NOTIFY(3, void, cgroup_freezer_migrate_task, struct task_struct *, task,
	    struct cgroup *, from, struct cgroup *, to)
{
	forget(per_cpu_ptr(&pbox_current, task_cpu(task)));
}

static void task_switched(void *unused, bool preempt, struct task_struct *prev,
			  struct task_struct *next, unsigned int prev_state)
{
	struct pbox_sandbox *sb = remember(next);

	if (sb && !sb->real_clock)
		pbox_clock_follow(sb->clock, next);
}

static void find_sched_switch(struct tracepoint *tp, void *unused)
{
	if (!strcmp(tp->name, "sched_switch"))
		sched_switch = tp;
}

static struct pbox_hook hooks[] = {
	PBOX_NOTIFIED(cgroup_freezer_migrate_task),
};

int __init pbox_current_init(void)
{
	for_each_kernel_tracepoint(find_sched_switch, NULL);
	if (!sched_switch) {
		pr_err("cannot find the sched_switch tracepoint\n");
		return -ENOENT;
	}
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks)) ?:
	       tracepoint_probe_register(sched_switch, task_switched, NULL);
}

void pbox_current_exit(void)
{
	tracepoint_probe_unregister(sched_switch, task_switched, NULL);
	tracepoint_synchronize_unregister();
}
