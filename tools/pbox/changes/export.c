// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "changes/export.h"
#include "changes/set.h"
#include "evidence/digest.h"
#include "evidence/io.h"
#include "image/layer.h"
#include "image/libarchive.h"
#include "session/fs.h"

#define CHUNK_SIZE	(128 << 10)
/* libarchive must be handed a hole's bytes, and does not read them. */
#define ZEROS_SIZE	(1 << 30)
/* In memory, an entry of a table less its path. */
#define ENTRY_BYTES	128

/**
 * struct export - a layer being written
 * @fd: where to
 * @archive: its writer
 * @digest: of what has been written
 * @summary: the caller's
 * @omit: the caller's, with @arg
 * @arg: for @omit
 * @folders: the paths of those that it has
 * @links: by identity, each changed file with other names: its first path once that is written
 * @room: for those two tables
 * @search: in this layer, such a name may lie outside the changed folders
 * @zeros: ZEROS_SIZE of them
 * @chunk: a file's data on its way
 */
struct export {
	int fd;
	struct archive *archive;
	struct digest digest;
	struct export_summary *summary;
	omission_fn omit;
	void *arg;
	json_t *folders, *links;
	size_t room;
	bool search;
	void *zeros;
	char chunk[CHUNK_SIZE];
};

static la_ssize_t put_bytes(struct archive *archive, void *arg, const void *data, size_t len)
{
	struct export *export = arg;

	if (io_write(export->fd, data, len)) {
		la.set_error(archive, errno, "%s", strerror(errno));
		return -1;
	}
	digest_add(&export->digest, data, len);
	export->summary->size += len;
	return len;
}

static int write_failed(const struct export *export, struct pb_error *err)
{
	int code = la.error_number(export->archive);

	return pb_fail(err, code > 0 ? code : EIO, "cannot write the layer: %s",
		       la.error_string(export->archive) ?: "a file changed as it was read");
}

static void entry_drop(struct archive_entry **entry)
{
	la.entry_free(*entry);
}

#define __autoentry	__cleanup(entry_drop)

static struct archive_entry *entry_make(const char *path, const struct stat *st)
{
	struct archive_entry *entry = must(la.entry_new());

	la.entry_copy_pathname(entry, path[1] ? path + 1 : ".");
	la.entry_set_filetype(entry, st->st_mode & S_IFMT);
	la.entry_set_perm(entry, st->st_mode & ALLPERMS);
	la.entry_set_uid(entry, st->st_uid);
	la.entry_set_gid(entry, st->st_gid);
	la.entry_set_rdev(entry, st->st_rdev);
	la.entry_set_mtime(entry, st->st_mtim.tv_sec, st->st_mtim.tv_nsec);
	la.entry_set_size(entry, 0);
	return entry;
}

static int put_header(struct export *export, struct archive_entry *entry, struct pb_error *err)
{
	export->summary->entries++;
	return la.write_header(export->archive, entry) ? write_failed(export, err) : 0;
}

/* Without root, an engine reads these as whiteouts, redirects or owners. */
static int add_xattr(const char *name, const void *value, size_t size, void *entry)
{
	static const char *const reserved[] = {
		"user.overlay.", "user.fuseoverlayfs.", "user.containers.override_stat",
	};

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
		if (!strncmp(name, reserved[i], strlen(reserved[i])))
			return 0;
	}
	la.entry_xattr_add_entry(entry, name, value, size);
	return 0;
}

struct extent {
	off_t start, end;
};

/* The runs of data, then an empty one at the file's end. */
static struct extent *map_file(int fd, off_t size, size_t *count)
{
	struct extent *map = NULL;
	off_t at = 0;

	*count = 0;
	do {
		struct extent *extent;

		map = xgrow(map, *count, sizeof(*map));
		extent = &map[(*count)++];
		extent->start = next_data(fd, at, size);
		extent->end = size;
		if (*count < EXPORT_EXTENTS_MAX)
			extent->end = next_hole(fd, extent->start, size);
		at = extent->end;
	} while (map[*count - 1].start < size);
	return map;
}

static int put_hole(struct export *export, off_t len)
{
	for (la_ssize_t put; len > 0; len -= put) {
		put = la.write_data(export->archive, export->zeros, MIN(len, ZEROS_SIZE));
		if (put <= 0)
			return -1;
	}
	return 0;
}

static int put_extent(struct export *export, int fd, const struct extent *extent)
{
	ssize_t got;

	for (off_t at = extent->start; at < extent->end; at += got) {
		got = pread(fd, export->chunk, MIN(extent->end - at, CHUNK_SIZE), at);
		if (got < 0)
			la.set_error(export->archive, errno, "%s", strerror(errno));
		if (got <= 0 || la.write_data(export->archive, export->chunk, got) != got)
			return -1;
	}
	return 0;
}

static int put_file(struct export *export, const struct change *change, struct archive_entry *entry,
		    struct pb_error *err)
{
	__autoclose int fd = node_reopen(&change->now);
	off_t size = change->now.st.st_size, at = 0;
	__autofree struct extent *map = NULL;
	size_t count;

	if (fd < 0)
		return pb_fail_errno(err, "cannot read %s", change->path);
	map = map_file(fd, size, &count);
	la.entry_set_size(entry, size);
	/* Even the empty one, or a file that is all hole would have no map. */
	for (size_t i = 0; (map[0].start || map[0].end < size) && i < count; i++)
		la.entry_sparse_add_entry(entry, map[i].start, map[i].end - map[i].start);
	if (put_header(export, entry, err))
		return -err->code;
	for (size_t i = 0; i < count; at = map[i++].end) {
		if (put_hole(export, map[i].start - at) || put_extent(export, fd, &map[i]))
			return write_failed(export, err);
	}
	return 0;
}

/* The path under which the layer has the same file already, or NULL. */
static const char *earlier_name(struct export *export, const struct change *change)
{
	__autofree char *identity = node_identity(&change->now);
	const char *first = json_string_value(json_object_get(export->links, identity));

	if (!first)
		table_put(export->links, identity, json_string_nocheck(change->path + 1));
	return first;
}

static int put_node(struct export *export, const struct change *change, struct pb_error *err)
{
	const struct node *node = &change->now;
	__autoentry struct archive_entry *entry = entry_make(change->path, &node->st);
	const char *first = change_is_linked(change) ? earlier_name(export, change) : NULL;
	__autofree char *target = NULL;

	if (change_is_linked(change) && !first &&
	    diff_spend(&export->room, strlen(change->path), err))
		return -err->code;
	/* A link has them too: an engine that sets its owner would clear the capabilities. */
	if (!S_ISLNK(node->st.st_mode) && node_xattrs(node, add_xattr, entry))
		return pb_fail_errno(err, "cannot read %s", change->path);
	if (first) {
		la.entry_copy_hardlink(entry, first);
	} else if (S_ISREG(node->st.st_mode)) {
		return put_file(export, change, entry, err);
	} else if (S_ISLNK(node->st.st_mode)) {
		target = node_target(node);
		if (!target)
			return pb_fail_errno(err, "cannot read %s", change->path);
		la.entry_copy_symlink(entry, target);
	}
	return put_header(export, entry, err);
}

/* A folder that a layer only implies would lose its mode and owner. */
static int put_folder(struct export *export, const struct change *folder, struct pb_error *err)
{
	if (!folder || set_has(export->folders, folder->path) ||
	    (!folder->parent && !folder->layer && !is_change(folder)))
		return 0;
	set_add(export->folders, folder->path);
	return diff_spend(&export->room, ENTRY_BYTES + strlen(folder->path), err) ?:
	       put_folder(export, folder->parent, err) ?: put_node(export, folder, err);
}

static int put_whiteout(struct export *export, const struct change *change, struct pb_error *err)
{
	const char *name = strrchr(change->path, '/') + 1;
	__autofree char *path = xasprintf("%.*s" WHITEOUT_PREFIX "%s",
					  (int)(name - change->path), change->path, name);
	const struct stat st = { .st_mode = S_IFREG };
	__autoentry struct archive_entry *entry = entry_make(path, &st);

	return put_folder(export, change->parent, err) ?: put_header(export, entry, err);
}

static const char *unfit(const char *path)
{
	if (strstr(path, "/" WHITEOUT_PREFIX))
		return "a layer would take its name for a whiteout";
	return strlen(path) + strlen(WHITEOUT_PREFIX) >= PATH_MAX ? "its path is too long" : NULL;
}

/* Otherwise a sandbox could turn 64 MiB of its own into terabytes of the host's. */
static bool has_too_many_holes(const struct node *node)
{
	off_t size = node->st.st_size, stored = node->st.st_blocks * S_BLKSIZE;
	__autofree struct extent *map = NULL;
	__autoclose int fd = -1;
	size_t count;

	if (!node_exists(node) || !S_ISREG(node->st.st_mode) || size - stored <= EXPORT_FILLED_MAX)
		return false;
	/* If this fails, so will put_file(). */
	fd = node_reopen(node);
	if (fd < 0)
		return false;
	map = map_file(fd, size, &count);
	return count > EXPORT_EXTENTS_MAX &&
	       size - map[EXPORT_EXTENTS_MAX - 1].start - stored > EXPORT_FILLED_MAX;
}

static bool is_other_name(const struct export *export, const struct change *change)
{
	__autofree char *identity = NULL;

	if (change->kind != CHANGE_NONE || !change_is_linked(change))
		return false;
	identity = node_identity(&change->now);
	return set_has(export->links, identity);
}

static int put_change(const struct change *change, void *arg, struct pb_error *err)
{
	struct export *export = arg;
	const char *reason;

	if (!is_change(change) && !is_other_name(export, change))
		return 0;
	/* A folder that is gone takes along what it held. */
	if (change->kind == CHANGE_DELETED && !node_is_folder(&change->parent->now))
		return 0;
	if (change->kind != CHANGE_DELETED && change->covered)
		return 0;
	reason = unfit(change->path);
	if (!reason && has_too_many_holes(&change->now))
		reason = "it has more holes than a layer can keep";
	if (reason) {
		if (!change->parent || !unfit(change->parent->path) || !is_change(change->parent))
			export->omit(change->path, reason, true, export->arg);
		return 0;
	}
	if (change->kind == CHANGE_DELETED)
		return put_whiteout(export, change, err);
	if (S_ISSOCK(change->now.st.st_mode)) {
		export->omit(change->path, "a layer cannot hold a socket", false, export->arg);
		return node_exists(&change->before) ? put_whiteout(export, change, err) : 0;
	}
	if (node_is_folder(&change->now))
		return put_folder(export, change, err);
	return put_folder(export, change->parent, err) ?: put_node(export, change, err);
}

/* A link cannot reach into another layer, so this one must have every name of such a file. */
static int find_links(const struct change *change, void *arg, struct pb_error *err)
{
	__autofree char *identity = NULL;
	struct export *export = arg;

	if (!is_change(change) || !change_is_linked(change))
		return 0;
	identity = node_identity(&change->now);
	export->search |= change->place == IN_LOWER;
	if (set_has(export->links, identity))
		return 0;
	set_add(export->links, identity);
	return diff_spend(&export->room, ENTRY_BYTES, err);
}

static int put_layer(struct export *export, struct changes *changes, size_t layer,
		     struct pb_error *err)
{
	export->search = false;
	json_object_clear(export->links);
	return changes_walk(changes, layer, WALK_MOVED_AS_NEW, find_links, export, err) ?:
	       changes_walk(changes, layer, WALK_MOVED_AS_NEW | export->search * WALK_WHOLE,
			    put_change, export, err);
}

static int put_all(struct export *export, struct changes *changes, struct pb_error *err)
{
	struct archive *archive = export->archive;
	int ret = 0;

	if (la.write_set_format_pax(archive) ||
	    la.write_set_options(archive, "hdrcharset=BINARY,xattrheader=SCHILY") ||
	    la.write_set_bytes_in_last_block(archive, 1) ||
	    la.write_open(archive, export, NULL, put_bytes, NULL))
		return write_failed(export, err);
	for (size_t i = 0; !ret && i < changes->layout.count; i++)
		ret = put_layer(export, changes, i, err);
	if (!ret && la.write_close(archive))
		return write_failed(export, err);
	return ret ?: digest_finish(&export->digest, export->summary->sha256, err);
}

int export_changes(struct changes *changes, int fd, omission_fn omit, void *arg,
		   struct export_summary *summary, struct pb_error *err)
{
	__autofree struct export *export = xnew(struct export);
	int ret = libarchive_load(err);

	if (ret)
		return ret;
	export->zeros = mmap(NULL, ZEROS_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (export->zeros == MAP_FAILED)
		return pb_fail_errno(err, "cannot map memory");
	*summary = (struct export_summary){};
	export->fd = fd;
	export->archive = must(la.write_new());
	export->summary = summary;
	export->omit = omit;
	export->arg = arg;
	export->room = changes->room;
	export->folders = must(json_object());
	export->links = must(json_object());
	ret = put_all(export, changes, err);

	/* A layer that failed must not get the ending of a whole one. */
	export->fd = -1;
	la.write_free(export->archive);
	digest_release(&export->digest);
	json_decref(export->folders);
	json_decref(export->links);
	munmap(export->zeros, ZEROS_SIZE);
	return ret;
}
