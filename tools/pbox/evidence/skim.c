// SPDX-License-Identifier: GPL-2.0
/* Each step takes the first byte of what it reads, and returns the byte after it or NULL. */
#include <string.h>
#include <sys/param.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "evidence/format.h"
#include "evidence/jcs.h"
#include "evidence/skim.h"
#include "text.h"

#define DEPTH_MAX	(JCS_MAX_DEPTH / 2)
/* A whole number of so many digits is exact in a double. */
#define EXACT_DIGITS	15
#define DIGITS_MAX	30
#define WINDOW		64

/**
 * struct scan - where the strings of a line may end
 * @window: %WINDOW bytes of the line, which start no later than the byte being read
 * @stops: a bit for each of them that is a stop
 * @last_window: the one that ends in the newline
 */
struct scan {
	const char *window;
	uint64_t stops;
	const char *last_window;
};

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static bool is_hex(char c)
{
	return is_digit(c) || (c >= 'a' && c <= 'f');
}

/* A stop is a quote, a backslash, a control character or a byte beyond ASCII. */
static inline uint64_t stops_in(const char *window)
{
	uint64_t stops = 0;

#ifdef __SSE2__
#pragma GCC unroll 4
	for (size_t i = 0; i < WINDOW; i += sizeof(__m128i)) {
		__m128i bytes = _mm_loadu_si128((const __m128i *)(window + i));
		uint64_t found = _mm_movemask_epi8(_mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')) |
						   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')) |
						   _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));

		stops |= found << i;
	}
#else
	for (size_t i = 0; i < WINDOW; i++)
		stops |= (uint64_t)((signed char)window[i] < ' ' || window[i] == '"' ||
				    window[i] == '\\') << i;
#endif
	return stops;
}

/* To the next stop.  Most strings are short, so one look at the line serves several. */
static inline const char *skip_plain(const char *at, struct scan *scan)
{
	for (;;) {
		size_t offset = at - scan->window;

		if (offset < WINDOW) {
			if (scan->stops >> offset)
				return at + __builtin_ctzll(scan->stops >> offset);
			at = scan->window + WINDOW;
		}
		scan->window = MIN(at, scan->last_window);
		scan->stops = stops_in(scan->window);
	}
}

/* The canonical form has \u for control characters alone. */
static const char *skip_escape(const char *at)
{
	switch (at[1]) {
	case '"': case '\\': case 'b': case 'f': case 'n': case 'r': case 't':
		return at + 2;
	case 'u':
		return at[2] == '0' && at[3] == '0' && is_hex(at[4]) && is_hex(at[5]) ?
		       at + 6 : NULL;
	default:
		return NULL;
	}
}

static const char *skip_wide(const char *at)
{
	size_t len = 0;

	while (at[len] & 0x80)
		len++;
	return len && pb_utf8_valid(at, len) ? at + len : NULL;
}

static inline const char *skip_string(const char *at, struct scan *scan)
{
	for (at++; at; at = *at == '\\' ? skip_escape(at) : skip_wide(at)) {
		at = skip_plain(at, scan);
		if (*at == '"')
			return at + 1;
	}
	return NULL;
}

static inline const char *skip_plain_string(const char *at, struct scan *scan)
{
	if (*at != '"')
		return NULL;
	at = skip_plain(at + 1, scan);
	return *at == '"' ? at + 1 : NULL;
}

static inline const char *skip_digits(const char *at)
{
	const char *first = at;

	while (is_digit(*at))
		at++;
	return at > first && at - first <= DIGITS_MAX ? at : NULL;
}

/* Without an exponent, it cannot overflow. */
static const char *skip_number(const char *at)
{
	at += *at == '-';
	at = *at == '0' ? at + 1 : skip_digits(at);
	return at && *at == '.' ? skip_digits(at + 1) : at;
}

static const char *skip_word(const char *at, const char *word)
{
	while (*word && *at == *word) {
		at++;
		word++;
	}
	return *word ? NULL : at;
}

static const char *read_seq(const char *at, struct event_head *head)
{
	const char *first = at;

	head->seq = 0;
	if (*at == '0')
		return at + 1;
	for (; is_digit(*at) && at - first < EXACT_DIGITS; at++)
		head->seq = head->seq * 10 + (*at - '0');
	return at > first ? at : NULL;
}

static const char *read_prev(const char *at, struct scan *scan, struct event_head *head)
{
	const char *after = skip_plain_string(at, scan);

	head->prev = at + 1;
	return after && after - head->prev == SHA256_HEX_SIZE ? after : NULL;
}

static const char *read_type(const char *at, struct scan *scan, struct event_head *head)
{
	const char *after = skip_plain_string(at, scan);

	head->type = at + 1;
	head->type_len = after ? after - 1 - head->type : 0;
	return after;
}

/* Both point at an opening quote.  Keys that ascend have no duplicate among them. */
static inline bool key_precedes(const char *a, const char *b)
{
	do {
		a++;
		b++;
	} while (*a == *b && *a != '"');
	return *b != '"' && (*a == '"' || *a < *b);
}

#define key_is(key, value, name) \
	((value) - (key) == sizeof("\"" name "\":") - 1 && \
	 !memcmp((key) + 1, name, sizeof(name) - 1))

static const char *skip_value(const char *at, struct scan *scan, int depth);

/* @head is set for the event itself, and NULL for the objects in it. */
static const char *skip_object(const char *at, struct scan *scan, int depth,
			       struct event_head *head)
{
	const char *last = NULL;

	if (at[1] == '}')
		return at + 2;
	do {
		const char *key = at + 1;

		at = skip_plain_string(key, scan);
		if (!at || *at++ != ':' || (last && !key_precedes(last, key)))
			return NULL;
		last = key;
		if (head && key_is(key, at, "prev"))
			at = read_prev(at, scan, head);
		else if (head && key_is(key, at, "type"))
			at = read_type(at, scan, head);
		else if (head && key_is(key, at, "seq"))
			at = read_seq(at, head);
		else if (*at == '"')
			at = skip_string(at, scan);
		else
			at = skip_value(at, scan, depth);
	} while (at && *at == ',');
	return at && *at == '}' ? at + 1 : NULL;
}

static const char *skip_array(const char *at, struct scan *scan, int depth)
{
	if (at[1] == ']')
		return at + 2;
	do
		at = skip_value(at + 1, scan, depth);
	while (at && *at == ',');
	return at && *at == ']' ? at + 1 : NULL;
}

static const char *skip_value(const char *at, struct scan *scan, int depth)
{
	switch (*at) {
	case '"':
		return skip_string(at, scan);
	case '{':
		return depth < DEPTH_MAX ? skip_object(at, scan, depth + 1, NULL) : NULL;
	case '[':
		return depth < DEPTH_MAX ? skip_array(at, scan, depth + 1) : NULL;
	case 't':
		return skip_word(at, "true");
	case 'f':
		return skip_word(at, "false");
	case 'n':
		return skip_word(at, "null");
	default:
		return skip_number(at);
	}
}

bool skim_event(const char *line, size_t len, struct event_head *head)
{
	struct scan scan;

	*head = (struct event_head){ .seq = -1 };
	/*
	 * The hash alone fills a window.  An item takes a byte at least, so a line this short is
	 * within the limit on them.
	 */
	if (len < WINDOW || len > JCS_MAX_ITEMS || *line != '{')
		return false;
	scan = (struct scan){ line, stops_in(line), line + len + 1 - WINDOW };
	return skip_object(line, &scan, 1, head) == line + len &&
	       head->seq >= 0 && head->prev && head->type_len;
}
