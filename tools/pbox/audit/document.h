/* SPDX-License-Identifier: GPL-2.0 */
/* YAML, read as JSON in which every scalar is a string or null. */
#ifndef PBOX_AUDIT_DOCUMENT_H
#define PBOX_AUDIT_DOCUMENT_H

#include <jansson.h>

#include "error.h"

#define DOCUMENT_DEPTH_MAX	128

/**
 * struct documents - those of one text
 * @all: an array of them.  An alias shares its anchor's value.
 * @lines: for document_line(); set it to an empty object first if that is wanted
 * @line: after a failure, where
 */
struct documents {
	json_t *all;
	json_t *lines;
	size_t line;
};

/* Too deep is E2BIG.  @documents needs documents_free() whatever the result. */
int documents_read(struct documents *documents, const char *text, size_t len, struct pb_error *err);
/* Where @value, or its key, begins; or 0. */
size_t document_line(const struct documents *documents, const json_t *value);
void documents_free(struct documents *documents);

/* An object whose keys are the addresses of other values.  The first consumes @value. */
void address_map_set(json_t *map, const json_t *key, json_t *value);
json_t *address_map_get(const json_t *map, const json_t *key);

#endif /* PBOX_AUDIT_DOCUMENT_H */
