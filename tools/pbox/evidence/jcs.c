// SPDX-License-Identifier: GPL-2.0
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#include "evidence/jcs.h"
#include "text.h"

/* So many members are sorted on the stack, by insertion. */
#define FEW_MEMBERS	16

struct encoder {
	struct jcs_text *text;
	struct pb_error *err;
	bool out_of_memory;
};

static bool grow(struct encoder *enc, size_t more)
{
	struct jcs_text *text = enc->text;
	size_t size = 2 * text->size + more + 256;
	char *grown = realloc(text->data, size);

	if (!grown) {
		enc->out_of_memory = true;
		return false;
	}
	text->data = grown;
	text->size = size;
	return true;
}

/* Where the next @len bytes go, or NULL. */
static inline char *extend(struct encoder *enc, size_t len)
{
	struct jcs_text *text = enc->text;

	if (len >= text->size - text->len && !grow(enc, len))
		return NULL;
	text->len += len;
	return text->data + text->len - len;
}

static inline void put(struct encoder *enc, const char *data, size_t len)
{
	char *to = extend(enc, len);

	if (to)
		memcpy(to, data, len);
}

static inline void put_text(struct encoder *enc, const char *text)
{
	put(enc, text, strlen(text));
}

static int put_escaped(struct encoder *enc, const char *data, size_t len)
{
	static const char short_form['\\' + 1] = {
		['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r',
		['"'] = '"', ['\\'] = '\\',
	};
	size_t start = 0;

	if (!pb_utf8_valid(data, len))
		return pb_fail(enc->err, EILSEQ, "a string is not UTF-8");
	put_text(enc, "\"");
	for (size_t i = 0; i < len; i++) {
		unsigned char c = data[i];
		char escape[8];

		if (c >= ' ' && c != '"' && c != '\\')
			continue;
		if (short_form[c])
			snprintf(escape, sizeof(escape), "\\%c", short_form[c]);
		else
			snprintf(escape, sizeof(escape), "\\u%04x", c);
		put(enc, data + start, i - start);
		put_text(enc, escape);
		start = i + 1;
	}
	put(enc, data + start, len - start);
	put_text(enc, "\"");
	return 0;
}

static inline bool is_plain_word(const char *data)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t word;

	memcpy(&word, data, sizeof(word));
	return !((word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
		  ((word ^ ones * '\\') - ones)) & ones * 0x80);
}

/* Whether it is ASCII that needs no escape, as most strings are.  A NUL follows it. */
static inline bool is_plain(const char *data, size_t len)
{
	static const bool plain[UCHAR_MAX + 1] = {
		[' ' ... '"' - 1] = true, ['"' + 1 ... '\\' - 1] = true, ['\\' + 1 ... 0x7f] = true,
	};
	const char *at = data, *end = data + len;

	for (; (size_t)(end - at) >= sizeof(uint64_t); at += sizeof(uint64_t))
		if (!is_plain_word(at))
			return false;
	while (plain[(unsigned char)*at])
		at++;
	return at == end;
}

static inline int put_string(struct encoder *enc, const char *data, size_t len)
{
	char *to;

	if (!is_plain(data, len))
		return put_escaped(enc, data, len);
	to = extend(enc, len + 2);
	if (to) {
		to[0] = '"';
		to[len + 1] = '"';
		memcpy(to + 1, data, len);
	}
	return 0;
}

static int put_integer(struct encoder *enc, long long value)
{
	char text[24], *end = text + sizeof(text), *start = end;
	unsigned long long rest;

	if (value > JCS_MAX_INTEGER || value < -JCS_MAX_INTEGER)
		return pb_fail(enc->err, ERANGE, "the integer %lld is too large for JSON", value);
	rest = llabs(value);
	do {
		*--start = (char)('0' + rest % 10);
		rest /= 10;
	} while (rest);
	if (value < 0)
		*--start = '-';
	put(enc, start, end - start);
	return 0;
}

static bool reads_back(double value, uint64_t digits, int exponent)
{
	char text[40];

	snprintf(text, sizeof(text), "%" PRIu64 "e%d", digits, exponent);
	return strtod(text, NULL) == value;
}

/* The fewest digits such that digits * 10^exponent reads back as the positive @value. */
static uint64_t shortest_digits(double value, int *exponent)
{
	for (int precision = 0; ; precision++) {
		uint64_t digits = 0;
		char text[40], *p;

		snprintf(text, sizeof(text), "%.*e", precision % DBL_DECIMAL_DIG, value);
		for (p = text; *p != 'e'; p++)
			if (*p >= '0' && *p <= '9')
				digits = digits * 10 + (*p - '0');
		*exponent = (int)strtol(p + 1, NULL, 10) - precision;
		if (precision == DBL_DECIMAL_DIG - 1 || reads_back(value, digits, *exponent))
			return digits;
		/*
		 * Doubles lie twice as close below a power of two as above it, so
		 * there the nearer decimal can miss while the next one up fits.
		 */
		if (reads_back(value, digits + 1, *exponent))
			return digits + 1;
	}
}

/* As ECMAScript's Number::toString. */
static void put_real(struct encoder *enc, double value)
{
	static const char zeros[] = "00000000000000000000";
	char digits[24], text[64];
	int count, point;

	if (value == 0) {
		put_text(enc, "0");
		return;
	}
	if (value < 0)
		put_text(enc, "-");
	count = snprintf(digits, sizeof(digits), "%" PRIu64, shortest_digits(fabs(value), &point));
	point += count;

	if (point > 21 || point <= -6)
		snprintf(text, sizeof(text), "%c%s%se%+d", digits[0], count > 1 ? "." : "",
			 digits + 1, point - 1);
	else if (point >= count)
		snprintf(text, sizeof(text), "%s%.*s", digits, point - count, zeros);
	else if (point > 0)
		snprintf(text, sizeof(text), "%.*s.%s", point, digits, digits + point);
	else
		snprintf(text, sizeof(text), "0.%.*s%s", -point, zeros, digits);
	put_text(enc, text);
}

/*
 * Keys sort by UTF-16 code units.  That is the order of their UTF-8 bytes, but
 * for U+E000 to U+FFFF, which start with 0xee or 0xef and follow the surrogates.
 */
static int utf16_rank(unsigned char byte)
{
	return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

static inline int compare_members(const void *left, const void *right)
{
	const char *a = ((const struct jcs_member *)left)->key;
	const char *b = ((const struct jcs_member *)right)->key;

	while (*a && *a == *b) {
		a++;
		b++;
	}
	return utf16_rank(*a) - utf16_rank(*b);
}

static void sort_members(struct jcs_member *members, size_t count)
{
	if (count > FEW_MEMBERS) {
		qsort(members, count, sizeof(*members), compare_members);
		return;
	}
	for (size_t i = 1; i < count; i++) {
		struct jcs_member next = members[i];
		size_t at = i;

		for (; at && compare_members(&members[at - 1], &next) > 0; at--)
			members[at] = members[at - 1];
		members[at] = next;
	}
}

static int put_value(struct encoder *enc, const json_t *value, int depth);

static int put_member(struct encoder *enc, const struct jcs_member *member, int depth)
{
	int ret = put_string(enc, member->key, strlen(member->key));

	put_text(enc, ":");
	if (ret)
		return ret;
	if (member->value)
		return put_value(enc, member->value, depth);
	if (member->text)
		return put_string(enc, member->text, strlen(member->text));
	return put_integer(enc, member->integer);
}

static int put_object(struct encoder *enc, const json_t *object, const struct jcs_member *more,
		      size_t nr_more, int depth)
{
	size_t count = 0, total = json_object_size(object) + nr_more;
	struct jcs_member few[FEW_MEMBERS], *members = few;
	struct jcs_member *many __autofree = NULL;
	json_t *source = (json_t *)object;
	int ret = 0;

	if (total > FEW_MEMBERS) {
		many = calloc(total, sizeof(*many));
		if (!many)
			return pb_fail(enc->err, ENOMEM, "out of memory");
		members = many;
	}
	for (void *at = json_object_iter(source); at; at = json_object_iter_next(source, at)) {
		const char *key = json_object_iter_key(at);

		if (strlen(key) != json_object_iter_key_len(at))
			return pb_fail(enc->err, EILSEQ, "a key contains a NUL");
		members[count++] = (struct jcs_member){ key, .value = json_object_iter_value(at) };
	}
	for (size_t i = 0; i < nr_more; i++)
		members[count++] = more[i];
	sort_members(members, count);

	put_text(enc, "{");
	for (size_t i = 0; i < count && !ret; i++) {
		if (i && !compare_members(&members[i - 1], &members[i]))
			return pb_fail(enc->err, EINVAL, "more than one field is named %s", members[i].key);
		if (i)
			put_text(enc, ",");
		ret = put_member(enc, &members[i], depth);
	}
	put_text(enc, "}");
	return ret;
}

static int put_array(struct encoder *enc, const json_t *array, int depth)
{
	int ret = 0;

	put_text(enc, "[");
	for (size_t i = 0; i < json_array_size(array) && !ret; i++) {
		if (i)
			put_text(enc, ",");
		ret = put_value(enc, json_array_get(array, i), depth);
	}
	put_text(enc, "]");
	return ret;
}

static int put_value(struct encoder *enc, const json_t *value, int depth)
{
	if (!value)
		return pb_fail(enc->err, EINVAL, "a value could not be built");
	if (depth == JCS_MAX_DEPTH && (json_is_object(value) || json_is_array(value)))
		return pb_fail(enc->err, EBADMSG, "nested more than %d deep", JCS_MAX_DEPTH);

	switch (json_typeof(value)) {
	case JSON_OBJECT:
		return put_object(enc, value, NULL, 0, depth + 1);
	case JSON_ARRAY:
		return put_array(enc, value, depth + 1);
	case JSON_STRING:
		return put_string(enc, json_string_value(value), json_string_length(value));
	case JSON_INTEGER:
		return put_integer(enc, json_integer_value(value));
	case JSON_REAL:
		/* Every number that was parsed is one, and the search for its digits is slow. */
		if (jcs_count(value) >= 0)
			return put_integer(enc, jcs_count(value));
		put_real(enc, json_real_value(value));
		break;
	case JSON_TRUE:
		put_text(enc, "true");
		break;
	case JSON_FALSE:
		put_text(enc, "false");
		break;
	case JSON_NULL:
		put_text(enc, "null");
		break;
	}
	return 0;
}

/* The index of the quote that ends the string which starts at @from, or @len. */
static size_t string_end(const char *data, size_t from, size_t len)
{
	for (const char *quote; (quote = memchr(data + from, '"', len - from));) {
		size_t at = quote - data, backslashes = 0;

		while (at - backslashes > from && data[at - backslashes - 1] == '\\')
			backslashes++;
		if (backslashes % 2 == 0)
			return at;
		from = at + 1;
	}
	return len;
}

/* jansson takes about 80 times the size of "{}," to hold it, so count before parsing. */
static int check_limits(const char *data, size_t len, struct pb_error *err)
{
	long depth = 0, items = 0;

	for (size_t i = 0; i < len; i++) {
		char c = data[i];

		if (c == '"') {
			i = string_end(data, i + 1, len);
		} else if (c == ']' || c == '}') {
			depth--;
		} else if (c == '[' || c == '{' || c == ',') {
			if (c != ',' && ++depth > JCS_MAX_DEPTH)
				return pb_fail(err, EBADMSG, "nested more than %d deep",
					       JCS_MAX_DEPTH);
			if (++items > JCS_MAX_ITEMS)
				return pb_fail(err, EBADMSG, "more than %d items", JCS_MAX_ITEMS);
		} else if (!c) {
			/* jansson takes a NUL after a number or a keyword for white space. */
			return pb_fail(err, EBADMSG, "malformed JSON: a NUL at byte %zu", i);
		}
	}
	return 0;
}

bool jcs_has_too_many_items(const char *data, size_t len)
{
	long items = 0;

	for (size_t i = 0; len > JCS_MAX_ITEMS && i < len; i++) {
		if (data[i] == '"')
			i = string_end(data, i + 1, len);
		else
			items += data[i] == '[' || data[i] == '{' || data[i] == ',';
	}
	return items > JCS_MAX_ITEMS;
}

static int check_encoded(const struct encoder *enc)
{
	if (enc->out_of_memory)
		return pb_fail(enc->err, ENOMEM, "out of memory");
	if (jcs_has_too_many_items(enc->text->data, enc->text->len))
		return pb_fail(enc->err, EBADMSG, "more than %d items", JCS_MAX_ITEMS);
	return 0;
}

int jcs_encode(const json_t *value, struct jcs_text *text, struct pb_error *err)
{
	struct encoder enc = { .text = text, .err = err };

	text->len = 0;
	return put_value(&enc, value, 0) ?: check_encoded(&enc);
}

int jcs_encode_with(const json_t *object, const struct jcs_member *more, size_t count,
		    struct jcs_text *text, struct pb_error *err)
{
	struct encoder enc = { .text = text, .err = err };

	text->len = 0;
	return put_object(&enc, object, more, count, 1) ?: check_encoded(&enc);
}

int jcs_parse(const char *data, size_t len, json_t **value, struct pb_error *err)
{
	json_error_t error;
	int ret;

	*value = NULL;
	ret = check_limits(data, len, err);
	if (ret)
		return ret;
	*value = json_loadb(data, len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY |
			    JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
	if (*value)
		return 0;
	if (!error.text[0] || json_error_code(&error) == json_error_out_of_memory)
		return pb_fail(err, ENOMEM, "out of memory");
	return pb_fail(err, EBADMSG, "malformed JSON: %s", error.text);
}

int jcs_parse_canonical(const char *data, size_t len, json_t **value, struct pb_error *err)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	int ret;

	ret = jcs_parse(data, len, value, err);
	if (!ret)
		ret = jcs_encode(*value, &text, err);
	if (!ret && (!text.data || text.len != len || memcmp(text.data, data, len) != 0))
		ret = pb_fail(err, EBADMSG, "not in the canonical form of RFC 8785");
	if (ret) {
		json_decref(*value);
		*value = NULL;
	}
	return ret;
}

size_t jcs_items(json_t *value)
{
	size_t items = json_array_size(value) + json_object_size(value);

	if (!items)
		return json_is_array(value) || json_is_object(value);
	for (size_t i = 0; i < json_array_size(value); i++)
		items += jcs_items(json_array_get(value, i));
	for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
		items += jcs_items(json_object_iter_value(at));
	return items;
}

int64_t jcs_count(const json_t *value)
{
	double number = json_number_value(value);

	if (!json_is_number(value) || number < 0 || number > (double)JCS_MAX_INTEGER ||
	    number != floor(number))
		return -1;
	return (int64_t)number;
}

const char *jcs_string(const json_t *value)
{
	const char *text = json_string_value(value);

	return text && strlen(text) == json_string_length(value) ? text : NULL;
}
