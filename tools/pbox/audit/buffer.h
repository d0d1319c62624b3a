/* SPDX-License-Identifier: GPL-2.0 */
/* Text that grows, and its characters. */
#ifndef PBOX_AUDIT_BUFFER_H
#define PBOX_AUDIT_BUFFER_H

#include <stdint.h>

#include "session/alloc.h"

/* No UTF-8 has these bytes, so no audited text can forge them. */
#define JOINT		"\xfe"	/* between pieces that follow each other */
#define BREAK		"\xff"	/* where other text may come between */

#define NOT_A_CHARACTER	0xfffd

/* Zeroed, it is empty.  Once anything is added, even nothing, @data ends in a NUL. */
struct buffer {
	char *data;
	size_t len, size;
};

void buffer_add(struct buffer *buffer, const void *data, size_t len);
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_add_character(struct buffer *buffer, uint32_t c);
void buffer_cut(struct buffer *buffer, size_t len);
void buffer_free(struct buffer *buffer);

#define __autobuffer	__cleanup(buffer_free)

/* Moves *@at, which is before @end, past a character or a byte that begins none. */
uint32_t take_character(const char **at, const char *end);
/* Moves *@at past exactly @digits of @base, or returns -1. */
int64_t take_number(const char **at, const char *end, unsigned int digits, unsigned int base);

/* As xgrow(), in time that is linear over all the calls for an array. */
void *grow_by_doubling(void *array, size_t count, size_t size);

#endif /* PBOX_AUDIT_BUFFER_H */
