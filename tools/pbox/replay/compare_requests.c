// SPDX-License-Identifier: GPL-2.0
/* Requests are compared as a set, since threads and processes race to make them. */
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "replay/compare.h"
#include "replay/field.h"
#include "replay/match.h"
#include "replay/show.h"
#include "session/alloc.h"

#define REQUEST_FORM	"{method} {url}"

static bool is_multipart(const json_t *request)
{
	const json_t *headers = json_object_get(request, "headers");

	for (size_t i = 0; i < json_array_size(headers); i++) {
		const char *name, *value;

		if (!json_unpack(json_array_get(headers, i), "[ss]", &name, &value) &&
		    !strcasecmp(name, "content-type") && strcasestr(value, "multipart/"))
			return true;
	}
	return false;
}

/* The request, and the pieces that followed it.  Free the array. */
static struct marks all_sent(const struct strand *exchange)
{
	const struct marks *later = &exchange->parts[PART_UP];
	struct marks sent = { must(calloc(later->count + 1, sizeof(*sent.all))), later->count + 1 };

	sent.all[0] = exchange->first;
	if (later->count)
		memcpy(sent.all + 1, later->all, later->count * sizeof(*sent.all));
	return sent;
}

static int compare_sent(struct comparison *comparison, const json_t *request,
			const struct strand *recorded, const struct strand *replayed,
			struct pb_error *err)
{
	__autofree char *where = show_string("body of request {request}, " REQUEST_FORM, request);
	const struct subject subject = { "request", where, recorded->first.offset };
	struct marks before = all_sent(recorded), after = all_sent(replayed);
	int ret = compare_bytes(comparison, &subject, &before, &after, true, err);

	free(before.all);
	free(after.all);
	return MIN(ret, 0);
}

/* Either side may be NULL.  An event that only the replay has is put at @place. */
static int compare_pair(struct comparison *comparison, const struct strand *recorded,
			const json_t *request, const struct strand *replayed, uint64_t place,
			struct pb_error *err)
{
	__autojson json_t *before = NULL;
	__autofree char *where = NULL;
	struct subject subject = { "request", NULL, recorded ? recorded->first.offset : place };

	if (recorded && load_side(comparison, RECORDED, &recorded->first, &before, err))
		return -err->code;
	where = before ? show_string("request {request}", before) :
			 show_string("request {request} of the replay", request);
	subject.where = where;
	if (compare_fields(comparison, &subject, REQUEST_FORM, before, request) || !recorded ||
	    !replayed)
		return 0;
	/* Only the key leaves a random boundary out. */
	if (is_multipart(request) && field_is(before, "key", field_text(request, "key")))
		return 0;
	return compare_sent(comparison, before, recorded, replayed, err);
}

/* For what is at @offset in the replay: just after the start of the last command before it. */
static uint64_t place_for(const struct comparison *comparison, uint64_t offset)
{
	const struct strands *commands = &comparison->of[REPLAYED]->commands;
	size_t low = 0, high = MIN(commands->count, comparison->of[RECORDED]->commands.count);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (commands->all[middle].first.offset < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? comparison->of[RECORDED]->commands.all[low - 1].first.offset + 1 : 0;
}

/*
 * In each round, those that are not yet @paired look for their like.  In the last they take what
 * is left, in order, so that a request to another URL is shown beside the one that it replaced.
 */
static int pair_up(struct comparison *comparison, struct matcher *matcher, bool *paired,
		   enum likeness likeness, struct pb_error *err)
{
	const struct strands *exchanges = &comparison->of[REPLAYED]->exchanges;

	for (size_t i = 0; i < exchanges->count; i++) {
		const struct strand *replayed = &exchanges->all[i], *recorded;
		__autojson json_t *request = NULL;

		if (paired[i])
			continue;
		if (load_side(comparison, REPLAYED, &replayed->first, &request, err))
			return -err->code;
		recorded = matcher_take(matcher, request, likeness);
		paired[i] = recorded || likeness == LIKE_ANY;
		if (paired[i] && compare_pair(comparison, recorded, request, replayed,
					      place_for(comparison, replayed->first.offset), err))
			return -err->code;
	}
	return 0;
}

int compare_requests(struct comparison *comparison, struct pb_error *err)
{
	size_t count = comparison->of[REPLAYED]->exchanges.count;
	__autofree bool *paired = must(calloc(count + 1, sizeof(*paired)));
	__cleanup(matcher_free) struct matcher matcher = {};
	int ret = matcher_init(&matcher, comparison->of[RECORDED], err);
	const struct strand *unmade;

	for (int likeness = 0; !ret && likeness < LIKE_COUNT; likeness++)
		ret = pair_up(comparison, &matcher, paired, likeness, err);
	while (!ret && (unmade = matcher_take(&matcher, NULL, LIKE_ANY)))
		ret = compare_pair(comparison, unmade, NULL, NULL, 0, err);
	return ret;
}
