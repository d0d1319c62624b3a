/* SPDX-License-Identifier: GPL-2.0 */
/* A folder, read once into memory, so that what is audited is what is hashed and handed in. */
#ifndef PBOX_AUDIT_TREE_H
#define PBOX_AUDIT_TREE_H

#include <jansson.h>
#include <sys/stat.h>

#include "error.h"
#include "evidence/format.h"

#define TREE_FORMAT		1
#define TREE_ENTRIES_MAX	4096
#define TREE_DEPTH_MAX		32
#define TREE_PATH_MAX		1024
#define TREE_FILE_MAX		(8 << 20)
#define TREE_BYTES_MAX		(64 << 20)

/**
 * struct tree_entry - a file, a folder or something else
 * @path: below the top, whose own is ""
 * @stamp: from before it was read; a link's own
 * @rule: why it has not been read, or NULL
 * @problem: the same in words
 * @data: a file's bytes and a NUL; NULL for a folder
 * @len: how many
 * @executable: by anybody
 * @sha256: of @data
 */
struct tree_entry {
	char *path;
	struct stat stamp;
	const char *rule, *problem;
	char *data;
	size_t len;
	bool executable;
	char sha256[SHA256_HEX_SIZE];
};

/* In the order of their paths' bytes, so the top is first, and a folder before its contents. */
struct tree {
	struct tree_entry *entries;
	size_t count, files, bytes;
};

/* @tree is zeroed, and needs tree_free() whatever the result.  A file is a tree of that file. */
int tree_read(struct tree *tree, const char *path, struct pb_error *err);
/* The same, with @path and @stamp alone. */
int tree_stamp(struct tree *tree, const char *path, struct pb_error *err);
const struct tree_entry *tree_find(const struct tree *tree, const char *path);
void tree_free(struct tree *tree);

struct jcs_text;
/* The list whose hash is the tree's.  An entry that has not been read is not in it. */
int tree_describe(const struct tree *tree, struct jcs_text *list, struct pb_error *err);
/* Fills the empty @dir, for everyone to read.  Returns -1 and sets errno if it cannot. */
int tree_write(const struct tree *tree, int dir, uid_t owner);

#endif /* PBOX_AUDIT_TREE_H */
