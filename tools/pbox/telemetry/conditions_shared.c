// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/conditions_shared.h"

int shared_open(const char *path, struct pb_error *err)
{
	struct stat st;
	int folder;

	if (mkdir(path, 0700) && errno != EEXIST)
		return pb_fail_errno(err, "cannot make %s", path);
	folder = open(path, FOLDER_FLAGS | O_NOFOLLOW);
	if (folder < 0)
		return pb_fail_errno(err, "cannot open %s", path);
	/* What is read there goes into evidence. */
	if (!fstat(folder, &st) && st.st_uid == geteuid() && !(st.st_mode & 077))
		return folder;
	close(folder);
	return pb_fail(err, EPERM, "%s is open to other users; remove it", path);
}

int shared_lock_file(int folder, const char *name, struct pb_error *err)
{
	int fd = openat(folder, name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? pb_fail_errno(err, "cannot open the shared %s", name) : fd;
}

bool shared_read(int folder, const char *name, void *data, size_t size)
{
	int fd __autoclose = openat(folder, name, O_RDONLY | O_CLOEXEC);
	size_t len = 0;
	char *bytes __autofree = fd < 0 ? NULL : read_all(fd, size, &len);

	if (!bytes || len != size)
		return false;
	memcpy(data, bytes, size);
	return true;
}

int shared_write(int folder, const char *name, const void *data, size_t size,
		 struct pb_error *err)
{
	char *draft __autofree = xasprintf("%s.new", name);
	int fd __autoclose = openat(folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd >= 0)
		errno = ENOSPC;		/* what a short write means */
	if (fd < 0 || write(fd, data, size) != (ssize_t)size ||
	    renameat(folder, draft, folder, name))
		return pb_fail_errno(err, "cannot write the shared %s", name);
	return 0;
}
