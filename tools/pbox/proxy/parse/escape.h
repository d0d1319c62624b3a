/* SPDX-License-Identifier: GPL-2.0 */
/* One byte, as URLs, JSON and HTML escape it. */
#ifndef PBOX_PARSE_ESCAPE_H
#define PBOX_PARSE_ESCAPE_H

#include <stddef.h>

#define ESCAPE_MAX	6

enum escape_kind {
	ESCAPE_URL = 1,		/* %2F, and + for a space */
	ESCAPE_JSON = 2,	/* \/ and \u002f */
	ESCAPE_HTML = 4,	/* &amp;, &#47; and &#x2F; */
	ESCAPE_ANY = 7,
};

/* The kind of escape that begins with @c, or 0. */
static inline unsigned int escape_kind(unsigned char c)
{
	if (c == '%' || c == '+')
		return ESCAPE_URL;
	if (c == '\\')
		return ESCAPE_JSON;
	return c == '&' ? ESCAPE_HTML : 0;
}

/* The length of the escape at @text, with its byte in @c; or 0. */
int escape_read(const char *text, size_t len, unsigned char *c);

/* Spells @c in @len bytes as the escape at @like is spelt; where that cannot be, repeats it. */
void escape_write(char out[ESCAPE_MAX], const char *like, size_t len, unsigned char c);

#endif /* PBOX_PARSE_ESCAPE_H */
