/* SPDX-License-Identifier: GPL-2.0 */
/* One file of any type, held open.  Like system calls, these return -1 and set errno. */
#ifndef PBOX_CHANGES_NODE_H
#define PBOX_CHANGES_NODE_H

#include <stdbool.h>
#include <sys/stat.h>

#include "util.h"

#define OVERLAY_XATTR		"trusted.overlay."
#define CAPABILITY_XATTR	"security.capability"

struct node {
	int fd;			/* O_PATH, or -1 if there is no such name */
	struct stat st;
};

#define NODE_INIT	{ .fd = -1 }
#define __autonode	__cleanup(node_close)

/*
 * Follows no symlink, and takes "" for @dir itself.  It is no failure that @dir
 * is -1, that @path is missing, or that it leads through what is not a folder.
 */
int node_open(struct node *node, int dir, const char *path);
void node_close(struct node *node);
/* A regular file, for reading. */
int node_reopen(const struct node *node);
/* A symlink's target, to be freed; or NULL. */
char *node_target(const struct node *node);

static inline bool node_exists(const struct node *node)
{
	return node->fd >= 0;
}

static inline bool node_is_folder(const struct node *node)
{
	return node_exists(node) && S_ISDIR(node->st.st_mode);
}

static inline bool node_is_linked(const struct node *node)
{
	return node_exists(node) && !S_ISDIR(node->st.st_mode) && node->st.st_nlink > 1;
}

/* For S_IFMT bits: "file", "folder" and so on. */
const char *node_type_name(mode_t type);

/* The next offset with data, or without; at most @size. */
off_t next_data(int fd, off_t from, off_t size);
off_t next_hole(int fd, off_t from, off_t size);

/* The same for all names of one file, while it is mounted.  Free it. */
char *node_identity(const struct node *node);

/* Ends early with a result of @fn that is not 0.  What no sandbox sets is left out. */
typedef int (*xattr_fn)(const char *name, const void *value, size_t size, void *arg);
int node_xattrs(const struct node *node, xattr_fn fn, void *arg);

/* These return 1 for a difference.  The first takes two regular files.  Times do not count. */
int node_contents_differ(const struct node *a, const struct node *b);
int nodes_differ(const struct node *a, const struct node *b);

/* Makes @name in @dir with @from's type, contents and holes, open to its owner alone. */
int node_copy(const struct node *from, int dir, const char *name, struct node *copy);
/* Gives @to the extended attributes of @from alone, and the owner, mode and times in @st. */
int node_copy_attributes(const struct node *from, const struct stat *st, const struct node *to);

#endif /* PBOX_CHANGES_NODE_H */
