// SPDX-License-Identifier: GPL-2.0
/* Which devices a sandbox may use, and for what. */
#include <linux/major.h>
#include <linux/random.h>
#include <linux/security.h>
#include <asm/ioctls.h>

#include "../compat.h"
#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

#ifdef PBOX_HAS_URING_CMD_HEADER
#include <linux/io_uring/cmd.h>
#else
#include <linux/io_uring.h>
#endif

static bool is_char(const struct inode *inode, unsigned int major, unsigned int minor)
{
	return S_ISCHR(inode->i_mode) && inode->i_rdev == MKDEV(major, minor);
}

/* null, zero and full. */
static bool is_inert(const struct inode *inode)
{
	return is_char(inode, MEM_MAJOR, 3) || is_char(inode, MEM_MAJOR, 5) ||
	       is_char(inode, MEM_MAJOR, 7);
}

static bool is_random(const struct inode *inode)
{
	return is_char(inode, MEM_MAJOR, 8) || is_char(inode, MEM_MAJOR, 9);
}

/* The last is the task's own terminal. */
static bool is_harmless(const struct inode *inode)
{
	return is_inert(inode) || is_random(inode) || is_char(inode, TTYAUX_MAJOR, 0);
}

static bool is_pty(const struct inode *inode)
{
	return is_char(inode, TTYAUX_MAJOR, 2) ||
	       (S_ISCHR(inode->i_mode) && imajor(inode) == UNIX98_PTY_SLAVE_MAJOR);
}

static bool is_terminal(const struct inode *inode)
{
	return is_pty(inode) || is_char(inode, TTYAUX_MAJOR, 1) ||
	       (S_ISCHR(inode->i_mode) && imajor(inode) == TTY_MAJOR);
}

/* By the owner of the caller's sandbox, such as a GPU.  What its driver then does is trusted. */
static bool is_handed_in(const struct inode *inode)
{
	const struct pbox_sandbox *sb;
	bool found = false;
	unsigned int i;

	if (!S_ISCHR(inode->i_mode))
		return false;

	rcu_read_lock();
	sb = pbox_sandbox_of(current);
	for (i = 0; sb && !found && i < sb->nr_devices; i++)
		found = new_decode_dev(sb->devices[i]) == inode->i_rdev;
	rcu_read_unlock();
	return found;
}

bool pbox_may_open_device(const struct pbox_sandbox *sb, const struct file *file)
{
	const struct inode *inode = file_inode(file);

	return is_harmless(inode) || is_handed_in(inode) ||
	       (is_pty(inode) && pbox_classify(sb, file->f_path.mnt) != PBOX_FILE_DENIED);
}

/* A terminal that is open already was handed in as a channel, like a pipe. */
bool pbox_may_use_device(const struct inode *inode)
{
	return is_harmless(inode) || is_terminal(inode) || is_handed_in(inode);
}

bool pbox_may_control_device(const struct inode *inode, unsigned int cmd)
{
	switch (cmd) {
	/* These type into a terminal, whose reader may be a shell on the host. */
	case TIOCSTI:
	case TIOCLINUX:
	/* These take over the console, attach a driver or reprogram a port. */
	case TIOCCONS:
	case TIOCSETD:
	case TIOCSSERIAL:
	case TIOCVHANGUP:
		return false;
	case RNDGETENTCNT:
		return is_harmless(inode);
	default:
		/* The other types set a console's keys and fonts, or credit entropy. */
		return is_inert(inode) || is_handed_in(inode) ||
		       (_IOC_TYPE(cmd) == _IOC_TYPE(TCGETS) && pbox_may_use_device(inode));
	}
}

#ifdef CONFIG_IO_URING
/* An ioctl by another road: NVMe commands and discards go this way. */
PBOX_CHECK(1, int, security_uring_cmd, struct io_uring_cmd *, cmd)
{
	return pbox_is_device(file_inode(cmd->file)) ? pbox_refuse(sb, -EROFS) : 0;
}
#endif

/* The sandbox could not open the node, but the host's users could.  0:0 is a whiteout. */
PBOX_CHECK(4, int, security_path_mknod, const struct path *, dir, struct dentry *, dentry,
	   umode_t, mode, unsigned int, dev)
{
	if ((S_ISBLK(mode) || (S_ISCHR(mode) && dev != WHITEOUT_DEV)) &&
	    pbox_classify(sb, dir->mnt) == PBOX_FILE_PASSTHROUGH)
		return pbox_refuse(sb, -EPERM);
	return 0;
}

static struct pbox_hook device_hooks[] = {
#ifdef CONFIG_IO_URING
	PBOX_CHECKED(security_uring_cmd),
#endif
	PBOX_CHECKED(security_path_mknod),
};

int __init pbox_devices_init(void)
{
	return pbox_hooks_add(device_hooks, ARRAY_SIZE(device_hooks));
}
