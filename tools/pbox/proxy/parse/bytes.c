// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "bytes.h"

struct span bytes_span(const struct bytes *bytes)
{
	return (struct span){ bytes->data ?: "", bytes->len };
}

int hex_value(unsigned char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 0x20;
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

int base64_value(unsigned char c)
{
	if (c >= 'A' && c <= 'Z')
		return c - 'A';
	if (c >= 'a' && c <= 'z')
		return c - 'a' + 26;
	if (c >= '0' && c <= '9')
		return c - '0' + 52;
	if (c == '+' || c == '-')
		return 62;
	return c == '/' || c == '_' ? 63 : -1;
}

char base64_digit(unsigned int value)
{
	return "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[value % 64];
}

void bytes_add_base64(struct bytes *bytes, const void *data, size_t len)
{
	const uint8_t *in = data;

	bytes_add(bytes, "", 0);
	for (size_t at = 0; at < len; at += 3) {
		uint32_t bits = 0;
		char group[4];

		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < len ? in[at + i] : 0);
		for (size_t i = 0; i < 4; i++)
			group[i] = at + i <= len ? base64_digit(bits >> (18 - 6 * i)) : '=';
		bytes_add(bytes, group, sizeof(group));
	}
}

bool bytes_add_unbase64(struct bytes *bytes, const char *text)
{
	unsigned int bits = 0, count = 0;

	bytes_add(bytes, "", 0);
	for (; base64_value(*text) >= 0; text++) {
		bits = (bits & 0xff) << 6 | base64_value(*text);
		count += 6;
		if (count >= 8) {
			count -= 8;
			bytes_add_char(bytes, bits >> count);
		}
	}
	return count < 6 && !text[strspn(text, "=")];
}

void bytes_add_percent(struct bytes *bytes, const char *data, size_t len, const char *kept)
{
	bytes_add(bytes, "", 0);
	for (size_t i = 0; i < len; i++) {
		unsigned char c = data[i];
		char escape[4];

		if (isalnum(c) || (c && strchr(kept, c)))
			bytes_add_char(bytes, c);
		else
			bytes_add(bytes, escape, snprintf(escape, sizeof(escape), "%%%02X", c));
	}
}

int percent_value(const char *text, size_t len)
{
	if (len < 3 || text[0] != '%' || hex_value(text[1]) < 0 || hex_value(text[2]) < 0)
		return -1;
	return hex_value(text[1]) * 16 + hex_value(text[2]);
}

void bytes_add_unpercent(struct bytes *bytes, const char *data, size_t len, bool form)
{
	bytes_add(bytes, "", 0);
	for (size_t i = 0; i < len; i++) {
		int c = percent_value(data + i, len - i);

		if (c >= 0)
			i += 2;
		else
			c = form && data[i] == '+' ? ' ' : (unsigned char)data[i];
		bytes_add_char(bytes, c);
	}
}
