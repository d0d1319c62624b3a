/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this part share. */
#ifndef _PBOX_GUARD_INTERNAL_H
#define _PBOX_GUARD_INTERNAL_H

#include <linux/spinlock.h>

#include "../hook.h"
#include "../limits.h"
#include "../sandbox.h"
#include "guard.h"

/**
 * struct pbox_window - reads that are probing only if there are many
 * @start: in jiffies
 * @reads: how many there have been since
 */
struct pbox_window {
	unsigned long start;
	unsigned int reads;
};

/**
 * struct pbox_walker - a process that has listed its root
 * @pid: the process, or 0
 * @nr_folders: how many of the root's folders it has listed since
 * @folders: the hashes of their names
 */
struct pbox_walker {
	pid_t pid;
	unsigned int nr_folders;
	u32 folders[PBOX_WALK_FOLDERS];
};

/**
 * struct pbox_guard - owned by a sandbox, for one kind of role
 * @counts: findings, indexed by &enum pbox_guard_kind
 * @lock: guards the rest; taken in tasks alone, with no lock inside it
 * @cpuinfo: reads of /proc/cpuinfo
 * @hardware: opens of the files that describe devices
 * @walkers: indexed by process id; a newer one takes the place of an older
 */
struct pbox_guard {
	atomic64_t counts[__PBOX_GUARD_COUNT];
	spinlock_t lock;	/* see above */
	struct pbox_window cpuinfo;
	struct pbox_window hardware;
	struct pbox_walker walkers[PBOX_WALKERS_MAX];
};

/* report.c.  Current is the culprit; @path may be NULL and @target 0.  Does not sleep. */
void pbox_guard_report(struct pbox_sandbox *sb, enum pbox_guard_kind kind, const char *path,
		       pid_t target);

/* probe.c.  Is told of each file of proc or sysfs that is opened.  Does not sleep. */
void pbox_probe_open(struct pbox_sandbox *sb, const struct file *file);

int pbox_guard_calls_init(void);
int pbox_guard_family_init(void);
int pbox_guard_paths_init(void);
int pbox_guard_probe_init(void);
int pbox_guard_tasks_init(void);

#endif /* _PBOX_GUARD_INTERNAL_H */
