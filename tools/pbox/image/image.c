// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/xattr.h>

#include "image/description.h"
#include "image/layer.h"
#include "image/store.h"
#include "session/alloc.h"
#include "session/config.h"

static char *text_or_null(const json_t *value)
{
	return json_string_length(value) ? xstrdup(json_string_value(value)) : NULL;
}

static char **words_of(const json_t *list)
{
	char **words = must(calloc(json_array_size(list) + 1, sizeof(*words)));

	for (size_t i = 0; i < json_array_size(list); i++)
		words[i] = xstrdup(json_string_value(json_array_get(list, i)));
	return words;
}

static int find_layers(const struct store *store, const json_t *description, struct image *image,
		       struct pb_error *err)
{
	struct chain chain;

	if (description_chain(description, &chain, err))
		return -err->code;
	image->layers = must(calloc(chain.count + 1, sizeof(*image->layers)));
	for (size_t i = chain.count; i--;) {
		char *path = xasprintf("%s/" STORE_LAYERS "/%s", store->path, chain.ids[i]);

		image->layers[image->nr_layers++] = path;
		/* overlayfs takes no notice of an opaque root. */
		if (lgetxattr(path, OPAQUE_XATTR, NULL, 0) > 0)
			break;
		if (errno != ENODATA && errno != ENOTSUP)
			return pb_fail(err, errno, "cannot use the layer %s: %m; %s", path,
				       "import the image again");
	}
	return 0;
}

int image_open(const char *reference, struct image *image, struct pb_error *err)
{
	__cleanup(store_close) struct store store = STORE_INIT;
	__autojson json_t *description = NULL;
	const json_t *entry, *config;
	char found[IMAGE_DIGEST_SIZE];
	const char *digest, *name;

	if (store_open(&store, 0, err) || store_find(&store, reference, &digest, &name, err))
		return -err->code;
	entry = json_object_get(store.images, digest);
	if (description_make(json_object_get(entry, "description"), &description, err) ||
	    description_digest(description, found, err) || strcmp(found, digest) != 0)
		return pb_fail(err, EBADMSG, "the store's record of image '%s' is damaged; %s",
			       reference, "import it again");

	config = json_object_get(description, "config");
	image->digest = xstrdup(digest);
	image->name = name ? xstrdup(name) : NULL;
	image->user = text_or_null(json_object_get(config, "User"));
	image->workdir = text_or_null(json_object_get(config, "WorkingDir"));
	image->env = words_of(json_object_get(config, "Env"));
	image->entrypoint = words_of(json_object_get(config, "Entrypoint"));
	image->cmd = words_of(json_object_get(config, "Cmd"));
	image->summary = must(json_pack("{ss,ss?,sO,sO}", "digest", digest, "name", name,
					"layers", description_diff_ids(description),
					"ids", json_object_get(entry, "ids")));
	return find_layers(&store, description, image, err);
}

int image_open_pinned(int session, struct image *image, struct pb_error *err)
{
	__autojson json_t *pin = NULL;

	if (store_read_pin(session, &pin, err) ||
	    image_open(json_string_value(json_object_get(pin, "digest")), image, err))
		return -err->code;
	image->name = text_or_null(json_object_get(pin, "name"));
	xjson_set(image->summary, "name", image->name ? json_string(image->name) : json_null());
	return 0;
}

void image_close(struct image *image)
{
	free(image->digest);
	free(image->name);
	free(image->user);
	free(image->workdir);
	strings_free(image->env);
	strings_free(image->entrypoint);
	strings_free(image->cmd);
	strings_free(image->layers);
	json_decref(image->summary);
	*image = (struct image){};
}
