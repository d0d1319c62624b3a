/* SPDX-License-Identifier: GPL-2.0 */
/* What an overlay's upper layer changes. */
#ifndef PBOX_DIFF_H
#define PBOX_DIFF_H

#include <sys/types.h>

#include "error.h"

/* No path that a system call can take has more parts. */
#define DIFF_DEPTH_MAX	2048

/**
 * struct change - one path that differs
 * @kind: 'A', 'M' or 'D'
 * @path: as the sandbox names it
 * @type: its S_IFMT bits: now or, if it was deleted, before
 */
struct change {
	char kind;
	const char *path;
	mode_t type;
};

/* A negative result ends the walk. */
typedef int (*change_fn)(const struct change *change, void *arg, struct pb_error *err);

/*
 * Calls @fn for each path at which @upper over @base, mounted at @path, differs
 * from @base: in type, contents, mode, owner or extended attributes, but not in
 * times.  Names come in byte order, a folder before what it holds.  No symlink
 * is followed.  What lies too deep is an error, once all the rest is reported.
 */
int diff_layer(int upper, int base, const char *path, change_fn fn, void *arg,
	       struct pb_error *err);

#endif /* PBOX_DIFF_H */
