// SPDX-License-Identifier: GPL-2.0
/*
 * Copies and final changes.  Their files are paired by path, and only the replay's, which this
 * pbox has bounded, are kept in a table.
 */
#include <string.h>
#include <sys/param.h>

#include "replay/body.h"
#include "replay/compare.h"
#include "replay/field.h"
#include "replay/show.h"
#include "session/alloc.h"

#define CHUNK_SIZE	(64 << 10)
#define FILE_FORM	"{kind}[ to {target}][, mode {mode%}][, owner {uid}:{gid}][, {size} bytes]"
#define CHANGE_FORM	"{change} " FILE_FORM
#define HASH_FORM	"[, SHA-256 {sha256}]"

/* Of a copy.  A file gets the hash of its data, after the places of the holes in @digest. */
static int load_entry(struct body *data, struct digest *digest, const struct mark *mark,
		      json_t **entry, struct pb_error *err)
{
	char chunk[CHUNK_SIZE], hash[SHA256_HEX_SIZE];
	ssize_t got = transcript_load(data->transcript, mark, entry, err);

	if (!got && field_is(*entry, "type", "copy_hole")) {
		uint64_t hole[] = { field_count(*entry, "start"), field_count(*entry, "length") };

		digest_add(digest, hole, sizeof(hole));
	}
	if (got || !field_is(*entry, "kind", "file"))
		return (int)got;
	for (uint64_t left = field_count(*entry, "length"); left; left -= got) {
		got = body_read(data, chunk, MIN(left, sizeof(chunk)), err);
		if (got <= 0)
			return got ? (int)got : field_malformed(*entry, "length", err);
		digest_add(digest, chunk, got);
	}
	if (digest_finish(digest, hash, err))
		return -err->code;
	xjson_set(*entry, "sha256", json_string(hash));
	return 0;
}

static int compare_entries(struct comparison *comparison, size_t i, struct pb_error *err)
{
	const struct mark *end = &comparison->of[RECORDED]->copies.all[i].last;
	struct subject subject = { .kind = "copy", .place = end->offset };
	__autojson json_t *table = must(json_object());
	json_t *extra;

	for (int side = REPLAYED; side >= RECORDED; side--) {
		const struct index *index = comparison->of[side];
		const struct marks *parts = index->copies.all[i].parts;
		__autobody struct body data = body_of(index->transcript, &parts[PART_DATA]);
		__cleanup(digest_release) struct digest digest = {};

		for (size_t j = 0; j < parts[PART_ENTRIES].count; j++) {
			__autojson json_t *entry = NULL;
			__autofree char *where = NULL;

			if (load_entry(&data, &digest, &parts[PART_ENTRIES].all[j], &entry, err))
				return -err->code;
			if (!field_is(entry, "type", "copy_entry"))
				continue;
			where = show_string("{path} in copy {copy}", entry);
			subject.where = where;
			if (side == REPLAYED) {
				xjson_set(table, where, json_incref(entry));
				continue;
			}
			compare_fields(comparison, &subject, FILE_FORM HASH_FORM, entry,
				       json_object_get(table, where));
			json_object_del(table, where);
		}
	}
	json_object_foreach(table, subject.where, extra)
		compare_fields(comparison, &subject, FILE_FORM HASH_FORM, NULL, extra);
	return 0;
}

/* The host's end has no part in a replay.  A copy out that sent nothing failed inside. */
static bool host_may_have_failed(const struct strand *strand, const json_t *copy, const json_t *end)
{
	return field_is(end, "outcome", "failed") &&
	       (!field_is(copy, "direction", "out") || strand->parts[PART_ENTRIES].count ||
		strand->parts[PART_DATA].count || field_count(end, "errno") == ECANCELED);
}

static int compare_copy(struct comparison *comparison, size_t i, struct pb_error *err)
{
	const struct strand *recorded = strand_at(&comparison->of[RECORDED]->copies, i);
	const struct strand *replayed = strand_at(&comparison->of[REPLAYED]->copies, i);
	__autofree char *where = xasprintf("copy %zu", i + 1);
	const struct subject subject = {
		"copy", where, recorded->first.len ? recorded->first.offset : UINT64_MAX,
	};
	__autojson json_t *copy = NULL, *before = NULL, *after = NULL;
	int ret = load_side(comparison, RECORDED, &recorded->first, &copy, err) ?:
		  load_side(comparison, RECORDED, &recorded->last, &before, err) ?:
		  load_side(comparison, REPLAYED, &replayed->last, &after, err);

	if (ret || (after && host_may_have_failed(recorded, copy, before)))
		return ret;
	if (compare_fields(comparison, &subject, "{outcome}[: {error}]", before, after) ||
	    !before || !field_is(copy, "direction", "out"))
		return 0;
	if (recorded->parts[PART_ENTRIES].count == 1 && replayed->parts[PART_ENTRIES].count == 1)
		ret = compare_bytes(comparison, &subject, &recorded->parts[PART_DATA],
				    &replayed->parts[PART_DATA], false, err);
	return ret ? MIN(ret, 0) : compare_entries(comparison, i, err);
}

int compare_copies(struct comparison *comparison, struct pb_error *err)
{
	size_t count = MAX(comparison->of[RECORDED]->copies.count,
			   comparison->of[REPLAYED]->copies.count);
	int ret = 0;

	for (size_t i = 0; !ret && i < count; i++)
		ret = compare_copy(comparison, i, err);
	return ret;
}

/* Either mark may be of no event. */
static int compare_change(struct comparison *comparison, const char *path, struct mark recorded,
			  struct mark replayed, struct pb_error *err)
{
	__autofree char *where = xasprintf("file %s", path);
	const struct subject subject = { "file", where, recorded.len ? recorded.offset : UINT64_MAX };
	__autojson json_t *before = NULL, *after = NULL;
	bool hashed;
	int ret = load_side(comparison, RECORDED, &recorded, &before, err) ?:
		  load_side(comparison, REPLAYED, &replayed, &after, err);

	if (!ret && has_body(before) && has_body(after))
		ret = compare_bytes(comparison, &subject, &(struct marks){ &recorded, 1 },
				    &(struct marks){ &replayed, 1 }, false, err);
	if (ret)
		return MIN(ret, 0);
	hashed = *field_text(before, "sha256") && *field_text(after, "sha256");
	if (!compare_fields(comparison, &subject, hashed ? CHANGE_FORM HASH_FORM : CHANGE_FORM,
			    before, after))
		comparison->unchecked += !hashed && json_object_get(before, "size");
	return 0;
}

static int read_path(const struct comparison *comparison, enum side side, size_t i, char **path,
		     struct pb_error *err)
{
	__autojson json_t *change = NULL;
	int ret = load_side(comparison, side, &comparison->of[side]->changes.all[i], &change, err);

	*path = show_string("{path}", change);
	return ret;
}

static int pair_changes(struct comparison *comparison, json_t *table, struct pb_error *err)
{
	const struct marks *recorded = &comparison->of[RECORDED]->changes;
	const struct marks *replayed = &comparison->of[REPLAYED]->changes;
	const struct mark none = {};
	const char *extra;
	json_t *place;
	int ret = 0;

	for (size_t i = 0; !ret && i < replayed->count; i++) {
		__autofree char *path = NULL;

		ret = read_path(comparison, REPLAYED, i, &path, err);
		xjson_set(table, path, json_integer((json_int_t)i));
	}
	for (size_t i = 0; !ret && i < recorded->count; i++) {
		__autofree char *path = NULL;

		ret = read_path(comparison, RECORDED, i, &path, err);
		place = json_object_get(table, path);
		ret = ret ?: compare_change(comparison, path, recorded->all[i],
					    place ? replayed->all[json_integer_value(place)] : none,
					    err);
		json_object_del(table, path);
	}
	/* A record that lacks some of its changes may have had these too. */
	if (!comparison->changes_compared)
		return ret;
	json_object_foreach(table, extra, place)
		ret = ret ?: compare_change(comparison, extra, none,
					    replayed->all[json_integer_value(place)], err);
	return ret;
}

int compare_changes(struct comparison *comparison, struct pb_error *err)
{
	const struct mark *recorded = &comparison->of[RECORDED]->all_changes;
	const struct subject subject = { "file", "the list of changes", recorded->offset };
	__autojson json_t *table = must(json_object()), *before = NULL, *after = NULL;
	int ret = load_side(comparison, RECORDED, recorded, &before, err) ?:
		  load_side(comparison, REPLAYED, &comparison->of[REPLAYED]->all_changes, &after, err);

	comparison->changes_compared = json_is_true(json_object_get(before, "complete"));
	if (comparison->changes_compared && json_is_false(json_object_get(after, "complete"))) {
		xjson_set(before, "state", json_string("complete"));
		xjson_set(after, "state", json_string("incomplete"));
		compare_fields(comparison, &subject, "{state}", before, after);
	}
	return ret ?: pair_changes(comparison, table, err);
}
