// SPDX-License-Identifier: GPL-2.0
/* The names in sysfs that are not there for a sandbox. */
#include <linux/fs.h>
#include <linux/glob.h>
#include <linux/magic.h>

#include "../hook.h"
#include "../sandbox.h"
#include "appearance.h"

/* Patterns for a name and its folder's.  Neither changes with the place of a mount. */
static const struct hidden {
	const char *name;
	const char *folder;
} hidden[] = {
	{ KBUILD_MODNAME, "*" },
	/* It has the path of the file that a loop device is on. */
	{ "loop", "loop[0-9]*" },
	/* The host's energy counters and sensors, of which a virtual server has none. */
	{ "hwmon[0-9]*", "*" },
	{ "thermal_zone[0-9]*", "*" },
	{ "thermal_throttle", "*" },
	{ "iio:device[0-9]*", "*" },
	{ "*", "powercap" },
	{ "*", "power_supply" },
};

static bool is_hidden(const struct dentry *folder, const char *name)
{
	const struct hidden *entry;

	if (name[0] == '.')
		return false;
	for (entry = hidden; entry < hidden + ARRAY_SIZE(hidden); entry++)
		if (glob_match(entry->name, name) && glob_match(entry->folder, folder->d_name.name))
			return true;
	return false;
}

/* An error, unlike a negative dentry, is not cached for the host to find. */
int pbox_check_sysfs_name(const struct dentry *dentry)
{
	return is_hidden(READ_ONCE(dentry->d_parent), dentry->d_name.name) ? -ENOENT : 0;
}

/* The guard's hook on kernfs_dop_revalidate() asks for the names that are cached. */
PBOX_CHECK(3, struct dentry *, kernfs_iop_lookup, struct inode *, folder, struct dentry *, dentry,
	   unsigned int, flags)
{
	return folder->i_sb->s_magic == SYSFS_MAGIC ? pbox_check_sysfs_name(dentry) : 0;
}

struct listing {
	struct dir_context context;
	struct dir_context *callers;
	const struct dentry *folder;
};

/* kernfs ends each name with a NUL. */
static bool list_name(struct dir_context *context, const char *name, int len, loff_t pos, u64 ino,
		      unsigned int type)
{
	struct listing *listing = container_of(context, struct listing, context);

	listing->callers->pos = pos;
	return is_hidden(listing->folder, name) || dir_emit(listing->callers, name, len, ino, type);
}

PBOX_CHECK(2, int, kernfs_fop_readdir, struct file *, file, struct dir_context *, context)
{
	return file_inode(file)->i_sb->s_magic == SYSFS_MAGIC ? PBOX_DIVERT : 0;
}

PBOX_WRAP(2, int, kernfs_fop_readdir, struct file *, file, struct dir_context *, context)
{
	struct listing listing = {
		.context = { .actor = list_name, .pos = context->pos },
		.callers = context,
		.folder = file_dentry(file),
	};
	int err = pbox_real(kernfs_fop_readdir)(file, &listing.context);

	context->pos = listing.context.pos;
	return err;
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(kernfs_iop_lookup),
	PBOX_FILTERED(kernfs_fop_readdir),
};

int __init pbox_sysfs_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
