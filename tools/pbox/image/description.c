// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence/digest.h"
#include "image/description.h"
#include "session/alloc.h"
#include "session/fs.h"

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

/* These two return NULL for a value of the wrong form. */
static const char *text_of(const json_t *object, const char *key, const char *otherwise)
{
	const json_t *value = json_object_get(object, key);

	return is_absent(value) ? otherwise : jcs_string(value);
}

static json_t *list_of(const json_t *object, const char *key, bool pairs)
{
	json_t *list = json_object_get(object, key), *item;
	size_t i;

	if (is_absent(list))
		return must(json_array());
	if (!json_is_array(list))
		return NULL;
	json_array_foreach(list, i, item) {
		const char *text = jcs_string(item);

		if (!text || (pairs && (*text == '=' || !strchr(text, '='))))
			return NULL;
	}
	return json_incref(list);
}

static json_t *folder_of(const json_t *object, const char *key)
{
	const char *text = text_of(object, key, "");
	__autofree char *path = text && *text ? path_clean(text) : NULL;

	return json_string(text && *text ? path : text);
}

static int cut_settings(const json_t *given, json_t *settings, struct pb_error *err)
{
	const struct {
		const char *key, *form;
		json_t *value;
	} fields[] = {
		{ "Cmd", "a list of strings", list_of(given, "Cmd", false) },
		{ "Entrypoint", "a list of strings", list_of(given, "Entrypoint", false) },
		{ "Env", "a list of NAME=VALUE", list_of(given, "Env", true) },
		{ "User", "a string", json_string(text_of(given, "User", "")) },
		{ "WorkingDir", "a path without '..'", folder_of(given, "WorkingDir") },
	};
	int ret = 0;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (fields[i].value)
			xjson_set(settings, fields[i].key, fields[i].value);
		else
			ret = pb_fail(err, EBADMSG, "the image's %s is not %s", fields[i].key,
				      fields[i].form);
	}
	return ret;
}

json_t *description_diff_ids(const json_t *description)
{
	return json_object_get(json_object_get(description, "rootfs"), "diff_ids");
}

int description_chain(const json_t *description, struct chain *chain, struct pb_error *err)
{
	const json_t *ids = description_diff_ids(description);

	chain->count = json_array_size(ids);
	if (!chain->count || chain->count > IMAGE_LAYERS_MAX)
		return pb_fail(err, EBADMSG, "the image has %zu layers, and must have 1 to %d",
			       chain->count, IMAGE_LAYERS_MAX);
	for (size_t i = 0; i < chain->count; i++) {
		const char *id = jcs_string(json_array_get(ids, i)), *hex = image_digest_hex(id);
		__autofree char *both = NULL;

		if (!hex)
			return pb_fail(err, EBADMSG, "diff id %zu is no SHA-256 digest", i + 1);
		if (!i) {
			memcpy(chain->ids[0], hex, SHA256_HEX_SIZE);
			continue;
		}
		both = xasprintf(IMAGE_DIGEST_PREFIX "%s %s", chain->ids[i - 1], id);
		if (digest_of(both, strlen(both), chain->ids[i], err))
			return -err->code;
	}
	return 0;
}

int description_make(const json_t *config, json_t **description, struct pb_error *err)
{
	const char *architecture = text_of(config, "architecture", IMAGE_ARCHITECTURE) ?: "?";
	const char *os = text_of(config, "os", IMAGE_OS) ?: "?";
	const json_t *given = json_object_get(config, "config");
	__autojson json_t *settings = must(json_object());
	struct chain chain;

	*description = NULL;
	if (strcmp(os, IMAGE_OS) != 0 || strcmp(architecture, IMAGE_ARCHITECTURE) != 0)
		return pb_fail(err, ENOEXEC, "the image is for %.32s/%.32s; get one for %s", os,
			       architecture, IMAGE_OS "/" IMAGE_ARCHITECTURE);
	if (!is_absent(given) && !json_is_object(given))
		return pb_fail(err, EBADMSG, "the image's config is not an object");
	if (description_chain(config, &chain, err) || cut_settings(given, settings, err))
		return -err->code;
	*description = must(json_pack("{ss,sO,ss,s{sO,ss}}", "architecture", architecture,
				      "config", settings, "os", os, "rootfs",
				      "diff_ids", description_diff_ids(config), "type", "layers"));
	return 0;
}

int description_digest(const json_t *description, char digest[IMAGE_DIGEST_SIZE],
		       struct pb_error *err)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};

	return jcs_encode(description, &text, err) ?:
	       digest_of(text.data, text.len, stpcpy(digest, IMAGE_DIGEST_PREFIX), err);
}
