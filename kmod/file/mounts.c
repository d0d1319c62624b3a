// SPDX-License-Identifier: GPL-2.0
/* A sandbox's writable places, and the classifier. */
#include <linux/file.h>
#include <linux/ipc_namespace.h>
#include <linux/magic.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "../sandbox.h"
#include "internal.h"

/* File systems that hold nothing but what their mounter put there. */
static const char *const scratch_types[] = { "tmpfs", "ramfs", "devpts", "mqueue", "proc" };

/* File systems in which a write is an order to the kernel. */
static const char *const control_types[] = {
	"autofs", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "cpuset", "debugfs",
	"devpts", "devtmpfs", "efivarfs", "fusectl", "nfsd", "proc", "pstore", "resctrl",
	"securityfs", "selinuxfs", "sysfs", "tracefs",
};

/* Stands for every file system that the role made. */
static const struct pbox_mount own_scratch = { .class = PBOX_FILE_SCRATCH };

/* A share has the superblock of a host disk, so there the subtree decides. */
const struct pbox_mount *pbox_mount_of(const struct pbox_role *role, struct dentry *dentry)
{
	const struct ipc_namespace *ipc = role->namespaces.ipc;
	const struct pbox_mounts *mounts = role->mounts;
	const struct pbox_mount *mount;

	for_each_mount_near(mount, mounts, dentry->d_sb)
		if (mount->super == dentry->d_sb &&
		    (mount->class != PBOX_FILE_PASSTHROUGH || is_subdir(dentry, mount->root.dentry)))
			return mount;

	if (pbox_has_mark(mounts, dentry->d_sb) || (ipc && ipc->mq_mnt->mnt_sb == dentry->d_sb))
		return &own_scratch;
	return NULL;
}

enum pbox_file_class pbox_classify(const struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	const struct pbox_mount *mount;
	enum pbox_file_class class;

	/* Pipes, sockets, memfds and other files with no name.  A message queue has one. */
	if (mnt->mnt_flags & MNT_INTERNAL && mnt->mnt_sb->s_magic != MQUEUE_MAGIC)
		return PBOX_FILE_SCRATCH;
	if (pbox_is_upper_layer(mnt))
		return PBOX_FILE_REDIRECTED;

	preempt_disable();
	mount = pbox_mount_of(pbox_role_of(sb, current), mnt->mnt_root);
	class = mount ? mount->class : PBOX_FILE_DENIED;
	preempt_enable();
	return class;
}

bool pbox_is_on_host(const struct pbox_sandbox *sb, const struct vfsmount *mnt)
{
	enum pbox_file_class class = pbox_classify(sb, mnt);

	return class == PBOX_FILE_DENIED || class == PBOX_FILE_PASSTHROUGH;
}

static int check_type(const struct pbox_mount *mount, struct netlink_ext_ack *extack)
{
	const struct super_block *super = mount->root.dentry->d_sb;
	const char *type = super->s_type->name;

	switch (mount->class) {
	case PBOX_FILE_REDIRECTED:
		if (super->s_magic == OVERLAYFS_SUPER_MAGIC)
			return 0;
		NL_SET_ERR_MSG(extack, "a mount for redirected writes is not an overlay");
		break;
	case PBOX_FILE_SCRATCH:
		if (match_string(scratch_types, ARRAY_SIZE(scratch_types), type) >= 0)
			return 0;
		NL_SET_ERR_MSG(extack, "a scratch mount is not tmpfs, ramfs, devpts, mqueue or proc");
		break;
	default:
		if (match_string(control_types, ARRAY_SIZE(control_types), type) < 0)
			return 0;
		NL_SET_ERR_MSG(extack, "a writable share is on a file system that controls the kernel");
	}
	return -EINVAL;
}

static int take_mount(struct pbox_mount *mount, const struct pbox_mount_config *config,
		      struct netlink_ext_ack *extack)
{
	size_t len = strlen(config->path);
	struct file *file;

	if (config->path[0] != '/') {
		NL_SET_ERR_MSG(extack, "the path of a mount is not absolute");
		return -EINVAL;
	}
	while (len && config->path[len - 1] == '/')
		len--;
	mount->path = kstrndup(config->path, len, GFP_KERNEL_ACCOUNT);
	if (!mount->path)
		return -ENOMEM;

	file = fget_raw(config->fd);
	if (!file) {
		NL_SET_ERR_MSG(extack, "the descriptor of a mount is not open");
		return -EBADF;
	}
	mount->class = config->class;
	mount->root = file->f_path;
	path_get(&mount->root);
	fput(file);

	if (mount->root.dentry != mount->root.mnt->mnt_root) {
		NL_SET_ERR_MSG(extack, "the descriptor of a mount is not of its root");
		return -EINVAL;
	}
	return check_type(mount, extack);
}

static void hash_mount(struct pbox_mounts *mounts, struct pbox_mount *mount)
{
	struct pbox_mount **link;

	mount->super = mount->root.dentry->d_sb;
	link = &mounts->by_super[hash_ptr(mount->super, MOUNT_HASH_BITS)];
	while (*link)
		link = &(*link)->next;
	*link = mount;
}

static int take_mounts(struct pbox_mounts *mounts, const struct pbox_mount_config *configs,
		       struct netlink_ext_ack *extack)
{
	unsigned int i;
	int err;

	for (i = 0; i < mounts->count; i++) {
		struct pbox_mount *mount = &mounts->all[i];

		err = take_mount(mount, &configs[i], extack);
		if (err)
			return err;
		hash_mount(mounts, mount);
		if (!mount->path[0] && mount->class == PBOX_FILE_REDIRECTED)
			mounts->root = mount;
	}

	if (!mounts->root) {
		NL_SET_ERR_MSG(extack, "the sandbox needs an overlay at /");
		return -EINVAL;
	}
	return 0;
}

struct pbox_mounts *pbox_mounts_create(const struct pbox_mount_config *configs, unsigned int count,
				       struct netlink_ext_ack *extack)
{
	struct pbox_mounts *mounts = kzalloc(struct_size(mounts, all, count), GFP_KERNEL_ACCOUNT);
	int err;

	if (!mounts)
		return ERR_PTR(-ENOMEM);
	uuid_gen(&mounts->super_mark);
	mounts->inode_mark = get_random_u32() | 1;
	mounts->count = count;
	err = take_mounts(mounts, configs, extack);
	if (err) {
		pbox_mounts_free(mounts);
		return ERR_PTR(err);
	}
	return mounts;
}

void pbox_mounts_free(struct pbox_mounts *mounts)
{
	unsigned int i;

	for (i = 0; mounts && i < mounts->count; i++) {
		path_put(&mounts->all[i].root);
		kfree(mounts->all[i].path);
	}
	kfree(mounts);
}

bool pbox_mounts_have_root(const struct pbox_mounts *mounts, const struct pbox_mounts *other)
{
	unsigned int i;

	for (i = 0; i < mounts->count; i++)
		if (mounts->all[i].root.dentry->d_sb == other->root->root.dentry->d_sb)
			return true;
	return false;
}

struct pbox_files *pbox_files_create(void)
{
	struct pbox_files *files = kzalloc(sizeof(*files), GFP_KERNEL_ACCOUNT);
	int err;

	if (!files)
		return ERR_PTR(-ENOMEM);
	err = pbox_reported_init(&files->reported);
	if (err) {
		kfree(files);
		return ERR_PTR(err);
	}
	return files;
}

void pbox_files_free(struct pbox_files *files)
{
	if (files)
		pbox_reported_free(&files->reported);
	kfree(files);
}

int __init pbox_file_init(void)
{
	return pbox_enforce_init() ?: pbox_use_init() ?: pbox_changes_init() ?: pbox_own_init() ?:
	       pbox_mounting_init() ?: pbox_descriptors_init() ?: pbox_devices_init() ?:
	       pbox_indirect_init() ?: pbox_ipc_init();
}
