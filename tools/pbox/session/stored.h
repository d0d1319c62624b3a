/* SPDX-License-Identifier: GPL-2.0 */
/* The Supervisor's own JSON files in the state folder. */
#ifndef PBOX_STORED_H
#define PBOX_STORED_H

#include <jansson.h>

#include "error.h"

#define STORED_SIZE_MAX	(64 << 20)

/* Replaces the file at one stroke.  Consumes @doc. */
int stored_write(int dir, const char *name, json_t *doc, struct pb_error *err);
/* Refuses a document whose "format" is not from 1 to @format. */
int stored_read(int dir, const char *name, int format, json_t **doc, struct pb_error *err);

/* A string of any bytes: '%' and those beyond ASCII are written as %XX.  NULL is null. */
json_t *stored_string(const char *text);
/* The reverse, to be freed; NULL unless @value is such a string. */
char *stored_text(const json_t *value);

#endif /* PBOX_STORED_H */
