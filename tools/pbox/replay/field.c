// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <openssl/evp.h>
#include <string.h>

#include "evidence/jcs.h"
#include "replay/field.h"
#include "session/alloc.h"
#include "session/config.h"
#include "units.h"

const char *field_text(const json_t *event, const char *name)
{
	return jcs_string(json_object_get(event, name)) ?: "";
}

bool field_is(const json_t *event, const char *name, const char *text)
{
	return !strcmp(field_text(event, name), text);
}

uint64_t field_count(const json_t *event, const char *name)
{
	json_int_t value = json_integer_value(json_object_get(event, name));

	return value < 0 ? 0 : value;
}

uint64_t field_time(const json_t *event, const char *name)
{
	struct pb_error ignored;
	uint64_t ns;

	return pb_parse_time(field_text(event, name), &ns, &ignored) ? 0 : ns;
}

static char *decode(const json_t *value, bool base64, size_t *len)
{
	const char *text = json_string_value(value);
	size_t size = json_string_length(value), padding = 0;
	char *bytes;

	if (!text)
		return NULL;
	bytes = must(calloc(1, size + 1));
	*len = size;
	if (!base64)
		return memcpy(bytes, text, size);
	while (padding < 2 && padding < size && text[size - padding - 1] == '=')
		padding++;
	if (size % 4 || EVP_DecodeBlock((uint8_t *)bytes, (const uint8_t *)text, (int)size) !=
			(int)(size / 4 * 3)) {
		free(bytes);
		return NULL;
	}
	*len = size / 4 * 3 - padding;
	bytes[*len] = '\0';
	return bytes;
}

static char *decode_string(const json_t *value, bool base64)
{
	size_t len;
	char *text = decode(value, base64, &len);

	if (!text || strlen(text) == len)
		return text;
	free(text);
	return NULL;
}

static const json_t *exact(const json_t *event, const char *name, bool *base64)
{
	__autofree char *twin = xasprintf("%s_base64", name);

	*base64 = json_object_get(event, twin);
	return json_object_get(event, *base64 ? twin : name);
}

char *field_bytes(const json_t *event, const char *name, size_t *len)
{
	bool base64;
	const json_t *value = exact(event, name, &base64);

	return decode(value, base64, len);
}

char *field_string(const json_t *event, const char *name)
{
	bool base64;
	const json_t *value = exact(event, name, &base64);

	return decode_string(value, base64);
}

char **field_strings(const json_t *event, const char *name)
{
	bool base64;
	const json_t *array = exact(event, name, &base64);
	size_t count = json_array_size(array), i = 0;
	char **list = must(calloc(count + 1, sizeof(*list)));

	while (i < count && (list[i] = decode_string(json_array_get(array, i), base64)))
		i++;
	if (json_is_array(array) && i == count)
		return list;
	strings_free(list);
	return NULL;
}

char *field_user(const json_t *event)
{
	char *user = field_string(event, "user");

	if (user || !field_count(event, "uid"))
		return user;
	return xasprintf("%" PRIu64 ":%" PRIu64, field_count(event, "uid"),
			 field_count(event, "gid"));
}

int event_context(const json_t *event, struct pb_error *err)
{
	return pb_context(err, "event %" PRIu64, field_count(event, "seq"));
}

int field_malformed(const json_t *event, const char *name, struct pb_error *err)
{
	pb_fail(err, EBADMSG, "its \"%s\" is missing or malformed", name);
	return event_context(event, err);
}
