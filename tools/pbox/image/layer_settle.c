// SPDX-License-Identifier: GPL-2.0
/*
 * A whiteout acts on the lower layers alone, wherever in its archive it stands.  One that hides
 * nothing is not made: in a folder that overlayfs does not merge, it would be listed.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "image/layer.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/fs.h"

struct lower {
	const int *roots;
	size_t count;
};

static bool is_opaque(int dir)
{
	return fgetxattr(dir, OPAQUE_XATTR, NULL, 0) > 0;
}

/*
 * The folder of one layer that holds the last part of @path, or -1.  @covers is set if the
 * layers below cannot show that path.
 */
static int descend(int root, const char *path, bool *covers)
{
	__autofree char *parts = xstrdup(path);
	char *rest = parts;
	int dir = dup(root);

	while (dir >= 0) {
		const char *part = strsep(&rest, "/");
		__autoclose int parent = -1;

		*covers |= is_opaque(dir);
		if (!rest)
			break;
		parent = dir;
		dir = open_beneath(parent, part, FOLDER_FLAGS);
	}
	return dir;
}

/* Opens the folder that holds what the lower layers show at @path.  ENOENT if they show none. */
static int find_lower(const struct lower *lower, const char *path, struct stat *st)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
	bool covers = false;

	for (size_t i = lower->count; !covers && i--;) {
		int dir = descend(lower->roots[i], path, &covers);

		if (dir >= 0 && !fstatat(dir, name, st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) {
			if (!S_ISCHR(st->st_mode))
				return dir;
			errno = ENOENT;
			covers = true;
		}
		close_fd(&dir);
		if (errno == ENOTDIR || errno == ELOOP)
			break;
		if (errno != ENOENT)
			return -1;
	}
	errno = ENOENT;
	return -1;
}

static int copy_xattrs(int from, int to)
{
	__autofree char *keys = must(malloc(XATTR_LIST_MAX)), *value = must(malloc(XATTR_SIZE_MAX));
	ssize_t total = flistxattr(from, keys, XATTR_LIST_MAX), len;

	for (const char *key = keys; key - keys < total; key += strlen(key) + 1) {
		if (!strncmp(key, "trusted.", 8) || !strncmp(key, "security.", 9))
			continue;
		len = fgetxattr(from, key, value, XATTR_SIZE_MAX);
		if (len < 0 || fsetxattr(to, key, value, len, 0))
			return -1;
	}
	return total < 0 ? -1 : 0;
}

/* An overlay shows a folder's topmost copy, so an implied one must look like the one below. */
static int imply(int dir, const struct lower *lower, const char *path, struct stat *st)
{
	const char *slash = strrchr(path, '/');
	__autoclose int parent = find_lower(lower, path, st), below = -1;

	if (parent < 0 && errno != ENOENT)
		return -1;
	if (parent >= 0 && S_ISDIR(st->st_mode)) {
		below = open_beneath(parent, slash ? slash + 1 : path, FOLDER_FLAGS);
		if (below < 0 || copy_xattrs(below, dir))
			return -1;
	} else {
		*st = (struct stat){ .st_mode = 0755 };
	}
	return fchown(dir, st->st_uid, st->st_gid) ?: fchmod(dir, st->st_mode & ALLPERMS);
}

static int apply_whiteout(int dir, const struct lower *lower, const char *path, const char *name)
{
	__autofree char *hidden = path_join(path, name);
	struct stat st;
	__autoclose int below = find_lower(lower, hidden, &st);

	if (below < 0)
		return errno == ENOENT ? 0 : -1;
	/* What the layer itself has by that name hides the lower one too. */
	return mknodat(dir, name, S_IFCHR, 0) && errno != EEXIST ? -1 : 0;
}

static int settle_folder(int dir, const struct lower *lower, const char *path, bool replaces,
			 unsigned int depth);

static int settle_child(int dir, const struct lower *lower, const char *path, const char *name,
			unsigned int depth)
{
	__autofree char *marker = xasprintf(WHITEOUT_PREFIX "%s", name);
	__autofree char *child_path = path_join(path, name);
	__autoclose int child = -1;
	struct stat st;

	/* By way of symlinks, an archive can reach deeper than its paths say. */
	if (depth > BUDGET_DEPTH || strlen(child_path) + 1 >= PATH_MAX) {
		errno = ENAMETOOLONG;
		return -1;
	}
	child = open_beneath(dir, name, FOLDER_FLAGS);
	if (child < 0)
		return errno == ENOTDIR || errno == ELOOP ? 0 : -1;
	return settle_folder(child, lower, child_path, !fstatat(dir, marker, &st, 0), depth);
}

/* With @replaces, the folder has a whiteout beside it, and so owes the lower one nothing. */
static int settle_folder(int dir, const struct lower *lower, const char *path, bool replaces,
			 unsigned int depth)
{
	static const struct lower none;
	const size_t skip = strlen(WHITEOUT_PREFIX);
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;
	struct stat st;

	if (fstat(dir, &st))
		return -1;
	if (!fremovexattr(dir, IMPLIED_XATTR) ? imply(dir, replaces ? &none : lower, path, &st) :
						errno != ENODATA)
		return -1;
	if (!unlinkat(dir, OPAQUE_MARKER, 0) || replaces) {
		if (lower->count && fsetxattr(dir, OPAQUE_XATTR, "y", 1, 0))
			return -1;
		lower = &none;
	}

	listing = open_listing(dir, ".");
	if (!listing)
		return -1;
	while ((entry = next_entry(listing))) {
		if (settle_child(dir, lower, path, entry->d_name, depth + 1))
			return -1;
	}
	if (errno)
		return -1;
	rewinddir(listing);
	while ((entry = next_entry(listing))) {
		if (!strncmp(entry->d_name, WHITEOUT_PREFIX, skip) &&
		    (unlinkat(dir, entry->d_name, 0) ||
		     apply_whiteout(dir, lower, path, entry->d_name + skip)))
			return -1;
	}
	return errno ? -1 : futimens(dir, (struct timespec[]){ st.st_atim, st.st_mtim });
}

int layer_settle(int root, const int *lower, size_t count, struct pb_error *err)
{
	if (settle_folder(root, &(struct lower){ lower, count }, "", false, 0))
		return pb_fail_errno(err, "cannot apply its whiteouts and folders");
	return 0;
}
