// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "image/source.h"
#include "image/tar.h"
#include "session/alloc.h"
#include "session/fs.h"

#define LINKS_MAX	8

/* A root file system may have a file of any name, but a saved image has none of these. */
static bool is_system_path(const char *path)
{
	static const char *const folders[] = { "/bin", "/etc", "/lib", "/sbin", "/usr", "/var" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (path_below(path, folders[i]))
			return true;
	}
	return false;
}

static bool marks_image(const char *path)
{
	return !strcmp(path, "/oci-layout") || !strcmp(path, "/index.json") ||
	       !strcmp(path, "/manifest.json") || !strcmp(path, "/repositories") ||
	       path_below(path, "/blobs/sha256");
}

/* 'docker save' makes a layer that it has written already a symlink to "../ID/layer.tar". */
static char *link_target(const char *path, const char *target)
{
	__autofree char *folder = xstrdup(*target == '/' ? "/" : path), *joined = NULL;

	*strrchr(folder, '/') = '\0';
	for (; *folder && !strncmp(target, "../", 3); target += 3)
		*strrchr(folder, '/') = '\0';
	joined = xasprintf("%s/%s", folder, target);
	return path_clean(joined);
}

/* NULL for what cannot be read as one run of bytes. */
static json_t *describe_member(struct archive *tar, struct archive_entry *entry, const char *path)
{
	const char *hard = la.entry_hardlink(entry), *soft = la.entry_symlink(entry);
	__autofree char *target = NULL;

	if (hard || soft) {
		target = hard ? path_clean(hard) : link_target(path, soft);
		return target && strlen(target) < PATH_MAX ? json_string(target) : NULL;
	}
	if (la.entry_filetype(entry) != S_IFREG || la.entry_sparse_count(entry))
		return NULL;
	return json_pack("[II]", (json_int_t)la.filter_bytes(tar, 0),
			 (json_int_t)la.entry_size(entry));
}

int source_scan(struct source *source, struct pb_error *err)
{
	__cleanup(tar_free) struct archive *tar = tar_new();
	struct archive_entry *entry;
	uint64_t count = 0;
	int ret;

	source->members = must(json_object());
	source->is_root = true;
	if (lseek(source->fd, 0, SEEK_SET))
		return pb_fail_errno(err, "cannot read it");
	if (la.read_open_fd(tar, source->fd, BUFSIZ))
		return tar_failure(tar, err);
	while ((ret = tar_next(tar, &entry, err)) > 0) {
		__autofree char *path = path_clean(la.entry_pathname(entry));

		if (!path || strlen(path) >= PATH_MAX)
			continue;
		if (is_system_path(path)) {
			source->is_root = true;
			return 0;
		}
		source->is_root &= !marks_image(path);
		/* It refuses NULL, and a name that no manifest can have. */
		if (++count <= SOURCE_MEMBERS_MAX)
			json_object_set_new(source->members, path,
					    describe_member(tar, entry, path));
	}
	if (!ret && !source->is_root && count > SOURCE_MEMBERS_MAX)
		return pb_fail(err, EFBIG, "a saved image may have %d files", SOURCE_MEMBERS_MAX);
	return ret ?: tar_check_end(tar, err);
}

static int open_member(const struct source *source, const char *path, struct blob *blob)
{
	__autofree char *clean = path_clean(path);
	const json_t *member = json_object_get(source->members, clean);

	for (int links = 0; json_is_string(member) && links < LINKS_MAX; links++)
		member = json_object_get(source->members, json_string_value(member));
	if (!json_is_array(member)) {
		errno = ENOENT;
		return -1;
	}
	blob->offset = json_integer_value(json_array_get(member, 0));
	blob->size = json_integer_value(json_array_get(member, 1));
	return dup(source->fd);
}

static int open_file(const struct source *source, const char *path, struct blob *blob)
{
	int fd = open_in_root(source->fd, path, O_RDONLY | O_NONBLOCK);
	struct stat st;

	if (fd < 0)
		return -1;
	if (fstat(fd, &st) || !S_ISREG(st.st_mode)) {
		close(fd);
		errno = ENOENT;
		return -1;
	}
	blob->offset = 0;
	blob->size = st.st_size;
	return fd;
}

int source_open(const struct source *source, const char *path, struct blob *blob,
		struct pb_error *err)
{
	blob->fd = (source->members ? open_member : open_file)(source, path, blob);
	if (blob->fd >= 0)
		return 0;
	if (errno == ENOENT)
		return pb_fail(err, ENOENT, "it lacks the file %.200s", path);
	return pb_fail_errno(err, "cannot open %.200s", path);
}

bool source_has(const struct source *source, const char *path)
{
	struct pb_error ignored;
	struct blob blob;

	if (source_open(source, path, &blob, &ignored))
		return false;
	close(blob.fd);
	return true;
}

void source_free(struct source *source)
{
	json_decref(source->members);
}
