// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "fields.h"
#include "session/alloc.h"

bool http_is_token_char(unsigned char c)
{
	return isalnum(c) || (c && strchr("!#$%&'*+-.^_`|~", c));
}

static bool is_token(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (!http_is_token_char(text[i]))
			return false;
	return len;
}

bool http_is_text(const char *text, size_t len)
{
	for (size_t i = 0; i < len; i++)
		if (((unsigned char)text[i] < ' ' && text[i] != '\t') || text[i] == 0x7f)
			return false;
	return true;
}

bool http_is_type(const char *value, const char *type)
{
	return value && !strncasecmp(value, type, strlen(type)) &&
	       strchr("; \t", value[strlen(type)]);
}

struct span http_trim(const char *text, size_t len)
{
	while (len && isblank((unsigned char)text[len - 1]))
		len--;
	for (; len && isblank((unsigned char)*text); len--)
		text++;
	return (struct span){ text, len };
}

static bool is_named(const struct http_field *field, const char *name)
{
	return !strcasecmp(field->name, name);
}

const char *http_find(const struct http_fields *fields, const char *name)
{
	for (size_t i = 0; i < fields->count; i++)
		if (is_named(&fields->at[i], name))
			return fields->at[i].value;
	return NULL;
}

size_t http_count(const struct http_fields *fields, const char *name)
{
	size_t count = 0;

	for (size_t i = 0; i < fields->count; i++)
		count += is_named(&fields->at[i], name);
	return count;
}

static bool list_has(const char *list, const char *token)
{
	size_t token_len = strlen(token);

	for (;;) {
		size_t len = strcspn(list, ",");
		struct span item = http_trim(list, len);

		if (item.len == token_len && !strncasecmp(item.data, token, token_len))
			return true;
		if (!list[len])
			return false;
		list += len + 1;
	}
}

bool http_has_token(const struct http_fields *fields, const char *name, const char *token)
{
	for (size_t i = 0; i < fields->count; i++)
		if (is_named(&fields->at[i], name) && list_has(fields->at[i].value, token))
			return true;
	return false;
}

static void adopt(struct http_fields *fields, char *name, char *value)
{
	/* The room is the count, rounded up to a power of two. */
	if (!(fields->count & (fields->count - 1)))
		fields->at = must(reallocarray(fields->at, fields->count * 2 ?: 1,
					       sizeof(*fields->at)));
	fields->at[fields->count++] = (struct http_field){ name, value };
}

void http_add(struct http_fields *fields, const char *name, const char *value)
{
	adopt(fields, xstrdup(name), xstrdup(value));
}

void http_set(struct http_fields *fields, const char *name, const char *value)
{
	/* Either may belong to a field that is about to go. */
	char *name_copy = xstrdup(name), *value_copy = xstrdup(value);

	http_remove(fields, name_copy);
	adopt(fields, name_copy, value_copy);
}

static void drop(struct http_fields *fields, size_t index)
{
	struct http_field *field = &fields->at[index];

	free(field->name);
	free(field->value);
	memmove(field, field + 1, (--fields->count - index) * sizeof(*field));
}

void http_remove(struct http_fields *fields, const char *name)
{
	for (size_t i = fields->count; i--;)
		if (is_named(&fields->at[i], name))
			drop(fields, i);
}

void http_fields_copy(struct http_fields *to, const struct http_fields *from)
{
	for (size_t i = 0; i < from->count; i++)
		http_add(to, from->at[i].name, from->at[i].value);
}

void http_fields_release(struct http_fields *fields)
{
	while (fields->count)
		drop(fields, fields->count - 1);
	free(fields->at);
	fields->at = NULL;
}

void http_remove_hop_by_hop(struct http_fields *fields)
{
	static const char *const always[] = {
		"Connection", "Proxy-Connection", "Keep-Alive", "TE", "Trailer",
		"Transfer-Encoding", "Upgrade", "HTTP2-Settings", "Proxy-Authorization",
		"Proxy-Authenticate",
	};

	for (size_t i = fields->count; i--;) {
		const struct http_field *field = &fields->at[i];

		if (!is_named(field, "Host") && !is_named(field, "Content-Length") &&
		    !is_named(field, "Connection") &&
		    http_has_token(fields, "Connection", field->name))
			drop(fields, i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		http_remove(fields, always[i]);
}

const char *http_add_line(struct http_fields *fields, const char *line, size_t len)
{
	const char *colon = memchr(line, ':', len);
	struct span value;

	if (!colon)
		return "a header line has no colon";
	if (!is_token(line, colon - line))
		return "a field's name is not a token";
	value = http_trim(colon + 1, line + len - colon - 1);
	if (!http_is_text(value.data, value.len))
		return "a field's value has a control character";
	adopt(fields, must(strndup(line, colon - line)), must(strndup(value.data, value.len)));
	return NULL;
}

void http_fields_write(const struct http_fields *fields, struct bytes *out)
{
	for (size_t i = 0; i < fields->count; i++) {
		bytes_add_text(out, fields->at[i].name);
		bytes_add_text(out, ": ");
		bytes_add_text(out, fields->at[i].value);
		bytes_add_text(out, "\r\n");
	}
	bytes_add_text(out, "\r\n");
}

json_t *http_text_to_json(const char *text)
{
	__autofree char *utf8 = must(malloc(2 * strlen(text) + 1));
	size_t len = 0;

	for (; *text; text++) {
		unsigned char c = *text;

		if (c >= 0x80)
			utf8[len++] = 0xc0 | c >> 6;
		utf8[len++] = c >= 0x80 ? c & 0xbf : c;
	}
	utf8[len] = '\0';
	return must(json_stringn_nocheck(utf8, len));
}

char *http_text_from_json(const json_t *string)
{
	const char *utf8 = json_string_value(string);
	size_t len = json_string_length(string);
	__autobytes struct bytes text = {};

	if (!utf8 || !http_is_text(utf8, len))
		return NULL;
	for (size_t i = 0; i < len; i++) {
		unsigned char c = utf8[i];

		if (c >= 0x80) {
			if ((c != 0xc2 && c != 0xc3) || ++i == len)
				return NULL;
			c = c << 6 | (utf8[i] & 0x3f);
		}
		bytes_add_char(&text, c);
	}
	return bytes_take(&text);
}

json_t *http_fields_to_json(const struct http_fields *fields)
{
	json_t *pairs = must(json_array());

	for (size_t i = 0; i < fields->count; i++) {
		json_t *pair = must(json_array());

		xjson_append(pair, http_text_to_json(fields->at[i].name));
		xjson_append(pair, http_text_to_json(fields->at[i].value));
		xjson_append(pairs, pair);
	}
	return pairs;
}

bool http_fields_from_json(struct http_fields *fields, const json_t *pairs)
{
	__autofields struct http_fields read = {};

	if (pairs && !json_is_array(pairs))
		return false;
	for (size_t i = 0; i < json_array_size(pairs); i++) {
		const json_t *pair = json_array_get(pairs, i);
		__autofree char *name = http_text_from_json(json_array_get(pair, 0));
		__autofree char *value = http_text_from_json(json_array_get(pair, 1));

		if (json_array_size(pair) != 2 || !name || !value || !is_token(name, strlen(name)))
			return false;
		http_add(&read, name, value);
	}
	http_fields_copy(fields, &read);
	return true;
}
