/* SPDX-License-Identifier: GPL-2.0 */
/* The characters of audited text. */
#ifndef PBOX_AUDIT_CHARACTERS_H
#define PBOX_AUDIT_CHARACTERS_H

#include <stdint.h>

#include "session/alloc.h"
#include "session/bytes.h"

/* No UTF-8 has these bytes, so no audited text can forge them. */
#define JOINT		"\xfe"	/* between pieces that follow each other */
#define BREAK		"\xff"	/* where other text may come between */

#define NOT_A_CHARACTER	0xfffd

/* As UTF-8. */
void bytes_add_utf8(struct bytes *text, uint32_t c);

/* Moves *@at, which is before @end, past a character or a byte that begins none. */
uint32_t take_character(const char **at, const char *end);
/* Moves *@at past exactly @digits of @base, or returns -1. */
int64_t take_number(const char **at, const char *end, unsigned int digits, unsigned int base);

/* As xgrow(), in time that is linear over all the calls for an array. */
void *grow_by_doubling(void *array, size_t count, size_t size);

#endif /* PBOX_AUDIT_CHARACTERS_H */
