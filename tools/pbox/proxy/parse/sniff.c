// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "http.h"

/* How a client's first bytes begin, where that settles it. */
static const struct {
	const char *start;
	enum sniff result;
} starts[] = {
	{ "\x16\x03", SNIFF_TLS },
	{ "PRI * HTTP/2", SNIFF_HTTP2 },
	{ "GET /", SNIFF_HTTP },
	{ "HEAD /", SNIFF_HTTP },
	{ "POST /", SNIFF_HTTP },
	{ "PUT /", SNIFF_HTTP },
	{ "PATCH /", SNIFF_HTTP },
	{ "DELETE /", SNIFF_HTTP },
	{ "OPTIONS /", SNIFF_HTTP },
};

/* Redis, memcached and RTSP also begin with a word and a space, so only the version tells. */
static enum sniff sniff_line(const char *text, size_t len)
{
	static const char version[] = " HTTP/";
	size_t at, start = 0;

	/* Servers skip empty lines, so these must not turn a request into a stream. */
	while (start < len && (text[start] == '\r' || text[start] == '\n'))
		start++;
	for (at = start; at < len && (text[at] != ' ' || at == start); at++)
		if (!http_is_token_char(text[at]) || at - start == HTTP_METHOD_MAX)
			return SNIFF_OTHER;
	for (; at < len; at++) {
		if (iscntrl((unsigned char)text[at]))
			return SNIFF_OTHER;
		if (text[at] == ' ' && len - at >= strlen(version) &&
		    !strncasecmp(text + at, version, strlen(version)))
			return SNIFF_HTTP;
	}
	return len == HTTP_HEAD_MAX ? SNIFF_HTTP : SNIFF_MORE;
}

enum sniff http_sniff(const void *data, size_t len)
{
	if (!len)
		return SNIFF_MORE;
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		size_t start_len = strlen(starts[i].start);

		if (!memcmp(data, starts[i].start, MIN(len, start_len)))
			return len < start_len ? SNIFF_MORE : starts[i].result;
	}
	return sniff_line(data, MIN(len, HTTP_HEAD_MAX));
}
