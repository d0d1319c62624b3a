/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Guard
 *
 * Probing is looking at what contains a sandbox, and tampering is an attempt on
 * its boundary, which is refused.  Each finding is counted by its role and kind.
 * These have a bounded number of events, so an owner's socket always takes them.
 * Another role is outside the boundary.
 *
 * An attempt is looked for ahead of the kernel's own checks, so that it is found
 * whoever makes it.
 */
#ifndef _PBOX_GUARD_H
#define _PBOX_GUARD_H

#include <linux/fs.h>

#include "../../uapi/pbox.h"

struct open_flags;
struct pbox_guard;
struct pbox_sandbox;

/* Returns NULL if there is no memory. */
struct pbox_guard *pbox_guard_create(void);
/* Takes NULL. */
void pbox_guard_free(struct pbox_guard *guard);
/* The findings that count against the sandbox. */
u64 pbox_guard_count(const struct pbox_sandbox *sb, enum pbox_guard_kind kind);

/* Whether @task is in the sandbox and role of current.  Under RCU. */
bool pbox_is_inside(const struct pbox_sandbox *sb, struct task_struct *task);

/*
 * For the hooks on opening a file.  If pbox_guard_watches() an open, then
 * pbox_guard_name() may refuse it before the lookup, and pbox_guard_opened() is
 * given its result, which it returns.  Those two sleep.  pbox_guard_file() may
 * refuse any file that has been found.
 */
bool pbox_guard_watches(const struct filename *name, const struct open_flags *flags);
int pbox_guard_name(struct pbox_sandbox *sb, int dir, const struct filename *name,
		    const struct open_flags *flags);
struct file *pbox_guard_opened(struct pbox_sandbox *sb, int dir, struct filename *name,
			       const struct open_flags *flags, struct file *file);
int pbox_guard_file(struct pbox_sandbox *sb, const struct file *file);

int pbox_guard_init(void);

#endif /* _PBOX_GUARD_H */
