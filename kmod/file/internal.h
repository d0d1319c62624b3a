/* SPDX-License-Identifier: GPL-2.0 */
/* What the files of this part share. */
#ifndef _PBOX_FILE_INTERNAL_H
#define _PBOX_FILE_INTERNAL_H

#include <linux/fs.h>
#include <linux/hash.h>
#include <linux/mount.h>
#include <linux/rhashtable-types.h>
#include <linux/siphash.h>
#include <linux/uuid.h>

#include "file.h"

struct pbox_role;

/* Private to ipc/mqueue.c. */
#define MQUEUE_MAGIC	0x19800202

#define MOUNT_HASH_BITS	6

/**
 * struct pbox_mount - a place that a sandbox may change
 * @next: in its bucket, in the order given
 * @super: that of @root
 * @root: a reference to it
 * @class: what changes there are
 * @path: where the sandbox sees it; empty for the root
 */
struct pbox_mount {
	struct pbox_mount *next;
	const struct super_block *super;
	struct path root;
	enum pbox_file_class class;
	char *path;
};

/**
 * struct pbox_mounts - owned by a role, and fixed
 * @super_mark: random; on the file systems that the role made
 * @inode_mark: random and not 0; on the files with no name that the role made
 * @root: the overlay at /
 * @by_super: the places, by a hash of their superblock
 * @count: how many there are
 * @all: the places
 */
struct pbox_mounts {
	uuid_t super_mark;
	u32 inode_mark;
	const struct pbox_mount *root;
	struct pbox_mount *by_super[BIT(MOUNT_HASH_BITS)];
	unsigned int count;
	struct pbox_mount all[];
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
 * struct pbox_files - owned by a role
 * @reported: see there
 */
struct pbox_files {
	struct pbox_reported reported;
};

/*
 * overlayfs writes through a private clone of its upper mount, which no path
 * leads to, and only on behalf of an operation that has been classified on the
 * overlay itself.  The clone is rooted at a folder that overlayfs has marked,
 * and has its atime flags cleared.  This also covers a share that is itself on
 * an overlay, whose upper layer nobody can name.
 *
 * So a sandbox must be able neither to mount an overlay, nor to make a mount
 * that looks like this.  mounting.c sees to both.  use.c has this test in assembly.
 */
static __always_inline bool pbox_is_upper_layer(const struct vfsmount *mnt)
{
	return !(mnt->mnt_flags & MNT_ATIME_MASK) &&
	       READ_ONCE(d_inode(mnt->mnt_root)->i_state) & I_OVL_INUSE;
}

/* The places on @super, and some others. */
#define for_each_mount_near(mount, mounts, super) \
	for (mount = (mounts)->by_super[hash_ptr(super, MOUNT_HASH_BITS)]; mount; mount = mount->next)

/* mounts.c.  These answer for the role of the current task, and do not sleep. */
enum pbox_file_class pbox_classify(const struct pbox_sandbox *sb, const struct vfsmount *mnt);
/* Whether it is a share or denied. */
bool pbox_is_on_host(const struct pbox_sandbox *sb, const struct vfsmount *mnt);
/* The result lasts as long as @role. */
const struct pbox_mount *pbox_mount_of(const struct pbox_role *role, struct dentry *dentry);

/* own.c.  These too.  pbox_own_super() takes a new superblock that has no mount yet. */
void pbox_own_super(const struct pbox_sandbox *sb, struct super_block *super);
bool pbox_owns_super(const struct pbox_sandbox *sb, const struct super_block *super);
bool pbox_has_mark(const struct pbox_mounts *mounts, const struct super_block *super);
bool pbox_owns_inode(const struct pbox_sandbox *sb, const struct inode *inode);
/* A memfd or the like that the role did not make. */
bool pbox_is_foreign_memory(const struct pbox_sandbox *sb, const struct inode *inode);

/* enforce.c.  pbox_refuse() counts a refusal, and returns @err. */
int pbox_refuse(struct pbox_sandbox *sb, int err);
/* Returns 0 if the sandbox may write to a file that is open. */
int pbox_check_file(struct pbox_sandbox *sb, const struct file *file);

/* mounting.c.  Returns 0 unless something is mounted on @dentry, and it is in a share. */
int pbox_check_mount_point(struct pbox_sandbox *sb, struct dentry *dentry);
/* Whether the sandbox made both @mnt and its namespace, and the current task is in that. */
bool pbox_was_mounted_inside(const struct pbox_sandbox *sb, struct vfsmount *mnt);

/* devices.c.  To use one is to write to it or map it; to control it is an ioctl. */
bool pbox_may_open_device(const struct pbox_sandbox *sb, const struct file *file);
bool pbox_may_use_device(const struct inode *inode);
bool pbox_may_control_device(const struct inode *inode, unsigned int cmd);

static inline bool pbox_is_device(const struct inode *inode)
{
	return S_ISCHR(inode->i_mode) || S_ISBLK(inode->i_mode);
}

/**
 * struct pbox_change - a mutation, named before it is tried
 * @role: a reference to its maker's, or NULL
 * @mount: where it lands, or NULL if there is nothing to tell
 * @buf: from kmalloc(), or NULL
 * @path: in @buf, or NULL if it is too long or not reported
 * @op: what it is
 */
struct pbox_change {
	struct pbox_role *role;
	const struct pbox_mount *mount;
	char *buf;
	const char *path;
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
int pbox_use_init(void);
int pbox_changes_init(void);
int pbox_own_init(void);
int pbox_mounting_init(void);
int pbox_descriptors_init(void);
int pbox_devices_init(void);
int pbox_indirect_init(void);
int pbox_ipc_init(void);

#endif /* _PBOX_FILE_INTERNAL_H */
