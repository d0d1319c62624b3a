// SPDX-License-Identifier: GPL-2.0
/* Making a guest's disks.  Each is filled from a tree of mounts in the stage. */
#include <string.h>
#include <sys/file.h>
#include <sys/mount.h>

#include "changes/node.h"
#include "image/name.h"
#include "image/store.h"
#include "session/alloc.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/harness.h"
#include "session/layers.h"
#include "session/state.h"
#include "tool/wasi_kit.h"
#include "vm/files.h"

#define LOCK_STEP	(50 * MSEC)

/**
 * struct shared_disk - one that sessions share, from the store's cache
 * @label: its own
 * @file: its name in VM_FOLDER
 * @key: names its contents
 * @tree: those, open
 * @lock: a folder that is locked while it is made
 */
struct shared_disk {
	const char *label, *file, *key;
	int tree;
	const char *lock;
};

static void add_disk(struct vm *vm, const char *file, bool writable)
{
	vm->machine.disks[vm->machine.nr_disks++] = (struct vm_disk){ file, writable };
}

/* Opens @path below @top, and makes what is missing of it; its last part is a folder. */
static int make_point(int top, const char *path)
{
	__autofree char *copy = xstrdup(path);
	int dir = open_beneath(top, "", O_PATH);

	for (char *rest = copy; dir >= 0 && rest;) {
		const char *name = strsep(&rest, "/");
		__autoclose int parent = dir;

		dir = open_beneath(parent, name, O_PATH);
		if (dir < 0 && errno == ENOENT && !mkdirat(parent, name, 0755))
			dir = open_beneath(parent, name, O_PATH);
	}
	return dir;
}

/* mke2fs goes by paths, so a symlink that took a file's place meanwhile would lead it outside. */
static int show_at(int source, int top, const char *path)
{
	struct mount_attr attr = {
		.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSYMFOLLOW,
		.propagation = MS_PRIVATE,
	};
	__autoclose int tree = open_tree(source, "",
					 AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	__autoclose int point = tree < 0 ? -1 : make_point(top, path);

	if (point < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)))
		return -1;
	return move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH);
}

/* From the stage's folder that has the disk's @label for a name. */
static int fill(struct vm *vm, const char *label, const char *path, struct pb_error *err)
{
	__autofree char *source = xasprintf("%s/" LAYERS_STAGE "/%s", vm->session->record.path,
					    label);

	return disk_fill(vm->session->loop, vm->files->mkfs, path, label, source, err);
}

static int make_cached(struct vm *vm, const struct shared_disk *disk, const char *cached,
		       struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	__autofree char *point = path_join(disk->label, DISK_TREE), *folder = NULL, *path = NULL;
	__autoclose int draft = -1;
	int ret;

	if (store_open(&store, 0, err))
		return -err->code;
	if (show_at(disk->tree, vm->files->stage, point))
		return pb_fail_errno(err, "cannot mount its files");
	draft = store_draft(&store, &folder, err);
	if (draft < 0)
		return draft;
	/* mke2fs has synced the file by the time that it ends. */
	path = path_join(folder, "disk");
	ret = fill(vm, disk->label, path, err);
	if (!ret && rename(path, cached))
		ret = pb_fail_errno(err, "cannot make %s", cached);
	remove_tree(AT_FDCWD, folder);
	return ret;
}

/* By paths, since vm->dir is of the mounts that were left.  The store may be a mount apart. */
static int take_cached(struct vm *vm, const char *cached, const char *file)
{
	__autonode struct node from = NODE_INIT, copy = NODE_INIT;
	__autofree char *path = path_join(vm->path, file);

	if (!link(cached, path))
		return 0;
	if (errno != EXDEV)
		return -1;
	from.fd = open(cached, O_PATH | O_CLOEXEC);
	if (from.fd < 0 || fstat(from.fd, &from.st) || node_copy(&from, vm->dir, file, &copy))
		return -1;
	return fchmodat(vm->dir, file, 0444, 0);
}

/* Of many sessions that start at once, one makes the disk. */
static int lock_folder(struct vm *vm, const char *path, struct pb_error *err)
{
	int lock = open(path, FOLDER_FLAGS);

	while (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB)) {
		if (errno == EWOULDBLOCK && vm->session->loop->signals)
			errno = EINTR;
		if (errno != EWOULDBLOCK)
			close_fd(&lock);
		else
			loop_wait(vm->session->loop, LOCK_STEP);
	}
	return lock < 0 ? pb_fail_errno(err, "cannot wait for it") : lock;
}

static int add_shared(struct vm *vm, const struct shared_disk *disk, struct pb_error *err)
{
	__autofree char *folder = NULL, *cached = NULL;
	__autoclose int lock = -1;

	if (state_make(STATE_IMAGES "/" STORE_DISKS, &folder, err))
		return -err->code;
	cached = xasprintf("%s/%s.%d", folder, disk->key, DISK_FORMAT);
	while (take_cached(vm, cached, disk->file)) {
		if (errno != ENOENT || (lock >= 0 && !access(cached, F_OK)))
			return pb_fail_errno(err, "cannot use %s", cached);
		if (lock < 0)
			lock = lock_folder(vm, disk->lock, err);
		else if (make_cached(vm, disk, cached, err))
			return -err->code;
		if (lock < 0)
			return lock;
	}
	add_disk(vm, disk->file, false);
	return 0;
}

int disks_add_image(struct vm *vm, struct pb_error *err)
{
	const struct vm_files *files = vm->files;
	__autoclose int view = layer_open_source(files->layout.layers, files->stage, err);
	const struct shared_disk disk = {
		.label = DISK_IMAGE,
		.file = DISK_IMAGE ".img",
		.key = image_digest_hex(files->image.digest),
		.tree = view,
		.lock = files->image.layers[0],
	};

	return view < 0 || add_shared(vm, &disk, err) ? pb_context(err, "the image's disk") : 0;
}

static int add_wasi(struct vm *vm, const struct wasi_kit *kit, struct pb_error *err)
{
	__autoclose int folder = open(kit->folder, FOLDER_FLAGS);
	__autofree char *key = xasprintf("wasi-%s", kit->sha256);
	const struct shared_disk disk = { DISK_WASI, DISK_WASI ".img", key, folder, kit->folder };

	return folder < 0 ? pb_fail_errno(err, "cannot open %s", kit->folder) :
			    add_shared(vm, &disk, err);
}

/* No disk can be added later.  Why the host has no runtime is said to the tool that needs one. */
int disks_add_wasi(struct vm *vm, struct pb_error *err)
{
	if (wasi_kit_open(&vm->session->wasi, err))
		return 0;
	if (add_wasi(vm, vm->session->wasi, err))
		return pb_context(err, "the WASI runtime's disk");
	return 0;
}

/* A layer goes over its mount point, so what that hides from a container is on no disk either. */
static int show_layer(struct vm_files *files, size_t index, int views, struct pb_error *err)
{
	const struct layer *layer = &files->layout.layers[index];
	__autofree char *point = xasprintf(DISK_DATA "/" DISK_TREE "%s", layer->path);
	__autoclose int source = -1;

	if (layer->kind == LAYER_FILE) {
		source = open_resolved(layer->source, O_PATH);
	} else {
		source = layer_open_base(&files->layout, index, views, err);
		if (source < 0)
			return source;
	}
	if (source < 0 || show_at(source, files->stage, point))
		return pb_fail_errno(err, "cannot mount %s", layer->source);
	return 0;
}

static int gather_data(struct vm *vm, struct pb_error *err)
{
	struct vm_files *files = vm->files;
	__autoclose int views = make_point(files->stage, DISK_DATA "-views"), harness = -1;

	if (views < 0)
		return pb_fail_errno(err, "cannot make a folder in the stage");
	for (size_t i = 1; i < files->layout.count; i++) {
		if (show_layer(files, i, views, err))
			return -err->code;
	}
	if (!vm->session->harness)
		return 0;
	harness = make_point(files->stage, DISK_DATA "/" DISK_HARNESS);
	return harness < 0 ? pb_fail_errno(err, "cannot make a folder in the stage") :
			     harness_write(vm->session, harness, err);
}

int disks_add_data(struct vm *vm, struct pb_error *err)
{
	__autofree char *path = path_join(vm->path, DISK_DATA ".img");

	if (vm->files->layout.count == 1 && !vm->session->harness)
		return 0;
	if (gather_data(vm, err) || fill(vm, DISK_DATA, path, err))
		return pb_context(err, "the disk of the shares and --harness");
	add_disk(vm, DISK_DATA ".img", false);
	return 0;
}

int disks_add_changes(struct vm *vm, struct pb_error *err)
{
	const uint64_t wanted = vm->session->config->disk;
	const struct disk_order order = {
		.size = disks_changes_size(vm),
		.needed = wanted,
		.label = DISK_CHANGES,
	};
	__autofree char *path = path_join(vm->path, DISK_CHANGES ".img");

	if (disk_make(vm->session->loop, vm->files->mkfs, path, &order, err))
		return pb_context(err, "%s", wanted ? "--disk" : "the disk for changes");
	add_disk(vm, DISK_CHANGES ".img", true);
	return 0;
}

void disks_remove(struct vm *vm)
{
	while (vm->machine.nr_disks)
		unlinkat(vm->dir, vm->machine.disks[--vm->machine.nr_disks].file, 0);
}
