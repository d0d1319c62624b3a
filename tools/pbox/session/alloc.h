/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Allocation that does not return on failure.  A Supervisor that exits takes
 * its sandbox with it and signs nothing, which is all that it could do anyway.
 */
#ifndef PBOX_ALLOC_H
#define PBOX_ALLOC_H

#include <jansson.h>
#include <stdarg.h>

#include "util.h"

/* Returns @allocation, unless that is NULL. */
void *must(void *allocation) __attribute__((__returns_nonnull__));
char *xstrdup(const char *text) __attribute__((__returns_nonnull__));
char *xvasprintf(const char *fmt, va_list ap) __printf(1, 0) __attribute__((__returns_nonnull__));
char *xasprintf(const char *fmt, ...) __printf(1, 2) __attribute__((__returns_nonnull__));
/* @array with room for one more element after its @count, zeroed. */
void *xgrow(void *array, size_t count, size_t size) __attribute__((__returns_nonnull__));

#define xnew(type)	((type *)must(calloc(1, sizeof(type))))

/* These consume @value. */
void xjson_set(json_t *object, const char *key, json_t *value);
void xjson_append(json_t *array, json_t *value);

#define __autojson	__cleanup(json_decrefp)

#endif /* PBOX_ALLOC_H */
