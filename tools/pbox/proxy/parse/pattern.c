// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "pattern.h"
#include "session/alloc.h"

#define SEXTET	0x3fU

/**
 * struct pattern - one encoding of a value and of its stand-in
 * @group: as scrub_set_add_part() has it; 0 for every scrubber
 * @base64: the symbols are the values of digits; else they are bytes
 * @first_bits: in base64, those of the first digit that are the value's and not its neighbour's
 * @last_bits: likewise
 * @has_escapes: the value has something that looks like an escape
 * @len: in symbols
 * @symbols: those to find, and then as many to write
 */
struct pattern {
	uint64_t group;
	bool base64;
	uint8_t first_bits, last_bits;
	bool has_escapes;
	size_t len;
	uint8_t symbols[];
};

static unsigned int own_bits(const struct pattern *pattern, size_t i)
{
	if (!i)
		return pattern->first_bits;
	return i == pattern->len - 1 ? pattern->last_bits : SEXTET;
}

static bool accepts(const struct pattern *pattern, size_t i, unsigned char c)
{
	int digit;

	if (!pattern->base64)
		return c == pattern->symbols[i];
	digit = base64_value(c);
	return digit >= 0 && !((digit ^ pattern->symbols[i]) & own_bits(pattern, i));
}

static unsigned char stand_in_for(const struct pattern *pattern, size_t i, unsigned char c)
{
	unsigned int symbol = pattern->symbols[pattern->len + i], bits = own_bits(pattern, i);

	if (!pattern->base64)
		return symbol;
	return base64_digit((symbol & bits) | (base64_value(c) & ~bits));
}

/* Reads symbol @i into @c.  Returns how many bytes spell it, or 0. */
static int read_symbol(const struct match *match, size_t i, const char *text, size_t len,
		       unsigned char *c)
{
	if (!len)
		return 0;
	if (escape_kind(*text) & match->escapes) {
		int used = escape_read(text, len, c);

		if (used && accepts(match->pattern, i, *c))
			return used;
	}
	*c = *text;
	return accepts(match->pattern, i, *c);
}

static size_t measure(const struct match *match, struct span text)
{
	size_t at = 0;

	for (size_t i = 0; i < match->pattern->len; i++) {
		unsigned char c;
		int used = read_symbol(match, i, text.data + at, text.len - at, &c);

		if (!used)
			return 0;
		at += used;
	}
	return at;
}

void match_overwrite(const struct match *match, struct span text, char *out, size_t skip)
{
	size_t at = 0;

	for (size_t i = 0; i < match->pattern->len; i++) {
		char spelt[ESCAPE_MAX];
		unsigned char c = 0;
		int used = read_symbol(match, i, text.data + at, text.len - at, &c);

		escape_write(spelt, text.data + at, used, stand_in_for(match->pattern, i, c));
		for (int j = 0; j < used; j++, at++)
			if (at >= skip)
				out[at] = spelt[j];
	}
}

/* A value's own "%25" is no escape in JSON, nor its "\\" in a URL, so each reading gets a turn. */
static size_t try_readings(struct match *match, struct span text)
{
	static const unsigned int readings[] = {
		ESCAPE_ANY, ESCAPE_URL, ESCAPE_JSON, ESCAPE_HTML, 0,
	};
	size_t count = match->pattern->has_escapes ? ARRAY_SIZE(readings) : 1;
	size_t len = 0;

	for (size_t i = 0; i < count && !len; i++) {
		match->escapes = readings[i];
		len = measure(match, text);
	}
	return len;
}

static size_t longest_of(const struct pattern_list *list, uint64_t groups, struct span text,
			 struct match *best, size_t best_len)
{
	for (size_t i = 0; i < list->count; i++) {
		struct match match = { .pattern = list->at[i] };
		size_t len;

		if (match.pattern->group && !(match.pattern->group & groups))
			continue;
		len = try_readings(&match, text);
		if (len > best_len) {
			best_len = len;
			*best = match;
		}
	}
	return best_len;
}

size_t scrub_set_match(const struct scrub_set *set, uint64_t groups, struct span text,
		       struct match *match)
{
	unsigned char first = *text.data, unescaped;
	int escape = escape_kind(first) ? escape_read(text.data, text.len, &unescaped) : 0;
	size_t len;

	len = longest_of(&set->by_first[first], groups, text, match, 0);
	if (escape && unescaped != first)
		len = longest_of(&set->by_first[unescaped], groups, text, match, len);
	return len;
}

bool scrub_set_ends_word(const struct scrub_set *set, unsigned char c)
{
	if (c < ' ' || c == 0x7f)
		return true;
	return !set->has_gaps && (c >= 0x80 || strchr(" \"'(),<>[]{}", c));
}

static void list_add(struct pattern_list *list, struct pattern *pattern)
{
	list->at = xgrow(list->at, list->count, sizeof(void *));
	list->at[list->count++] = pattern;
}

static void mark_pairs(uint64_t pairs[256][4], uint8_t first, const char *seconds)
{
	for (const uint8_t *second = (const uint8_t *)seconds; *second; second++)
		pairs[first][*second / 64] |= 1ULL << *second % 64;
}

/* The bytes that may stand for symbol @i, with no escape, as a string. */
static void list_accepted(const struct pattern *pattern, size_t i, char *out)
{
	if (!pattern->base64)
		*out++ = pattern->symbols[i];
	for (char c = '+'; pattern->base64 && c <= 'z'; c++)
		if (accepts(pattern, i, c))
			*out++ = c;
	*out = '\0';
}

static void enter(struct scrub_set *set, struct pattern *pattern)
{
	char firsts[128], seconds[128], thirds[128];

	list_add(&set->all, pattern);
	if (set->longest < pattern->len * ESCAPE_MAX)
		set->longest = pattern->len * ESCAPE_MAX;
	list_accepted(pattern, 0, firsts);
	list_accepted(pattern, 1, seconds);
	list_accepted(pattern, 2, thirds);
	for (const char *second = seconds; *second; second++)
		mark_pairs(set->next_pairs, *second, thirds);
	for (const uint8_t *first = (const uint8_t *)firsts; *first; first++) {
		list_add(&set->by_first[*first], pattern);
		mark_pairs(set->pairs, *first, seconds);
		mark_pairs(set->pairs, *first, "%+\\&");
		if (*first == ' ') {
			mark_pairs(set->pairs, '+', seconds);
			mark_pairs(set->pairs, '+', "%+\\&");
		}
	}
}

static struct pattern *pattern_new(size_t len)
{
	struct pattern *pattern = must(calloc(1, sizeof(*pattern) + 2 * len));

	pattern->len = len;
	return pattern;
}

void scrub_set_add_part(struct scrub_set *set, const char *value, const char *stand_in, size_t len,
			uint64_t group)
{
	struct pattern *pattern = pattern_new(len);

	pattern->group = group;
	memcpy(mempcpy(pattern->symbols, value, len), stand_in, len);
	for (size_t i = 0; i < len; i++) {
		pattern->has_escapes |= value[i] != '+' && escape_kind(value[i]);
		set->has_gaps |= scrub_set_ends_word(set, value[i]);
	}
	enter(set, pattern);
}

static void spell_hex(uint8_t *out, const char *text, size_t len, const char *digits)
{
	for (size_t i = 0; i < len; i++) {
		*out++ = digits[(uint8_t)text[i] >> 4];
		*out++ = digits[text[i] & 15];
	}
}

static void add_hex(struct scrub_set *set, const char *value, const char *stand_in, size_t len,
		    const char *digits)
{
	struct pattern *pattern = pattern_new(2 * len);

	spell_hex(pattern->symbols, value, len, digits);
	spell_hex(pattern->symbols + pattern->len, stand_in, len, digits);
	enter(set, pattern);
}

static void spell_sextets(uint8_t *out, const char *text, size_t len, unsigned int lead)
{
	unsigned int bits = 0, count = lead;

	for (size_t i = 0; i < len; i++) {
		bits = (bits & 0xff) << 8 | (uint8_t)text[i];
		for (count += 8; count >= 6; count -= 6)
			*out++ = bits >> (count - 6) & SEXTET;
	}
	if (count)
		*out = bits << (6 - count) & SEXTET;
}

/* @lead bits of the first digit belong to the byte before the value. */
static void add_base64(struct scrub_set *set, const char *value, const char *stand_in, size_t len,
		       unsigned int lead)
{
	size_t bits = lead + 8 * len;
	struct pattern *pattern = pattern_new((bits + 5) / 6);

	pattern->base64 = true;
	pattern->first_bits = SEXTET >> lead;
	pattern->last_bits = SEXTET << (6 * pattern->len - bits) & SEXTET;
	spell_sextets(pattern->symbols, value, len, lead);
	spell_sextets(pattern->symbols + pattern->len, stand_in, len, lead);
	enter(set, pattern);
}

void scrub_set_add(struct scrub_set *set, const char *value, const char *stand_in, size_t len)
{
	scrub_set_add_part(set, value, stand_in, len, 0);
	add_hex(set, value, stand_in, len, "0123456789abcdef");
	add_hex(set, value, stand_in, len, "0123456789ABCDEF");
	for (unsigned int lead = 0; lead < 6; lead += 2)
		add_base64(set, value, stand_in, len, lead);
}

struct scrub_set *scrub_set_new(void)
{
	struct scrub_set *set = xnew(struct scrub_set);

	/* Any pattern may begin with an escape. */
	mark_pairs(set->pairs, '%', "0123456789abcdefABCDEF");
	mark_pairs(set->pairs, '\\', "u/\"\\'");
	mark_pairs(set->pairs, '&', "#algq");
	return set;
}

void scrub_set_free(struct scrub_set *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->all.count; i++)
		free(set->all.at[i]);
	free(set->all.at);
	for (size_t i = 0; i < ARRAY_SIZE(set->by_first); i++)
		free(set->by_first[i].at);
	free(set);
}
