// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "session/alloc.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/mask.h"

#define ZFS_SUPER_MAGIC	0x2fc12fc1

/*
 * redirect_dir lets a lower folder be renamed, and index keeps hard links whole.
 * Without volatile, each unmount would wait for the whole of the host's disk.
 */
#define UPPER_OPTIONS	"redirect_dir=on,index=on,metacopy=off,xino=auto,volatile"

/* In the stage: what covers a hidden name in a writable share. */
#define EMPTY_FOLDER	"empty"
#define EMPTY_FILE	"empty-file"
/* Also there: a layer's mask, by its index. */
#define MASK_FOLDER_NAME	"mask-%zu"
/* Also there: the image's files as one tree, and the file system of --disk. */
#define IMAGE_FOLDER	"image"
#define DISK_FOLDER	"disk"

/* The lower layers of an overlay, the topmost first. */
struct stack {
	int folders[IMAGE_LAYERS_MAX + 1];
	size_t count;
};

_Static_assert((IMAGE_LAYERS_MAX + 3) * sizeof("/proc/self/fd/1234567890") +
	       sizeof("lowerdir=,upperdir=,workdir=" UPPER_OPTIONS) < 4096,
	       "mount() takes a page of options");

static const struct ids host_ids = IDS_INIT;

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

/* A detached copy of the mount at @source, on which the ids on disk are those inside. */
static int clone_mount(int source, uint64_t attributes, const struct ids *ids)
{
	int tree = open_tree(source, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	struct mount_attr attr = {
		.attr_set = attributes | MOUNT_ATTR_NODEV | (ids->first ? MOUNT_ATTR_IDMAP : 0),
		.propagation = MS_PRIVATE,
		.userns_fd = ids->first ? ids->userns : 0,
	};

	if (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		close_fd(&tree);
	return tree;
}

int layers_check_ids(const char *path, const struct ids *ids, struct pb_error *err)
{
	__autoclose int source = open(path, O_PATH | O_CLOEXEC);
	__autoclose int tree = source < 0 ? -1 : clone_mount(source, 0, ids);

	/* EPERM is for a mount that is idmapped already. */
	if (tree < 0 && source >= 0 && (errno == EINVAL || errno == EPERM))
		return pb_fail(err, EOPNOTSUPP, "%s is on a mount that cannot be idmapped", path);
	return tree < 0 ? pb_fail_errno(err, "cannot make an idmapped mount of %s", path) : 0;
}

static int make_folder(int dir, const char *name, mode_t mode)
{
	if (mkdirat(dir, name, 0) || fchmodat(dir, name, mode, 0))
		return -1;
	return open_beneath(dir, name, FOLDER_FLAGS);
}

static int fill_stage(int stage, const char *session_folder, struct pb_error *err)
{
	__autoclose int disk = make_folder(stage, DISK_FOLDER, 0700);

	if (disk < 0 || mkdirat(stage, LAYERS_ROOT, 0755) || mkdirat(stage, EMPTY_FOLDER, 0555) ||
	    write_file(stage, EMPTY_FILE, ""))
		return pb_fail_errno(err, "cannot set up the sandbox's root");
	return disk_exists(session_folder) ? disk_mount(session_folder, disk, err) : 0;
}

int layers_enter(const char *session_folder, struct pb_error *err)
{
	__autofree char *path = path_join(session_folder, LAYERS_STAGE);
	int stage, ret;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL))
		return pb_fail_errno(err, "cannot make a mount namespace");
	if ((mkdir(path, 0700) && errno != EEXIST) ||
	    mount("tmpfs", path, "tmpfs", MS_NODEV, "mode=700"))
		return pb_fail_errno(err, "cannot mount a tmpfs at %s", path);
	stage = open(path, FOLDER_FLAGS);
	ret = stage < 0 ? pb_fail_errno(err, "cannot open %s", path) :
			  fill_stage(stage, session_folder, err);
	if (!ret)
		return stage;
	close_fd(&stage);
	umount2(path, MNT_DETACH);
	return ret;
}

static int bind_on(int source, int to, const char *target, uint64_t attributes,
		   const struct ids *ids)
{
	__autoclose int point = open_beneath(to, target, O_PATH);
	__autoclose int tree = point < 0 ? -1 : clone_mount(source, attributes, ids);

	if (tree < 0)
		return -1;
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

static int bind_at(int from, const char *name, int to, const char *target, uint64_t attributes)
{
	__autoclose int source = open_beneath(from, name, O_PATH);

	return source < 0 ? -1 : bind_on(source, to, target, attributes, &host_ids);
}

/* Opens @folder again, through @ids.  overlayfs takes no detached mount, so it gets a place. */
static int open_mapped(int folder, int stage, const struct ids *ids)
{
	static unsigned int count;
	char name[32];

	if (!ids->first)
		return open_beneath(folder, "", FOLDER_FLAGS);
	snprintf(name, sizeof(name), "mapped-%u", count++);
	return mkdirat(stage, name, 0700) ?: bind_on(folder, stage, name, 0, ids) ?:
	       open_beneath(stage, name, FOLDER_FLAGS);
}

/* Takes @folder over, unless it is negative. */
static int stack_push(struct stack *stack, int folder)
{
	if (folder < 0)
		return -1;
	stack->folders[stack->count++] = folder;
	return 0;
}

static void stack_free(struct stack *stack)
{
	while (stack->count)
		close_fd(&stack->folders[--stack->count]);
}

#define __autostack	__cleanup(stack_free)

/* overlayfs wants the layers of one file system to share an idmapped mount, not just its ids. */
static int push_image(struct stack *stack, const struct layer *root, int stage,
		      const struct ids *ids)
{
	__autofree char *path = NULL;
	__autoclose int store = -1, mapped = -1;

	if (!root->nr_lowers)
		return 0;
	path = must(strndup(*root->lowers, strrchr(*root->lowers, '/') - *root->lowers));
	store = open(path, FOLDER_FLAGS);
	mapped = store < 0 ? -1 : open_mapped(store, stage, ids);
	for (size_t i = 0; i < root->nr_lowers; i++) {
		const char *name = path_below(root->lowers[i], path) ?: root->lowers[i];

		if (mapped < 0 || stack_push(stack, open_beneath(mapped, name, FOLDER_FLAGS)))
			return -1;
	}
	return 0;
}

static void stack_drop_top(struct stack *stack)
{
	close(stack->folders[0]);
	memmove(stack->folders, stack->folders + 1, --stack->count * sizeof(*stack->folders));
}

/* Layers are named by descriptor, so a comma or a colon in a path means nothing. */
static int mount_overlay(int target, const struct stack *stack, const char *more)
{
	__autofree char *options = NULL;
	char path[FD_PATH_SIZE];
	size_t len;
	FILE *out = must(open_memstream(&options, &len));

	for (size_t i = 0; i < stack->count; i++)
		fprintf(out, "%s%s", i ? ":" : "lowerdir=", fd_path(stack->folders[i], path));
	fputs(more, out);
	fclose(out);
	return mount("overlay", fd_path(target, path), "overlay", MS_NODEV, must(options));
}

/* Returns a read-only overlay, at @name in the stage. */
static int open_view(int stage, const char *name, const struct stack *stack)
{
	__autoclose int target = make_folder(stage, name, 0700);

	if (target < 0 || mount_overlay(target, stack, ""))
		return -1;
	return open_beneath(stage, name, FOLDER_FLAGS);
}

/* Without an upper layer, overlayfs wants two lower ones. */
static int open_on_floor(struct stack *stack, int stage)
{
	return stack_push(stack, make_folder(stage, IMAGE_FOLDER "-floor", 0755)) ?:
	       open_view(stage, IMAGE_FOLDER, stack);
}

int layers_open_stack(char *const *folders, int stage, struct pb_error *err)
{
	__autostack struct stack stack = {};
	int view;

	for (; *folders; folders++) {
		if (stack.count == IMAGE_LAYERS_MAX)
			return pb_fail(err, E2BIG, "the image has over %d layers", IMAGE_LAYERS_MAX);
		if (stack_push(&stack, open(*folders, FOLDER_FLAGS)))
			return pb_fail_errno(err, "cannot open the layer %s", *folders);
	}
	view = open_on_floor(&stack, stage);
	return view < 0 ? pb_fail_errno(err, "cannot put an overlay on the image") : view;
}

static int open_image(const struct layer *root, int stage)
{
	__autostack struct stack stack = {};
	int view = open_beneath(stage, IMAGE_FOLDER, FOLDER_FLAGS);

	if (view >= 0 || errno != ENOENT)
		return view;
	return push_image(&stack, root, stage, &host_ids) ?: open_on_floor(&stack, stage);
}

static const char *source_name(const struct layer *layer)
{
	return layer->source ?: layer->nr_lowers ? "the image" : "/";
}

int layer_open_source(const struct layer *layer, int stage, struct pb_error *err)
{
	int source = layer->source ? open_resolved(layer->source, FOLDER_FLAGS) :
				     open_image(layer, stage);

	return source < 0 ? pb_fail_errno(err, "cannot open %s", source_name(layer)) : source;
}

/*
 * Fills @stack with the layer's mask and what it covers, and opens the latter as @source, if
 * there is any.  The mask is on tmpfs, which Linux 6.1 cannot idmap, so it has the host's ids.
 */
static int stack_layer(struct stack *stack, const struct layer *layer, size_t index, int stage,
		       const struct ids *ids, int *source, struct pb_error *err)
{
	__autofree char *name = xasprintf(MASK_FOLDER_NAME, index);

	if (layer->source || layer->nr_lowers) {
		*source = layer_open_source(layer, stage, err);
		if (*source < 0)
			return *source;
	}
	if (stack_push(stack, mask_make(layer, stage, name, *source, ids, err)))
		return -err->code;
	if (layer->source ? stack_push(stack, open_mapped(*source, stage, ids)) :
			    push_image(stack, layer, stage, ids))
		return pb_fail_errno(err, "cannot use %s as a layer", source_name(layer));
	return 0;
}

/* overlayfs does its own work with the credentials that mounted it. */
static int mount_writable(int target, const struct stack *stack, int uppers, size_t index,
			  const struct ids *ids)
{
	char path[FD_PATH_SIZE];
	__autofree char *more = xasprintf(",upperdir=%1$s/upper-%2$zu,workdir=%1$s/work-%2$zu,%3$s",
					  fd_path(uppers, path), index, UPPER_OPTIONS);
	int ret = ids_act_as_root(ids) ?: mount_overlay(target, stack, more);

	ids_act_as_host(ids);
	return ret;
}

/**
 * struct mounting - what the layers of a sandbox share
 * @stage: where they go
 * @uppers: the folder of their changes
 * @mapped_uppers: the same, through @ids
 * @ids: the sandbox's
 * @stored_ids: those with which the changes are stored
 */
struct mounting {
	int stage;
	int uppers;
	int mapped_uppers;
	const struct ids *ids, *stored_ids;
};

static int mount_layer_overlay(const struct mounting *all, const struct layer *layer, size_t index,
			       const char *point, struct pb_error *err)
{
	__autofree char *upper_name = xasprintf("upper-%zu", index);
	__autofree char *work_name = xasprintf("work-%zu", index);
	__autoclose int source = -1, upper = -1, target = -1;
	__autostack struct stack stack = {};
	int ret = stack_layer(&stack, layer, index, all->stage, all->ids, &source, err);

	if (ret)
		return ret;
	/* Each name that is not cached is looked up in each layer, even an empty one. */
	if (!layer->nr_masks && source >= 0)
		stack_drop_top(&stack);
	upper = mask_make_twin(all->uppers, upper_name, source, all->stored_ids);
	if (upper < 0 || mkdirat(all->uppers, work_name, 0700))
		return pb_fail_errno(err, "cannot make an upper layer in the state folder");
	target = open_beneath(all->stage, point, O_PATH | O_DIRECTORY);
	if (target < 0)
		return pb_fail_errno(err, "cannot mount at %s", layer->path);
	if (mount_writable(target, &stack, all->mapped_uppers, index, all->ids))
		return pb_fail(err, errno, "cannot put an overlay on %s: %m; dmesg may say why",
			       source_name(layer));
	return 0;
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

static int mount_layer_bind(const struct mounting *all, const struct layer *layer,
			    const char *point, struct pb_error *err)
{
	__autoclose int source = open_resolved(layer->source, O_PATH), share = -1;

	if (source < 0 || bind_on(source, all->stage, point,
				  layer->kind == LAYER_FILE ? MOUNT_ATTR_RDONLY : 0, all->ids))
		return pb_fail_errno(err, "cannot mount %s at %s", layer->source, layer->path);
	share = open_beneath(all->stage, point, O_PATH);
	for (size_t i = 0; i < layer->nr_masks; i++) {
		if (cover(share, layer->masks[i].path, all->stage))
			return pb_fail_errno(err, "cannot hide %s in %s", layer->masks[i].path,
					     layer->source);
	}
	return 0;
}

static char *uppers_path(const char *session_folder)
{
	return path_join(session_folder, disk_exists(session_folder) ?
			 LAYERS_STAGE "/" DISK_FOLDER "/" LAYERS_FOLDER : LAYERS_FOLDER);
}

static int mount_layers(const struct mounting *all, const struct layout *layout,
			struct pb_error *err)
{
	int ret = 0;

	for (size_t i = 0; !ret && i < layout->count; i++) {
		const struct layer *layer = &layout->layers[i];
		__autofree char *point = path_join(LAYERS_ROOT, layer->path + 1);

		if (layer->kind == LAYER_OVERLAY)
			ret = mount_layer_overlay(all, layer, i, point, err);
		else
			ret = mount_layer_bind(all, layer, point, err);
	}
	return ret;
}

int layers_mount(const struct layout *layout, const char *session_folder, int stage,
		 const struct ids *ids, struct pb_error *err)
{
	__autofree char *path = uppers_path(session_folder);
	__autoclose int uppers = mkdir(path, 0700) ?: open(path, FOLDER_FLAGS);
	__autoclose int mapped = uppers < 0 ? -1 : open_mapped(uppers, stage, ids);

	if (mapped < 0)
		return pb_fail_errno(err, "cannot make %s", path);
	return mount_layers(&(struct mounting){ stage, uppers, mapped, ids, &host_ids }, layout, err);
}

/* Like a mask, these changes are stored with the ids that the host sees. */
int layers_mount_in_memory(const struct layout *layout, uint64_t size, int stage,
			   const struct ids *ids, struct pb_error *err)
{
	__autofree char *options = xasprintf("mode=700,size=%" PRIu64, size);
	__autoclose int point = make_folder(stage, LAYERS_FOLDER, 0700), uppers = -1;
	char path[FD_PATH_SIZE];

	if (point >= 0 && !mount("tmpfs", fd_path(point, path), "tmpfs", 0, options))
		uppers = open_beneath(stage, LAYERS_FOLDER, FOLDER_FLAGS);
	if (uppers < 0)
		return pb_fail_errno(err, "cannot mount a tmpfs for the changes");
	return mount_layers(&(struct mounting){ stage, uppers, uppers, ids, ids }, layout, err);
}

void layers_unmount(int stage)
{
	__autoclose int disk = is_mount_point(stage, DISK_FOLDER) ?
			       open_beneath(stage, DISK_FOLDER, FOLDER_FLAGS) : -1;
	char path[FD_PATH_SIZE];

	if (disk >= 0)
		disk_trim(disk);
	umount2(fd_path(stage, path), MNT_DETACH);
}

int layers_open_masked(const struct layout *layout, int stage, const char *path, int flags)
{
	const struct layer *layer = layout_owner(layout, path);
	__autofree char *mask = xasprintf(MASK_FOLDER_NAME, (size_t)(layer - layout->layers));
	__autofree char *inside = path_join(mask, path_below(path, layer->path));
	int file = open_beneath(stage, inside, flags);
	struct stat st;

	if (file >= 0 && (fstat(file, &st) || !S_ISREG(st.st_mode)))
		close_fd(&file);
	return file;
}

int layer_open_upper(size_t index, const char *session_folder, struct pb_error *err)
{
	__autofree char *uppers = uppers_path(session_folder);
	__autofree char *path = xasprintf("%s/upper-%zu", uppers, index);
	int upper = open(path, FOLDER_FLAGS);

	return upper < 0 ? pb_fail_errno(err, "cannot open %s", path) : upper;
}

int layer_open_base(const struct layout *layout, size_t index, int stage, struct pb_error *err)
{
	const struct layer *layer = &layout->layers[index];
	__autofree char *name = xasprintf("base-%zu", index);
	__autostack struct stack stack = {};
	__autoclose int source = -1;
	int base;

	if (stack_layer(&stack, layer, index, stage, &host_ids, &source, err))
		return pb_context(err, "cannot compare %s", layer->path);
	base = source < 0 ? open_beneath(stack.folders[0], "", FOLDER_FLAGS) :
			    open_view(stage, name, &stack);
	if (base < 0)
		return pb_fail_errno(err, "cannot put an overlay on %s", source_name(layer));
	return base;
}
