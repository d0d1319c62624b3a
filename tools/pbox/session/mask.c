// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/mask.h"
#include "session/trust_keystore.h"

#define ACL_ENTRIES_MAX	512

static void copy_acl(int original, int twin, const char *name, const struct ids *ids)
{
	struct {
		struct posix_acl_xattr_header header;
		struct posix_acl_xattr_entry entries[ACL_ENTRIES_MAX];
	} acl;
	ssize_t len = fgetxattr(original, name, &acl, sizeof(acl));

	if (len < (ssize_t)sizeof(acl.header))
		return;
	for (size_t i = 0; i < (len - sizeof(acl.header)) / sizeof(*acl.entries); i++) {
		struct posix_acl_xattr_entry *entry = &acl.entries[i];

		if (entry->e_tag == ACL_USER || entry->e_tag == ACL_GROUP)
			entry->e_id = id_to_host(ids, entry->e_id);
	}
	fsetxattr(twin, name, &acl, len, 0);
}

/* An overlay shows the attributes of a folder's topmost copy, so that copy takes the source's. */
int mask_make_twin(int dir, const char *name, int original, const struct ids *ids)
{
	struct stat st = { .st_mode = 0755, .st_atim.tv_nsec = UTIME_OMIT,
			   .st_mtim.tv_nsec = UTIME_OMIT };
	int twin;

	if ((original >= 0 && fstat(original, &st)) || mkdirat(dir, name, 0))
		return -1;
	twin = open_beneath(dir, name, FOLDER_FLAGS);
	if (twin < 0 || fchown(twin, id_to_host(ids, st.st_uid), id_to_host(ids, st.st_gid)) ||
	    fchmod(twin, st.st_mode) ||
	    futimens(twin, (struct timespec[]){ st.st_atim, st.st_mtim })) {
		close_fd(&twin);
	} else if (original >= 0) {
		copy_acl(original, twin, "system.posix_acl_access", ids);
		copy_acl(original, twin, "system.posix_acl_default", ids);
	}
	return twin;
}

/* Makes the folders on the way to @path, and returns the last.  @name is what is left. */
static int make_parents(int mask, int source, const char *path, const struct ids *ids,
			const char **name)
{
	int dir = open_beneath(mask, "", FOLDER_FLAGS);

	*name = path;
	for (const char *slash; dir >= 0 && (slash = strchr(*name, '/')); *name = slash + 1) {
		__autofree char *so_far = must(strndup(path, slash - path));
		const char *part = so_far + (*name - path);
		__autoclose int parent = dir, original = -1;

		dir = open_beneath(parent, part, FOLDER_FLAGS);
		if (dir >= 0 || errno != ENOENT)
			continue;
		if (source >= 0)
			original = open_beneath(source, so_far, FOLDER_FLAGS);
		dir = mask_make_twin(parent, part, original, ids);
	}
	return dir;
}

static int make_node(int dir, const char *name, const struct mask *mask)
{
	switch (mask->kind) {
	case MASK_HIDDEN:
		return mknodat(dir, name, S_IFCHR, 0);
	case MASK_LINK:
		return symlinkat(mask->text, dir, name);
	case MASK_FILE:
		return write_file(dir, name, mask->text) ?: fchmodat(dir, name, mask->mode, 0);
	default:
		return mkdirat(dir, name, 0) ?: fchmodat(dir, name, mask->mode, 0);
	}
}

/* Opens nothing but a regular file of a size that may be added to, and only then fills @st. */
static int open_base(int source, const char *path, struct stat *st)
{
	__autoclose int found = source < 0 ? -1 : open_beneath(source, path, O_PATH);
	char link[FD_PATH_SIZE];
	struct stat seen;

	if (found < 0 && source >= 0 && errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
		return -1;
	if (found < 0 || fstat(found, &seen) || !S_ISREG(seen.st_mode) ||
	    seen.st_size > MASK_BASE_MAX) {
		errno = ENOENT;
		return -1;
	}
	*st = seen;
	return open(fd_path(found, link), O_RDONLY | O_CLOEXEC);
}

static int write_extended(FILE *out, const char *base, size_t len, const struct mask *mask)
{
	if (mask->kind == MASK_KEYSTORE)
		return keystore_write(out, (const uint8_t *)base, len, mask->text);
	fwrite(base, 1, len, out);
	if (len && base[len - 1] != '\n')
		fputc('\n', out);
	fputs(mask->text, out);
	return 0;
}

/* A mask is made again for each comparison, when the host may have lost the file below it. */
static int make_extended(int dir, const char *name, int source, const struct mask *mask,
			 const struct ids *ids)
{
	struct stat st = { .st_mode = mask->mode, .st_atim.tv_nsec = UTIME_OMIT,
			   .st_mtim.tv_nsec = UTIME_OMIT };
	__autoclose int original = open_base(source, mask->path, &st);
	__autofree char *base = NULL;
	size_t len = 0;
	int fd, ret;
	FILE *out;

	if (original < 0 && errno != ENOENT)
		return -1;
	base = original < 0 ? xstrdup("") : read_all(original, MASK_BASE_MAX, &len);
	fd = base ? openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
	if (fd < 0)
		return -1;
	out = must(fdopen(fd, "w"));
	ret = write_extended(out, base, len, mask) || fflush(out) || ferror(out) ||
	      fchown(fd, id_to_host(ids, st.st_uid), id_to_host(ids, st.st_gid)) ||
	      fchmod(fd, st.st_mode & ACCESSPERMS) ||
	      futimens(fd, (struct timespec[]){ st.st_atim, st.st_mtim });
	if (!ret && original >= 0)
		copy_acl(original, fd, "system.posix_acl_access", ids);
	return fclose(out) || ret ? -1 : 0;
}

static int make_entry(int root, int source, const struct mask *mask, const struct ids *ids)
{
	const char *name;
	__autoclose int dir = make_parents(root, source, mask->path, ids, &name);

	if (dir >= 0 && (mask->kind == MASK_APPENDED || mask->kind == MASK_KEYSTORE))
		return make_extended(dir, name, source, mask, ids);
	if (dir < 0 || make_node(dir, name, mask))
		return -1;
	return fchownat(dir, name, ids->first, ids->first, AT_SYMLINK_NOFOLLOW);
}

int mask_make(const struct layer *layer, int dir, const char *name, int source,
	      const struct ids *ids, struct pb_error *err)
{
	int root = mask_make_twin(dir, name, source, ids);

	if (root < 0)
		return pb_fail_errno(err, "cannot set up %s", layer->path);
	for (size_t i = 0; i < layer->nr_masks; i++) {
		if (make_entry(root, source, &layer->masks[i], ids)) {
			close_fd(&root);
			return pb_fail_errno(err, "cannot set up %s in %s", layer->masks[i].path,
					     layer->path);
		}
	}
	return root;
}
