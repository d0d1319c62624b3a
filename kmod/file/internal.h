/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this part share. */
#ifndef _PBOX_FILE_INTERNAL_H
#define _PBOX_FILE_INTERNAL_H

#include <linux/fs.h>
#include <linux/mount.h>
#include <linux/rhashtable-types.h>
#include <linux/siphash.h>

#include "file.h"

struct pbox_sandbox;

/**
 * struct pbox_mount - a place that a sandbox may change
 * @root: a reference to it
 * @class: what changes there are
 * @path: where the sandbox sees it; empty for the root
 */
struct pbox_mount {
	struct path root;
	enum pbox_file_class class;
	char *path;
};

/**
 * struct pbox_reported - the paths whose change has been reported
 * @table: their hashes; it does its own locking, and only grows
 * @key: secret, so that a sandbox cannot hide one path behind another
 */
struct pbox_reported {
	struct rhashtable table;
	siphash_key_t key;
};

/**
 * struct pbox_files - owned by a sandbox
 * @reported: see there
 * @nr_mounts: how many @mounts there are
 * @mounts: fixed at creation
 */
struct pbox_files {
	struct pbox_reported reported;
	unsigned int nr_mounts;
	struct pbox_mount mounts[];
};

/* mounts.c.  These do not sleep. */
bool pbox_is_upper_layer(const struct vfsmount *mnt);
enum pbox_file_class pbox_classify(const struct pbox_files *files, const struct vfsmount *mnt);
const struct pbox_mount *pbox_mount_of(const struct pbox_files *files, struct dentry *dentry);

/**
 * struct pbox_change - a mutation, named before it is tried
 * @mount: where it lands, or NULL if there is nothing to tell
 * @path: from __getname(), or NULL if it is too long or not reported
 * @op: what it is
 */
struct pbox_change {
	const struct pbox_mount *mount;
	char *path;
	enum pbox_file_op op;
};

/* report.c.  pbox_change_end() reports the change if @err is 0, and returns @err. */
int pbox_change_begin(struct pbox_sandbox *sb, struct pbox_change *change, struct dentry *dentry,
		      enum pbox_file_op op);
int pbox_change_end(struct pbox_sandbox *sb, struct pbox_change *change, int err);
/* Both, for a mutation that has been made. */
void pbox_changed(struct pbox_sandbox *sb, struct dentry *dentry, enum pbox_file_op op);
int pbox_reported_init(struct pbox_reported *reported);
void pbox_reported_free(struct pbox_reported *reported);

int pbox_enforce_init(void);
int pbox_changes_init(void);

#endif /* _PBOX_FILE_INTERNAL_H */
