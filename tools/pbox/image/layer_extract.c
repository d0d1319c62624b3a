// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "image/layer.h"
#include "image/tar.h"
#include "session/alloc.h"
#include "session/fs.h"

#define ACCESS_ACL	"system.posix_acl_access"
#define DEFAULT_ACL	"system.posix_acl_default"
/* AUFS keeps its own affairs under such names. */
#define AUFS_PREFIX	".wh..wh."
/* So much of a path goes into an error, which must have room for the reason. */
#define PATH_SHOWN	200

/**
 * struct extraction - one layer in the making
 * @tar: its archive
 * @entry: the current one
 * @root: its folder
 * @budget: is charged for entries and sizes
 * @left_out: counts them
 * @inherits: a folder has a default ACL, which a new entry may have inherited
 */
struct extraction {
	struct archive *tar;
	struct archive_entry *entry;
	int root;
	struct budget *budget;
	struct left_out *left_out;
	bool inherits;
};

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/* Cuts the last part off a @path that has a slash, and returns it. */
static char *split(char *path)
{
	char *slash = strrchr(path, '/');

	*slash = '\0';
	return slash + 1;
}

/* An absolute path is taken from the layer's root, as every container engine takes it. */
static char *clean(const char *raw, struct pb_error *err)
{
	char *path = path_clean(raw);
	unsigned int depth = 0;

	if (!path) {
		pb_fail(err, EBADMSG, "a path with '..' could lead out of the layer");
		return NULL;
	}
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		depth++;
	if (depth <= BUDGET_DEPTH && strlen(path) < PATH_MAX)
		return path;
	pb_fail(err, ENAMETOOLONG, "a path may have %d parts and %d bytes", BUDGET_DEPTH,
		PATH_MAX - 1);
	free(path);
	return NULL;
}

/* @path is empty for the root, and otherwise starts with a slash. */
static int open_folder(const struct extraction *x, const char *path, struct pb_error *err)
{
	int fd = open_within(x->root, path + !!*path, FOLDER_FLAGS);

	if (fd >= 0)
		return fd;
	if (errno == EXDEV)
		return pb_fail(err, EBADMSG, "a symlink in %.*s leads out of the layer", PATH_SHOWN,
			       path);
	return pb_fail_errno(err, "cannot enter %.*s", PATH_SHOWN, path);
}

static void drop_acls(const char *name)
{
	lremovexattr(name, ACCESS_ACL);
	lremovexattr(name, DEFAULT_ACL);
}

static int keep_times(int dir, const struct stat *before, struct pb_error *err)
{
	if (futimens(dir, (struct timespec[]){ before->st_atim, before->st_mtim }))
		return pb_fail_errno(err, "cannot set its folder's times");
	return 0;
}

static int make_parents(struct extraction *x, const char *path, struct pb_error *err)
{
	int fd = open_folder(x, path, err);
	__autofree char *above = NULL;
	__autoclose int parent = -1;
	const char *name;
	struct stat st;

	if (fd != -ENOENT || !*path)
		return fd;
	above = xstrdup(path);
	name = split(above);
	parent = make_parents(x, above, err);
	if (parent < 0 || budget_add_entry(x->budget, err))
		return -err->code;
	if (fstat(parent, &st) || fchdir(parent) || mkdirat(parent, name, 0700) ||
	    lsetxattr(name, IMPLIED_XATTR, "y", 1, 0)) {
		if (errno == EEXIST)
			return pb_fail(err, EBADMSG, "the symlink %.*s leads nowhere in the layer",
				       PATH_SHOWN, path);
		return pb_fail_errno(err, "cannot make %.*s", PATH_SHOWN, path);
	}
	if (x->inherits)
		drop_acls(name);
	return keep_times(parent, &st, err) ?: open_folder(x, path, err);
}

/* The others are the host's to set: its security labels, and what steers overlayfs. */
bool layer_keeps_xattr(const char *key, mode_t type)
{
	if (starts_with(key, "user."))
		return !starts_with(key, "user.overlay.") && (type == S_IFREG || type == S_IFDIR);
	if (!strcmp(key, "security.capability"))
		return type == S_IFREG;
	if (!strcmp(key, DEFAULT_ACL))
		return type == S_IFDIR;
	return !strcmp(key, ACCESS_ACL) && type != S_IFLNK;
}

static int set_xattrs(struct extraction *x, const char *name, struct pb_error *err)
{
	const void *value;
	const char *key;
	size_t size;

	la.entry_xattr_reset(x->entry);
	while (la.entry_xattr_next(x->entry, &key, &value, &size) == ARCHIVE_OK) {
		if (!layer_keeps_xattr(key, la.entry_filetype(x->entry))) {
			x->left_out->xattrs++;
			continue;
		}
		if (lsetxattr(name, key, value, size, 0))
			return pb_fail_errno(err, "cannot set its attribute %.*s", PATH_SHOWN, key);
		x->inherits |= !strcmp(key, DEFAULT_ACL);
	}
	return 0;
}

/* In this order, since a change of owner clears setuid bits and capabilities. */
static int set_attributes(struct extraction *x, const char *name, struct pb_error *err)
{
	struct timespec mtime = { la.entry_mtime(x->entry), la.entry_mtime_nsec(x->entry) };
	uint64_t uid = la.entry_uid(x->entry), gid = la.entry_gid(x->entry);
	struct timespec times[] = { mtime, mtime };

	if (uid >= UINT32_MAX || gid >= UINT32_MAX)
		return pb_fail(err, EBADMSG, "its owner or group is out of range");
	if (la.entry_atime_is_set(x->entry)) {
		times[0].tv_sec = la.entry_atime(x->entry);
		times[0].tv_nsec = la.entry_atime_nsec(x->entry);
	}
	if (x->inherits)
		drop_acls(name);
	if (fchownat(AT_FDCWD, name, uid, gid, AT_SYMLINK_NOFOLLOW) ||
	    (la.entry_filetype(x->entry) != S_IFLNK &&
	     fchmodat(AT_FDCWD, name, la.entry_perm(x->entry) & ALLPERMS, 0)))
		return pb_fail_errno(err, "cannot set its owner and mode");
	if (set_xattrs(x, name, err))
		return -err->code;
	if (utimensat(AT_FDCWD, name, times, AT_SYMLINK_NOFOLLOW))
		return pb_fail_errno(err, "cannot set its times");
	return 0;
}

static int make_file(struct extraction *x, const char *name, struct pb_error *err)
{
	uint64_t size = la.entry_size(x->entry), end = 0;
	__autoclose int fd = -1;
	la_int64_t offset;
	const void *block;
	size_t len;
	int ret;

	if (budget_add_bytes(x->budget, &x->budget->stored, size, err))
		return -err->code;
	fd = openat(AT_FDCWD, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return pb_fail_errno(err, "cannot make it");
	while ((ret = la.read_data_block(x->tar, &block, &len, &offset)) == ARCHIVE_OK) {
		const char *data = block;

		if ((uint64_t)offset > size || len > size - offset)
			return pb_fail(err, EBADMSG, "it has data beyond its size");
		for (ssize_t put; len; data += put, offset += put, len -= put) {
			put = pwrite(fd, data, len, offset);
			if (put < 0)
				return pb_fail_errno(err, "cannot write it");
			end = offset + put;
		}
	}
	if (ret != ARCHIVE_EOF)
		return tar_failure(x->tar, err);
	return end != size && ftruncate(fd, size) ? pb_fail_errno(err, "cannot write it") : 0;
}

static int make_marker(const char *marker, struct pb_error *err)
{
	if (mknodat(AT_FDCWD, marker, S_IFREG | 0600, 0) && errno != EEXIST)
		return pb_fail_errno(err, "cannot make it");
	return 0;
}

/* It is not made, but still hides what a lower layer has by its name. */
static int leave_out_device(struct extraction *x, const char *name, struct pb_error *err)
{
	__autofree char *marker = xasprintf(WHITEOUT_PREFIX "%s", name);

	if (remove_tree(AT_FDCWD, name))
		return pb_fail_errno(err, "cannot replace it");
	x->left_out->devices++;
	return make_marker(marker, err);
}

static int make_hard_link(struct extraction *x, const char *name, struct pb_error *err)
{
	__autofree char *path = clean(la.entry_hardlink(x->entry), err), *marker = NULL;
	__autoclose int dir = -1;
	struct stat from, to;
	const char *target;

	if (!path)
		return -err->code;
	target = split(path);
	dir = open_folder(x, path, err);
	if (dir < 0 && dir != -ENOENT)
		return dir;
	if (dir < 0 || starts_with(target, WHITEOUT_PREFIX) ||
	    fstatat(dir, target, &from, AT_SYMLINK_NOFOLLOW) || S_ISDIR(from.st_mode)) {
		marker = xasprintf(WHITEOUT_PREFIX "%s", target);
		if (dir >= 0 && x->left_out->devices && !fstatat(dir, marker, &from, 0))
			return leave_out_device(x, name, err);
		return pb_fail(err, EBADMSG, "its layer has no such file");
	}
	if (!fstatat(AT_FDCWD, name, &to, AT_SYMLINK_NOFOLLOW) && to.st_ino == from.st_ino)
		return 0;
	if (remove_tree(AT_FDCWD, name) || linkat(dir, target, AT_FDCWD, name, 0))
		return pb_fail_errno(err, "cannot make it");
	return 0;
}

/* In the working folder.  A later entry replaces an earlier one, but a folder keeps its own. */
static int make_entry(struct extraction *x, const char *name, struct pb_error *err)
{
	const char *link = la.entry_hardlink(x->entry);
	mode_t type = la.entry_filetype(x->entry);
	struct stat st;
	int ret;

	if (starts_with(name, WHITEOUT_PREFIX))
		return make_marker(name, err);
	if (link) {
		ret = make_hard_link(x, name, err);
		return ret ? pb_context(err, "a hard link to %.*s", PATH_SHOWN, link) : 0;
	}
	if (!fstatat(AT_FDCWD, name, &st, AT_SYMLINK_NOFOLLOW)) {
		if (type == S_IFDIR && S_ISDIR(st.st_mode)) {
			lremovexattr(name, IMPLIED_XATTR);
			return set_attributes(x, name, err);
		}
		if (remove_tree(AT_FDCWD, name))
			return pb_fail_errno(err, "cannot replace it");
	}
	switch (type) {
	case S_IFREG:
		return make_file(x, name, err) ?: set_attributes(x, name, err);
	case S_IFDIR:
		ret = mkdirat(AT_FDCWD, name, 0700);
		break;
	case S_IFLNK:
		ret = symlinkat(la.entry_symlink(x->entry) ?: "", AT_FDCWD, name);
		break;
	case S_IFIFO:
		ret = mknodat(AT_FDCWD, name, S_IFIFO | 0600, 0);
		break;
	case S_IFCHR:
	case S_IFBLK:
		return leave_out_device(x, name, err);
	default:
		return pb_fail(err, EBADMSG, "it is of no known type");
	}
	return ret ? pb_fail_errno(err, "cannot make it") : set_attributes(x, name, err);
}

static bool names_nothing(const char *name)
{
	return !*name || !strcmp(name, ".") || !strcmp(name, "..");
}

static int extract_entry(struct extraction *x, struct pb_error *err)
{
	__autofree char *path = clean(la.entry_pathname(x->entry), err);
	__autoclose int parent = -1;
	const char *name;
	struct stat st;

	if (!path || budget_add_entry(x->budget, err))
		return -err->code;
	name = split(path);
	if (starts_with(path, "/" AUFS_PREFIX) ||
	    (starts_with(name, AUFS_PREFIX) && strcmp(name, OPAQUE_MARKER) != 0))
		return 0;
	if (strstr(path, "/" WHITEOUT_PREFIX))
		return pb_fail(err, EBADMSG, "it lies below a whiteout");
	if (starts_with(name, WHITEOUT_PREFIX) && names_nothing(name + strlen(WHITEOUT_PREFIX)))
		return pb_fail(err, EBADMSG, "it is a whiteout of nothing in its folder");
	if (!*name && (la.entry_filetype(x->entry) != S_IFDIR || la.entry_hardlink(x->entry)))
		return pb_fail(err, EBADMSG, "the root must be a folder");

	parent = make_parents(x, path, err);
	if (parent < 0)
		return parent;
	if (fstat(parent, &st) || fchdir(parent))
		return pb_fail_errno(err, "cannot enter its folder");
	if (!*name)
		return make_entry(x, ".", err);
	return make_entry(x, name, err) ?: keep_times(parent, &st, err);
}

static int extract_all(struct extraction *x, struct stream *stream, struct pb_error *err)
{
	int ret;

	if (fchdir(x->root) || lsetxattr(".", IMPLIED_XATTR, "y", 1, 0))
		return pb_fail_errno(err, "cannot set an attribute in the store");
	drop_acls(".");
	if (la.read_open2(x->tar, stream, NULL, stream_callback, NULL, NULL))
		return tar_failure(x->tar, err);
	while ((ret = tar_next(x->tar, &x->entry, err)) > 0) {
		if (extract_entry(x, err))
			return pb_context(err, "%.*s", PATH_SHOWN, la.entry_pathname(x->entry));
	}
	return ret;
}

int layer_extract(struct stream *stream, int root, bool needs_end, struct budget *budget,
		  struct left_out *left_out, struct pb_error *err)
{
	__cleanup(tar_free) struct archive *tar = tar_new();
	struct extraction x = { .tar = tar, .root = root, .budget = budget, .left_out = left_out };
	int ret = extract_all(&x, stream, err);

	return stream_failure(stream, err) ?: ret ?: needs_end ? tar_check_end(tar, err) : 0;
}
