// SPDX-License-Identifier: GPL-2.0
/* Removing an image, and the pins that forbid it. */
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

#include "image/image.h"
#include "image/name.h"
#include "image/store.h"
#include "listing.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"
#include "session/stored.h"

#define PIN_FORMAT	1

int image_pin(const struct image *image, int session, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	const char *digest, *name;

	return store_open(&store, LOCK_SH, err) ?:
	       store_find(&store, image->digest, &digest, &name, err) ?:
	       stored_write(session, IMAGE_PIN_FILE,
			    json_pack("{si,ss,ss?}", "format", PIN_FORMAT, "digest", image->digest,
				      "name", image->name), err);
}

int store_read_pin(int session, json_t **pin, struct pb_error *err)
{
	if (stored_read(session, IMAGE_PIN_FILE, PIN_FORMAT, pin, err))
		return -err->code;
	if (!image_digest_hex(json_string_value(json_object_get(*pin, "digest"))))
		return pb_fail(err, EBADMSG, IMAGE_PIN_FILE " is damaged");
	return 0;
}

int store_pins(json_t **pins, struct pb_error *err)
{
	__autoclosedir DIR *sessions = NULL;
	__autofree char *path = NULL;
	struct dirent *entry;

	*pins = must(json_object());
	if (state_path(STATE_SESSIONS, &path, err))
		return -err->code;
	sessions = opendir(path);
	if (!sessions)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", path);
	while ((entry = next_entry(sessions))) {
		__autoclose int dir = open_beneath(dirfd(sessions), entry->d_name,
						   O_PATH | O_DIRECTORY);
		__autojson json_t *pin = NULL;
		int ret = dir < 0 ? -errno : store_read_pin(dir, &pin, err);

		if (ret != -ENOENT && ret != -ENOTDIR)
			json_object_set_nocheck(*pins, entry->d_name,
						ret ? json_null() : json_object_get(pin, "digest"));
	}
	return errno ? pb_fail_errno(err, "cannot list %s", path) : 0;
}

static int check_unused(const char *reference, const char *digest, struct pb_error *err)
{
	__autojson json_t *pins = NULL;
	const char *session;
	json_t *pinned;

	if (store_pins(&pins, err))
		return -err->code;
	json_object_foreach(pins, session, pinned) {
		if (!json_is_null(pinned) && strcmp(json_string_value(pinned), digest) != 0)
			continue;
		return pb_fail(err, EBUSY, "session '%s' %s on image '%s'; first 'pbox rm %s'",
			       session, json_is_null(pinned) ? "may stand" : "stands", reference,
			       session);
	}
	return 0;
}

int store_remove(const char *reference,
		 int (*consent)(const char *digest, void *arg, struct pb_error *err), void *arg,
		 json_t **removed, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	__autojson json_t *names = NULL;
	const char *digest, *name;
	bool whole;

	*removed = NULL;
	if (store_open(&store, LOCK_EX, err) || store_find(&store, reference, &digest, &name, err))
		return -err->code;
	names = store_names_of(&store, digest);
	whole = !name || json_array_size(names) == 1;
	if (whole &&
	    (check_unused(reference, digest, err) || (consent && consent(digest, arg, err))))
		return -err->code;
	if (!whole) {
		json_array_clear(names);
		xjson_append(names, json_string(name));
	}
	*removed = must(json_pack("{ss,sO,sb}", "digest", digest, "names", names,
				  "removed", whole));
	for (size_t i = 0; i < json_array_size(names); i++)
		json_object_del(store.names, json_string_value(json_array_get(names, i)));
	if (whole)
		json_object_del(store.images, digest);
	return store_save(&store, err);
}
