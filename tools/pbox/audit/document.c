// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <yaml.h>

#include "audit/document.h"
#include "evidence/jcs.h"
#include "session/alloc.h"

/* libyaml's time is quadratic in their number. */
#define DIRECTIVES_MAX	1024
/* It copies a directive's prefix for each value with that tag. */
#define TAG_PREFIX_MAX	256
/* A key is copied at each use, where a value is shared. */
#define ALIASED_KEY_MAX	64

/**
 * struct reader - of events, of which it holds one
 * @anchors: for each name, [value, how many levels that has]
 * @values: how many have been read
 * @deepest: the level that the value being read has reached
 */
struct reader {
	struct documents *out;
	const char *text;
	yaml_parser_t parser;
	yaml_event_t event;
	json_t *anchors;
	unsigned int values, deepest;
	struct pb_error *err;
};

static int advance(struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event)) {
		reader->out->line = reader->event.start_mark.line + 1;
		return 0;
	}
	reader->out->line = parser->problem_mark.line + 1;
	for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++)
		reader->out->line += reader->text[i] == '\n';
	return pb_fail(reader->err, EBADMSG, "not valid YAML: %s", parser->problem ?: "too large");
}

void address_map_set(json_t *map, const json_t *key, json_t *value)
{
	if (json_object_setn_new_nocheck(map, (const char *)&key, sizeof(void *), value))
		must(NULL);
}

json_t *address_map_get(const json_t *map, const json_t *key)
{
	return json_object_getn(map, (const char *)&key, sizeof(void *));
}

static void note_line(struct documents *documents, const json_t *value, size_t line)
{
	if (documents->lines && !json_is_null(value))
		address_map_set(documents->lines, value, json_integer((json_int_t)line));
}

size_t document_line(const struct documents *documents, const json_t *value)
{
	return json_integer_value(address_map_get(documents->lines, value));
}

static json_t *scalar_of(const yaml_event_t *event)
{
	const char *text = (const char *)event->data.scalar.value;

	if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !*text)
		return json_null();
	return must(json_stringn_nocheck(text, event->data.scalar.length));
}

static int read_value(struct reader *reader, unsigned int depth, json_t **value);

static int read_member(struct reader *reader, unsigned int depth, json_t *object)
{
	__autojson json_t *key = NULL, *value = NULL;
	size_t line = reader->out->line, len;
	bool alias = reader->event.type == YAML_ALIAS_EVENT;
	const char *name;
	int ret = read_value(reader, depth, &key);

	if (ret)
		return ret;
	name = json_string_value(key);
	len = json_string_length(key);
	if (!name)
		return pb_fail(reader->err, EBADMSG, "a key that is not text");
	if (alias && len > ALIASED_KEY_MAX)
		return pb_fail(reader->err, E2BIG, "an alias for a key of over %d bytes",
			       ALIASED_KEY_MAX);
	if (json_object_getn(object, name, len))
		return pb_fail(reader->err, EBADMSG, "'%.64s' is given twice; keep one", name);
	ret = advance(reader) ?: read_value(reader, depth, &value);
	if (ret)
		return ret;
	note_line(reader->out, value, line);
	must(json_object_setn_nocheck(object, name, len, value) ? NULL : object);
	return 0;
}

static int read_item(struct reader *reader, unsigned int depth, json_t *array)
{
	__autojson json_t *value = NULL;
	size_t line = reader->out->line;
	int ret = read_value(reader, depth, &value);

	if (ret)
		return ret;
	note_line(reader->out, value, line);
	xjson_append(array, json_incref(value));
	return 0;
}

static int read_collection(struct reader *reader, unsigned int depth, json_t *collection)
{
	int ret;

	while (!(ret = advance(reader)) && reader->event.type != YAML_MAPPING_END_EVENT &&
	       reader->event.type != YAML_SEQUENCE_END_EVENT) {
		ret = json_is_object(collection) ? read_member(reader, depth + 1, collection) :
						   read_item(reader, depth + 1, collection);
		if (ret)
			break;
	}
	return ret;
}

static int reach(struct reader *reader, unsigned int depth)
{
	if (depth > reader->deepest)
		reader->deepest = depth;
	if (depth > DOCUMENT_DEPTH_MAX)
		return pb_fail(reader->err, E2BIG, "nested more than %d deep", DOCUMENT_DEPTH_MAX);
	return 0;
}

/* An anchor is known only once its value is whole, so no value contains itself. */
static int read_alias(struct reader *reader, unsigned int depth, json_t **value)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	const json_t *anchor = json_object_get(reader->anchors, name);

	if (!anchor)
		return pb_fail(reader->err, EBADMSG, "no anchor '%.64s' ends before this", name);
	*value = json_incref(json_array_get(anchor, 0));
	return reach(reader, depth + json_integer_value(json_array_get(anchor, 1)));
}

static int read_value(struct reader *reader, unsigned int depth, json_t **value)
{
	const yaml_event_t *event = &reader->event;
	unsigned int outer = reader->deepest;
	__autofree char *anchor = NULL;
	const yaml_char_t *name;
	int ret;

	if (++reader->values > JCS_MAX_ITEMS)
		return pb_fail(reader->err, E2BIG, "more than %d items", JCS_MAX_ITEMS);
	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(reader, depth, value);
	if (event->type == YAML_SCALAR_EVENT) {
		name = event->data.scalar.anchor;
		*value = scalar_of(event);
	} else if (event->type == YAML_MAPPING_START_EVENT) {
		name = event->data.mapping_start.anchor;
		*value = must(json_object());
	} else {
		name = event->data.sequence_start.anchor;
		*value = must(json_array());
	}
	anchor = name ? xstrdup((const char *)name) : NULL;
	reader->deepest = 0;
	ret = reach(reader, depth);
	if (!ret && event->type != YAML_SCALAR_EVENT)
		ret = read_collection(reader, depth, *value);
	if (!ret && anchor)
		xjson_set(reader->anchors, anchor,
			  json_pack("[Oi]", *value, reader->deepest - depth));
	return ret ?: reach(reader, outer);
}

static size_t count_directives(const char *text, size_t len)
{
	const char *end = text + len;
	size_t count = 0;

	for (; (text = memmem(text, end - text, "%TAG", 4)); text++)
		count++;
	return count;
}

static int check_tags(const struct reader *reader)
{
	const yaml_event_t *event = &reader->event;

	for (const yaml_tag_directive_t *tag = event->data.document_start.tag_directives.start;
	     tag != event->data.document_start.tag_directives.end; tag++) {
		if (strlen((const char *)tag->prefix) > TAG_PREFIX_MAX)
			return pb_fail(reader->err, E2BIG, "a %%TAG of over %d bytes", TAG_PREFIX_MAX);
	}
	return 0;
}

int documents_read(struct documents *documents, const char *text, size_t len, struct pb_error *err)
{
	__autojson json_t *anchors = must(json_object());
	struct reader reader = { .out = documents, .text = text, .anchors = anchors, .err = err };
	int ret;

	documents->all = must(json_array());
	documents->line = 1;
	if (count_directives(text, len) > DIRECTIVES_MAX)
		return pb_fail(err, E2BIG, "more than %d directives", DIRECTIVES_MAX);
	must(yaml_parser_initialize(&reader.parser) ? &reader : NULL);
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, len);
	do {
		ret = advance(&reader);
		if (!ret && reader.event.type == YAML_DOCUMENT_START_EVENT)
			ret = check_tags(&reader) ?: advance(&reader) ?:
			      read_item(&reader, 0, documents->all);
	} while (!ret && reader.event.type != YAML_STREAM_END_EVENT);
	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return ret;
}

void documents_free(struct documents *documents)
{
	json_decref(documents->all);
	json_decref(documents->lines);
}
