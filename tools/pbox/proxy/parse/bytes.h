/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs of bytes, for the parsers of this folder.  None of them does I/O, all allocate with
 * session/alloc.h, and no result depends on how the input was cut into pieces.
 */
#ifndef PBOX_PARSE_BYTES_H
#define PBOX_PARSE_BYTES_H

#include <stdbool.h>
#include <stddef.h>

/* Someone else's bytes.  @data is never NULL. */
struct span {
	const char *data;
	size_t len;
};

/* Bytes that grow.  It starts zeroed.  After any bytes_add(), a NUL follows @data. */
struct bytes {
	char *data;
	size_t len, room;
};

void bytes_add(struct bytes *bytes, const void *data, size_t len);
void bytes_add_text(struct bytes *bytes, const char *text);
void bytes_add_char(struct bytes *bytes, char c);
struct span bytes_span(const struct bytes *bytes);
/* Returns the string for the caller to free, and leaves @bytes zeroed. */
char *bytes_take(struct bytes *bytes);
void bytes_release(struct bytes *bytes);

#define __autobytes	__attribute__((__cleanup__(bytes_release)))

/* These return -1 for what is no digit.  Base64 has both alphabets. */
int hex_value(unsigned char c);
int base64_value(unsigned char c);
/* The byte of the "%XX" that @text begins with, or -1. */
int percent_value(const char *text, size_t len);
char base64_digit(unsigned int value);

void bytes_add_base64(struct bytes *bytes, const void *data, size_t len);
/* Decodes @text, whose padding may be absent.  Returns false if it is not base64. */
bool bytes_add_unbase64(struct bytes *bytes, const char *text);
/* Percent-encodes all but letters, digits and the characters of @kept. */
void bytes_add_percent(struct bytes *bytes, const char *data, size_t len, const char *kept);
/* With @form, "+" is a space.  A stray "%" stays. */
void bytes_add_unpercent(struct bytes *bytes, const char *data, size_t len, bool form);

#endif /* PBOX_PARSE_BYTES_H */
