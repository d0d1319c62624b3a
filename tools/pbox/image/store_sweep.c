// SPDX-License-Identifier: GPL-2.0
/* Drafts, and getting rid of what nothing needs. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "evidence/digest.h"
#include "image/description.h"
#include "image/store.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/scratch.h"

#define KIND		"image data"

int store_draft(const struct store *store, char **path, struct pb_error *err)
{
	__autofree char *drafts = path_join(store->path, STORE_DRAFTS);

	return scratch_make(drafts, "import-", path, err);
}

static int find_needed(const struct store *store, json_t *needed, struct pb_error *err)
{
	struct chain chain;
	const char *digest;
	json_t *image;

	json_object_foreach(store->images, digest, image) {
		if (description_chain(json_object_get(image, "description"), &chain, err))
			return pb_context(err, "%s: " STORE_INDEX " is damaged", store->path);
		for (size_t i = 0; i < chain.count; i++)
			xjson_set(needed, chain.ids[i], json_true());
	}
	return 0;
}

/* They become drafts, so that no layer is ever half there.  An import sweeps when it ends. */
static int retire_layers(const struct store *store, struct pb_error *err)
{
	__autoclosedir DIR *layers = open_listing(store->dir, STORE_LAYERS);
	__autojson json_t *needed = must(json_object());
	struct dirent *entry;

	if (!layers || flock(dirfd(layers), LOCK_EX | LOCK_NB))
		return errno == ENOENT || errno == EWOULDBLOCK ? 0 :
			pb_fail_errno(err, "cannot lock %s/" STORE_LAYERS, store->path);
	if (find_needed(store, needed, err))
		return -err->code;
	while ((entry = next_entry(layers))) {
		__autofree char *draft = NULL;

		if (!is_sha256_hex(entry->d_name) || json_object_get(needed, entry->d_name))
			continue;
		draft = xasprintf(STORE_DRAFTS "/layer-%llx", (unsigned long long)entry->d_ino);
		if (renameat(dirfd(layers), entry->d_name, store->dir, draft))
			break;
	}
	return errno ? pb_fail_errno(err, "cannot clear %s/" STORE_LAYERS, store->path) : 0;
}

/* A session has its disk by a hard link, whose coming and going sets the ctime. */
static bool disk_is_spent(const struct store *store, int disks, const char *name)
{
	__autofree char *digest = xasprintf("sha256:%.*s", (int)strcspn(name, "."), name);
	struct stat st;

	if (image_digest_hex(digest) && !json_object_get(store->images, digest))
		return true;
	return !fstatat(disks, name, &st, AT_SYMLINK_NOFOLLOW) && st.st_nlink == 1 &&
	       st.st_ctime + STORE_DISK_AGE < time(NULL);
}

static void clear_disks(const struct store *store, leftover_fn report, void *arg)
{
	__autoclosedir DIR *disks = open_listing(store->dir, STORE_DISKS);
	struct dirent *entry;

	while (disks && (entry = next_entry(disks))) {
		__autofree char *path = xasprintf("%s/" STORE_DISKS "/%s", store->path,
						  entry->d_name);
		struct pb_error err;
		int ret;

		if (!disk_is_spent(store, dirfd(disks), entry->d_name))
			continue;
		ret = unlink(path) ? pb_fail_errno(&err, "cannot remove %s", path) : 0;
		if (report)
			report(KIND, path, ret ? &err : NULL, arg);
	}
}

void store_sweep(leftover_fn report, void *arg)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	struct pb_error err;
	int ret = store_open(&store, LOCK_EX, &err);

	if (!ret && store.dir >= 0) {
		__autofree char *drafts = path_join(store.path, STORE_DRAFTS);

		if (retire_layers(&store, &err) && report)
			report(KIND, "", &err, arg);
		clear_disks(&store, report, arg);
		flock(store.dir, LOCK_UN);
		ret = scratch_sweep(drafts, "", KIND, report, arg, &err);
	}
	if (ret && report)
		report(KIND, "", &err, arg);
}
