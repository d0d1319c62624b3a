// SPDX-License-Identifier: GPL-2.0
/*
 * The mount calls.
 *
 * When the kernel copies mounts for a less privileged user namespace, it locks
 * them: none can be taken off what it covers, lose a restriction or propagate
 * back.  Every mount namespace that a sandbox makes is such a copy, so there
 * only the superblocks need guarding.  The namespace that it was given has no
 * such locks, and there it may touch its own file systems alone.
 */
#include <linux/cred.h>
#include <linux/fs_context.h>
#include <linux/mnt_namespace.h>
#include <linux/proc_ns.h>
#include <linux/security.h>
#include <linux/user_namespace.h>
#include <uapi/linux/mount.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

struct mount;

static const struct fs_kind {
	const char *name;
	bool fresh;	/* each mount has a new superblock */
	bool revealing;	/* it would show what the sandbox's own is masked to hide */
} fs_kinds[] = {
	{ "tmpfs", .fresh = true },
	{ "ramfs", .fresh = true },
	{ "devpts", .fresh = true },
	{ "proc", .fresh = true, .revealing = true },
	{ "sysfs", .revealing = true },
	{ "mqueue" },
};

static const struct fs_kind *kind_of(const struct fs_context *fc)
{
	const struct fs_kind *kind;

	for (kind = fs_kinds; kind < fs_kinds + ARRAY_SIZE(fs_kinds); kind++)
		if (!strcmp(kind->name, fc->fs_type->name))
			return kind;
	return NULL;
}

static bool is_nested(const struct pbox_sandbox *sb, const struct user_namespace *user_ns)
{
	struct ns_common *given;
	bool nested;

	rcu_read_lock();
	given = pbox_role_of(sb, current)->namespaces.mount;
	nested = user_ns != &init_user_ns && user_ns != given->ops->owner(given);
	rcu_read_unlock();
	return nested;
}

static bool mounts_are_locked(const struct pbox_sandbox *sb)
{
	struct ns_common *ns;
	bool nested;

	if (!pbox_sandbox_entered(sb, current))
		return false;

	/* The task has a reference of its own, so this one is not the last. */
	ns = sb->roles.sut->namespaces.mount->ops->get(current);
	nested = is_nested(sb, ns->ops->owner(ns));
	ns->ops->put(ns);
	return nested;
}

static bool is_own(const struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	return pbox_owns_super(sb, mnt->mnt_sb);
}

PBOX_IMPORT(1, bool, our_mnt, struct vfsmount *, mnt)

/* In a namespace that the sandbox made, only what it has mounted since has no lock. */
bool pbox_was_mounted_inside(const struct pbox_sandbox *sb, struct vfsmount *mnt)
{
	return !(READ_ONCE(mnt->mnt_flags) & MNT_LOCKED) && pbox_real(our_mnt)(mnt) &&
	       mounts_are_locked(sb);
}

static int permit(struct pbox_sandbox *sb, bool allowed)
{
	return allowed ? 0 : pbox_refuse(sb, -EPERM);
}

/*
 * A mount on a shared one would appear on its peers too, and one on a covered
 * path goes on whatever covers it.  Before its exec a task may be in the host's
 * own namespace.
 */
static bool may_mount_on(const struct pbox_sandbox *sb, const struct path *path)
{
	return pbox_sandbox_entered(sb, current) && !path_is_mountpoint(path) &&
	       (is_own(sb, path->mnt) || !(path->mnt->mnt_flags & MNT_SHARED));
}

/* The flags are tried in the order that path_mount() tries them. */
PBOX_CHECK(5, int, security_sb_mount, const char *, source, const struct path *, path,
	   const char *, type, unsigned long, flags, void *, data)
{
	if (mounts_are_locked(sb))
		return 0;
	if (flags & MS_REMOUNT)
		return permit(sb, is_own(sb, path->mnt));
	if (flags & MS_BIND)
		return permit(sb, may_mount_on(sb, path));
	if (flags & (MS_SHARED | MS_UNBINDABLE))
		return permit(sb, is_own(sb, path->mnt));
	if (flags & (MS_PRIVATE | MS_SLAVE))
		return permit(sb, pbox_sandbox_entered(sb, current));
	/* No hook sees the source of such a move. */
	return permit(sb, !(flags & MS_MOVE) && may_mount_on(sb, path));
}

/* The source of a bind mount or of open_tree(). */
PBOX_CHECK(2, struct mount *, __do_loopback, struct path *, path, int, recursive)
{
	if (is_own(sb, path->mnt))
		return 0;

	/* Such a mount of the right host folder would pass pbox_is_upper_layer(). */
	if (pbox_is_on_host(sb, path->mnt) && !(path->mnt->mnt_flags & MNT_ATIME_MASK) &&
	    d_is_dir(path->dentry) && path->dentry != path->mnt->mnt_root)
		return permit(sb, false);
	return permit(sb, mounts_are_locked(sb));
}

/* A tree that was detached outside has no locks, and may have peers on the host. */
static bool may_move(const struct pbox_sandbox *sb, const struct path *from)
{
	return !(from->mnt->mnt_flags & MNT_SHARED) &&
	       (pbox_classify(sb, from->mnt) != PBOX_FILE_DENIED || !path_has_submounts(from));
}

PBOX_WRAP(2, int, security_move_mount, const struct path *, from, const struct path *, to)
{
	bool allowed = is_own(sb, from->mnt);

	if (mounts_are_locked(sb))
		allowed = allowed || may_move(sb, from);
	else if (!may_mount_on(sb, to))
		allowed = false;
	/* The flags are not known here, and one of them mounts beneath a root. */
	else if (to->dentry == to->mnt->mnt_root)
		allowed = allowed && is_own(sb, to->mnt);
	return permit(sb, allowed) ?: pbox_real(security_move_mount)(from, to);
}

/* MNT_FORCE aborts the connection of a network file system, for all its mounts. */
PBOX_CHECK(2, int, security_sb_umount, struct vfsmount *, mnt, int, flags)
{
	return permit(sb, is_own(sb, mnt) || (mounts_are_locked(sb) && !(flags & MNT_FORCE)));
}

/* By mount(), by fspick(), or by unmounting the task's root. */
PBOX_CHECK(2, int, security_sb_remount, struct super_block *, super, void *, options)
{
	return permit(sb, pbox_owns_super(sb, super));
}

PBOX_CHECK(2, int, security_sb_pivotroot, const struct path *, old, const struct path *, new)
{
	return permit(sb, mounts_are_locked(sb));
}

/* No hook sees its path.  ENOSYS sends a program back to mount(), where one does. */
static int check_setattr(struct pbox_sandbox *sb)
{
	return mounts_are_locked(sb) ? 0 : pbox_refuse(sb, -ENOSYS);
}

PBOX_CHECK(1, long, __x64_sys_mount_setattr, const struct pt_regs *, regs)
{
	return check_setattr(sb);
}

PBOX_CHECK(1, long, __ia32_sys_mount_setattr, const struct pt_regs *, regs)
{
	return check_setattr(sb);
}

/* With locks, the kernel itself refuses a mount that is too revealing. */
static int check_context(struct pbox_sandbox *sb, const struct fs_context *fc)
{
	const struct fs_kind *kind = kind_of(fc);

	/* The kernel's own mounts, and those that a lookup sets off. */
	if (fc->sb_flags & (SB_KERNMOUNT | SB_SUBMOUNT) || fc->purpose == FS_CONTEXT_FOR_SUBMOUNT)
		return 0;
	return permit(sb, kind && (!kind->revealing || mounts_are_locked(sb)));
}

static bool makes_own_super(const struct fs_context *fc)
{
	const struct fs_kind *kind = kind_of(fc);

	/* A new IPC namespace makes the file system of its message queues. */
	if (fc->sb_flags & SB_KERNMOUNT)
		return !strcmp(fc->fs_type->name, "mqueue");
	return kind && kind->fresh;
}

/* Before a device is opened, a journal replayed or a server called. */
PBOX_WRAP(1, int, vfs_get_tree, struct fs_context *, fc)
{
	int err = check_context(sb, fc) ?: pbox_real(vfs_get_tree)(fc);

	if (!err && makes_own_super(fc))
		pbox_own_super(sb, fc->root->d_sb);
	return err;
}

/* Again, for a context that got its tree in another namespace. */
PBOX_CHECK(1, struct vfsmount *, vfs_create_mount, struct fs_context *, fc)
{
	return check_context(sb, fc);
}

/*
 * The kernel protects only the mount points of the caller's own namespace.  To
 * remove another takes its mount off everywhere, the host included.
 */
int pbox_check_mount_point(struct pbox_sandbox *sb, struct dentry *dentry)
{
	const struct pbox_mount *mount;
	bool shared;

	if (!d_mountpoint(dentry))
		return 0;
	rcu_read_lock();
	mount = pbox_mount_of(pbox_role_of(sb, current), dentry);
	shared = mount && mount->class == PBOX_FILE_PASSTHROUGH;
	rcu_read_unlock();
	return shared ? pbox_refuse(sb, -EBUSY) : 0;
}

PBOX_IMPORT(1, int, create_user_ns, struct cred *, cred)

PBOX_CHECK(4, struct mnt_namespace *, copy_mnt_ns, unsigned long, flags,
	   struct mnt_namespace *, old, struct user_namespace *, user_ns, struct fs_struct *, fs)
{
	return flags & CLONE_NEWNS && !is_nested(sb, user_ns) ? PBOX_DIVERT : 0;
}

/* Gives the copy to a new user namespace that no task is in, so that the kernel locks it. */
PBOX_WRAP(4, struct mnt_namespace *, copy_mnt_ns, unsigned long, flags,
	  struct mnt_namespace *, old, struct user_namespace *, user_ns, struct fs_struct *, fs)
{
	struct cred *cred = prepare_creds();
	struct mnt_namespace *new;
	int err;

	if (!cred)
		return ERR_PTR(-ENOMEM);

	/* Its owner could mount with no capability, so that is a user whom no one runs as. */
	if (user_ns == &init_user_ns)
		cred->euid = KUIDT_INIT(-2);
	err = pbox_real(create_user_ns)(cred);
	new = err ? ERR_PTR(err) : pbox_real(copy_mnt_ns)(flags, old, cred->user_ns, fs);
	abort_creds(cred);
	return new;
}

static struct pbox_hook mounting_hooks[] = {
	PBOX_CHECKED(security_sb_mount),
	PBOX_CHECKED(__do_loopback),
	PBOX_WRAPPED(security_move_mount),
	PBOX_CHECKED(security_sb_umount),
	PBOX_CHECKED(security_sb_remount),
	PBOX_CHECKED(security_sb_pivotroot),
	PBOX_CHECKED(__x64_sys_mount_setattr),
	PBOX_CHECKED(__ia32_sys_mount_setattr),
	PBOX_WRAPPED(vfs_get_tree),
	PBOX_CHECKED(vfs_create_mount),
	PBOX_IMPORTED(our_mnt),
	PBOX_IMPORTED(create_user_ns),
	PBOX_FILTERED(copy_mnt_ns),
};

int __init pbox_mounting_init(void)
{
	return pbox_hooks_add(mounting_hooks, ARRAY_SIZE(mounting_hooks));
}
