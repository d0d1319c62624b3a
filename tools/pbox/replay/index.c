// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "replay/field.h"
#include "replay/index.h"
#include "session/alloc.h"

/* @places has each exchange's place in the index, from 1, by its number. */
struct builder {
	struct index *index;
	json_t *places;
	size_t events, strands;
};

enum { FIRST = PART_COUNT, LAST };

/* The event's field @number says whose it is.  If there is a @field, that must be @value. */
static const struct role {
	const char *type, *number;
	int part;
	const char *field, *value;
} roles[] = {
	{ "command", "command", FIRST, NULL, NULL },
	{ "input", "command", PART_STDIN, NULL, NULL },
	{ "output", "command", PART_STDOUT, "stream", "stdout" },
	{ "output", "command", PART_STDERR, "stream", "stderr" },
	{ "exit", "command", LAST, NULL, NULL },
	{ "copy", "copy", FIRST, NULL, NULL },
	{ "copy_entry", "copy", PART_ENTRIES, NULL, NULL },
	{ "copy_hole", "copy", PART_ENTRIES, NULL, NULL },
	{ "copy_data", "copy", PART_DATA, NULL, NULL },
	{ "copy_end", "copy", LAST, NULL, NULL },
	{ "request", "request", FIRST, NULL, NULL },
	{ "traffic", "request", PART_UP, "direction", "up" },
	{ "traffic", "request", PART_DOWN, "direction", "down" },
	{ "response", "request", PART_DOWN, NULL, NULL },
	{ "request_end", "request", LAST, NULL, NULL },
};

const struct strand *strand_at(const struct strands *strands, size_t i)
{
	static const struct strand none;

	return i < strands->count ? &strands->all[i] : &none;
}

const char *stream_name(int part)
{
	return part == PART_STDIN ? "stdin" : part == PART_STDOUT ? "stdout" : "stderr";
}

/* An array is full whenever its count is 0 or a power of two. */
static void *with_room(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : must(reallocarray(array, count * 2 ?: 1, size));
}

static int add_mark(struct builder *builder, struct marks *marks, const struct mark *mark,
		    struct pb_error *err)
{
	if (++builder->events > INDEX_EVENTS_MAX)
		return pb_fail(err, E2BIG, "it has more than %d events to repeat",
			       INDEX_EVENTS_MAX);
	marks->all = with_room(marks->all, marks->count, sizeof(*marks->all));
	marks->all[marks->count++] = *mark;
	return 0;
}

static int add_strand(struct builder *builder, struct strands *strands, const struct mark *mark,
		      struct pb_error *err)
{
	if (++builder->strands > INDEX_STRANDS_MAX)
		return pb_fail(err, E2BIG, "it has more than %d commands, copies and requests",
			       INDEX_STRANDS_MAX);
	strands->all = with_room(strands->all, strands->count, sizeof(*strands->all));
	strands->all[strands->count++] = (struct strand){ .first = *mark };
	return 0;
}

static uint64_t place_exchange(struct builder *builder, uint64_t number, bool first)
{
	__autofree char *name = xasprintf("%" PRIu64, number);

	if (first && !json_object_get(builder->places, name))
		xjson_set(builder->places, name,
			  json_integer((json_int_t)builder->index->exchanges.count + 1));
	return field_count(builder->places, name);
}

static int add_to_strand(struct builder *builder, const struct role *role, const json_t *event,
			 const struct mark *mark, struct pb_error *err)
{
	struct index *index = builder->index;
	struct strands *strands = !strcmp(role->number, "command") ? &index->commands :
				  !strcmp(role->number, "copy") ? &index->copies :
				  &index->exchanges;
	uint64_t place = field_count(event, role->number);

	if (strands == &index->exchanges) {
		place = place_exchange(builder, place, role->part == FIRST);
		/* An exchange can end before its request is whole. */
		if (!place)
			return 0;
	}
	if (role->part == FIRST ? place != strands->count + 1 : !place || place > strands->count)
		return field_malformed(event, role->number, err);
	if (role->part == FIRST)
		return add_strand(builder, strands, mark, err);
	if (role->part != LAST)
		return add_mark(builder, &strands->all[place - 1].parts[role->part], mark, err);
	strands->all[place - 1].last = *mark;
	return 0;
}

static int add_event(json_t *event, const struct mark *mark, void *arg, struct pb_error *err)
{
	const char *type = field_text(event, "type");
	struct builder *builder = arg;
	struct index *index = builder->index;

	for (const struct role *role = roles; role < roles + ARRAY_SIZE(roles); role++) {
		if (!strcmp(type, role->type) &&
		    (!role->field || field_is(event, role->field, role->value)))
			return add_to_strand(builder, role, event, mark, err);
	}
	if (!strcmp(type, "change"))
		return add_mark(builder, &index->changes, mark, err);
	if (!strcmp(type, "secret"))
		return add_mark(builder, &index->secrets, mark, err);
	if (!strcmp(type, "sandbox"))
		index->sandbox = *mark;
	else if (!strcmp(type, "changes"))
		index->all_changes = *mark;
	else if (!strcmp(type, "stop"))
		index->stop = *mark;
	return 0;
}

static int is_silent(const struct index *index, const struct strand *exchange, struct pb_error *err)
{
	__autojson json_t *request = NULL, *end = NULL;

	if (exchange->parts[PART_UP].count || exchange->parts[PART_DOWN].count)
		return 0;
	if (transcript_load(index->transcript, &exchange->first, &request, err) ||
	    transcript_load(index->transcript, &exchange->last, &end, err))
		return -err->code;
	return field_is(request, "method", "STREAM") && !field_count(request, "length") &&
	       (field_is(end, "outcome", "cancelled") || field_is(end, "outcome", "denied"));
}

/* A client that is slow to speak is first taken for one that listens, so these come and go. */
static int drop_silent(struct index *index, struct pb_error *err)
{
	struct strands *exchanges = &index->exchanges;
	size_t kept = 0;
	int ret = 0;

	for (size_t i = 0; i < exchanges->count; i++) {
		if (ret >= 0)
			ret = is_silent(index, &exchanges->all[i], err);
		if (ret <= 0)
			exchanges->all[kept++] = exchanges->all[i];
	}
	exchanges->count = kept;
	return ret < 0 ? ret : 0;
}

int index_build(struct index *index, const struct transcript *transcript, struct pb_error *err)
{
	__autojson json_t *places = must(json_object());
	struct builder builder = { .index = index, .places = places };

	index->transcript = transcript;
	return transcript_scan(transcript, add_event, &builder, err) ?: drop_silent(index, err);
}

static void strands_free(struct strands *strands)
{
	for (size_t i = 0; i < strands->count; i++) {
		for (int part = 0; part < PART_COUNT; part++)
			free(strands->all[i].parts[part].all);
	}
	free(strands->all);
}

void index_free(struct index *index)
{
	strands_free(&index->commands);
	strands_free(&index->copies);
	strands_free(&index->exchanges);
	free(index->changes.all);
	free(index->secrets.all);
}
