/* SPDX-License-Identifier: GPL-2.0 */
/* What the parsers behind http.h share. */
#ifndef PBOX_PARSE_HEAD_H
#define PBOX_PARSE_HEAD_H

#include "http.h"

static inline int http_refuse(struct http_refusal *refusal, int status, const char *reason,
			      const char *detail)
{
	*refusal = (struct http_refusal){ status, reason, detail };
	return -1;
}

static inline int http_malformed(struct http_refusal *refusal, const char *detail)
{
	return http_refuse(refusal, 400, "malformed", detail);
}

/*
 * Takes bytes up to a line feed, and returns how many; or -1 if the head would pass @max.  If the
 * line has ended, @line is all of it but the line feed, until the next call; else its data is NULL.
 */
ssize_t http_lines_feed(struct http_lines *lines, const char *data, size_t len, size_t max,
			struct span *line);

/* A Content-Length: digits alone. */
bool http_parse_length(const char *text, uint64_t *length);

#endif /* PBOX_PARSE_HEAD_H */
