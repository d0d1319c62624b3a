// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "evidence/io.h"
#include "image/description.h"
#include "image/store.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"
#include "session/stored.h"

/* Room for the next index, so that an image can be removed from a full disk. */
#define SPARE_FILE	"index.spare"
/* Well within what stored_read() takes. */
#define INDEX_SIZE_MAX	(32 << 20)

int store_make(struct pb_error *err)
{
	__autofree char *layers = NULL, *drafts = NULL;

	return state_make(STATE_IMAGES "/" STORE_LAYERS, &layers, err) ?:
	       state_make(STATE_IMAGES "/" STORE_DRAFTS, &drafts, err);
}

static bool index_is_sound(const struct store *store)
{
	const char *key;
	json_t *value;

	if (!json_is_object(store->images) || !json_is_object(store->names))
		return false;
	json_object_foreach(store->images, key, value) {
		if (!image_digest_hex(key) ||
		    !json_is_object(json_object_get(value, "description")) ||
		    !json_is_array(json_object_get(value, "ids")) ||
		    !json_is_integer(json_object_get(value, "size")) ||
		    !json_is_string(json_object_get(value, "imported")))
			return false;
	}
	json_object_foreach(store->names, key, value) {
		if (!json_object_get(store->images, json_string_value(value)))
			return false;
	}
	return true;
}

int store_open(struct store *store, int lock, struct pb_error *err)
{
	__autofree char *path = NULL;
	__autojson json_t *index = NULL;
	int ret = state_path(STATE_IMAGES, &path, err);

	if (ret)
		return ret;
	store->path = realpath(path, NULL) ?: xstrdup(path);
	store->dir = open(store->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->dir < 0 ? errno != ENOENT : lock && flock(store->dir, lock))
		return pb_fail_errno(err, "cannot open %s", store->path);
	ret = store->dir < 0 ? -ENOENT :
			       stored_read(store->dir, STORE_INDEX, STORE_FORMAT, &index, err);
	if (ret == -ENOENT)
		index = must(json_pack("{s{},s{}}", "images", "names"));
	else if (ret)
		return pb_context(err, "%s", store->path);
	store->images = json_incref(json_object_get(index, "images"));
	store->names = json_incref(json_object_get(index, "names"));
	if (!index_is_sound(store))
		return pb_fail(err, EBADMSG, "%s: " STORE_INDEX " is damaged", store->path);
	return 0;
}

static int write_spare(int dir, const char *text, bool durable)
{
	__autoclose int fd = openat(dir, SPARE_FILE, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
				    0600);

	if (fd < 0 || io_write(fd, text, strlen(text)) || ftruncate(fd, strlen(text)))
		return -1;
	return durable ? fsync(fd) : 0;
}

int store_save(const struct store *store, struct pb_error *err)
{
	__autojson json_t *index = must(json_pack("{si,sO,sO}", "format", STORE_FORMAT,
						  "images", store->images, "names", store->names));
	__autofree char *text = must(json_dumps(index, JSON_COMPACT));

	if (strlen(text) > INDEX_SIZE_MAX)
		return pb_fail(err, EFBIG, "the store's index is full; remove some images");
	if (write_spare(store->dir, text, true) ||
	    renameat(store->dir, SPARE_FILE, store->dir, STORE_INDEX) || fsync(store->dir))
		return pb_fail_errno(err, "cannot write %s/" STORE_INDEX, store->path);
	write_spare(store->dir, text, false);
	return 0;
}

void store_close(struct store *store)
{
	close_fd(&store->dir);
	free(store->path);
	json_decref(store->images);
	json_decref(store->names);
	*store = (struct store)STORE_INIT;
}

static bool starts_with_hex(const char *digest, const char *start)
{
	const char *hex = image_digest_hex(digest);

	return hex && !strncmp(hex, start, strlen(start));
}

static bool answers_to(const char *digest, const json_t *image, const char *start)
{
	const json_t *ids = json_object_get(image, "ids");

	for (size_t i = 0; i < json_array_size(ids); i++) {
		if (starts_with_hex(json_string_value(json_array_get(ids, i)), start))
			return true;
	}
	return starts_with_hex(digest, start);
}

static const char *closest_name(const struct store *store, const char *reference)
{
	const char *name, *closest = NULL;
	unsigned int least = ~0U;
	json_t *digest;

	json_object_foreach(store->names, name, digest) {
		unsigned int distance = image_name_distance(name, reference);

		if (distance && distance < least) {
			least = distance;
			closest = name;
		}
	}
	return closest;
}

int store_find(const struct store *store, const char *reference, const char **digest,
	       const char **name, struct pb_error *err)
{
	const char *start = image_digest_start(reference), *named, *key;
	__autofree char *whole = xasprintf(IMAGE_DIGEST_PREFIX "%s", start ?: "");
	json_t *image;

	*digest = NULL;
	*name = start ? NULL : closest_name(store, reference);
	named = json_string_value(json_object_get(store->names, *name));
	/* A whole digest is its own image, whatever id another claims. */
	if (json_object_get(store->images, whole))
		named = whole;
	json_object_foreach(store->images, key, image) {
		if (named ? strcmp(key, named) != 0 : !start || !answers_to(key, image, start))
			continue;
		if (*digest)
			return pb_fail(err, EINVAL, "'%s' fits several images; give a whole digest",
				       reference);
		*digest = key;
	}
	if (*digest)
		return 0;
	return pb_fail(err, ENOENT, "no image '%s'; see 'pbox image ls' and 'pbox image import'",
		       reference);
}

json_t *store_names_of(const struct store *store, const char *digest)
{
	json_t *names = must(json_array()), *value;
	const char *name;

	json_object_foreach(store->names, name, value) {
		size_t at = json_array_size(names);

		if (strcmp(json_string_value(value), digest) != 0)
			continue;
		while (at && strcmp(json_string_value(json_array_get(names, at - 1)), name) > 0)
			at--;
		must(json_array_insert_new(names, at, json_string(name)) ? NULL : names);
	}
	return names;
}
