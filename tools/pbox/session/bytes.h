/* SPDX-License-Identifier: GPL-2.0 */
/* Bytes that grow, allocated as session/alloc.h does. */
#ifndef PBOX_BYTES_H
#define PBOX_BYTES_H

#include <stddef.h>

/* It starts zeroed.  Once anything is added, even nothing, a NUL follows @data. */
struct bytes {
	char *data;
	size_t len, room;
};

void bytes_add(struct bytes *bytes, const void *data, size_t len);
void bytes_add_text(struct bytes *bytes, const char *text);
void bytes_add_char(struct bytes *bytes, char c);
/* Keeps the first @len, which it must have. */
void bytes_cut(struct bytes *bytes, size_t len);
/* Returns the string for the caller to free, and leaves @bytes zeroed. */
char *bytes_take(struct bytes *bytes);
void bytes_release(struct bytes *bytes);

#define __autobytes	__attribute__((__cleanup__(bytes_release)))

#endif /* PBOX_BYTES_H */
