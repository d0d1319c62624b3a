// SPDX-License-Identifier: GPL-2.0
/* The hooks that each read and write of an open file meets, with their shortcuts. */
#include <linux/magic.h>
#include <linux/security.h>

#include "../sandbox.h"
#include "../shortcut.h"
#include "internal.h"

#define OFFSET_OF(type, member)	"i" (offsetof(struct type, member))

/* The stubs tell a file's type by single bits. */
static_assert(!((S_IFREG | S_IFDIR | S_IFLNK | S_IFCHR | S_IFBLK | S_IFSOCK) & S_IFIFO));
static_assert(!((S_IFDIR | S_IFCHR | S_IFBLK) & S_IFREG));
static_assert(S_IFSOCK == (S_IFREG | S_IFDIR) && !(S_IFLNK & S_IFDIR));

/* And they name the width of each operand.  Of i_state, the low half is enough. */
static_assert(sizeof_field(struct inode, i_mode) == 2 && sizeof_field(struct inode, i_state) >= 4);
static_assert(sizeof_field(struct vfsmount, mnt_flags) == 4);
static_assert(sizeof_field(struct super_block, s_magic) == 8);

/* These are never denied, and have neither a proc's files nor a memfd. */
static __always_inline bool is_redirected(const struct vfsmount *mnt)
{
	const struct super_block *super = mnt->mnt_sb;
	const struct pbox_mount *mount;

	if (pbox_is_upper_layer(mnt))
		return true;
	for_each_mount_near(mount, pbox_known_role()->mounts, super) {
		if (mount->super != super)
			continue;
		if (mount->class != PBOX_FILE_REDIRECTED)
			break;
		this_cpu_write(pbox_current.overlay, super);
		return true;
	}
	return false;
}

/* Lets the call go on if the mount in %rax is of the overlay that is_redirected() last found. */
#define PASS_KNOWN_OVERLAY \
	"mov %c[super](%%rax), %%rax; cmp %%gs:pbox_current+%c[overlay](%%rip), %%rax; je 1f\n"

/* write, splice, fallocate and the like, for descriptors that came from outside. */
PBOX_CHECK(2, int, security_file_permission, struct file *, file, int, mask)
{
	return mask & MAY_WRITE ? pbox_check_file(sb, file) : 0;
}

PBOX_SHORTCUT(2, security_file_permission, struct file *, file, int, mask)
{
	return S_ISREG(file_inode(file)->i_mode) && is_redirected(file->f_path.mnt) ? 0 : PBOX_UNSURE;
}

PBOX_SHORTCUT_STUB(security_file_permission,
		   /* A read, a FIFO or a socket. */
		   "test %[write], %%esi; jz 1f\n"
		   "mov %c[inode](%%rdi), %%rax; testw %[fifo], %c[mode](%%rax); jnz 1f\n"
		   "testw %[regular], %c[mode](%%rax); jz 4f\n"
		   "testw %[folder], %c[mode](%%rax); jnz 1f\n"
		   /* A regular file, for which this is pbox_is_upper_layer(). */
		   "mov %c[mnt](%%rdi), %%rax; testl %[atime], %c[flags](%%rax); jnz 4f\n"
		   "mov %c[root](%%rax), %%rax; mov %c[d_inode](%%rax), %%rax\n"
		   "testl %[in_use], %c[state](%%rax); jnz 1f\n"
		   "4:",
		   PBOX_IF_KNOWN_INSIDE
		   "mov %c[inode](%%rdi), %%rax; testw %[regular], %c[mode](%%rax); jz 3f\n"
		   "mov %c[mnt](%%rdi), %%rax\n" PASS_KNOWN_OVERLAY,
		   [write] "i" (MAY_WRITE), [fifo] "i" (S_IFIFO), [regular] "i" (S_IFREG),
		   [folder] "i" (S_IFDIR), [atime] "i" (MNT_ATIME_MASK), [in_use] "i" (I_OVL_INUSE),
		   [inode] OFFSET_OF(file, f_inode), [mnt] OFFSET_OF(file, f_path.mnt),
		   [mode] OFFSET_OF(inode, i_mode), [state] OFFSET_OF(inode, i_state),
		   [flags] OFFSET_OF(vfsmount, mnt_flags), [root] OFFSET_OF(vfsmount, mnt_root),
		   [super] OFFSET_OF(vfsmount, mnt_sb), [d_inode] OFFSET_OF(dentry, d_inode),
		   [overlay] OFFSET_OF(pbox_current, overlay));

/* Reading a host file leaves its access time alone.  The caller sees no error. */
PBOX_CHECK(1, void, touch_atime, const struct path *, path)
{
	return pbox_classify(sb, path->mnt) == PBOX_FILE_DENIED ? -EROFS : 0;
}

PBOX_SHORTCUT(1, touch_atime, const struct path *, path)
{
	return is_redirected(path->mnt) ? 0 : PBOX_UNSURE;
}

PBOX_SHORTCUT_STUB(touch_atime,
		   /* A pipe. */
		   "mov %c[mnt](%%rdi), %%rax; mov %c[super](%%rax), %%rax\n"
		   "cmpq %[pipefs], %c[magic](%%rax); je 1f",
		   PBOX_IF_KNOWN_INSIDE "mov %c[mnt](%%rdi), %%rax\n" PASS_KNOWN_OVERLAY,
		   [pipefs] "i" (PIPEFS_MAGIC), [mnt] OFFSET_OF(path, mnt),
		   [super] OFFSET_OF(vfsmount, mnt_sb), [magic] OFFSET_OF(super_block, s_magic),
		   [overlay] OFFSET_OF(pbox_current, overlay));

static struct pbox_hook hooks[] = {
	PBOX_SHORTENED(security_file_permission),
	PBOX_SHORTENED(touch_atime),
};

int __init pbox_use_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
