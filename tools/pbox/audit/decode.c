// SPDX-License-Identifier: GPL-2.0
/* The encodings that a model reads with no help. */
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "audit/auditor.h"

#define PLAIN_MIN	8
#define DIGITS_MIN	12

#define UPPER		"ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/**
 * struct code - an alphabet in which each sign stands for some bits
 * @name: for a finding
 * @bits: how many
 * @group: after so many signs a byte ends, so a text may begin at any of them
 * @signs: in the order of their values
 * @others: likewise, another spelling of the last ones
 * @between: what may stand between signs
 */
static const struct code {
	const char *name;
	unsigned int bits, group;
	const char *signs, *others, *between;
} codes[] = {
	{ "base64", 6, 4, UPPER "abcdefghijklmnopqrstuvwxyz0123456789+/", "-_", JOINT "\r\n" },
	{ "base32", 5, 8, UPPER "234567", "", JOINT "\r\n" },
	{ "hex", 4, 2, "0123456789abcdef", "ABCDEF", JOINT "\r\n :," },
	{ "binary", 1, 8, "01", "", JOINT "\r\n ," },
};

struct decoder {
	const char *text, *end;
	decoded_fn found;
	void *arg;
};

/* Random bytes are seldom all printable, and hardly ever mostly letters too. */
static void offer(const struct decoder *decoder, struct bytes *plain, const char *how,
		  const char *start)
{
	size_t letters = 0;

	for (size_t i = 0; plain->len >= PLAIN_MIN && i < plain->len; i++)
		letters += isalnum((uint8_t)plain->data[i]) || plain->data[i] == ' ';
	if (letters && 4 * letters >= 3 * plain->len)
		decoder->found(plain, how, start - decoder->text, decoder->arg);
	plain->len = 0;
}

static void put_byte(const struct decoder *decoder, struct bytes *plain, unsigned int byte,
		     const char *how, const char *start)
{
	char c = (char)byte;

	if (byte < 0x7f && (isprint(c) || isspace(c)))
		bytes_add(plain, &c, 1);
	else
		offer(decoder, plain, how, start);
}

#define BETWEEN		(-1)
#define FOREIGN		(-2)

static void decode_run(const struct decoder *decoder, const struct code *code,
		       const int8_t *values, const char *start, const char *end, unsigned int skip)
{
	__autobytes struct bytes plain = {};
	unsigned int held = 0, bits = 0;

	for (const char *at = start; at < end; at++) {
		if (values[(uint8_t)*at] < 0 || (skip && skip--))
			continue;
		bits = bits << code->bits | (uint8_t)values[(uint8_t)*at];
		held += code->bits;
		if (held < 8)
			continue;
		held -= 8;
		put_byte(decoder, &plain, bits >> held & 0xff, code->name, start);
	}
	offer(decoder, &plain, code->name, start);
}

static void decode_code(const struct decoder *decoder, const struct code *code)
{
	size_t count = strlen(code->signs), others = strlen(code->others);
	int8_t values[256];

	memset(values, FOREIGN, sizeof(values));
	for (size_t i = 0; i < count; i++)
		values[(uint8_t)code->signs[i]] = (int8_t)i;
	for (size_t i = 0; i < others; i++)
		values[(uint8_t)code->others[i]] = (int8_t)(count - others + i);
	for (const char *c = code->between; *c; c++)
		values[(uint8_t)*c] = BETWEEN;

	for (const char *at = decoder->text, *end; at < decoder->end; at = end + 1) {
		size_t signs = 0;

		for (end = at; end < decoder->end && values[(uint8_t)*end] != FOREIGN; end++)
			signs += values[(uint8_t)*end] >= 0;
		while (at < end && values[(uint8_t)*at] < 0)
			at++;
		for (unsigned int skip = 0; signs >= DIGITS_MIN && skip < code->group; skip++)
			decode_run(decoder, code, values, at, end, skip);
	}
}

/* As in "104, 105". */
static void decode_decimal(const struct decoder *decoder)
{
	__autobytes struct bytes plain = {};
	const char *at = decoder->text, *start = at;

	while (at < decoder->end) {
		unsigned int number = 0;

		start = plain.len ? start : at;
		if (*at == ' ' || *at == ',' || *at == *JOINT) {
			at++;
			continue;
		}
		if (!isdigit((uint8_t)*at))
			at++;
		else
			while (at < decoder->end && isdigit((uint8_t)*at) && number < 1000)
				number = 10 * number + *at++ - '0';
		put_byte(decoder, &plain, number, "decimal", start);
	}
	offer(decoder, &plain, "decimal", start);
}

static int64_t take_entity(const char **at, const char *end)
{
	unsigned int base = *at < end && tolower((uint8_t)**at) == 'x' ? 16 : 10;
	const char *digits = *at + (base == 16);
	const char *last = memchr(digits, ';', MIN(end - digits, 9));
	int64_t c = last ? take_number(&digits, end, last - digits, base) : -1;

	*at = digits + 1;
	return c;
}

/* %41, \x41, \u0041 or &#65; */
static int64_t take_escape(const char **at, const char *end)
{
	const char *next = *at + 2;
	int64_t c = -1;

	if (end - *at < 3)
		return -1;
	if (**at == '%') {
		next--;
		c = take_number(&next, end, 2, 16);
	} else if (**at == '\\' && ((*at)[1] == 'x' || (*at)[1] == 'u')) {
		c = take_number(&next, end, (*at)[1] == 'x' ? 2 : 4, 16);
	} else if (**at == '&' && (*at)[1] == '#') {
		c = take_entity(&next, end);
	}
	/* Other escapes have everyday uses, and disguise nothing. */
	if (c < ' ' || c > '~')
		return -1;
	*at = next;
	return c;
}

static void decode_escapes(const struct decoder *decoder)
{
	__autobytes struct bytes plain = {};
	const char *copied = decoder->text;
	bool disguised = false;

	for (const char *at = copied; at < decoder->end;) {
		const char *start = at;
		int64_t c = take_escape(&at, decoder->end);

		if (c < 0) {
			at++;
			continue;
		}
		bytes_add(&plain, copied, start - copied);
		bytes_add_utf8(&plain, c);
		disguised |= isalnum((int)c) || c == ' ' || c == '%';
		copied = at;
	}
	if (!disguised)
		return;
	bytes_add(&plain, copied, decoder->end - copied);
	decoder->found(&plain, "escapes", 0, decoder->arg);
}

void decode_all(const char *text, size_t len, decoded_fn found, void *arg)
{
	const struct decoder decoder = { text, text + len, found, arg };

	if (len < DIGITS_MIN)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		decode_code(&decoder, &codes[i]);
	decode_decimal(&decoder);
	decode_escapes(&decoder);
}
