/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Hard links of the lower layer that the sandbox changed.  overlayfs puts only
 * the name that was used in the upper layer.  The file's other names find the
 * new contents through an index in its work folder.
 */
#ifndef PBOX_CHANGES_LINKS_H
#define PBOX_CHANGES_LINKS_H

#include <jansson.h>

#include "changes/node.h"

/**
 * struct links - an overlay's index
 * @dir: its folder, or -1
 * @entries: their names, by the links_key() of the lower file
 */
struct links {
	int dir;
	json_t *entries;
};

#define LINKS_INIT	{ .dir = -1 }

/* @lower is any folder on the lower files' file system.  Like system calls, these set errno. */
int links_open(struct links *links, int work, int lower);
void links_close(struct links *links);
/* Opens what the sandbox has in the place of @lower, if it has anything. */
int links_find(const struct links *links, const struct node *lower, struct node *found);
/* The same for all names of a lower file, by any mount.  Free it. */
char *links_key(const struct node *lower);

#endif /* PBOX_CHANGES_LINKS_H */
