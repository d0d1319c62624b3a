/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A page in memory.  Markup comes only from the format of html_put(), which the compiler holds to
 * be a literal.  Every argument is escaped and cut to length: no call writes a string as it is.
 */
#ifndef PBOX_REPORT_HTML_H
#define PBOX_REPORT_HTML_H

#include <stdbool.h>

#include "util.h"

#define HTML_TEXT_MAX	512	/* bytes of one %s */

/* Zeroed, it is empty.  @data does not end in a NUL. */
struct html {
	char *data;
	size_t len, size;
};

#define __autohtml	__cleanup(html_release)

void html_release(struct html *html);

/* Knows %s, %d, %u, %zu, %.Nf and %%.  An attribute needs double quotes. */
void html_put(struct html *html, const char *fmt, ...) __printf(2, 3);
/* Up to @max of any bytes as code, and how many more there are. */
void html_code(struct html *html, const char *data, size_t len, size_t max);
/* The same as a block, in which a newline starts a line. */
void html_block(struct html *html, const char *data, size_t len, size_t max);
void html_append(struct html *html, const struct html *part);

/* All that comes before the body's content: the policy, the title and the style sheet. */
void html_begin(struct html *html, const char *verdict, const char *name);
void html_end(struct html *html);

extern const char html_style[];

#endif /* PBOX_REPORT_HTML_H */
