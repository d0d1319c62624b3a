// SPDX-License-Identifier: GPL-2.0
#include <sys/param.h>

#include "head.h"

enum state {
	SIZE_START, SIZE, AFTER_SIZE, SIZE_EXTENSION, SIZE_LF,
	CONTENT, CONTENT_CR, CONTENT_LF,
	TRAILER_START, TRAILER, TRAILER_LF, LAST_LF,
};

/* The state after @c in a line whose text means nothing here, or -1. */
static int skip_text(char c, enum state same, enum state at_cr)
{
	if (c == '\r')
		return at_cr;
	return http_is_text(&c, 1) ? (int)same : -1;
}

static int after_size(char c)
{
	if (c == ' ' || c == '\t')
		return AFTER_SIZE;
	if (c == ';')
		return SIZE_EXTENSION;
	return c == '\r' ? SIZE_LF : -1;
}

/* The state after @c, or -1. */
static int step(struct http_chunked *chunked, char c)
{
	switch (chunked->state) {
	case SIZE_START:
	case SIZE:
		if (hex_value(c) < 0)
			return chunked->state == SIZE ? after_size(c) : -1;
		if (chunked->left > INT64_MAX / 16)
			return -1;
		chunked->left = chunked->left * 16 + hex_value(c);
		return SIZE;
	case AFTER_SIZE:
		return after_size(c);
	case SIZE_EXTENSION:
		return skip_text(c, SIZE_EXTENSION, SIZE_LF);
	case SIZE_LF:
		chunked->line = 0;
		if (c != '\n')
			return -1;
		return chunked->left ? CONTENT : TRAILER_START;
	case CONTENT_CR:
		return c == '\r' ? CONTENT_LF : -1;
	case CONTENT_LF:
		return c == '\n' ? SIZE_START : -1;
	case TRAILER_START:
		if (c == '\r')
			return LAST_LF;
		return http_is_token_char(c) ? TRAILER : -1;
	case TRAILER:
		return skip_text(c, TRAILER, TRAILER_LF);
	case TRAILER_LF:
		return c == '\n' ? TRAILER_START : -1;
	default:
		chunked->complete = c == '\n';
		return chunked->complete ? LAST_LF : -1;
	}
}

static const char *fault_in(enum state state)
{
	if (state < CONTENT)
		return "a chunk's size line is not a hex number below 2^63 and CRLF";
	if (state < TRAILER_START)
		return "a chunk does not end where its size says";
	return "the trailers are not lines of text that end in CRLF";
}

ssize_t http_chunked_feed(struct http_chunked *chunked, const void *data, size_t len,
			  struct span *content, struct http_refusal *refusal)
{
	const char *text = data;
	size_t at = 0;

	for (; at < len && chunked->state != CONTENT && !chunked->complete; at++) {
		int next;

		if (chunked->state < CONTENT && ++chunked->line > HTTP_CHUNK_LINE_MAX)
			return http_refuse(refusal, 400, "oversized",
					   "a chunk's size line is longer than 1 KiB");
		if (chunked->state >= TRAILER_START && ++chunked->trailers > HTTP_TRAILERS_MAX)
			return http_refuse(refusal, 431, "oversized",
					   "the trailers are longer than 8 KiB");
		next = step(chunked, text[at]);
		if (next < 0)
			return http_malformed(refusal, fault_in(chunked->state));
		chunked->state = next;
	}
	*content = (struct span){ "", 0 };
	if (chunked->state == CONTENT && at < len) {
		content->data = text + at;
		content->len = MIN(len - at, chunked->left);
		chunked->left -= content->len;
		if (!chunked->left)
			chunked->state = CONTENT_CR;
	}
	return at + content->len;
}
