// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/mounts.h"

#define MOUNTINFO_SIZE_MAX	(64 << 20)

static const char *unescape(char *field)
{
	char *out = field;

	for (const char *in = field; *in; in++) {
		if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
			*out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
			in += 3;
		} else {
			*out++ = *in;
		}
	}
	*out = '\0';
	return field;
}

static bool parse_line(char *line, struct host_mount *mount)
{
	char *fields[5], *type;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = strsep(&line, " ");
	type = line ? strstr(line, " - ") : NULL;
	if (!type)
		return false;
	type += 3;
	mount->id = strtoull(fields[0], NULL, 10);
	mount->device = fields[2];
	mount->root = unescape(fields[3]);
	mount->path = unescape(fields[4]);
	mount->type = strsep(&type, " ");
	return true;
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct host_mount *)a)->path, ((const struct host_mount *)b)->path);
}

void mounts_parse(struct mount_table *table, char *text)
{
	*table = (struct mount_table){ .text = text };
	for (char *line; (line = strsep(&text, "\n"));) {
		table->mounts = xgrow(table->mounts, table->count, sizeof(*table->mounts));
		table->count += parse_line(line, &table->mounts[table->count]);
	}
	if (table->count)
		qsort(table->mounts, table->count, sizeof(*table->mounts), by_path);
}

int mounts_read(struct mount_table *table, struct pb_error *err)
{
	char *text = read_file(AT_FDCWD, "/proc/self/mountinfo", MOUNTINFO_SIZE_MAX);

	if (!text)
		return pb_fail_errno(err, "cannot read /proc/self/mountinfo");
	mounts_parse(table, text);
	return 0;
}

void mounts_free(struct mount_table *table)
{
	free(table->mounts);
	free(table->text);
}

const struct host_mount *mounts_find(const struct mount_table *table, const char *path)
{
	int flags = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
	struct statx st;

	if (statx(AT_FDCWD, path, flags, STATX_MNT_ID, &st))
		return NULL;
	for (size_t i = 0; i < table->count; i++) {
		if (table->mounts[i].id == st.stx_mnt_id)
			return &table->mounts[i];
	}
	return NULL;
}

char *mounts_locate(const struct mount_table *table, const char *path)
{
	const struct host_mount *mount = mounts_find(table, path);
	const char *rest = mount ? path_below(path, mount->path) : NULL;

	if (!rest)
		return NULL;
	return xasprintf("%s%s%s%s", mount->device, strcmp(mount->root, "/") ? mount->root : "",
			 *rest ? "/" : "", rest);
}

bool mount_is_virtual(const struct host_mount *mount)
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
