// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "evidence/io.h"
#include "evidence/tree.h"
#include "evidence/writer.h"
#include "listing.h"

#define CHUNK_SIZE	(128 << 10)

static int make_parents(struct evidence *ev, const char *path, struct pb_error *err)
{
	char parent[EVIDENCE_MAX_PATH + 1];

	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
		snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
		if (mkdirat(ev->folder, parent, 0755) && errno != EEXIST)
			return pb_fail_errno(err, "cannot make %s", parent);
	}
	return 0;
}

static int copy(struct evidence *ev, int from, int to, const char *path, struct pb_error *err)
{
	struct digest digest __cleanup(digest_release) = {};
	char *chunk __autofree = malloc(CHUNK_SIZE);
	char hash[SHA256_HEX_SIZE];
	ssize_t len;

	do {
		len = chunk ? io_read(from, chunk, CHUNK_SIZE) : -1;
		if (len < 0)
			return pb_fail_errno(err, "cannot read what is to be %s", path);
		digest_add(&digest, chunk, len);
		if (writer_write(ev, to, path, chunk, len, err))
			return -err->code;
	} while (len == CHUNK_SIZE);
	/* Only a hint, so that sealing has less to wait for. */
	sync_file_range(to, 0, 0, SYNC_FILE_RANGE_WRITE);
	return digest_finish(&digest, hash, err) ?: writer_list(ev, path, hash, err);
}

static int put_file(struct evidence *ev, const char *path, int from, struct pb_error *err)
{
	int to __autoclose = -1;

	if (!evidence_path_listable(path))
		return pb_fail(err, EINVAL, "a file cannot be named %s", path);
	if (make_parents(ev, path, err))
		return -err->code;
	to = writer_create_file(ev, path, err);
	return to < 0 ? to : copy(ev, from, to, path, err);
}

int evidence_put_file(struct evidence *ev, const char *path, int from, struct pb_error *err)
{
	return writer_result(ev, writer_usable(ev, err) ?: put_file(ev, path, from, err), err);
}

static int sync_folder(int at, const char *name, int depth)
{
	DIR *dir __autoclosedir = open_listing(at, name);

	if (!dir)
		return errno == ENOTDIR ? 0 : -1;
	for (struct dirent *entry; (entry = next_entry(dir));)
		if (depth && entry->d_type != DT_REG &&
		    sync_folder(dirfd(dir), entry->d_name, depth - 1))
			return -1;
	return errno ? -1 : fsync(dirfd(dir));
}

int evidence_sync_tree(struct evidence *ev, struct pb_error *err)
{
	int ret = evidence_sync(ev, err);

	if (!ret && sync_folder(ev->folder, ".", EVIDENCE_MAX_PATH_DEPTH))
		ret = pb_fail_errno(err, "cannot save its folders");
	return writer_result(ev, ret, err);
}

int evidence_folder(const struct evidence *ev)
{
	return ev->folder;
}

json_t *evidence_files(const struct evidence *ev)
{
	return ev->files;
}
