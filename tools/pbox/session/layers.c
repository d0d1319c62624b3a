// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/layers.h"

#define ZFS_SUPER_MAGIC	0x2fc12fc1
#define FOLDER_FLAGS	(O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/*
 * redirect_dir lets a lower folder be renamed, and index keeps hard links whole.
 * Without volatile, each unmount would wait for the whole of the host's disk.
 */
#define UPPER_OPTIONS	"redirect_dir=on,index=on,metacopy=off,xino=auto,volatile"

/* In the stage: what covers a hidden name in a writable share. */
#define EMPTY_FOLDER	"empty"
#define EMPTY_FILE	"empty-file"

int layers_check(const char *folder, struct pb_error *err)
{
	static const unsigned long able[] = {
		EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC,
		ZFS_SUPER_MAGIC, TMPFS_MAGIC,
	};
	struct statfs fs;

	if (statfs(folder, &fs))
		return pb_fail_errno(err, "cannot use the state folder %s", folder);
	for (size_t i = 0; i < ARRAY_SIZE(able); i++) {
		if ((unsigned long)fs.f_type == able[i])
			return 0;
	}
	return pb_fail(err, EOPNOTSUPP, "%s cannot hold an overlay's changes; %s", folder,
		       "set PBOX_STATE to a folder on ext4, XFS or Btrfs");
}

int layers_enter(const char *session_folder, struct pb_error *err)
{
	__autofree char *path = path_join(session_folder, LAYERS_STAGE);
	int stage;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return pb_fail_errno(err, "cannot make a mount namespace");
	if ((mkdir(path, 0700) && errno != EEXIST) ||
	    mount("tmpfs", path, "tmpfs", MS_NODEV, "mode=700"))
		return pb_fail_errno(err, "cannot mount a tmpfs at %s", path);
	stage = open(path, FOLDER_FLAGS);
	return stage < 0 ? pb_fail_errno(err, "cannot open %s", path) : stage;
}

void layers_unmount(int stage)
{
	char path[FD_PATH_SIZE];

	umount2(fd_path(stage, path), MNT_DETACH);
}

static int make_folder(int dir, const char *name, mode_t mode)
{
	if (mkdirat(dir, name, 0) || fchmodat(dir, name, mode, 0))
		return -1;
	return open_beneath(dir, name, FOLDER_FLAGS);
}

/* An overlay shows the attributes of a folder's topmost copy, so that copy takes the host's. */
static int make_twin(int dir, const char *name, int original)
{
	static const char *const acls[] = { "system.posix_acl_access", "system.posix_acl_default" };
	int twin = make_folder(dir, name, 0755);
	struct stat st;
	char acl[4096];

	if (twin < 0 || original < 0)
		return twin;
	if (fstat(original, &st) || fchown(twin, st.st_uid, st.st_gid) ||
	    fchmod(twin, st.st_mode) ||
	    futimens(twin, (struct timespec[]){ st.st_atim, st.st_mtim }))
		close_fd(&twin);
	for (size_t i = 0; twin >= 0 && i < ARRAY_SIZE(acls); i++) {
		ssize_t len = fgetxattr(original, acls[i], acl, sizeof(acl));

		if (len > 0)
			fsetxattr(twin, acls[i], acl, len, 0);
	}
	return twin;
}

/* Makes the folders on the way to @path, and returns the last.  @name is what is left. */
static int make_parents(int mask, int source, const char *path, const char **name)
{
	int dir = open_beneath(mask, "", FOLDER_FLAGS);

	*name = path;
	for (const char *slash; dir >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
		__autofree char *so_far = must(strndup(path, slash - path));
		const char *part = so_far + (*name - path);
		__autoclose int parent = dir, original = -1;

		dir = open_beneath(parent, part, FOLDER_FLAGS);
		if (dir >= 0 || errno != ENOENT)
			continue;
		if (source >= 0)
			original = open_beneath(source, so_far, FOLDER_FLAGS);
		dir = make_twin(parent, part, original);
	}
	return dir;
}

static int make_mask_entry(int root, int source, const struct mask *mask)
{
	const char *name;
	__autoclose int dir = make_parents(root, source, mask->path, &name);

	if (dir < 0)
		return -1;
	switch (mask->kind) {
	case MASK_HIDDEN:
		return mknodat(dir, name, S_IFCHR, 0);
	case MASK_LINK:
		return symlinkat(mask->text, dir, name);
	case MASK_FILE:
		return write_file(dir, name, mask->text) ?: fchmodat(dir, name, mask->mode, 0);
	case MASK_FOLDER:
		break;
	}
	return mkdirat(dir, name, 0) ?: fchmodat(dir, name, mask->mode, 0);
}

static int make_mask(const struct layer *layer, size_t index, int source, int stage,
		     struct pb_error *err)
{
	__autofree char *name = xasprintf("mask-%zu", index);
	int root = make_twin(stage, name, source);

	if (root < 0)
		return pb_fail_errno(err, "cannot set up %s", layer->path);
	for (size_t i = 0; i < layer->nr_masks; i++) {
		if (make_mask_entry(root, source, &layer->masks[i])) {
			close_fd(&root);
			return pb_fail_errno(err, "cannot set up %s in %s", layer->masks[i].path,
					     layer->path);
		}
	}
	return root;
}

/* Layers are named by descriptor, so a comma or a colon in a path means nothing. */
static int mount_overlay(int target, int mask, int source, const char *more)
{
	char paths[3][FD_PATH_SIZE];
	__autofree char *options = xasprintf("lowerdir=%s%s%s%s", fd_path(mask, paths[0]),
					     source < 0 ? "" : ":",
					     source < 0 ? "" : fd_path(source, paths[1]), more);

	return mount("overlay", fd_path(target, paths[2]), "overlay", MS_NODEV, options);
}

static int mount_layer_overlay(const struct layer *layer, size_t index, int source, int target,
			       int uppers, int stage, struct pb_error *err)
{
	__autofree char *upper_name = xasprintf("upper-%zu", index), *more = NULL;
	__autofree char *work_name = xasprintf("work-%zu", index);
	__autoclose int mask = make_mask(layer, index, source, stage, err), upper = -1, work = -1;
	char paths[2][FD_PATH_SIZE];

	if (mask < 0)
		return mask;
	upper = make_twin(uppers, upper_name, mask);
	if (upper >= 0)
		work = make_folder(uppers, work_name, 0700);
	if (work < 0)
		return pb_fail_errno(err, "cannot make an upper layer in the state folder");
	more = xasprintf(",upperdir=%s,workdir=%s," UPPER_OPTIONS, fd_path(upper, paths[0]),
			 fd_path(work, paths[1]));
	if (mount_overlay(target, mask, source, more))
		return pb_fail(err, errno, "cannot put an overlay on %s: %m; dmesg may say why",
			       layer->source ?: "/");
	return 0;
}

static int bind_at(int from, const char *source, int to, const char *target, uint64_t attributes)
{
	struct mount_attr attr = { .attr_set = attributes | MOUNT_ATTR_NODEV };
	__autoclose int source_fd = open_beneath(from, source, O_PATH);
	__autoclose int target_fd = open_beneath(to, target, O_PATH);
	__autoclose int tree = -1;

	if (source_fd < 0 || target_fd < 0)
		return -1;
	tree = open_tree(source_fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	attr.propagation = MS_PRIVATE;
	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		return -1;
	return move_mount(tree, "", target_fd, "",
			  MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static bool is_mount_point(int dir, const char *path)
{
	struct statx st;

	return !statx(dir, path, AT_SYMLINK_NOFOLLOW, 0, &st) &&
	       (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/*
 * The folders on the way become mount points too.  They then cannot be renamed,
 * which would move the secret and let the sandbox put its own in its place.
 */
static int cover(int share, const char *path, int stage)
{
	struct stat st;

	for (const char *slash = path; (slash = strchr(slash, '/')); slash++) {
		__autofree char *parent = must(strndup(path, slash - path));

		if (!is_mount_point(share, parent) && bind_at(share, parent, share, parent, 0))
			return errno == ENOENT ? 0 : -1;
	}
	if (fstatat(share, path, &st, AT_SYMLINK_NOFOLLOW))
		return errno == ENOENT ? 0 : -1;
	return bind_at(stage, S_ISDIR(st.st_mode) ? EMPTY_FOLDER : EMPTY_FILE, share, path,
		       MOUNT_ATTR_RDONLY);
}

static int mount_layer_bind(const struct layer *layer, const char *target, int stage,
			    struct pb_error *err)
{
	__autoclose int host = open("/", O_PATH | O_CLOEXEC), share = -1;

	if (bind_at(host, layer->source + 1, stage, target,
		    layer->kind == LAYER_FILE ? MOUNT_ATTR_RDONLY : 0))
		return pb_fail_errno(err, "cannot mount %s at %s", layer->source, layer->path);
	share = open_beneath(stage, target, O_PATH);
	for (size_t i = 0; i < layer->nr_masks; i++) {
		if (cover(share, layer->masks[i].path, stage))
			return pb_fail_errno(err, "cannot hide %s in %s", layer->masks[i].path,
					     layer->source);
	}
	return 0;
}

/* The path was resolved when it was planned; a symlink in it now was put there since. */
static int open_source(const struct layer *layer)
{
	__autoclose int host = open("/", O_PATH | O_CLOEXEC);

	return open_beneath(host, layer->source + 1, FOLDER_FLAGS);
}

static int mount_layer(const struct layer *layer, size_t index, int uppers, int stage,
		       struct pb_error *err)
{
	__autofree char *target_path = path_join(LAYERS_ROOT, layer->path + 1);
	__autoclose int source = -1, target = -1;

	if (layer->kind != LAYER_OVERLAY)
		return mount_layer_bind(layer, target_path, stage, err);
	if (layer->source) {
		source = open_source(layer);
		if (source < 0)
			return pb_fail_errno(err, "cannot open %s", layer->source);
	}
	target = open_beneath(stage, target_path, O_PATH | O_DIRECTORY);
	if (target < 0)
		return pb_fail_errno(err, "cannot mount at %s", layer->path);
	return mount_layer_overlay(layer, index, source, target, uppers, stage, err);
}

int layers_mount(const struct layout *layout, const char *session_folder, int stage,
		 struct pb_error *err)
{
	__autofree char *path = path_join(session_folder, LAYERS_FOLDER);
	__autoclose int uppers = mkdir(path, 0700) ?: open(path, FOLDER_FLAGS);
	int ret = 0;

	if (uppers < 0)
		return pb_fail_errno(err, "cannot make %s", path);
	if (mkdirat(stage, LAYERS_ROOT, 0755) || mkdirat(stage, EMPTY_FOLDER, 0555) ||
	    write_file(stage, EMPTY_FILE, ""))
		return pb_fail_errno(err, "cannot set up the sandbox's root");
	for (size_t i = 0; !ret && i < layout->count; i++)
		ret = mount_layer(&layout->layers[i], i, uppers, stage, err);
	return ret;
}

int layer_open_upper(size_t index, const char *session_folder, struct pb_error *err)
{
	__autofree char *path = xasprintf("%s/" LAYERS_FOLDER "/upper-%zu", session_folder, index);
	int upper = open(path, FOLDER_FLAGS);

	return upper < 0 ? pb_fail_errno(err, "cannot open %s", path) : upper;
}

int layer_open_base(const struct layout *layout, size_t index, int stage, struct pb_error *err)
{
	const struct layer *layer = &layout->layers[index];
	__autofree char *name = xasprintf("base-%zu", index);
	__autoclose int source = layer->source ? open_source(layer) : -1;
	__autoclose int target = -1;
	int mask, base;

	if (layer->source && source < 0)
		return pb_fail_errno(err, "cannot compare %s with the host's %s", layer->path,
				     layer->source);
	mask = make_mask(layer, index, source, stage, err);
	if (mask < 0 || source < 0)
		return mask;
	target = make_folder(stage, name, 0700);
	base = target < 0 ? -1 : mount_overlay(target, mask, source, "") ?:
				 open_beneath(stage, name, FOLDER_FLAGS);
	close_fd(&mask);
	return base < 0 ? pb_fail_errno(err, "cannot put an overlay on %s", layer->source) : base;
}
