/* SPDX-License-Identifier: GPL-2.0 */
/* What a scrubber looks for: a pattern for each encoding of each value. */
#ifndef PBOX_PARSE_PATTERN_H
#define PBOX_PARSE_PATTERN_H

#include "escape.h"
#include "scrub.h"

struct pattern;

struct pattern_list {
	struct pattern **at;
	size_t count;
};

/**
 * struct scrub_set - patterns, and the ways to find them quickly
 * @all: owns them
 * @by_first: those that may begin with this byte, once it is unescaped
 * @pairs: a bit for each two bytes with which any may begin
 * @next_pairs: the same for the second and third, where nothing is escaped
 * @longest: no match is longer
 * @has_gaps: some value has a byte that would otherwise end a word
 */
struct scrub_set {
	struct pattern_list all;
	struct pattern_list by_first[256];
	uint64_t pairs[256][4], next_pairs[256][4];
	size_t longest;
	bool has_gaps;
};

static inline bool has_pair(const uint64_t pairs[256][4], const uint8_t *at)
{
	return pairs[at[0]][at[1] / 64] >> at[1] % 64 & 1;
}

/* It reads three bytes. */
static inline bool scrub_set_may_begin(const struct scrub_set *set, const uint8_t *at)
{
	return has_pair(set->pairs, at) &&
	       (has_pair(set->next_pairs, at + 1) ||
		escape_kind(at[0]) || escape_kind(at[1]) || escape_kind(at[2]));
}

/* Whether no match can reach past @c. */
bool scrub_set_ends_word(const struct scrub_set *set, unsigned char c);

struct match {
	const struct pattern *pattern;
	unsigned int escapes;	/* the kinds with which it matched */
};

/* The length of the longest match at the start of @text, or 0. */
size_t scrub_set_match(const struct scrub_set *set, uint64_t groups, struct span text,
		       struct match *match);

/* Writes the stand-in for the match at @text to @out, but for its first @skip bytes. */
void match_overwrite(const struct match *match, struct span text, char *out, size_t skip);

#endif /* PBOX_PARSE_PATTERN_H */
