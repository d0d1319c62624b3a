// SPDX-License-Identifier: GPL-2.0
/* Hooks that refuse what the classifier denies. */
#include <linux/coredump.h>
#include <linux/fiemap.h>
#include <linux/magic.h>
#include <linux/mman.h>
#include <linux/proc_fs.h>
#include <linux/security.h>
#include <asm/ioctls.h>

#include "../compat.h"
#include "../event.h"
#include "../guard/guard.h"
#include "../hook.h"
#include "../sandbox.h"
#include "../shortcut.h"
#include "internal.h"

int pbox_refuse(struct pbox_sandbox *sb, int err)
{
	pbox_count(sb, PBOX_COUNTER_FILES_DENIED, 1);
	return err;
}

static int deny(struct pbox_sandbox *sb)
{
	return pbox_refuse(sb, -EROFS);
}

static int check_mount(struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	return pbox_classify(sb, mnt) == PBOX_FILE_DENIED ? deny(sb) : 0;
}

/*
 * In any proc, all but the folders of the role's own processes is the host's.
 * So is the "net" in each of those, which is a network namespace's.
 */
static bool is_host_state(const struct pbox_sandbox *sb, struct dentry *dentry)
{
	struct task_struct *task = NULL;
	bool foreign;
	int pid;

	if (dentry->d_sb->s_magic != PROC_SUPER_MAGIC)
		return false;

	for (; !IS_ROOT(dentry->d_parent); dentry = dentry->d_parent)
		if (!strcmp(dentry->d_name.name, "net"))
			return true;

	rcu_read_lock();
	if (!kstrtoint(dentry->d_name.name, 10, &pid))
		task = pid_task(find_pid_ns(pid, proc_pid_ns(dentry->d_sb)), PIDTYPE_PID);
	foreign = !task || !pbox_is_inside(sb, task);
	rcu_read_unlock();
	return foreign;
}

/* What is the host's although it is on a mount of the sandbox's. */
static bool is_foreign(const struct pbox_sandbox *sb, struct dentry *dentry)
{
	return pbox_is_foreign_memory(sb, d_inode(dentry)) || is_host_state(sb, dentry);
}

static int check_path(struct pbox_sandbox *sb, const struct path *path)
{
	return is_foreign(sb, path->dentry) ? deny(sb) : check_mount(sb, path->mnt);
}

/* A FIFO that is open already was handed in as a channel, like a pipe. */
int pbox_check_file(struct pbox_sandbox *sb, const struct file *file)
{
	const struct inode *inode = file_inode(file);

	if (pbox_is_device(inode))
		return pbox_may_use_device(inode) ? 0 : deny(sb);
	return S_ISFIFO(inode->i_mode) ? 0 : check_path(sb, &file->f_path);
}

/*
 * Before a change to names or attributes.  This is also where a task waits for
 * its owner to catch up: it holds no lock of the file system's yet, except when
 * overlayfs asks on its behalf.
 */
static int check_want_write(struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	int err = check_mount(sb, mnt);

	return !err && pbox_event_backlog(sb) && !pbox_is_upper_layer(mnt) ? PBOX_DIVERT : err;
}

PBOX_CHECK(1, int, mnt_want_write, struct vfsmount *, mnt)
{
	return check_want_write(sb, mnt);
}

PBOX_WRAP(1, int, mnt_want_write, struct vfsmount *, mnt)
{
	return pbox_event_throttle(sb) ?: pbox_real(mnt_want_write)(mnt);
}

PBOX_CHECK(1, int, mnt_want_write_file, struct file *, file)
{
	return check_want_write(sb, file->f_path.mnt);
}

PBOX_WRAP(1, int, mnt_want_write_file, struct file *, file)
{
	return pbox_event_throttle(sb) ?: pbox_real(mnt_want_write_file)(file);
}

/* An open waits for the owner here: by the next hook it may hold its folder's lock. */
PBOX_CHECK(3, struct file *, do_filp_open, int, dir, struct filename *, name,
	   const struct open_flags *, flags)
{
	return pbox_event_backlog(sb) || pbox_guard_watches(name, flags) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(3, struct file *, do_filp_open, int, dir, struct filename *, name,
	  const struct open_flags *, flags)
{
	int err = pbox_guard_name(sb, dir, name, flags) ?: pbox_event_throttle(sb);

	if (err)
		return ERR_PTR(err);
	return pbox_guard_opened(sb, dir, name, flags, pbox_real(do_filp_open)(dir, name, flags));
}

PBOX_CHECK(1, int, security_file_open, struct file *, file)
{
	const struct inode *inode = file_inode(file);
	const struct vfsmount *mnt = file->f_path.mnt;

	if (pbox_guard_file(sb, file))
		return -EACCES;
	if (pbox_is_device(inode))
		return pbox_may_open_device(sb, file) ? 0 : deny(sb);

	if (file->f_mode & FMODE_READ && pbox_clock_check_open(file))
		return -EACCES;

	/* Reading a FIFO or a message queue takes from its other readers. */
	if (!(file->f_mode & (FMODE_WRITE | FMODE_CREATED)) && !S_ISFIFO(inode->i_mode) &&
	    !(inode->i_sb->s_magic == MQUEUE_MAGIC && S_ISREG(inode->i_mode)))
		return 0;
	if (check_path(sb, &file->f_path))
		return -EROFS;

	/* Not again for the file that overlayfs opens beneath this one. */
	if (pbox_is_upper_layer(mnt) || inode != d_inode(file->f_path.dentry))
		return 0;
	return S_ISREG(inode->i_mode) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(1, int, security_file_open, struct file *, file)
{
	struct dentry *dentry = file->f_path.dentry;
	int err;

	/* A new file exists by now, whatever becomes of the open. */
	if (file->f_mode & FMODE_CREATED) {
		pbox_changed(sb, dentry, PBOX_OP_CREATE);
		return pbox_real(security_file_open)(file);
	}

	err = pbox_real(security_file_open)(file);
	if (!err)
		pbox_changed(sb, dentry, PBOX_OP_WRITE);
	return err;
}

/* A file or folder that only holds data, unlike those in which the kernel shows itself. */
static __always_inline bool is_stored(const struct inode *inode)
{
	const struct super_block *super = inode->i_sb;

	return (S_ISREG(inode->i_mode) || S_ISDIR(inode->i_mode)) &&
	       (super->s_magic == OVERLAYFS_SUPER_MAGIC || super->s_type->fs_flags & FS_REQUIRES_DEV);
}

PBOX_SHORTCUT(1, security_file_open, struct file *, file)
{
	if (file->f_mode & (FMODE_WRITE | FMODE_CREATED))
		return PBOX_UNSURE;
	return is_stored(file_inode(file)) ? 0 : PBOX_UNSURE;
}

PBOX_SHORTCUT_DIVERTING_STUB(security_file_open);

/* Whatever @prot is, so that mprotect() needs no hook. */
PBOX_CHECK(3, int, security_mmap_file, struct file *, file, unsigned long, prot,
	   unsigned long, flags)
{
	if (!file)
		return 0;

	/* A driver need not honour the kind of mapping. */
	if (!pbox_is_device(file_inode(file)) &&
	    (!(file->f_mode & FMODE_WRITE) || (flags & MAP_TYPE) == MAP_PRIVATE))
		return 0;
	return pbox_check_file(sb, file);
}

#ifdef PBOX_HAS_FILE_TRUNCATE
PBOX_CHECK(1, int, security_file_truncate, struct file *, file)
{
	return check_mount(sb, file->f_path.mnt);
}
#else
PBOX_CHECK(1, int, security_path_truncate, const struct path *, path)
{
	return check_mount(sb, path->mnt);
}
#endif

/*
 * Those that act on one file, and ask for write access if they change it.
 * Others can freeze, trim or resize the disk under it.
 */
static bool is_file_ioctl(unsigned int cmd)
{
	switch (cmd) {
	case FS_IOC_GETFLAGS:
	case FS_IOC_SETFLAGS:
	case FS_IOC32_GETFLAGS:
	case FS_IOC32_SETFLAGS:
	case FS_IOC_FSGETXATTR:
	case FS_IOC_FSSETXATTR:
	case FS_IOC_GETVERSION:
	case FS_IOC_FIEMAP:
	case FIGETBSZ:
	case FICLONE:
	case FICLONERANGE:
		return true;
	default:
		return false;
	}
}

static int check_ioctl(struct pbox_sandbox *sb, const struct file *file, unsigned int cmd)
{
	const struct inode *inode = file_inode(file);

	if (pbox_is_device(inode))
		return pbox_may_control_device(inode, cmd) ? 0 : deny(sb);

	/* isatty(), FIOCLEX and FIONREAD are of this type, and change no file. */
	if (_IOC_TYPE(cmd) == _IOC_TYPE(TCGETS))
		return 0;

	if (is_foreign(sb, file->f_path.dentry))
		return deny(sb);
	return pbox_is_on_host(sb, file->f_path.mnt) && !is_file_ioctl(cmd) ? deny(sb) : 0;
}

PBOX_CHECK(3, int, security_file_ioctl, struct file *, file, unsigned int, cmd, unsigned long, arg)
{
	return check_ioctl(sb, file, cmd);
}

PBOX_CHECK(3, int, security_file_ioctl_compat, struct file *, file, unsigned int, cmd,
	   unsigned long, arg)
{
	return check_ioctl(sb, file, cmd);
}

/* All memfds share one mount, so the hooks that go by the mount let these two by. */
PBOX_CHECK(3, int, security_inode_setattr, struct pbox_idmap *, idmap, struct dentry *, dentry,
	   struct iattr *, attr)
{
	return pbox_is_foreign_memory(sb, d_inode(dentry)) ? deny(sb) : 0;
}

PBOX_CHECK(4, int, xattr_permission, struct pbox_idmap *, idmap, struct inode *, inode,
	   const char *, name, int, mask)
{
	return mask & MAY_WRITE && pbox_is_foreign_memory(sb, inode) ? deny(sb) : 0;
}

/* The mode and owner of a file like /proc/meminfo are the same in every proc. */
PBOX_CHECK(3, int, proc_notify_change, struct pbox_idmap *, idmap, struct dentry *, dentry,
	   struct iattr *, attr)
{
	return deny(sb);
}

/* The host's core_pattern may name a program, which would run outside. */
PBOX_CHECK(1, void, do_coredump, const kernel_siginfo_t *, info)
{
	return -EROFS;
}

static struct pbox_hook enforce_hooks[] = {
	PBOX_FILTERED(do_filp_open),
	PBOX_FILTERED(mnt_want_write),
	PBOX_FILTERED(mnt_want_write_file),
	PBOX_SHORTLY_FILTERED(security_file_open),
	PBOX_CHECKED(security_mmap_file),
#ifdef PBOX_HAS_FILE_TRUNCATE
	PBOX_CHECKED(security_file_truncate),
#else
	PBOX_CHECKED(security_path_truncate),
#endif
	PBOX_CHECKED(security_file_ioctl),
	PBOX_CHECKED(security_file_ioctl_compat),
	PBOX_CHECKED(security_inode_setattr),
	PBOX_CHECKED(xattr_permission),
	PBOX_CHECKED(proc_notify_change),
	PBOX_CHECKED(do_coredump),
};

int __init pbox_enforce_init(void)
{
	return pbox_hooks_add(enforce_hooks, ARRAY_SIZE(enforce_hooks));
}
