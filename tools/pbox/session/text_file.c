// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <iconv.h>
#include <stdint.h>
#include <string.h>

#include "evidence/io.h"
#include "session/alloc.h"
#include "session/text_file.h"
#include "text.h"

static ssize_t too_long(void)
{
	errno = EFBIG;
	return -1;
}

static ssize_t from_utf16(char *raw, size_t len, char *text, size_t room)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	char *end = text;
	int code = 0;

	if ((intptr_t)converter == -1)
		return -1;
	if (iconv(converter, &raw, &len, &end, &room) == (size_t)-1)
		code = errno == E2BIG ? EFBIG : EILSEQ;
	iconv_close(converter);
	*end = '\0';
	errno = code;
	return code ? -1 : end - text;
}

static ssize_t decode(char *raw, size_t len, char *text, size_t room)
{
	size_t mark = strncmp(raw, PB_UTF8_MARK, strlen(PB_UTF8_MARK)) ? 0 : strlen(PB_UTF8_MARK);

	if (!memcmp(raw, "\xff\xfe", 2) || !memcmp(raw, "\xfe\xff", 2))
		return from_utf16(raw, len, text, room);
	if (len - mark > room)
		return too_long();
	memcpy(text, raw + mark, len - mark);
	text[len - mark] = '\0';
	return (ssize_t)(len - mark);
}

ssize_t text_file_read(int fd, char *text, size_t size)
{
	/* More than any text that fits takes in UTF-16. */
	size_t limit = 2 * size + 2;
	__autofree char *raw = must(calloc(1, limit));
	ssize_t len = io_read(fd, raw, limit);
	size_t used = len < 0 ? limit : (size_t)len;

	*text = '\0';
	if (len >= 0)
		len = used < limit ? decode(raw, used, text, size - 1) : too_long();
	explicit_bzero(raw, used);
	return len;
}

ssize_t text_file_read_value(int fd, char *text, size_t size)
{
	ssize_t len = text_file_read(fd, text, size);
	ssize_t lead;

	while (len > 0 && isspace((unsigned char)text[len - 1]))
		text[--len] = '\0';
	if (len <= 0)
		return len;
	lead = (ssize_t)strspn(text, " \t\r\n");
	memmove(text, text + lead, len - lead + 1);
	return len - lead;
}
