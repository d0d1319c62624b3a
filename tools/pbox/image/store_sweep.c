// SPDX-License-Identifier: GPL-2.0
/* Drafts, and getting rid of what nothing needs. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "evidence/digest.h"
#include "image/description.h"
#include "image/store.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/fs.h"

#define KIND		"image data"

/* Whether the open @folder is still the one at @path. */
static bool is_at(int folder, const char *path)
{
	struct stat held, named;

	return !fstat(folder, &held) && !lstat(path, &named) && held.st_ino == named.st_ino;
}

int store_draft(const struct store *store, char **path, struct pb_error *err)
{
	/* Until it is locked, a sweep may take it for a leftover. */
	for (;;) {
		int draft;

		*path = xasprintf("%s/" STORE_DRAFTS "/import-XXXXXX", store->path);
		if (!mkdtemp(*path))
			return pb_fail_errno(err, "cannot make a folder in %s", store->path);
		draft = open(*path, FOLDER_FLAGS | O_NOFOLLOW);
		if (draft < 0 ? errno != ENOENT : flock(draft, LOCK_EX)) {
			close_fd(&draft);
			return pb_fail_errno(err, "cannot lock %s", *path);
		}
		if (draft >= 0 && is_at(draft, *path))
			return draft;
		close_fd(&draft);
		free(*path);
	}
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

static int clear_drafts(const struct store *store, leftover_fn report, void *arg,
			struct pb_error *err)
{
	__autoclosedir DIR *drafts = open_listing(store->dir, STORE_DRAFTS);
	struct dirent *entry;

	while (drafts && (entry = next_entry(drafts))) {
		__autofree char *path = xasprintf("%s/" STORE_DRAFTS "/%s", store->path,
						  entry->d_name);
		__autoclose int draft = open(path, FOLDER_FLAGS | O_NOFOLLOW);
		int ret = 0;

		if (draft < 0 || flock(draft, LOCK_EX | LOCK_NB) || !is_at(draft, path))
			continue;
		if (remove_tree(AT_FDCWD, path))
			ret = pb_fail_errno(err, "cannot remove %s", path);
		if (report)
			report(KIND, path, ret ? err : NULL, arg);
	}
	if (errno && errno != ENOENT)
		return pb_fail_errno(err, "cannot list %s/" STORE_DRAFTS, store->path);
	return 0;
}

void store_sweep(leftover_fn report, void *arg)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	struct pb_error err;
	int ret = store_open(&store, LOCK_EX, &err);

	if (!ret && store.dir >= 0) {
		if (retire_layers(&store, &err) && report)
			report(KIND, "", &err, arg);
		flock(store.dir, LOCK_UN);
		ret = clear_drafts(&store, report, arg, &err);
	}
	if (ret && report)
		report(KIND, "", &err, arg);
}
