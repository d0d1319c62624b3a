// SPDX-License-Identifier: GPL-2.0
/*
 * What a role makes for itself: file systems, and files with no name.
 *
 * A module gets no security blob, so the role's mark goes into a spare field
 * of the object.  It dies with the object: there is no table to bound, and no
 * pointer that could outlive what it points to.  No system call sets either field.
 */
#include <linux/hugetlb.h>
#include <linux/magic.h>
#include <linux/security.h>
#include <linux/shmem_fs.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* Past the end of the name in s_id, which for these file systems is that of their type. */
#define MARK_OFFSET	(sizeof_field(struct super_block, s_id) - sizeof(uuid_t))

static const struct pbox_mounts *mounts_of(const struct pbox_sandbox *sb)
{
	return pbox_role_of(sb, current)->mounts;
}

void pbox_own_super(const struct pbox_sandbox *sb, struct super_block *super)
{
	rcu_read_lock();
	export_uuid(super->s_id + MARK_OFFSET, &mounts_of(sb)->super_mark);
	rcu_read_unlock();
}

bool pbox_has_mark(const struct pbox_mounts *mounts, const struct super_block *super)
{
	return !memcmp(super->s_id + MARK_OFFSET, &mounts->super_mark, sizeof(uuid_t));
}

bool pbox_owns_super(const struct pbox_sandbox *sb, const struct super_block *super)
{
	bool owns;

	rcu_read_lock();
	owns = pbox_has_mark(mounts_of(sb), super);
	rcu_read_unlock();
	return owns;
}

static u32 inode_mark(const struct pbox_sandbox *sb)
{
	u32 mark;

	rcu_read_lock();
	mark = mounts_of(sb)->inode_mark;
	rcu_read_unlock();
	return mark;
}

/* The generation serves file handles, and none leads to a file with no name. */
static void own_inode(const struct pbox_sandbox *sb, struct inode *inode)
{
	inode->i_generation = inode_mark(sb);
}

bool pbox_owns_inode(const struct pbox_sandbox *sb, const struct inode *inode)
{
	return inode->i_generation == inode_mark(sb);
}

bool pbox_is_foreign_memory(const struct pbox_sandbox *sb, const struct inode *inode)
{
	if (!(inode->i_sb->s_flags & SB_KERNMOUNT))
		return false;

	switch (inode->i_sb->s_magic) {
	case TMPFS_MAGIC:
	case HUGETLBFS_MAGIC:
	case SECRETMEM_MAGIC:
	case DMA_BUF_MAGIC:
		/* A private one backs a mapping or a System V segment, and has no descriptor. */
		return !IS_PRIVATE(inode) && !pbox_owns_inode(sb, inode);
	default:
		return false;
	}
}

static struct file *own_file(const struct pbox_sandbox *sb, struct file *file)
{
	if (!IS_ERR(file))
		own_inode(sb, file_inode(file));
	return file;
}

PBOX_WRAP(3, struct file *, shmem_file_setup, const char *, name, loff_t, size,
	  unsigned long, flags)
{
	return own_file(sb, pbox_real(shmem_file_setup)(name, size, flags));
}

#ifdef CONFIG_HUGETLBFS
PBOX_WRAP(5, struct file *, hugetlb_file_setup, const char *, name, size_t, size,
	  vm_flags_t, account, int, flags, int, page_size_log)
{
	return own_file(sb, pbox_real(hugetlb_file_setup)(name, size, account, flags, page_size_log));
}
#endif

/* A ring, a userfaultfd or secret memory. */
PBOX_CHECK(3, int, security_inode_init_security_anon, struct inode *, inode,
	   const struct qstr *, name, const struct inode *, context)
{
	own_inode(sb, inode);
	return 0;
}

static struct pbox_hook own_hooks[] = {
	PBOX_WRAPPED(shmem_file_setup),
#ifdef CONFIG_HUGETLBFS
	PBOX_WRAPPED(hugetlb_file_setup),
#endif
	PBOX_CHECKED(security_inode_init_security_anon),
};

int __init pbox_own_init(void)
{
	return pbox_hooks_add(own_hooks, ARRAY_SIZE(own_hooks));
}
