// SPDX-License-Identifier: GPL-2.0
/*
 * Attempts to change a Harness's configuration, which is on a sealed file
 * system: a read-only tmpfs whose root is immutable.  The kernel refuses them
 * before any hook sees a dentry, so each call is looked into once it has failed,
 * and those that succeed pay for no second lookup.
 */
#include <linux/magic.h>
#include <linux/mount.h>
#include <linux/namei.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "../event.h"
#include "../file/internal.h"
#include "internal.h"
#include "sealed.h"

/* The name of its mount point, in /etc. */
#define POINT		"agent"
/* Python tries to leave compiled modules there whenever it imports one. */
#define PYTHON_CACHE	"__pycache__"

static bool is_sealed(const struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	const struct super_block *super = mnt->mnt_sb;

	return super->s_magic == TMPFS_MAGIC && sb_rdonly(super) &&
	       IS_IMMUTABLE(d_inode(super->s_root)) && pbox_classify(sb, mnt) == PBOX_FILE_DENIED;
}

/* Of @leaf in @path, or for NULL of @path itself.  It is counted even if it cannot be named. */
static void report(struct pbox_sandbox *sb, const struct path *path, const char *leaf)
{
	char *buf = __getname(), *whole = NULL;
	const char *name = buf ? d_path(path, buf, PATH_MAX) : NULL;

	if (IS_ERR(name))
		name = NULL;
	if (name && leaf)
		whole = kasprintf(GFP_KERNEL, "%s/%s", name, leaf);
	pbox_guard_report(sb, PBOX_GUARD_HARNESS, whole ?: name, 0);
	kfree(whole);
	if (buf)
		__putname(buf);
}

/* What was refused may have been an attempt, and the record must not say otherwise. */
static bool found(struct pbox_sandbox *sb, int err)
{
	if (err == -ENOMEM)
		pbox_event_lost(sb);
	return !err;
}

bool pbox_sealed_changed(struct pbox_sandbox *sb, const struct path *path)
{
	if (!is_sealed(sb, path->mnt))
		return false;
	report(sb, path, NULL);
	return true;
}

static bool is_python_cache(struct dentry *folder, const char *leaf)
{
	struct name_snapshot snapshot;
	bool within;

	take_dentry_name_snapshot(&snapshot, folder);
	within = !strcmp(snapshot.name.name, PYTHON_CACHE);
	release_dentry_name_snapshot(&snapshot);
	return within || !strcmp(leaf, PYTHON_CACHE) || !strcmp(leaf, PYTHON_CACHE "/");
}

/* Unlike kbasename(), this keeps "name/" whole. */
static const char *leaf_of(const char *name)
{
	const char *leaf = name + strlen(name);

	while (leaf > name && leaf[-1] == '/')
		leaf--;
	while (leaf > name && leaf[-1] != '/')
		leaf--;
	return leaf;
}

bool pbox_sealed_created(struct pbox_sandbox *sb, int dir, const char *name, unsigned int scope)
{
	const char *leaf = leaf_of(name);
	struct path folder;
	bool attempt;

	if (!found(sb, pbox_find_folder(dir, name, leaf, scope, &folder)))
		return false;
	attempt = is_sealed(sb, folder.mnt) && !is_python_cache(folder.dentry, leaf);
	if (attempt)
		report(sb, &folder, leaf);
	path_put(&folder);
	return attempt;
}

/* A name that is not there is no attempt: "rm -f" and clean-up code try such names blindly. */
static bool removed(struct pbox_sandbox *sb, int dir, struct filename *name)
{
	struct path path;
	bool attempt;

	if (!found(sb, pbox_find_path(dir, name, 0, &path)))
		return false;
	attempt = pbox_sealed_changed(sb, &path);
	path_put(&path);
	return attempt;
}

/* The calls below consume their names, and are given whatever getname() returned. */
static struct filename *keep(struct filename *name)
{
	if (!IS_ERR(name))
		atomic_inc(&name->refcnt);
	return name;
}

/* For mkdir, mknod, link, symlink and bind.  A name that exists is EEXIST. */
PBOX_WRAP(4, struct dentry *, filename_create, int, dir, struct filename *, name,
	  struct path *, path, unsigned int, flags)
{
	struct dentry *dentry = pbox_real(filename_create)(dir, name, path, flags);

	if (dentry == ERR_PTR(-EROFS))
		pbox_sealed_created(sb, dir, name->name, 0);
	return dentry;
}

PBOX_WRAP(2, int, do_unlinkat, int, dir, struct filename *, name)
{
	int err = pbox_real(do_unlinkat)(dir, keep(name));

	if (err == -EROFS)
		removed(sb, dir, name);
	pbox_put_name(name);
	return err;
}

PBOX_WRAP(2, int, do_rmdir, int, dir, struct filename *, name)
{
	int err = pbox_real(do_rmdir)(dir, keep(name));

	if (err == -EROFS)
		removed(sb, dir, name);
	pbox_put_name(name);
	return err;
}

PBOX_WRAP(5, int, do_renameat2, int, from_dir, struct filename *, from, int, to_dir,
	  struct filename *, to, unsigned int, flags)
{
	int err = pbox_real(do_renameat2)(from_dir, keep(from), to_dir, keep(to), flags);

	if ((err == -EROFS || err == -EXDEV) && !removed(sb, from_dir, from) &&
	    !removed(sb, to_dir, to))
		pbox_sealed_created(sb, to_dir, to->name, 0);
	pbox_put_name(from);
	pbox_put_name(to);
	return err;
}

PBOX_CHECK(2, long, vfs_truncate, const struct path *, path, loff_t, length)
{
	return is_sealed(sb, path->mnt) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, long, vfs_truncate, const struct path *, path, loff_t, length)
{
	report(sb, path, NULL);
	return -EROFS;
}

PBOX_CHECK(2, int, chmod_common, const struct path *, path, umode_t, mode)
{
	return is_sealed(sb, path->mnt) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, int, chmod_common, const struct path *, path, umode_t, mode)
{
	report(sb, path, NULL);
	return -EROFS;
}

static bool enter_sealed(const struct pbox_sandbox *sb, struct path *path)
{
	return follow_down_one(path) && is_sealed(sb, path->mnt);
}

/*
 * A mount moves with the folder above it, and goes when its mount point does, which would leave
 * its path free for other files.  The caller's mount namespace may lack it, so this asks the
 * sandbox's own.  The folders are locked by now, but a mount point is always in the cache.
 */
static bool holds_sealed(const struct pbox_sandbox *sb, const struct pbox_mount *mount,
			 struct dentry *dentry)
{
	struct qstr name = QSTR_INIT(POINT, sizeof(POINT) - 1);
	struct dentry *point;
	struct path path;
	bool holds;

	if (!mount || mount->class != PBOX_FILE_REDIRECTED)
		return false;
	path = (struct path){ .mnt = mount->root.mnt, .dentry = dentry };
	path_get(&path);
	holds = enter_sealed(sb, &path);
	point = holds ? NULL : d_hash_and_lookup(path.dentry, &name);
	if (!IS_ERR_OR_NULL(point)) {
		dput(path.dentry);
		path.dentry = point;
		holds = enter_sealed(sb, &path);
	}
	path_put(&path);
	return holds;
}

static int check_holder(struct pbox_sandbox *sb, const struct path *folder, struct dentry *dentry)
{
	struct pbox_role *role = pbox_role_get(sb);
	bool holds = d_is_dir(dentry) && holds_sealed(sb, pbox_mount_of(role, dentry), dentry);

	pbox_role_put(role);
	if (!holds)
		return 0;
	report(sb, &(struct path){ .mnt = folder->mnt, .dentry = dentry }, NULL);
	return -EBUSY;
}

PBOX_CHECK(5, int, security_path_rename, const struct path *, from_dir, struct dentry *, from,
	   const struct path *, to_dir, struct dentry *, to, unsigned int, flags)
{
	return d_is_dir(from) || d_is_dir(to) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(5, int, security_path_rename, const struct path *, from_dir, struct dentry *, from,
	  const struct path *, to_dir, struct dentry *, to, unsigned int, flags)
{
	return check_holder(sb, from_dir, from) ?: check_holder(sb, to_dir, to) ?:
	       pbox_real(security_path_rename)(from_dir, from, to_dir, to, flags);
}

PBOX_CHECK(2, int, security_path_rmdir, const struct path *, dir, struct dentry *, dentry)
{
	return d_mountpoint(dentry) ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, int, security_path_rmdir, const struct path *, dir, struct dentry *, dentry)
{
	return check_holder(sb, dir, dentry) ?: pbox_real(security_path_rmdir)(dir, dentry);
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(filename_create),
	PBOX_WRAPPED(do_unlinkat),
	PBOX_WRAPPED(do_rmdir),
	PBOX_WRAPPED(do_renameat2),
	PBOX_FILTERED(vfs_truncate),
	PBOX_FILTERED(chmod_common),
	PBOX_FILTERED(security_path_rename),
	PBOX_FILTERED(security_path_rmdir),
};

int __init pbox_guard_sealed_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
