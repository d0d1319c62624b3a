/* SPDX-License-Identifier: GPL-2.0 */
/* HTTP header fields, in order.  Names keep their case, and are compared without it. */
#ifndef PBOX_PARSE_FIELDS_H
#define PBOX_PARSE_FIELDS_H

#include <jansson.h>

#include "bytes.h"

/* Both are the list's, from malloc().  No value has a control but tab. */
struct http_field {
	char *name, *value;
};

/* It starts zeroed. */
struct http_fields {
	struct http_field *at;
	size_t count;
};

/* The first value, or NULL. */
const char *http_find(const struct http_fields *fields, const char *name);
size_t http_count(const struct http_fields *fields, const char *name);
/* Whether any field @name has @token in its list, as "Connection" has "close". */
bool http_has_token(const struct http_fields *fields, const char *name, const char *token);

/* These copy, and do not check.  http_set() removes the others of that name. */
void http_add(struct http_fields *fields, const char *name, const char *value);
void http_set(struct http_fields *fields, const char *name, const char *value);
void http_remove(struct http_fields *fields, const char *name);
/* Appends all of @from. */
void http_fields_copy(struct http_fields *to, const struct http_fields *from);
/* Leaves it zeroed. */
void http_fields_release(struct http_fields *fields);

#define __autofields	__attribute__((__cleanup__(http_fields_release)))

/*
 * Removes Connection and what it names (but never Host or Content-Length), Proxy-Connection,
 * Keep-Alive, TE, Trailer, Transfer-Encoding, Upgrade, HTTP2-Settings, Proxy-Authorization and
 * Proxy-Authenticate.
 */
void http_remove_hop_by_hop(struct http_fields *fields);

/* Appends "NAME: VALUE", given with no line end.  Returns NULL, or what is wrong with it. */
const char *http_add_line(struct http_fields *fields, const char *line, size_t len);
/* Appends a line for each field, and the empty one. */
void http_fields_write(const struct http_fields *fields, struct bytes *out);

/* A string with each byte as the code point of its value, as the channel has them. */
json_t *http_text_to_json(const char *text);
/* The reverse, for the caller to free.  NULL if it is no such string, or has a control but tab. */
char *http_text_from_json(const json_t *string);
json_t *http_fields_to_json(const struct http_fields *fields);
/* Appends.  False, with nothing added, unless all @pairs are valid fields; NULL has none. */
bool http_fields_from_json(struct http_fields *fields, const json_t *pairs);

/* Without the spaces and tabs at its ends. */
struct span http_trim(const char *text, size_t len);
bool http_is_token_char(unsigned char c);
/* Whether it has no control but tab. */
bool http_is_text(const char *text, size_t len);
/* Whether the Content-Type @value, which may be NULL, is @type with any parameters. */
bool http_is_type(const char *value, const char *type);

#endif /* PBOX_PARSE_FIELDS_H */
