// SPDX-License-Identifier: GPL-2.0
/*
 * A match is sought at every byte of the input as it came, even within an earlier match, so no
 * value can shield another that overlaps it.
 *
 * The last word of a piece is held back whether or not it begins a value.  Otherwise a server could
 * send a guess and pause, and the sandbox would learn the value byte by byte from what arrived.
 */
#include <string.h>
#include <sys/param.h>

#include "pattern.h"
#include "session/alloc.h"

/**
 * struct scrubber - one stream
 * @set: what to find
 * @groups: of parts to find too
 * @in: ends with the held bytes, as they came
 * @out: the same, overwritten; in use only where something matched
 * @held: how many bytes have been neither passed on nor tried as the start of a match
 * @covered: how many of those an earlier match has overwritten in @out
 */
struct scrubber {
	const struct scrub_set *set;
	uint64_t groups;
	struct bytes in, out;
	size_t held, covered;
};

struct scrubber *scrubber_new(const struct scrub_set *set, uint64_t groups)
{
	struct scrubber *scrubber = xnew(struct scrubber);

	scrubber->set = set;
	scrubber->groups = groups;
	return scrubber;
}

void scrubber_free(struct scrubber *scrubber)
{
	if (!scrubber)
		return;
	bytes_release(&scrubber->in);
	bytes_release(&scrubber->out);
	free(scrubber);
}

static size_t last_word(const struct scrub_set *set, struct span text)
{
	size_t len = 0;

	while (len < text.len && len < set->longest &&
	       !scrub_set_ends_word(set, text.data[text.len - 1 - len]))
		len++;
	return len;
}

/* The first place from @at where a match may begin, or @end. */
static size_t skip(const struct scrub_set *set, struct span text, size_t at, size_t end)
{
	size_t stop = text.len < SCRUB_VALUE_MIN ? 0 : text.len - SCRUB_VALUE_MIN + 1;

	for (stop = MIN(stop, end); at < stop; at++)
		if (scrub_set_may_begin(set, (const uint8_t *)text.data + at))
			return at;
	return end;
}

static void keep_end(struct bytes *bytes, size_t len)
{
	if (len)
		memmove(bytes->data, bytes->data + bytes->len - len, len);
	bytes->len = len;
}

/* @text begins with the held bytes.  It is copied only if something matches. */
static struct span scan(struct scrubber *scrubber, struct span text, bool whole)
{
	const struct scrub_set *set = scrubber->set;
	struct bytes *out = &scrubber->out;
	size_t covered = scrubber->covered, end = text.len - (whole ? 0 : last_word(set, text));

	keep_end(out, covered ? scrubber->held : 0);
	if (covered)
		bytes_add(out, text.data + out->len, text.len - out->len);
	for (size_t at = 0; (at = skip(set, text, at, end)) < end; at++) {
		struct span rest = { text.data + at, text.len - at };
		struct match match;
		size_t len = scrub_set_match(set, scrubber->groups, rest, &match);

		if (!len || at + len <= covered)
			continue;
		if (!covered)
			bytes_add(out, text.data, text.len);
		match_overwrite(&match, rest, out->data + at, covered > at ? covered - at : 0);
		covered = at + len;
	}
	scrubber->held = text.len - end;
	scrubber->covered = covered > end ? covered - end : 0;
	return (struct span){ covered ? out->data : text.data, end };
}

struct span scrub(struct scrubber *scrubber, const void *data, size_t len)
{
	struct span piece = { len ? data : "", len }, passed;

	if (!len || !scrubber->set->all.count)
		return piece;
	keep_end(&scrubber->in, scrubber->held);
	if (scrubber->held) {
		bytes_add(&scrubber->in, data, len);
		return scan(scrubber, bytes_span(&scrubber->in), false);
	}
	passed = scan(scrubber, piece, false);
	if (scrubber->held)
		bytes_add(&scrubber->in, piece.data + passed.len, scrubber->held);
	return passed;
}

struct span scrub_end(struct scrubber *scrubber)
{
	keep_end(&scrubber->in, scrubber->held);
	return scan(scrubber, bytes_span(&scrubber->in), true);
}

size_t scrub_held(const struct scrubber *scrubber)
{
	return scrubber->held;
}

void scrub_whole(const struct scrubber *scrubber, void *data, size_t len)
{
	struct scrubber apart = { .set = scrubber->set, .groups = scrubber->groups };

	if (!len || !apart.set->all.count)
		return;
	scan(&apart, (struct span){ data, len }, true);
	if (apart.out.len)
		memcpy(data, apart.out.data, len);
	bytes_release(&apart.out);
}

void scrub_fields(const struct scrubber *scrubber, struct http_fields *fields)
{
	for (size_t i = 0; i < fields->count; i++) {
		char *name = fields->at[i].name, *value = fields->at[i].value;

		scrub_whole(scrubber, value, strlen(value));
		scrub_whole(scrubber, name, strlen(name));
		/* Base64 may have been given a digit that no token has. */
		for (char *slash = name; (slash = strchr(slash, '/'));)
			*slash = '_';
	}
}
