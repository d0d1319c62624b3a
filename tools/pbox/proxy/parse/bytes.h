/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Runs of bytes, for the parsers of this folder.  None of them does I/O, all allocate with
 * session/alloc.h, and no result depends on how the input was cut into pieces.
 */
#ifndef PBOX_PARSE_BYTES_H
#define PBOX_PARSE_BYTES_H

#include <stdbool.h>
#include <stddef.h>

#include "session/bytes.h"

/* Someone else's bytes.  @data is never NULL. */
struct span {
	const char *data;
	size_t len;
};

struct span bytes_span(const struct bytes *bytes);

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
