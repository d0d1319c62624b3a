/* SPDX-License-Identifier: GPL-2.0 */
/* JSON in the canonical form of RFC 8785, and JSON read within limits. */
#ifndef PBOX_EVIDENCE_JCS_H
#define PBOX_EVIDENCE_JCS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

#define JCS_MAX_DEPTH	64
#define JCS_MAX_ITEMS	(1 << 20)		/* commas and opening brackets in one text */
#define JCS_MAX_INTEGER	((1LL << 53) - 1)	/* beyond it, readers round */

#define __autojson	__cleanup(json_decrefp)

/* Zeroed, it is empty.  The owner frees @data, which does not end in a NUL. */
struct jcs_text {
	char *data;
	size_t len;
	size_t size;
};

static inline void jcs_text_release(struct jcs_text *text)
{
	free(text->data);
	*text = (struct jcs_text){};
}

/* Replaces @text.  What jcs_parse() would refuse, or read as another value, is refused. */
int jcs_encode(const json_t *value, struct jcs_text *text, struct pb_error *err);

/* Its value is @value; failing that @text; failing that @integer. */
struct jcs_member {
	const char *key;
	const json_t *value;
	const char *text;
	long long integer;
};

/* The same for @object, or NULL, with @count members more.  A key that is there twice is EINVAL. */
int jcs_encode_with(const json_t *object, const struct jcs_member *more, size_t count,
		    struct jcs_text *text, struct pb_error *err);

/*
 * Any JSON text without duplicate keys; what is malformed fails with EBADMSG.
 * Every number becomes a real, as in RFC 8785: see jcs_count().
 */
int jcs_parse(const char *data, size_t len, json_t **value, struct pb_error *err);
/* The same, for a text that must be in canonical form. */
int jcs_parse_canonical(const char *data, size_t len, json_t **value, struct pb_error *err);

/* For a text that is parsed by other means. */
bool jcs_has_too_many_items(const char *data, size_t len);
/* What @value counts for against JCS_MAX_ITEMS. */
size_t jcs_items(json_t *value);
/* A whole number from 0 to JCS_MAX_INTEGER, or -1 if @value is anything else. */
int64_t jcs_count(const json_t *value);
/* A string without NULs, or NULL if @value is anything else. */
const char *jcs_string(const json_t *value);

#endif /* PBOX_EVIDENCE_JCS_H */
