/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Whether a folder has changed since it was read.  The kernel sets a file's ctime at each change,
 * and no call sets it back, so even a change that was undone shows.  Unlike inotify, that takes
 * nothing of which a wide run could use up the supply.
 */
#ifndef PBOX_SESSION_HARNESS_WATCH_H
#define PBOX_SESSION_HARNESS_WATCH_H

#include "audit/tree.h"

/**
 * struct watch - a folder as it was
 * @path: absolute, with its links unresolved after the last ".."
 * @tree: its contents
 * @name: of @path's last name itself, which may be a link
 */
struct watch {
	char *path;
	struct tree tree;
	struct stat name;
};

/* Reads the folder.  @watch is zeroed, and needs watch_free() whatever the result. */
int watch_start(struct watch *watch, const char *path, struct pb_error *err);
/* Returns how it has changed, and the path below it that has, to be freed; or NULL. */
const char *watch_check(const struct watch *watch, bool contents, char **path);
void watch_free(struct watch *watch);

#endif /* PBOX_SESSION_HARNESS_WATCH_H */
