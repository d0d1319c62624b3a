/* SPDX-License-Identifier: GPL-2.0 */
/* What an overlay's upper layer changes. */
#ifndef PBOX_CHANGES_DIFF_H
#define PBOX_CHANGES_DIFF_H

#include "changes/links.h"
#include "error.h"

/* No path that a system call can take has more parts. */
#define DIFF_DEPTH_MAX	2048
/* For the names that a walk holds at once, and again for what its caller keeps of them. */
#define DIFF_MEMORY_MAX	(256 << 20)

enum change_kind {
	CHANGE_NONE = '=',
	CHANGE_ADDED = 'A',
	CHANGE_MODIFIED = 'M',
	CHANGE_DELETED = 'D',
	CHANGE_COMMITTED = 'C',	/* it differs, but not by the sandbox's doing */
};

/* Where the file that the sandbox sees is kept. */
enum change_place {
	IN_UPPER,
	IN_LOWER,
	IN_INDEX,
};

/**
 * struct change - one path that a walk passes
 * @kind: how it differs
 * @layer: its layer's number
 * @path: as the sandbox names it
 * @rest: the part of that within the layer
 * @now: what the sandbox has there
 * @before: what the base has there
 * @parent: the folder that holds it; NULL for the sandbox's root
 * @place: of @now
 * @origin: for a folder that shows one of the base, that one's path from the
 *	layer's root, with a slash first; else NULL
 * @renamed: it is a folder of the base under a new name
 * @lost: and the base no longer has that folder
 * @moved: it is @renamed, or lies below one that is
 * @settled: it has been committed, or lies below a folder that has
 * @covered: it is a mount point, or lies below one, so the sandbox never saw it
 * @cut: it is a folder too deep to enter, which may hold changes and so counts as one
 */
struct change {
	enum change_kind kind;
	size_t layer;
	const char *path, *rest;
	struct node now, before;
	const struct change *parent;
	enum change_place place;
	char *origin;
	bool renamed, lost, moved, settled, covered, cut;
};

/**
 * struct diff - an overlay to walk
 * @layer: its number
 * @upper: the folder of its changes
 * @base: what they cover
 * @links: its index
 * @path: where it is mounted
 * @parent: the folder above that, or NULL
 * @mount_points: in @base, in the form of a change's origin, then NULL; or NULL
 * @committed: the path_key() of each path that is CHANGE_COMMITTED if it differs; or NULL
 * @room: bytes for the names of the folders that it is in
 * @whole: pass every path, not only those that may differ and the mount points
 * @all_new: compare with nothing, as if @base had never been at @path
 */
struct diff {
	size_t layer;
	int upper, base;
	struct links links;
	const char *path;
	const struct change *parent;
	char **mount_points;
	const json_t *committed;
	size_t room;
	bool whole, all_new;
};

static inline bool is_change(const struct change *change)
{
	return change->kind != CHANGE_NONE && change->kind != CHANGE_COMMITTED;
}

/* Whether the sandbox may have the file under other names.  The index does not count them. */
static inline bool change_is_linked(const struct change *change)
{
	return node_is_linked(&change->now) || change->place == IN_INDEX;
}

/* Its S_IFMT bits: now or, if it was deleted, before. */
static inline mode_t change_type(const struct change *change)
{
	return (node_exists(&change->now) ? &change->now : &change->before)->st.st_mode & S_IFMT;
}

/* A negative result ends the walk. */
typedef int (*change_fn)(const struct change *change, void *arg, struct pb_error *err);

/*
 * Calls @fn for each path that differs in type, contents, mode, owner or extended
 * attributes, and for the others on the way.  Names come in byte order, a folder
 * before what it holds.  No symlink is followed.
 */
int diff_walk(const struct diff *diff, change_fn fn, void *arg, struct pb_error *err);
/* Takes @bytes of memory from @room, or fails with E2BIG. */
int diff_spend(size_t *room, size_t bytes, struct pb_error *err);

#endif /* PBOX_CHANGES_DIFF_H */
