// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/mounts.h"

static int by_point(const void *a, const void *b)
{
	const struct mount_entry *left = a, *right = b;

	return strcmp(left->point, right->point);
}

int mounts_read(struct mount_table *table, struct pb_error *err)
{
	int ret = pb_mounts_read(table, "/proc/self", err);

	if (!ret && table->count)
		qsort(table->entries, table->count, sizeof(*table->entries), by_point);
	return ret;
}

const struct mount_entry *mounts_find(const struct mount_table *table, const char *path)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
	struct statx st;

	if (statx(AT_FDCWD, path, flags, STATX_MNT_ID, &st))
		return NULL;
	for (size_t i = 0; i < table->count; i++) {
		if (table->entries[i].id == st.stx_mnt_id)
			return &table->entries[i];
	}
	return NULL;
}

char *mounts_locate(const struct mount_table *table, const char *path)
{
	const struct mount_entry *mount = mounts_find(table, path);
	const char *rest = mount ? path_below(path, mount->point) : NULL;

	if (!rest)
		return NULL;
	return xasprintf("%s%s%s%s", mount->super, strcmp(mount->root, "/") ? mount->root : "",
			 *rest ? "/" : "", rest);
}

bool mount_is_virtual(const struct mount_entry *mount)
{
	static const char *const types[] = {
		"autofs", "binfmt_misc", "bpf", "cgroup", "cgroup2", "configfs", "debugfs",
		"devpts", "devtmpfs", "efivarfs", "fusectl", "hugetlbfs", "mqueue", "nfsd", "nsfs",
		"proc", "pstore", "rpc_pipefs", "securityfs", "selinuxfs", "sysfs", "tracefs",
	};

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (!strcmp(mount->type, types[i]))
			return true;
	}
	return false;
}
