/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Appearance
 *
 * A system that can tell that it is being tested may behave otherwise than in
 * use.  So to a sandbox, and to no one else, /proc and /sys show an ordinary
 * server: lists.c and sysfs.c leave out the module and the host's sensors,
 * mounts.c shows volumes for overlays and shares, and tasks.c one tree under
 * /sbin/init.  Nothing here contains a sandbox, or changes what it may do.
 */
#ifndef _PBOX_APPEARANCE_H
#define _PBOX_APPEARANCE_H

#include <linux/init.h>
#include <linux/types.h>

struct dentry;
struct pbox_sandbox;
struct pid_namespace;
struct seq_file;
struct task_struct;

/* What the name of each volume starts with. */
#define PBOX_VOLUMES	"/dev/mapper/vg0-"

/* -ENOENT for a name in sysfs that no sandbox sees, or else 0.  Does not sleep. */
int pbox_check_sysfs_name(const struct dentry *dentry);

/* @task is the PID 1 that a Supervisor has put in @ns. */
bool pbox_is_init(const struct pbox_sandbox *sb, struct task_struct *task,
		  struct pid_namespace *ns);
/* Edits the id of @task's parent, which the kernel has shown at @at. */
void pbox_show_parent(const struct pbox_sandbox *sb, struct seq_file *m, size_t at,
		      struct task_struct *task, struct pid_namespace *ns);

int pbox_lists_init(void);
int pbox_mount_table_init(void);
int pbox_sysfs_init(void);
int pbox_tree_init(void);

static inline int __init pbox_appearance_init(void)
{
	return pbox_lists_init() ?: pbox_mount_table_init() ?: pbox_sysfs_init() ?:
	       pbox_tree_init();
}

#endif /* _PBOX_APPEARANCE_H */
