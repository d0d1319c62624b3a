/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: The current task's sandbox
 *
 * Every hook asks whose task it runs for, so each CPU remembers the last answer.
 * The answer is tagged with the task's css_set, and a move to another cgroup gives
 * the task another.  So it can go stale in only two ways:
 *
 * - The cgroup becomes or ceases to be a sandbox's or a role's.  Whoever does that
 *   calls pbox_current_forget().
 * - The css_set is freed, and its address is that of a new one.  A task meets a
 *   new one only by being scheduled or moved, and both replace the tag.
 */
#ifndef _PBOX_CURRENT_H
#define _PBOX_CURRENT_H

#include <linux/percpu.h>
#include <linux/sched.h>

struct css_set;
struct pbox_clock;
struct pbox_role;
struct pbox_sandbox;
struct super_block;

/**
 * struct pbox_current - what a CPU remembers; it fills this with interrupts off
 * @outside: the tag of tasks that are in no sandbox, or NULL
 * @inside: the tag of those that are in @sb and @role, or NULL
 * @sb: with @inside, the sandbox
 * @role: with @inside, a role that has started
 * @clock: with @inside, the coarse clock that the task had entered when this was filled,
 *	or NULL.  So an exiting task may keep it for a while after its namespaces
 * @overlay: with @inside, one that redirects the writes of @role, or NULL; only compared
 *
 * A tag is only ever compared, and any CPU may clear it.
 */
struct pbox_current {
	const struct css_set *outside;
	const struct css_set *inside;
	struct pbox_sandbox *sb;
	struct pbox_role *role;
	struct pbox_clock *clock;
	const struct super_block *overlay;
};

DECLARE_PER_CPU(struct pbox_current, pbox_current);

/* Any context.  False may also mean that it is not known. */
static __always_inline bool pbox_known_outside(void)
{
	return rcu_access_pointer(current->cgroups) == this_cpu_read(pbox_current.outside);
}

/* The same, with preemption off. */
static __always_inline bool pbox_known_inside(void)
{
	return rcu_access_pointer(current->cgroups) == this_cpu_read(pbox_current.inside);
}

/* Once that was true, for as long as preemption stays off. */
static __always_inline struct pbox_sandbox *pbox_known_sandbox(void)
{
	return this_cpu_read(pbox_current.sb);
}

static __always_inline struct pbox_role *pbox_known_role(void)
{
	return this_cpu_read(pbox_current.role);
}

struct pbox_sandbox *pbox_current_look_up(void);

/* As pbox_sandbox_of(current), in task context and with preemption off. */
static __always_inline struct pbox_sandbox *pbox_current_sandbox(void)
{
	return likely(pbox_known_inside()) ? pbox_known_sandbox() : pbox_current_look_up();
}

/* After a change to what pbox_sandbox_of_cgroup() or pbox_role_of_cgroup() answers.  Sleeps. */
void pbox_current_forget(void);

int pbox_current_init(void);
void pbox_current_exit(void);

#endif /* _PBOX_CURRENT_H */
