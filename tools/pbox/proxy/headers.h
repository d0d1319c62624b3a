/* SPDX-License-Identifier: GPL-2.0 */
/* The heads of answers, as the sandbox and the record get them. */
#ifndef PBOX_PROXY_HEADERS_H
#define PBOX_PROXY_HEADERS_H

#include "proxy/parse/fields.h"

/* How every answer begins. */
#define HEADERS_START	"HTTP/1.1 "

/* The usual phrase, or an empty one. */
const char *headers_reason(int status);
void headers_write(struct bytes *out, int status, const char *reason,
		   const struct http_fields *fields);
/* Adds the fields of an answer that the proxy makes up, and returns its body, to be freed. */
char *headers_local(struct http_fields *fields, const char *text);

/* Date becomes the sandbox's, and the dates that are judged against it move as far. */
void headers_shift_dates(struct http_fields *fields);
/* For the record: cookies lose their values, and keep what a client needs to send them back. */
void headers_hide_cookies(struct http_fields *fields);

#endif /* PBOX_PROXY_HEADERS_H */
