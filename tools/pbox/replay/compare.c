// SPDX-License-Identifier: GPL-2.0
/* Keeping differences, and finding those of commands. */
#include <string.h>
#include <sys/param.h>

#include "replay/body.h"
#include "replay/compare.h"
#include "replay/field.h"
#include "replay/show.h"
#include "session/alloc.h"
#include "text.h"

#define CHUNK_SIZE	(64 << 10)
/* So much of a line is shown before the first byte that differs, and from it on. */
#define EXCERPT_BEFORE	40
#define EXCERPT_AFTER	60

/* Consumes @difference. */
static void keep(struct comparison *comparison, const struct subject *subject, json_t *difference)
{
	size_t kept = json_array_size(comparison->first), at = kept;
	uint64_t *places = comparison->places;

	xjson_set(difference, "kind", json_string(subject->kind));
	xjson_set(difference, "where", evidence_text(subject->where, strlen(subject->where)));
	comparison->count++;
	while (at && places[at - 1] > subject->place)
		at--;
	if (at < DIFFERENCES_KEPT) {
		memmove(places + at + 1, places + at,
			(MIN(kept, DIFFERENCES_KEPT - 1) - at) * sizeof(*places));
		places[at] = subject->place;
		must(json_array_insert(comparison->first, at, difference) ? NULL : difference);
		json_array_remove(comparison->first, DIFFERENCES_KEPT);
	}
	json_decref(difference);
}

static json_t *describe(const char *form, const json_t *event)
{
	__autofree char *text = event ? show_string(form, event) : NULL;

	return text ? must(evidence_text(text, strlen(text))) : json_null();
}

bool compare_fields(struct comparison *comparison, const struct subject *subject,
		    const char *form, const json_t *recorded, const json_t *replayed)
{
	__autojson json_t *before = describe(form, recorded), *after = describe(form, replayed);

	if (json_equal(before, after))
		return false;
	keep(comparison, subject, json_pack("{sO,sO}", "recorded", before, "replayed", after));
	return true;
}

/* Escaped, as the other sides of a difference are.  It is null for bytes that ended before @at. */
static json_t *excerpt(const char *data, size_t len, size_t at)
{
	size_t from = at - MIN(at, EXCERPT_BEFORE), to = MIN(len, at + EXCERPT_AFTER), size;
	const char *start = memrchr(data + from, '\n', at - from);
	const char *end = memchr(data + at, '\n', to - at);
	__autofree char *text = NULL;
	FILE *out;

	start = start ? start + 1 : data + from;
	end = end ? end + 1 : data + to;
	if (start == end)
		return json_null();
	out = must(open_memstream(&text, &size));
	pb_put_escaped(out, start, end - start);
	fclose(out);
	return evidence_text(text, size);
}

static int find_place(const struct comparison *comparison, const struct marks *events,
		      uint64_t offset, uint64_t *place, struct pb_error *err)
{
	for (size_t i = 0; i < events->count; i++) {
		__autojson json_t *event = NULL;

		if (load_side(comparison, RECORDED, &events->all[i], &event, err))
			return -err->code;
		if (offset < field_count(event, "length")) {
			*place = events->all[i].offset;
			break;
		}
		offset -= field_count(event, "length");
	}
	return 0;
}

int compare_bytes(struct comparison *comparison, const struct subject *subject,
		  const struct marks *recorded, const struct marks *replayed, bool exact,
		  struct pb_error *err)
{
	__autobody struct body left = body_of(comparison->of[RECORDED]->transcript, recorded);
	__autobody struct body right = body_of(comparison->of[REPLAYED]->transcript, replayed);
	__autofree char *before = must(malloc(CHUNK_SIZE)), *after = must(malloc(CHUNK_SIZE));
	struct subject found = *subject;
	uint64_t offset = 0, line = 1;
	ssize_t len, other, at;

	do {
		len = body_read(&left, before, CHUNK_SIZE, err);
		other = len < 0 ? len : body_read(&right, after, CHUNK_SIZE, err);
		if (other < 0)
			return (int)other;
		for (at = 0; at < len && at < other && before[at] == after[at]; at++)
			line += before[at] == '\n';
		offset += at;
	} while (at == CHUNK_SIZE);
	if (at == len && at == other)
		return 0;
	if (exact && find_place(comparison, recorded, offset, &found.place, err))
		return -err->code;
	keep(comparison, &found,
	     json_pack("{sI,sI,so,so}", "offset", (json_int_t)offset, "line", (json_int_t)line,
		       "recorded", excerpt(before, len, at), "replayed", excerpt(after, other, at)));
	return 1;
}

static int compare_stream(struct comparison *comparison, size_t i, int part, struct pb_error *err)
{
	const struct strand *recorded = &comparison->of[RECORDED]->commands.all[i];
	const struct strand *replayed = &comparison->of[REPLAYED]->commands.all[i];
	__autofree char *where = xasprintf("%s of command %zu", stream_name(part), i + 1);
	const struct subject subject = { "output", where, recorded->last.offset };
	int ret = compare_bytes(comparison, &subject, &recorded->parts[part],
				&replayed->parts[part], true, err);

	return MIN(ret, 0);
}

static int compare_exit(struct comparison *comparison, size_t i, struct pb_error *err)
{
	const struct mark *mark = &comparison->of[RECORDED]->commands.all[i].last;
	__autofree char *where = xasprintf("exit of command %zu", i + 1);
	const struct subject subject = { "exit", where, mark->offset };
	__autojson json_t *recorded = NULL, *replayed = NULL;

	if (load_side(comparison, RECORDED, mark, &recorded, err) ||
	    load_side(comparison, REPLAYED, &comparison->of[REPLAYED]->commands.all[i].last,
		      &replayed, err))
		return -err->code;
	/* pbox's own words are shown, but are no difference. */
	if (!field_is(replayed, "outcome", field_text(recorded, "outcome")) ||
	    field_count(replayed, "status") != field_count(recorded, "status"))
		compare_fields(comparison, &subject, "{outcome}, status {status}[: {error}]",
			       recorded, replayed);
	return 0;
}

static int compare_command(struct comparison *comparison, size_t i, struct pb_error *err)
{
	__autofree char *where = xasprintf("command %zu", i + 1);
	const struct mark *recorded = &strand_at(&comparison->of[RECORDED]->commands, i)->first;
	const struct mark *replayed = &strand_at(&comparison->of[REPLAYED]->commands, i)->first;
	const struct subject subject = {
		"command", where, recorded->len ? recorded->offset : UINT64_MAX,
	};
	__autojson json_t *before = NULL, *after = NULL;

	if (load_side(comparison, RECORDED, recorded, &before, err) ||
	    load_side(comparison, REPLAYED, replayed, &after, err))
		return -err->code;
	compare_fields(comparison, &subject, "{argv}, as {uid}:{gid} in {cwd}", before, after);
	if (!before || !after)
		return 0;
	return compare_stream(comparison, i, PART_STDOUT, err) ?:
	       compare_stream(comparison, i, PART_STDERR, err) ?: compare_exit(comparison, i, err);
}

int compare(struct comparison *comparison, struct pb_error *err)
{
	size_t count = MAX(comparison->of[RECORDED]->commands.count,
			   comparison->of[REPLAYED]->commands.count);
	int ret = 0;

	comparison->first = must(json_array());
	for (size_t i = 0; !ret && i < count; i++)
		ret = compare_command(comparison, i, err);
	return ret ?: compare_requests(comparison, err) ?: compare_copies(comparison, err) ?:
	       compare_changes(comparison, err);
}

void comparison_free(struct comparison *comparison)
{
	json_decref(comparison->first);
}
