// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/xattr.h>

#include "changes/node.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/fs.h"

#define CHUNK_SIZE	65536

int node_open(struct node *node, int dir, const char *path)
{
	if (dir < 0)
		return 0;
	node->fd = open_beneath(dir, path, O_PATH | O_NOFOLLOW);
	if (node->fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	return fstat(node->fd, &node->st);
}

void node_close(struct node *node)
{
	close_fd(&node->fd);
}

const char *node_type_name(mode_t type)
{
	switch (type) {
	case S_IFREG:
		return "file";
	case S_IFDIR:
		return "folder";
	case S_IFLNK:
		return "symlink";
	case S_IFIFO:
		return "fifo";
	case S_IFSOCK:
		return "socket";
	default:
		return "device";
	}
}

off_t next_data(int fd, off_t from, off_t size)
{
	off_t found = lseek(fd, from, SEEK_DATA);

	if (found < 0)
		return errno == ENXIO ? size : from;
	return MIN(found, size);
}

off_t next_hole(int fd, off_t from, off_t size)
{
	off_t found = lseek(fd, from, SEEK_HOLE);

	return found <= from ? size : MIN(found, size);
}

int node_reopen(const struct node *node)
{
	char path[FD_PATH_SIZE];

	return open(fd_path(node->fd, path), O_RDONLY | O_CLOEXEC);
}

char *node_target(const struct node *node)
{
	__autofree char *target = must(malloc(PATH_MAX));
	ssize_t len = readlinkat(node->fd, "", target, PATH_MAX);

	return len < 0 ? NULL : must(strndup(target, len));
}

char *node_identity(const struct node *node)
{
	return xasprintf("%lx-%lx", node->st.st_dev, node->st.st_ino);
}

int node_xattrs(const struct node *node, xattr_fn fn, void *arg)
{
	__autofree char *names = NULL, *value = NULL;
	char path[FD_PATH_SIZE];
	ssize_t len = listxattr(fd_path(node->fd, path), NULL, 0);
	int ret = 0;

	if (len <= 0)
		return !len || errno == EOPNOTSUPP ? 0 : -1;
	names = must(malloc(XATTR_LIST_MAX));
	value = must(malloc(XATTR_SIZE_MAX));
	len = listxattr(path, names, XATTR_LIST_MAX);
	if (len < 0)
		return -1;
	for (const char *name = names; !ret && name < names + len; name += strlen(name) + 1) {
		ssize_t size;

		/* overlayfs and the host's security module set these. */
		if (!strncmp(name, OVERLAY_XATTR, strlen(OVERLAY_XATTR)) ||
		    !strcmp(name, "security.selinux"))
			continue;
		size = getxattr(path, name, value, XATTR_SIZE_MAX);
		if (size >= 0)
			ret = fn(name, value, size, arg);
		else if (errno != ENODATA)
			ret = -1;
	}
	return ret;
}

int node_contents_differ(const struct node *a, const struct node *b)
{
	__autoclose int left = -1, right = -1;
	__autofree char *chunks = NULL;
	off_t size = a->st.st_size;

	if (size != b->st.st_size)
		return 1;
	left = node_reopen(a);
	right = node_reopen(b);
	if (left < 0 || right < 0)
		return -1;
	chunks = must(malloc(2 * CHUNK_SIZE));
	for (off_t at = 0; at < size;) {
		off_t in_left = next_data(left, at, size), in_right = next_data(right, at, size);
		ssize_t got, other;

		at = MIN(in_left, in_right);
		got = pread(left, chunks, CHUNK_SIZE, at);
		other = pread(right, chunks + CHUNK_SIZE, CHUNK_SIZE, at);
		if (got < 0 || other < 0)
			return -1;
		if (got != other || memcmp(chunks, chunks + CHUNK_SIZE, got) != 0)
			return 1;
		if (!got)
			break;
		at += got;
	}
	return 0;
}

static int lacks_xattr(const char *name, const void *value, size_t size, void *path)
{
	__autofree char *other = must(malloc(size + 1));

	return getxattr(path, name, other, size + 1) != (ssize_t)size ||
	       memcmp(value, other, size) != 0;
}

int nodes_differ(const struct node *a, const struct node *b)
{
	char path[FD_PATH_SIZE];
	int ret;

	if (a->st.st_dev == b->st.st_dev && a->st.st_ino == b->st.st_ino)
		return 0;
	if (a->st.st_mode != b->st.st_mode || a->st.st_uid != b->st.st_uid ||
	    a->st.st_gid != b->st.st_gid || a->st.st_rdev != b->st.st_rdev)
		return 1;
	if (S_ISLNK(a->st.st_mode)) {
		__autofree char *left = node_target(a), *right = node_target(b);

		return left && right ? strcmp(left, right) != 0 : -1;
	}
	ret = node_xattrs(a, lacks_xattr, (void *)fd_path(b->fd, path)) ?:
	      node_xattrs(b, lacks_xattr, (void *)fd_path(a->fd, path));
	return ret || !S_ISREG(a->st.st_mode) ? ret : node_contents_differ(a, b);
}

/* Within one file system the kernel may share the blocks; between two, it refuses. */
static int copy_range(int from, int to, off_t at, off_t end)
{
	__autofree char *chunk = NULL;
	ssize_t got;

	if (lseek(to, at, SEEK_SET) < 0)
		return -1;
	while (at < end && copy_file_range(from, &at, to, NULL, end - at, 0) > 0)
		;
	for (; at < end; at += got) {
		chunk = chunk ?: must(malloc(CHUNK_SIZE));
		got = pread(from, chunk, MIN(end - at, CHUNK_SIZE), at);
		if (!got)
			errno = EIO;
		if (got <= 0 || io_write(to, chunk, got))
			return -1;
	}
	return 0;
}

static int copy_file(const struct node *node, int dir, const char *name)
{
	__autoclose int from = node_reopen(node), to = -1;
	off_t size = node->st.st_size;

	if (from >= 0)
		to = openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (to < 0)
		return -1;
	for (off_t at = next_data(from, 0, size), end; at < size; at = next_data(from, end, size)) {
		end = next_hole(from, at, size);
		if (copy_range(from, to, at, end))
			return -1;
	}
	return ftruncate(to, size);
}

static int copy_symlink(const struct node *node, int dir, const char *name)
{
	__autofree char *target = node_target(node);

	return target ? symlinkat(target, dir, name) : -1;
}

int node_copy(const struct node *from, int dir, const char *name, struct node *copy)
{
	mode_t type = from->st.st_mode & S_IFMT;
	int ret;

	if (type == S_IFREG)
		ret = copy_file(from, dir, name);
	else if (type == S_IFLNK)
		ret = copy_symlink(from, dir, name);
	else if (type == S_IFDIR)
		ret = mkdirat(dir, name, 0700);
	else
		ret = mknodat(dir, name, type | 0600, from->st.st_rdev);
	return ret || node_open(copy, dir, name) || !node_exists(copy) ? -1 : 0;
}

struct xattr_copy {
	char from[FD_PATH_SIZE], to[FD_PATH_SIZE];
};

static int drop_extra_xattr(const char *name, const void *value, size_t size, void *arg)
{
	const struct xattr_copy *copy = arg;

	return getxattr(copy->from, name, NULL, 0) < 0 ? removexattr(copy->to, name) : 0;
}

static int set_xattr(const char *name, const void *value, size_t size, void *arg)
{
	const struct xattr_copy *copy = arg;

	return setxattr(copy->to, name, value, size, 0);
}

/* The owner is first, since a change of it clears setuid bits and capabilities. */
int node_copy_attributes(const struct node *from, const struct stat *st, const struct node *to)
{
	const struct timespec times[] = { st->st_atim, st->st_mtim };
	struct xattr_copy copy;

	fd_path(from->fd, copy.from);
	fd_path(to->fd, copy.to);
	if (fchownat(to->fd, "", st->st_uid, st->st_gid, AT_EMPTY_PATH))
		return -1;
	if (!S_ISLNK(to->st.st_mode) &&
	    (node_xattrs(to, drop_extra_xattr, &copy) || node_xattrs(from, set_xattr, &copy) ||
	     chmod(copy.to, st->st_mode & ALLPERMS)))
		return -1;
	return utimensat(to->fd, "", times, AT_EMPTY_PATH);
}
