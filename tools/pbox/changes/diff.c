// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "changes/diff.h"
#include "session/alloc.h"
#include "session/fs.h"

#define OVERLAY_XATTR	"trusted.overlay."
#define COMPARE_SIZE	65536

struct walk {
	int base;
	change_fn fn;
	void *arg;
	struct pb_error *err;
	bool too_deep;
	/* Kept out of the frames, which are many. */
	char left[COMPARE_SIZE], right[COMPARE_SIZE], xattrs[XATTR_LIST_MAX];
};

/**
 * struct folder - one path, as three folders; each is -1 if there is none
 * @upper: its changes
 * @lower: what shows through them, which after a rename is from another path
 * @before: what was at this path
 * @in_place: @lower is @before, so only names in @upper can differ
 */
struct folder {
	int upper, lower, before;
	bool in_place;
};

struct node {
	int fd;			/* O_PATH, or -1 if there is no such name */
	struct stat st;
};

struct names {
	char **list;
	size_t count;
};

static void node_close(struct node *node)
{
	close_fd(&node->fd);
}

#define __node	__cleanup(node_close)

static int node_open(struct node *node, int dir, const char *name)
{
	if (dir < 0)
		return 0;
	node->fd = openat(dir, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (node->fd < 0)
		return errno == ENOENT ? 0 : -1;
	return fstat(node->fd, &node->st);
}

static bool is_folder(const struct node *node)
{
	return node->fd >= 0 && S_ISDIR(node->st.st_mode);
}

static void names_free(struct names *names)
{
	while (names->count)
		free(names->list[--names->count]);
	free(names->list);
}

static int names_add(struct names *names, int dir)
{
	__autoclosedir DIR *listing = dir < 0 ? NULL : open_listing(dir, ".");
	struct dirent *entry;

	if (!listing)
		return dir < 0 || errno == ENOENT ? 0 : -1;
	while ((entry = next_entry(listing))) {
		names->list = xgrow(names->list, names->count, sizeof(*names->list));
		names->list[names->count++] = xstrdup(entry->d_name);
	}
	return errno ? -1 : 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The next offset with data, so that a huge sparse file is not read. */
static off_t next_data(int fd, off_t from, off_t size)
{
	off_t found = lseek(fd, from, SEEK_DATA);

	if (found < 0)
		return errno == ENXIO ? size : from;
	return found;
}

/* This and the next two return 1 for a difference, and -1 for a failure. */
static int contents_differ(struct walk *walk, const struct node *a, const struct node *b)
{
	char path[FD_PATH_SIZE];
	__autoclose int left = open(fd_path(a->fd, path), O_RDONLY | O_CLOEXEC);
	__autoclose int right = open(fd_path(b->fd, path), O_RDONLY | O_CLOEXEC);
	off_t size = a->st.st_size;

	if (left < 0 || right < 0)
		return -1;
	for (off_t at = 0; at < size;) {
		off_t in_left = next_data(left, at, size), in_right = next_data(right, at, size);
		ssize_t got, other;

		at = MIN(in_left, in_right);
		got = pread(left, walk->left, COMPARE_SIZE, at);
		other = pread(right, walk->right, COMPARE_SIZE, at);
		if (got < 0 || other < 0)
			return -1;
		if (got != other || memcmp(walk->left, walk->right, got) != 0)
			return 1;
		if (!got)
			break;
		at += got;
	}
	return 0;
}

/* Whether @a has an extended attribute that @b lacks, or has with another value. */
static int xattrs_exceed(struct walk *walk, const struct node *a, const struct node *b)
{
	char left[FD_PATH_SIZE], right[FD_PATH_SIZE];
	ssize_t len = listxattr(fd_path(a->fd, left), walk->xattrs, sizeof(walk->xattrs));

	if (len < 0)
		return errno == EOPNOTSUPP ? 0 : -1;
	fd_path(b->fd, right);
	for (const char *name = walk->xattrs; name < walk->xattrs + len; name += strlen(name) + 1) {
		ssize_t size;

		/* overlayfs and the host's security module set these, not the sandbox. */
		if (!strncmp(name, OVERLAY_XATTR, strlen(OVERLAY_XATTR)) ||
		    !strcmp(name, "security.selinux"))
			continue;
		size = getxattr(left, name, walk->left, COMPARE_SIZE);
		if (size != getxattr(right, name, walk->right, COMPARE_SIZE) ||
		    (size > 0 && memcmp(walk->left, walk->right, size) != 0))
			return 1;
	}
	return 0;
}

static int nodes_differ(struct walk *walk, const struct node *a, const struct node *b)
{
	ssize_t len;
	int ret;

	if (a->st.st_mode != b->st.st_mode || a->st.st_uid != b->st.st_uid ||
	    a->st.st_gid != b->st.st_gid || a->st.st_rdev != b->st.st_rdev)
		return 1;
	if (S_ISLNK(a->st.st_mode)) {
		len = readlinkat(a->fd, "", walk->left, COMPARE_SIZE);
		return len < 0 ? -1 : len != readlinkat(b->fd, "", walk->right, COMPARE_SIZE) ||
				      memcmp(walk->left, walk->right, len) != 0;
	}
	ret = xattrs_exceed(walk, a, b) ?: xattrs_exceed(walk, b, a);
	if (ret || !S_ISREG(a->st.st_mode))
		return ret;
	return a->st.st_size != b->st.st_size ? 1 : contents_differ(walk, a, b);
}

static int report(struct walk *walk, const struct node *now, const struct node *before,
		  const char *path)
{
	struct change change = { .path = path };
	int differ = 1;

	if (now->fd < 0 && before->fd < 0)
		return 0;
	if (now->fd >= 0 && before->fd >= 0)
		differ = nodes_differ(walk, now, before);
	if (differ < 0)
		return pb_fail_errno(walk->err, "cannot compare %s", path);
	change.kind = (char)(now->fd < 0 ? 'D' : before->fd < 0 ? 'A' : 'M');
	change.type = (now->fd < 0 ? before : now)->st.st_mode & S_IFMT;
	return differ ? walk->fn(&change, walk->arg, walk->err) : 0;
}

/* Finds what shows through the upper folder @upper, which is @name in @parent. */
static int open_lower(struct walk *walk, const struct folder *parent, const char *name,
		      const struct node *upper, struct node *lower, bool *in_place)
{
	char path[FD_PATH_SIZE], *redirect = walk->left, opaque;
	ssize_t len;

	fd_path(upper->fd, path);
	*in_place = false;
	if (getxattr(path, OVERLAY_XATTR "opaque", &opaque, 1) == 1 && opaque == 'y')
		return 0;
	len = getxattr(path, OVERLAY_XATTR "redirect", redirect, PATH_MAX);
	if (len <= 0) {
		*in_place = parent->in_place;
		return node_open(lower, parent->lower, name);
	}
	redirect[len] = '\0';
	if (*redirect != '/' && parent->lower < 0)
		return 0;
	lower->fd = open_beneath(*redirect == '/' ? walk->base : parent->lower,
				 redirect + (*redirect == '/'), O_PATH | O_DIRECTORY);
	if (lower->fd < 0)
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	return fstat(lower->fd, &lower->st);
}

static int walk_folder(struct walk *walk, const struct folder *folder, const char *path,
		       unsigned int depth);

static int walk_name(struct walk *walk, const struct folder *parent, const char *name,
		     const char *parent_path, unsigned int depth)
{
	__node struct node upper = { .fd = -1 }, lower = { .fd = -1 }, before = { .fd = -1 };
	__autofree char *path = path_join(parent_path, name);
	struct folder folder = {};
	int ret;

	ret = node_open(&upper, parent->upper, name) ?: node_open(&before, parent->before, name);
	if (!ret && upper.fd < 0)
		ret = node_open(&lower, parent->lower, name);
	else if (!ret && S_ISCHR(upper.st.st_mode) && !upper.st.st_rdev)
		node_close(&upper);
	else if (!ret && is_folder(&upper))
		ret = open_lower(walk, parent, name, &upper, &lower, &folder.in_place);
	if (ret)
		return pb_fail_errno(walk->err, "cannot read %s", path);

	ret = report(walk, upper.fd < 0 ? &lower : &upper, &before, path);
	if (ret || !(is_folder(&upper) || is_folder(&lower) || is_folder(&before)))
		return ret;
	folder.upper = is_folder(&upper) ? upper.fd : -1;
	folder.lower = is_folder(&lower) ? lower.fd : -1;
	folder.before = is_folder(&before) ? before.fd : -1;
	return walk_folder(walk, &folder, path, depth + 1);
}

static int walk_folder(struct walk *walk, const struct folder *folder, const char *path,
		       unsigned int depth)
{
	__cleanup(names_free) struct names names = {};
	int ret = names_add(&names, folder->upper);

	if (!ret && !folder->in_place)
		ret = names_add(&names, folder->lower) ?: names_add(&names, folder->before);
	if (ret)
		return pb_fail_errno(walk->err, "cannot list %s", path);
	if (!names.count)
		return 0;
	if (depth == DIFF_DEPTH_MAX) {
		walk->too_deep = true;
		return 0;
	}
	qsort(names.list, names.count, sizeof(*names.list), by_name);
	for (size_t i = 0; !ret && i < names.count; i++) {
		if (!i || strcmp(names.list[i], names.list[i - 1]) != 0)
			ret = walk_name(walk, folder, names.list[i], path, depth);
	}
	return ret;
}

int diff_layer(int upper, int base, const char *path, change_fn fn, void *arg,
	       struct pb_error *err)
{
	const struct folder root = { upper, base, base, true };
	__node struct node now = { .fd = -1 }, before = { .fd = -1 };
	__autofree struct walk *walk = xnew(struct walk);
	int ret;

	walk->base = base;
	walk->fn = fn;
	walk->arg = arg;
	walk->err = err;
	if (node_open(&now, upper, ".") || node_open(&before, base, "."))
		return pb_fail_errno(err, "cannot read %s", path);
	ret = report(walk, &now, &before, path) ?: walk_folder(walk, &root, path, 0);
	if (!ret && walk->too_deep)
		return pb_fail(err, ENAMETOOLONG, "%s has more than %d levels; deeper ones are %s",
			       path, DIFF_DEPTH_MAX, "not listed");
	return ret;
}
