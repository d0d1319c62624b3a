// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>

#include "audit/characters.h"

void bytes_add_utf8(struct bytes *text, uint32_t c)
{
	static const uint8_t leads[] = { 0, 0, 0xc0, 0xe0, 0xf0 };
	uint8_t bytes[4];
	size_t len;

	if (c > 0x10ffff || (c >= 0xd800 && c <= 0xdfff))
		c = NOT_A_CHARACTER;
	len = 1 + (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
	for (size_t i = len - 1; i; i--, c >>= 6)
		bytes[i] = 0x80 | (c & 0x3f);
	bytes[0] = leads[len] | c;
	bytes_add(text, bytes, len);
}

uint32_t take_character(const char **at, const char *end)
{
	uint32_t c = (uint8_t)*(*at)++;
	int more = (c >= 0xc0) + (c >= 0xe0) + (c >= 0xf0);

	if (c < 0x80)
		return c;
	if (!more || c > 0xf4)
		return NOT_A_CHARACTER;
	for (c &= 0x3f >> more; more; more--) {
		if (*at == end || (**at & 0xc0) != 0x80)
			return NOT_A_CHARACTER;
		c = c << 6 | (*(*at)++ & 0x3f);
	}
	return c;
}

int64_t take_number(const char **at, const char *end, unsigned int digits, unsigned int base)
{
	int64_t number = 0;

	if (!digits || digits > 8 || end - *at < digits)
		return -1;
	for (unsigned int i = 0; i < digits; i++) {
		int c = tolower((uint8_t)(*at)[i]);
		unsigned int digit = isdigit(c) ? c - '0' : c - 'a' + 10;

		if (!isxdigit(c) || digit >= base)
			return -1;
		number = number * base + digit;
	}
	*at += digits;
	return number;
}

void *grow_by_doubling(void *array, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		array = must(reallocarray(array, count ? 2 * count : 1, size));
	memset((char *)array + count * size, 0, size);
	return array;
}
