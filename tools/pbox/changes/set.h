/* SPDX-License-Identifier: GPL-2.0 */
/* Tables of paths, as JSON objects. */
#ifndef PBOX_CHANGES_SET_H
#define PBOX_CHANGES_SET_H

#include "session/alloc.h"
#include "session/stored.h"

/* @key may be any bytes, unless the table is to be stored.  Consumes @value. */
static inline void table_put(json_t *table, const char *key, json_t *value)
{
	must(json_object_set_new_nocheck(table, key, value) ? NULL : table);
}

static inline void set_add(json_t *set, const char *key)
{
	table_put(set, key, json_true());
}

static inline bool set_has(const json_t *set, const char *key)
{
	return json_object_get(set, key);
}

/* A key that can be stored, for a path within a layer: "LAYER/PATH".  Free it. */
static inline char *path_key(size_t layer, const char *path)
{
	__autojson json_t *coded = stored_string(path);

	return xasprintf("%zu%s%s", layer, *path ? "/" : "", json_string_value(coded));
}

#endif /* PBOX_CHANGES_SET_H */
