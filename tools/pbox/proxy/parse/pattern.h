/* SPDX-License-Identifier: GPL-2.0 */
/* What a scrubber looks for: a pattern for each encoding of each value. */
#ifndef PBOX_PARSE_PATTERN_H
#define PBOX_PARSE_PATTERN_H

#include <sys/types.h>

#include "scrub.h"

#define PATTERN_UNDECIDED	(-1)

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
 */
struct scrub_set {
	struct pattern_list all;
	struct pattern_list by_first[256];
	uint8_t pairs[256][256 / 8];
};

static inline bool scrub_set_may_begin(const struct scrub_set *set, uint8_t first, uint8_t second)
{
	return set->pairs[first][second / 8] & 1U << second % 8;
}

struct match {
	const struct pattern *pattern;
	unsigned int escapes;	/* the kinds with which it matched */
};

/*
 * The length of the longest match at the start of @text, or 0.  Unless @text is @whole, that is
 * PATTERN_UNDECIDED as long as more bytes could change it.
 */
ssize_t scrub_set_match(const struct scrub_set *set, uint64_t groups, struct span text, bool whole,
			struct match *match);

/* Writes the stand-in for the match at @text to @out, but for its first @skip bytes. */
void match_overwrite(const struct match *match, struct span text, char *out, size_t skip);

#endif /* PBOX_PARSE_PATTERN_H */
