// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "copy/side.h"
#include "session/alloc.h"
#include "session/fs.h"

#define CONFIGFS_MAGIC	0x62656570
#define FUSECTL_MAGIC	0x65735543
#define MQUEUE_MAGIC	0x19800202

/* Of each end of a long path, so that the reason still fits in the error. */
#define SHOWN_MAX	300

int side_open(const struct side *side, const char *path, int flags)
{
	if (side->root < 0)
		return open(path, O_PATH | O_CLOEXEC | flags);
	return open_in_root(side->root, path, O_PATH | flags);
}

int side_fail(const struct side *side, const char *verb, const char *below, int code,
	      const char *reason, struct pb_error *err)
{
	__autofree char *path = NULL;
	size_t len = strlen(side->path);

	while (*below && len && side->path[len - 1] == '/')
		len--;
	path = xasprintf("%s%.*s%s", side->label, (int)len, side->path, below);
	reason = reason ?: strerror(code);

	len = strlen(path);
	if (len <= 2 * SHOWN_MAX)
		return pb_fail(err, code, "cannot %s %s: %s", verb, path, reason);
	return pb_fail(err, code, "cannot %s %.*s...%s: %s", verb, SHOWN_MAX, path,
		       path + len - SHOWN_MAX, reason);
}

bool is_kernel_file(int fd)
{
	static const unsigned long types[] = {
		BINFMTFS_MAGIC, BPF_FS_MAGIC, CGROUP2_SUPER_MAGIC, CGROUP_SUPER_MAGIC,
		CONFIGFS_MAGIC, DEBUGFS_MAGIC, DEVPTS_SUPER_MAGIC, EFIVARFS_MAGIC, FUSECTL_MAGIC,
		MQUEUE_MAGIC, NSFS_MAGIC, PROC_SUPER_MAGIC, PSTOREFS_MAGIC, RDTGROUP_SUPER_MAGIC,
		SECURITYFS_MAGIC, SELINUX_MAGIC, SYSFS_MAGIC, TRACEFS_MAGIC,
	};
	struct statfs fs;

	if (fstatfs(fd, &fs))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if ((unsigned long)fs.f_type == types[i])
			return true;
	}
	return false;
}
