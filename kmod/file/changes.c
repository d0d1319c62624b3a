// SPDX-License-Identifier: GPL-2.0
/*
 * Hooks that describe a mutation and report it if it succeeds.  enforce.c has
 * let it come this far, and reports opens itself.  Only here is it known that a
 * name is a mount point.
 */
#include <linux/fs.h>
#include <linux/fileattr.h>
#include <linux/posix_acl.h>
#include <linux/security.h>
#include <linux/xattr.h>

#include "../compat.h"
#include "../hook.h"
#include "internal.h"

/* Makes @call, which is @op on @dentry.  One that cannot be named is not made. */
#define REPORTING(sb, dentry, op, call) ({					\
	struct pbox_sandbox *__sb = (sb);					\
	struct pbox_change __change;						\
	int __err = pbox_change_begin(__sb, &__change, dentry, op);		\
										\
	pbox_change_end(__sb, &__change, __err ?: (call));			\
})

PBOX_WRAP(5, int, vfs_create, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry, umode_t, mode, bool, excl)
{
	return REPORTING(sb, dentry, PBOX_OP_CREATE,
			 pbox_real(vfs_create)(idmap, dir, dentry, mode, excl));
}

PBOX_WRAP(5, int, vfs_mknod, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry, umode_t, mode, dev_t, dev)
{
	return REPORTING(sb, dentry, PBOX_OP_CREATE,
			 pbox_real(vfs_mknod)(idmap, dir, dentry, mode, dev));
}

PBOX_WRAP(4, int, vfs_mkdir, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry, umode_t, mode)
{
	return REPORTING(sb, dentry, PBOX_OP_CREATE, pbox_real(vfs_mkdir)(idmap, dir, dentry, mode));
}

PBOX_WRAP(4, int, vfs_symlink, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry, const char *, target)
{
	return REPORTING(sb, dentry, PBOX_OP_CREATE,
			 pbox_real(vfs_symlink)(idmap, dir, dentry, target));
}

PBOX_WRAP(5, int, vfs_link, struct dentry *, old, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, new, struct inode **, delegated)
{
	struct pbox_change change;
	int err;

	/* The old name too: whatever is done through the new one is done to it. */
	err = pbox_change_begin(sb, &change, old, PBOX_OP_ATTR) ?:
	      REPORTING(sb, new, PBOX_OP_CREATE, pbox_real(vfs_link)(old, idmap, dir, new, delegated));
	return pbox_change_end(sb, &change, err);
}

PBOX_WRAP(4, int, vfs_unlink, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry, struct inode **, delegated)
{
	return pbox_check_mount_point(sb, dentry) ?:
	       REPORTING(sb, dentry, PBOX_OP_DELETE,
			 pbox_real(vfs_unlink)(idmap, dir, dentry, delegated));
}

PBOX_WRAP(3, int, vfs_rmdir, struct pbox_idmap *, idmap, struct inode *, dir,
	  struct dentry *, dentry)
{
	return pbox_check_mount_point(sb, dentry) ?:
	       REPORTING(sb, dentry, PBOX_OP_DELETE, pbox_real(vfs_rmdir)(idmap, dir, dentry));
}

static int rename_from(struct pbox_sandbox *sb, struct renamedata *rename);

PBOX_WRAP(1, int, vfs_rename, struct renamedata *, rename)
{
	return pbox_check_mount_point(sb, rename->old_dentry) ?:
	       pbox_check_mount_point(sb, rename->new_dentry) ?:
	       REPORTING(sb, rename->new_dentry, PBOX_OP_RENAME_TO, rename_from(sb, rename));
}

static int rename_from(struct pbox_sandbox *sb, struct renamedata *rename)
{
	return REPORTING(sb, rename->old_dentry, PBOX_OP_RENAME_FROM, pbox_real(vfs_rename)(rename));
}

PBOX_WRAP(4, int, notify_change, struct pbox_idmap *, idmap, struct dentry *, dentry,
	  struct iattr *, attr, struct inode **, delegated)
{
	return REPORTING(sb, dentry, attr->ia_valid & ATTR_SIZE ? PBOX_OP_WRITE : PBOX_OP_ATTR,
			 pbox_real(notify_change)(idmap, dentry, attr, delegated));
}

PBOX_WRAP(3, int, vfs_fileattr_set, struct pbox_idmap *, idmap, struct dentry *, dentry,
	  struct fileattr *, attr)
{
	return REPORTING(sb, dentry, PBOX_OP_ATTR, pbox_real(vfs_fileattr_set)(idmap, dentry, attr));
}

/* vfs_setxattr() has more arguments than a hook can take. */
PBOX_WRAP(5, void, security_inode_post_setxattr, struct dentry *, dentry, const char *, name,
	  const void *, value, size_t, size, int, flags)
{
	pbox_real(security_inode_post_setxattr)(dentry, name, value, size, flags);
	pbox_changed(sb, dentry, PBOX_OP_ATTR);
}

PBOX_WRAP(3, int, vfs_removexattr, struct pbox_idmap *, idmap, struct dentry *, dentry,
	  const char *, name)
{
	return REPORTING(sb, dentry, PBOX_OP_ATTR, pbox_real(vfs_removexattr)(idmap, dentry, name));
}

#ifdef PBOX_HAS_SET_ACL
PBOX_WRAP(4, int, vfs_set_acl, struct pbox_idmap *, idmap, struct dentry *, dentry,
	  const char *, name, struct posix_acl *, acl)
{
	return REPORTING(sb, dentry, PBOX_OP_ATTR, pbox_real(vfs_set_acl)(idmap, dentry, name, acl));
}

PBOX_WRAP(3, int, vfs_remove_acl, struct pbox_idmap *, idmap, struct dentry *, dentry,
	  const char *, name)
{
	return REPORTING(sb, dentry, PBOX_OP_ATTR, pbox_real(vfs_remove_acl)(idmap, dentry, name));
}
#endif

static struct pbox_hook change_hooks[] = {
	PBOX_WRAPPED(vfs_create),
	PBOX_WRAPPED(vfs_mknod),
	PBOX_WRAPPED(vfs_mkdir),
	PBOX_WRAPPED(vfs_symlink),
	PBOX_WRAPPED(vfs_link),
	PBOX_WRAPPED(vfs_unlink),
	PBOX_WRAPPED(vfs_rmdir),
	PBOX_WRAPPED(vfs_rename),
	PBOX_WRAPPED(notify_change),
	PBOX_WRAPPED(vfs_fileattr_set),
	PBOX_WRAPPED(security_inode_post_setxattr),
	PBOX_WRAPPED(vfs_removexattr),
#ifdef PBOX_HAS_SET_ACL
	PBOX_WRAPPED(vfs_set_acl),
	PBOX_WRAPPED(vfs_remove_acl),
#endif
};

int __init pbox_changes_init(void)
{
	return pbox_hooks_add(change_hooks, ARRAY_SIZE(change_hooks));
}
