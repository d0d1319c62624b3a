// SPDX-License-Identifier: GPL-2.0
/*
 * Descriptors that come in: inherited, by SCM_RIGHTS or by pidfd_getfd().
 *
 * Most are judged at each use.  But a ring's thread works for the task that
 * made it, a userfaultfd writes to that task's memory, and a detached mount is
 * not locked.  No hook would see such a use, so these are kept out.
 */
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/security.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* Anonymous inodes that give no hold on whoever made them. */
static const char *const plain_kinds[] = {
	"[eventfd]", "[eventpoll]", "[landlock-ruleset]", "[pidfd]", "[signalfd]", "[timerfd]",
	"inotify",
};

static bool is_kept_out(const struct pbox_sandbox *sb, const struct file *file)
{
	const struct inode *inode = file_inode(file);

	if (file->f_mode & FMODE_NEED_UNMOUNT)
		return !pbox_owns_super(sb, inode->i_sb);
	return inode->i_sb->s_magic == ANON_INODE_FS_MAGIC && !pbox_owns_inode(sb, inode) &&
	       match_string(plain_kinds, ARRAY_SIZE(plain_kinds),
			    file->f_path.dentry->d_name.name) < 0;
}

static int admit(struct pbox_sandbox *sb, const struct file *file)
{
	if (is_kept_out(sb, file))
		return pbox_refuse(sb, -EPERM);

	/* Writes are reported at the open, and this one may have been made outside. */
	if (file->f_mode & FMODE_WRITE && S_ISREG(file_inode(file)->i_mode) &&
	    pbox_classify(sb, file->f_path.mnt) != PBOX_FILE_DENIED)
		pbox_changed(sb, file->f_path.dentry, PBOX_OP_WRITE);
	return 0;
}

PBOX_WRAP(1, int, security_file_receive, struct file *, file)
{
	return pbox_real(security_file_receive)(file) ?: admit(sb, file);
}

/*
 * A pipe that everyone may write and nobody read is a one-way channel.  Root could
 * open it again by /proc/PID/fd, or change its mode.
 */
static bool is_one_way(const struct inode *inode)
{
	return inode->i_sb->s_magic == PIPEFS_MAGIC && (inode->i_mode & 0777) == 0222;
}

PBOX_CHECK(2, int, fifo_open, struct inode *, inode, struct file *, file)
{
	return file->f_mode & FMODE_READ && is_one_way(inode) ? pbox_refuse(sb, -EACCES) : 0;
}

PBOX_CHECK(2, int, security_path_chmod, const struct path *, path, umode_t, mode)
{
	return is_one_way(d_inode(path->dentry)) ? pbox_refuse(sb, -EPERM) : 0;
}

static int number_after(const void *unused, struct file *file, unsigned int fd)
{
	return fd + 1;
}

void pbox_files_admit_inherited(struct pbox_sandbox *sb)
{
	unsigned int next = 0;

	while ((next = iterate_fd(current->files, next, number_after, NULL))) {
		struct file *file = fget_raw(next - 1);

		if (admit(sb, file))
			close_fd(next - 1);
		fput(file);
		cond_resched();
	}
}

static struct pbox_hook descriptor_hooks[] = {
	PBOX_WRAPPED(security_file_receive),
	PBOX_CHECKED(fifo_open),
	PBOX_CHECKED(security_path_chmod),
};

int __init pbox_descriptors_init(void)
{
	return pbox_hooks_add(descriptor_hooks, ARRAY_SIZE(descriptor_hooks));
}
