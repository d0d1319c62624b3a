// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "session/alloc.h"
#include "session/fs.h"

#define REMOVE_DEPTH_MAX	32
#define RESOLVE_TRIES		64
#define SYSTEM_PATH		"/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

const char *path_below(const char *path, const char *folder)
{
	size_t len = strcmp(folder, "/") ? strlen(folder) : 0;

	if (strncmp(path, folder, len) != 0 || (path[len] && path[len] != '/'))
		return NULL;
	return path[len] ? path + len + 1 : path + len;
}

char *path_join(const char *folder, const char *rest)
{
	bool slash = *rest && *folder && strcmp(folder, "/") != 0;

	return xasprintf("%s%s%s", folder, slash ? "/" : "", rest);
}

char *path_absolute(const char *path)
{
	__autofree char *here = *path == '/' ? xstrdup("") : getcwd(NULL, 0);

	return here ? path_join(here, path) : NULL;
}

char *path_clean(const char *path)
{
	char *clean = xasprintf("/%s", path), *end = clean;

	for (size_t len; *path; path += len) {
		path += strspn(path, "/");
		len = strcspn(path, "/");
		if (len == 2 && !strncmp(path, "..", 2)) {
			free(clean);
			errno = EINVAL;
			return NULL;
		}
		if (len > 1 || (len && *path != '.')) {
			*end++ = '/';
			end = mempcpy(end, path, len);
		}
	}
	end[end == clean] = '\0';
	return clean;
}

const char *fd_path(int fd, char buf[FD_PATH_SIZE])
{
	snprintf(buf, FD_PATH_SIZE, "/proc/self/fd/%d", fd);
	return buf;
}

static int open_how(int dir, const char *path, int flags, unsigned int resolve)
{
	struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = resolve };
	int fd, tries = RESOLVE_TRIES;

	/* A rename or a mount anywhere on the host makes ".." give EAGAIN. */
	do {
		fd = (int)syscall(SYS_openat2, dir, *path ? path : ".", &how, sizeof(how));
	} while (fd < 0 && errno == EAGAIN && --tries);
	return fd;
}

int open_beneath(int dir, const char *path, int flags)
{
	return open_how(dir, path, flags, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int open_in_root(int root, const char *path, int flags)
{
	return open_how(root, path, flags, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int open_within(int dir, const char *path, int flags)
{
	return open_how(dir, path, flags, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
}

int open_resolved(const char *path, int flags)
{
	return open_how(AT_FDCWD, path, flags, RESOLVE_NO_SYMLINKS);
}

char *read_all(int fd, size_t max, size_t *len)
{
	size_t size = 4096, used = 0;
	char *text = must(malloc(size));
	ssize_t got;

	while ((got = read(fd, text + used, size - used - 1)) > 0) {
		used += got;
		if (used > max) {
			errno = EFBIG;
			break;
		}
		if (used == size - 1) {
			size *= 2;
			text = must(realloc(text, size));
		}
	}
	if (got) {
		free(text);
		return NULL;
	}
	text[used] = '\0';
	if (len)
		*len = used;
	return text;
}

char *read_file(int dir, const char *path, size_t max)
{
	__autoclose int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : read_all(fd, max, NULL);
}

int write_file(int dir, const char *path, const char *text)
{
	__autoclose int fd = openat(dir, path, O_WRONLY | O_TRUNC | O_NOFOLLOW | O_CLOEXEC);
	size_t left = strlen(text);

	/* Not O_CREAT at once: in /proc and /sys that turns ENOENT into EACCES. */
	if (fd < 0 && errno == ENOENT) {
		fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
		if (fd < 0 && errno == EACCES)
			errno = ENOENT;
	}
	if (fd < 0)
		return -1;
	for (ssize_t put; left; text += put, left -= put) {
		put = write(fd, text, left);
		if (put < 0)
			return -1;
	}
	return 0;
}

/*
 * A folder that lies too deep is moved up into @top for a later pass, so that
 * neither the stack nor the descriptors grow with the tree.
 */
static int empty_folder(int top, int dir, const char *name, unsigned int depth)
{
	__autoclosedir DIR *listing = open_listing(dir, name);
	struct dirent *entry;

	if (!listing)
		return -1;
	while ((entry = next_entry(listing))) {
		int fd = dirfd(listing);
		char moved[32];

		if (!unlinkat(fd, entry->d_name, 0) || errno == ENOENT)
			continue;
		if (errno != EISDIR)
			return -1;
		if (depth == REMOVE_DEPTH_MAX) {
			snprintf(moved, sizeof(moved), ".deep-%llx",
				 (unsigned long long)entry->d_ino);
			if (renameat(fd, entry->d_name, top, moved))
				return -1;
		} else if (empty_folder(top, fd, entry->d_name, depth + 1) ||
			   unlinkat(fd, entry->d_name, AT_REMOVEDIR)) {
			return -1;
		}
	}
	return errno ? -1 : 0;
}

int remove_tree(int dir, const char *name)
{
	__autoclose int top = -1;

	if (!unlinkat(dir, name, 0) || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -1;
	top = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (top < 0)
		return -1;
	while (unlinkat(dir, name, AT_REMOVEDIR)) {
		if (errno != ENOTEMPTY || empty_folder(top, top, ".", 0))
			return -1;
	}
	return 0;
}

char *find_program(const char *name)
{
	__autofree char *folders = xasprintf("%s:%s", getenv("PATH") ?: "", SYSTEM_PATH);
	char *rest = folders;

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		char *path = path_join(folder, name);

		if (*path == '/' && !access(path, X_OK))
			return path;
		free(path);
	}
	errno = ENOENT;
	return NULL;
}
