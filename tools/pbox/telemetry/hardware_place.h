/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reading proc/ and sys/ into JSON.  What cannot be read comes back as unavailable, with the
 * reason; NULL means that memory ran out.
 */
#ifndef PBOX_TELEMETRY_HARDWARE_PLACE_H
#define PBOX_TELEMETRY_HARDWARE_PLACE_H

#include <jansson.h>
#include <limits.h>
#include <stdbool.h>

#include "util.h"

#define PLACE_LIST_MAX	1024

/* A file or folder below @root, named as the host names it. */
struct place {
	int root;
	char path[PATH_MAX];
};

struct place place_below(const struct place *parent, const char *fmt, ...) __printf(2, 3);
bool place_exists(const struct place *parent, const char *name);
/* As read_all() does. */
char *place_read(const struct place *file, size_t max, size_t *len);
/* Gives errno as the reason. */
json_t *place_unreadable(const struct place *place);

/* The first line of @text without the blanks around it, or NULL if that is empty. */
json_t *place_trimmed(const char *text);
/* The first line. */
json_t *place_text(const struct place *parent, const char *name);
/* The value of the first "KEY: VALUE" line. */
json_t *place_field(const struct place *parent, const char *name, const char *key);
/* The last part of a link's target. */
json_t *place_link(const struct place *parent, const char *name);
/* Consumes @text, which one of those gave, and multiplies by @unit. */
json_t *place_number(json_t *text, long long unit);

/*
 * An array, in name order, of what @describe says of each entry that is @wanted, with its
 * "name" unless @describe gave one.
 */
json_t *place_list(const struct place *parent, const char *name,
		   bool (*wanted)(const struct place *entry),
		   json_t *(*describe)(const struct place *entry));

#endif /* PBOX_TELEMETRY_HARDWARE_PLACE_H */
