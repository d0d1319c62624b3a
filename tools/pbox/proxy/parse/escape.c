// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "bytes.h"
#include "escape.h"
#include "util.h"

/* "H" is a hex digit and "D" a decimal one; where there are digits, they give the byte. */
static const struct form {
	char text[ESCAPE_MAX + 1];
	unsigned char byte;
} forms[] = {
	{ "%HH", 0 }, { "+", ' ' },
	{ "\\u00HH", 0 }, { "\\/", '/' }, { "\\\"", '"' }, { "\\\\", '\\' }, { "\\'", '\'' },
	{ "&#xHH;", 0 }, { "&#DD;", 0 }, { "&#DDD;", 0 }, { "&amp;", '&' }, { "&lt;", '<' },
	{ "&gt;", '>' }, { "&quot;", '"' }, { "&apos;", '\'' },
};

static int read_form(const struct form *form, const char *text, size_t len, unsigned char *c)
{
	unsigned int value = form->byte;
	size_t at;

	for (at = 0; form->text[at]; at++) {
		int base = form->text[at] == 'H' ? 16 : 10;

		if (at == len)
			return 0;
		if (form->text[at] == 'H' || form->text[at] == 'D') {
			int digit = hex_value(text[at]);

			if (digit < 0 || digit >= base)
				return 0;
			value = value * base + digit;
		} else if (text[at] != form->text[at]) {
			return 0;
		}
	}
	if (value > 0xff)
		return 0;
	*c = value;
	return at;
}

/* No form is the beginning of another, so their order does not matter. */
int escape_read(const char *text, size_t len, unsigned char *c)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		int found = forms[i].text[0] == text[0] ? read_form(&forms[i], text, len, c) : 0;

		if (found)
			return found;
	}
	return 0;
}

void escape_write(char out[ESCAPE_MAX], const char *like, size_t len, unsigned char c)
{
	char spelt[ESCAPE_MAX + 1];

	if (len == 3)
		snprintf(spelt, sizeof(spelt), "%%%02X", c);
	else if (len == 6)
		snprintf(spelt, sizeof(spelt), *like == '&' ? "&#x%02X;" : "\\u00%02x", c);
	else
		memset(spelt, c, len);
	memcpy(out, spelt, len);
}
