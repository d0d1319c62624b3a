// SPDX-License-Identifier: GPL-2.0
/*
 * Pausing a sandbox.  Its tasks stop at a gate on their way back to user mode, and
 * those that sleep in the kernel sleep on.  The cgroup's freezer would wake them,
 * which shows as EINTR, as short writes, and as time-outs that start again.
 */
#include <linux/blk-cgroup.h>
#include <linux/idr.h>
#include <linux/slab.h>

#include "../hook.h"
#include "../sandbox.h"
#include "pause.h"

/* The lowest that are free, since a timer may be late by its mark. */
static DEFINE_IDA(marks);

/*
 * The kernel calls this, with no lock held, before a task that has TIF_NOTIFY_RESUME
 * returns to user mode.  tick.c sets that flag in each task of a paused sandbox that
 * gets a CPU.  PBOX_WRAP() needs an argument, and this has none.
 */
static_assert(__same_type(blkcg_maybe_throttle_current, void (void)));

static int check_gate(struct pbox_sandbox *sb, const struct pt_regs *regs)
{
	return pbox_clock_paused(sb->clock) ? PBOX_DIVERT : 0;
}

static void wait_at_gate(struct pbox_sandbox *sb)
{
	wait_event_interruptible(sb->clock->pause->gate, !pbox_clock_paused(sb->clock));
	/* Once more: to come back after a signal, or for the kernel's function to have its turn. */
	set_thread_flag(TIF_NOTIFY_RESUME);
	pbox_hook_leave(&sb);
}

static struct pbox_hook hooks[] = {
	{
		.name = "blkcg_maybe_throttle_current",
		.check = check_gate,
		.wrapper = wait_at_gate,
		.coarse = true,
		.on_demand = true,
	},
};

static void resume(struct pbox_clock *clock)
{
	if (!pbox_clock_paused(clock))
		return;
	pbox_park_go_on(clock);
	wake_up_all(&clock->pause->gate);
}

int pbox_clock_pause(struct pbox_clock *clock, bool paused)
{
	struct pbox_pause *pause = clock->pause;
	int err = 0;

	mutex_lock(&pause->mutex);
	if (pause->released) {
		err = -ENOENT;
	} else if (!paused) {
		resume(clock);
	} else if (!pbox_clock_paused(clock)) {
		err = pbox_lag_make_room(clock);
		if (!err)
			pbox_park_stop(clock);
	}
	mutex_unlock(&pause->mutex);
	return err;
}

void pbox_clock_release(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;

	if (!pause)
		return;
	mutex_lock(&pause->mutex);
	pause->released = true;
	resume(clock);
	mutex_unlock(&pause->mutex);
}

bool pbox_clock_pausable(const struct pbox_clock *clock)
{
	return clock->pause;
}

bool pbox_clock_paused(const struct pbox_clock *clock)
{
	return READ_ONCE(clock->stopped) != KTIME_MAX;
}

int pbox_pause_create(struct pbox_clock *clock)
{
	struct pbox_pause *pause = kzalloc(sizeof(*pause), GFP_KERNEL_ACCOUNT);
	int mark, err;

	if (!pause)
		return -ENOMEM;
	mark = ida_alloc_min(&marks, SLACK_AT_EDGE + 1, GFP_KERNEL);
	if (mark < 0) {
		err = mark;
		goto free_pause;
	}
	err = pbox_hooks_demand();
	if (err)
		goto free_mark;

	mutex_init(&pause->mutex);
	raw_spin_lock_init(&pause->timers_lock);
	init_waitqueue_head(&pause->gate);
	pause->parks_after = KTIME_MAX;
	pause->mark = mark;
	clock->pause = pause;
	return 0;

free_mark:
	ida_free(&marks, mark);
free_pause:
	kfree(pause);
	return err;
}

void pbox_pause_free(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;

	if (!pause)
		return;
	pbox_hooks_end_demand();
	ida_free(&marks, pause->mark);
	mutex_destroy(&pause->mutex);
	kvfree(pause->gaps);
	kfree(pause);
}

int pbox_pause_init(void)
{
	pbox_park_init();
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
