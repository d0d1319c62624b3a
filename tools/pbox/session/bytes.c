// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/alloc.h"
#include "session/bytes.h"

void bytes_add(struct bytes *bytes, const void *data, size_t len)
{
	if (!bytes->data || len >= bytes->room - bytes->len) {
		bytes->room = bytes->len + bytes->len / 2 + len + 64;
		bytes->data = must(realloc(bytes->data, bytes->room));
	}
	if (len)
		memcpy(bytes->data + bytes->len, data, len);
	bytes->len += len;
	bytes->data[bytes->len] = '\0';
}

void bytes_add_text(struct bytes *bytes, const char *text)
{
	bytes_add(bytes, text, strlen(text));
}

void bytes_add_char(struct bytes *bytes, char c)
{
	bytes_add(bytes, &c, 1);
}

void bytes_cut(struct bytes *bytes, size_t len)
{
	bytes->len = len;
	bytes_add(bytes, "", 0);
}

char *bytes_take(struct bytes *bytes)
{
	char *text;

	bytes_add(bytes, "", 0);
	text = bytes->data;
	*bytes = (struct bytes){};
	return text;
}

void bytes_release(struct bytes *bytes)
{
	free(bytes->data);
	*bytes = (struct bytes){};
}
