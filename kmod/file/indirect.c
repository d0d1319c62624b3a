// SPDX-License-Identifier: GPL-2.0
/* Calls that make the kernel write to a host file, reach one with no path, or hold one up. */
#include <linux/fcntl.h>
#include <linux/fsnotify_backend.h>
#include <linux/security.h>
#include <uapi/linux/userfaultfd.h>

#include "../compat.h"
#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

static int refuse_call(struct pbox_sandbox *sb, const struct pt_regs *regs)
{
	return pbox_refuse(sb, -EPERM);
}

PBOX_CHECK(4, int, security_quotactl, int, cmd, int, type, int, id, pbox_quota_super *, super)
{
	return pbox_refuse(sb, -EPERM);
}

/* A fault in the kernel could be left waiting with a host folder's lock held. */
static int check_userfaultfd(struct pbox_sandbox *sb, unsigned long flags)
{
	return flags & UFFD_USER_MODE_ONLY ? 0 : pbox_refuse(sb, -EPERM);
}

PBOX_CHECK(1, long, __x64_sys_userfaultfd, const struct pt_regs *, regs)
{
	return check_userfaultfd(sb, regs->di);
}

PBOX_CHECK(1, long, __ia32_sys_userfaultfd, const struct pt_regs *, regs)
{
	return check_userfaultfd(sb, regs->bx);
}

/*
 * Whoever opens a file waits for the answer to a permission event.  A mark on a
 * whole mount or disk hands over descriptors of files that no path here leads to.
 */
PBOX_CHECK(3, int, security_path_notify, const struct path *, path, u64, mask, unsigned int, type)
{
	if (mask & ALL_FSNOTIFY_PERM_EVENTS ||
	    (type != FSNOTIFY_OBJ_TYPE_INODE && pbox_is_on_host(sb, path->mnt)))
		return pbox_refuse(sb, -EPERM);
	return 0;
}

/* Readers such as SQLite need their locks on a read-only share. */
PBOX_CHECK(2, int, security_file_lock, struct file *, file, unsigned int, type)
{
	return file->f_path.mnt->mnt_flags & MNT_READONLY ? 0 : pbox_check_file(sb, file);
}

PBOX_CHECK(3, int, security_file_fcntl, struct file *, file, unsigned int, cmd, unsigned long, arg)
{
	switch (cmd) {
	case F_SETLEASE:
		/* The host's opens would wait for it. */
		return pbox_is_on_host(sb, file->f_path.mnt) ? pbox_refuse(sb, -EROFS) : 0;
	case F_SETFL:
		/* The host's own writes through this description would land elsewhere. */
		if (!S_ISREG(file_inode(file)->i_mode) || !((arg ^ file->f_flags) & O_APPEND))
			return 0;
		fallthrough;
	case F_ADD_SEALS:
	case F_SET_RW_HINT:
		return pbox_check_file(sb, file);
	default:
		return 0;
	}
}

static struct pbox_hook indirect_hooks[] = {
	/* x32 enters by the 64-bit names. */
	PBOX_SYSCALL(__x64_sys_swapon, refuse_call),
	PBOX_SYSCALL(__ia32_sys_swapon, refuse_call),
	PBOX_SYSCALL(__x64_sys_swapoff, refuse_call),
	PBOX_SYSCALL(__ia32_sys_swapoff, refuse_call),
	PBOX_SYSCALL(__x64_sys_acct, refuse_call),
	PBOX_SYSCALL(__ia32_sys_acct, refuse_call),
	/* A handle opens any file of a disk through a share's mount, or from under a mask. */
	PBOX_SYSCALL(__x64_sys_open_by_handle_at, refuse_call),
	PBOX_SYSCALL(__ia32_compat_sys_open_by_handle_at, refuse_call),
	PBOX_CHECKED(security_quotactl),
	PBOX_CHECKED(__x64_sys_userfaultfd),
	PBOX_CHECKED(__ia32_sys_userfaultfd),
	PBOX_CHECKED(security_path_notify),
	PBOX_CHECKED(security_file_lock),
	PBOX_CHECKED(security_file_fcntl),
};

int __init pbox_indirect_init(void)
{
	return pbox_hooks_add(indirect_hooks, ARRAY_SIZE(indirect_hooks));
}
