// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/scratch.h"

/* Whether the open @folder is still the one at @path. */
static bool is_at(int folder, const char *path)
{
	struct stat held, named;

	return !fstat(folder, &held) && !lstat(path, &named) && held.st_ino == named.st_ino;
}

int scratch_make(const char *parent, const char *prefix, char **path, struct pb_error *err)
{
	/* Until it is locked, a sweep may take it for a leftover. */
	for (;;) {
		int folder;

		*path = xasprintf("%s/%sXXXXXX", parent, prefix);
		if (!mkdtemp(*path))
			return pb_fail_errno(err, "cannot make a folder in %s", parent);
		folder = open(*path, FOLDER_FLAGS | O_NOFOLLOW);
		if (folder < 0 ? errno != ENOENT : flock(folder, LOCK_EX)) {
			close_fd(&folder);
			return pb_fail_errno(err, "cannot lock %s", *path);
		}
		if (folder >= 0 && is_at(folder, *path))
			return folder;
		close_fd(&folder);
		free(*path);
	}
}

int scratch_sweep(const char *parent, const char *prefix, const char *kind, leftover_fn report,
		  void *arg, struct pb_error *err)
{
	__autoclosedir DIR *listing = opendir(parent);
	struct dirent *entry;

	while (listing && (entry = next_entry(listing))) {
		__autofree char *path = path_join(parent, entry->d_name);
		__autoclose int folder = -1;
		int ret = 0;

		if (!strncmp(entry->d_name, prefix, strlen(prefix)))
			folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);
		if (folder < 0 || flock(folder, LOCK_EX | LOCK_NB) || !is_at(folder, path))
			continue;
		if (remove_tree(AT_FDCWD, path))
			ret = pb_fail_errno(err, "cannot remove %s", path);
		if (report)
			report(kind, path, ret ? err : NULL, arg);
	}
	return errno && errno != ENOENT ? pb_fail_errno(err, "cannot list %s", parent) : 0;
}
