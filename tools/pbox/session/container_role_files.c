// SPDX-License-Identifier: GPL-2.0
/*
 * A role's files: overlays of its own on the sandbox's lower layers, and the SUT's very mounts
 * of the shares.  Nothing is found by a path in the SUT's root, which the SUT can rearrange.
 */
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/layers.h"
#include "session/netns.h"
#include "session/oci.h"

/* Of a tool's memory, so that it is told of a full disk before it is killed. */
#define TOOL_FILES_SHARE	2

static bool is_shared(const struct config *config, const char *path)
{
	for (unsigned int i = 0; i < config->nr_shares; i++) {
		if (path_below(path, config->shares[i].path))
			return true;
	}
	return false;
}

static int open_in_stage(int stage, const char *path)
{
	__autofree char *point = path_join(LAYERS_ROOT, path + 1);

	return open_beneath(stage, point, O_PATH);
}

int workspace_keep(struct container *box, struct pb_error *err)
{
	box->workspace = must(calloc(box->layout.count, sizeof(*box->workspace)));
	for (size_t i = 0; i < box->layout.count; i++)
		box->workspace[i] = -1;
	for (size_t i = 1; i < box->layout.count; i++) {
		const char *path = box->layout.layers[i].path;

		if (!is_shared(box->session->config, path))
			continue;
		box->workspace[i] = open_in_stage(box->stage, path);
		if (box->workspace[i] < 0)
			return pb_fail_errno(err, "cannot open %s inside", path);
	}
	return 0;
}

void workspace_release(struct container *box)
{
	for (size_t i = 0; box->workspace && i < box->layout.count; i++)
		close_fd(&box->workspace[i]);
	free(box->workspace);
	box->workspace = NULL;
}

/* Beside the SUT's changes, and so within --disk.  Free it. */
static char *make_changes_folder(const struct role *role, struct pb_error *err)
{
	__autoclose int upper = layer_open_upper(0, role->box->session->record.path, err);
	__autofree char *path = NULL;
	char link[FD_PATH_SIZE], *resolved;

	if (upper < 0)
		return NULL;
	path = xasprintf("%s/../%s", fd_path(upper, link), pb_role_name(role->id));
	resolved = mkdir(path, 0700) ? NULL : realpath(path, NULL);
	if (!resolved)
		pb_fail_errno(err, "cannot make a folder for its changes");
	return resolved;
}

static int mount_own(const struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;
	__autofree struct layer *layers = must(calloc(box->layout.count, sizeof(*layers)));
	const struct sub_sandbox *sub = sub_sandbox_of(role);
	__autofree char *folder = NULL;
	struct layout own = box->layout;

	own.layers = layers;
	own.count = 0;
	for (size_t i = 0; i < box->layout.count; i++) {
		if (box->workspace[i] < 0)
			layers[own.count++] = box->layout.layers[i];
	}
	if (sub)
		return layers_mount_in_memory(&own, sub->budget.memory / TOOL_FILES_SHARE,
					      role->stage, &box->ids, err);
	folder = make_changes_folder(role, err);
	return folder ? layers_mount(&own, folder, role->stage, &box->ids, err) : -err->code;
}

/* With the mounts below it. */
static int graft(const struct role *role, int source, const char *path, uint64_t attributes,
		 struct pb_error *err)
{
	const unsigned int whole = AT_EMPTY_PATH | AT_RECURSIVE;
	__autoclose int tree = open_tree(source, "", whole | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	__autoclose int point = tree < 0 ? -1 : open_in_stage(role->stage, path);
	struct mount_attr attr = { .attr_set = attributes, .propagation = MS_PRIVATE };

	if (point < 0 || mount_setattr(tree, "", whole, &attr, sizeof(attr)) ||
	    move_mount(tree, "", point, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH))
		return pb_fail_errno(err, "cannot mount its %s", path);
	return 0;
}

static bool lies_in_other_share(const struct container *box, size_t index)
{
	for (size_t i = 0; i < index; i++) {
		if (box->workspace[i] >= 0 &&
		    path_below(box->layout.layers[index].path, box->layout.layers[i].path))
			return true;
	}
	return false;
}

static int mount_workspace(const struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;
	int ret = 0;

	for (size_t i = 0; !ret && i < box->layout.count; i++) {
		if (box->workspace[i] >= 0 && !lies_in_other_share(box, i))
			ret = graft(role, box->workspace[i], box->layout.layers[i].path, 0, err);
	}
	return ret;
}

/*
 * A container with users of its own cannot mount the network namespace's sysfs.  And the names
 * on a private network are kept in a file below the SUT's overlay, where the SUT cannot write.
 */
static int mount_network(const struct role *role, struct pb_error *err)
{
	const struct container *box = role->box;
	__autoclose int sys = box->ids.first ? open_in_stage(box->stage, "/sys") : -1;
	int ret = box->ids.first ? graft(role, sys, "/sys", 0, err) : 0;

	if (!ret && box->member.hosts >= 0)
		ret = graft(role, box->member.hosts, box->hosts_path, MOUNT_ATTR_RDONLY, err);
	return ret;
}

/* With users of its own, the container could not furnish a namespace that is the host's. */
static int make_own_network(struct sub_sandbox *sub, struct pb_error *err)
{
	__autoclose int sys = -1;

	if (!sub->role.box->ids.first)
		return 0;
	sys = open_in_stage(sub->role.stage, "/sys");
	if (sys < 0)
		return pb_fail_errno(err, "cannot open /sys inside");
	sub->netns = netns_make(sys, err);
	return sub->netns < 0 ? sub->netns : 0;
}

/* A tool's is a file system of its own, so that one unmount takes all of it away. */
static int make_stage(struct role *role, struct pb_error *err)
{
	const struct sub_sandbox *sub = sub_sandbox_of(role);
	const char *name = sub ? sub->name : pb_role_name(role->id);
	const struct container *box = role->box;

	role->oci.bundle = path_join(box->sut->oci.bundle, name);
	if (!mkdirat(box->stage, name, 0700) &&
	    (!sub || !mount("tmpfs", role->oci.bundle, "tmpfs", MS_NODEV, "mode=700")))
		role->stage = open_beneath(box->stage, name, FOLDER_FLAGS);
	if (role->stage < 0 || mkdirat(role->stage, LAYERS_ROOT, 0755))
		return pb_fail_errno(err, "cannot make %s", role->oci.bundle);
	return 0;
}

int role_mount_files(struct role *role, struct pb_error *err)
{
	struct sub_sandbox *sub = sub_sandbox_of(role);
	int ret = make_stage(role, err) ?: mount_own(role, err) ?: mount_workspace(role, err) ?:
		  (sub && !sub->budget.net ? make_own_network(sub, err) : mount_network(role, err));

	if (ret)
		return ret;
	role->root = open_in_stage(role->stage, "/");
	return role->root < 0 ? pb_fail_errno(err, "cannot open its root") : 0;
}

static void add_mount(struct role_mounts *mounts, const char *path, enum pbox_file_class class)
{
	mounts->all[mounts->count++] = (struct pb_mount){ -1, class, path };
}

void role_mounts_list(const struct role *role, struct role_mounts *mounts)
{
	const struct layout *layout = &role->box->layout;

	mounts->count = 0;
	for (const struct layer *it = layout->layers; it < layout->layers + layout->count; it++) {
		if (it->kind != LAYER_FILE)
			add_mount(mounts, it->path, it->kind == LAYER_OVERLAY ?
				  PBOX_FILE_REDIRECTED : PBOX_FILE_PASSTHROUGH);
	}
	for (const char *const *path = oci_scratch_mounts; *path; path++)
		add_mount(mounts, *path, PBOX_FILE_SCRATCH);
	mounts->inside = mounts->count;
}

static int open_mount(const struct role *role, const char *path)
{
	const struct container *box = role->box;
	int shared = box->workspace[layout_owner(&box->layout, path) - box->layout.layers];

	return shared < 0 ? open_beneath(role->root, path + 1, O_PATH) :
			    fcntl(shared, F_DUPFD_CLOEXEC, 0);
}

int role_mounts_open(const struct role *role, struct role_mounts *mounts, struct pb_error *err)
{
	role_mounts_list(role, mounts);
	for (struct pb_mount *mount = mounts->all; mount < mounts->all + mounts->inside; mount++) {
		mount->fd = open_mount(role, mount->path);
		if (mount->fd < 0)
			return pb_fail_errno(err, "cannot open %s inside", mount->path);
	}
	if (role->box->runtime.kind != RUNTIME_CRUN) {
		add_mount(mounts, "/" ROLE_RUNTIME_FOLDER, PBOX_FILE_SCRATCH);
		mounts->all[mounts->inside].fd = open_beneath(role->stage, ROLE_RUNTIME_FOLDER, O_PATH);
	}
	return 0;
}

void role_mounts_close(struct role_mounts *mounts)
{
	for (unsigned int i = 0; i < mounts->count; i++)
		close_fd(&mounts->all[i].fd);
}
