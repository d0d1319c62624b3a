/* SPDX-License-Identifier: GPL-2.0 */
/* A session's changes: the diffs of all its layers, each under the path that it has now. */
#ifndef PBOX_CHANGES_CHANGES_H
#define PBOX_CHANGES_CHANGES_H

#include "changes/diff.h"
#include "changes/journal.h"
#include "changes/upper.h"
#include "session/layout.h"
#include "session/record.h"

/**
 * struct view - one layer
 * @diff: ready to walk, once @work is open
 * @work: the overlay's work folder, or -1
 * @path: where the sandbox has it, which it moves by renaming a folder above
 * @owner: the layer that has its mount point
 * @point: that, in the form of a change's origin; NULL for the root
 */
struct view {
	struct diff diff;
	int work;
	char *path;
	size_t owner;
	char *point;
};

/**
 * struct changes - an open session
 * @record: its folder
 * @layout: its layers
 * @journal: what has been committed
 * @views: one for each layer
 * @stage: in a mount namespace of the caller's own, or -1
 * @bases: the folder there that has the views' mounts, or -1
 * @rounds: how many such folders have been made
 * @lock: held by a commit, or -1
 * @fetched: the upper layers of a guest that runs
 * @room: bytes for what a command keeps of its walks; see diff_spend()
 */
struct changes {
	struct record record;
	struct layout layout;
	struct journal journal;
	struct view *views;
	int stage, bases;
	unsigned int rounds;
	int lock;
	struct upper_fetch fetched;
	size_t room;
};

#define CHANGES_INIT \
	{ .record = RECORD_INIT, .stage = -1, .bases = -1, .lock = -1, .fetched = UPPER_FETCH_INIT }
#define __autochanges	__cleanup(changes_close)

/* To read them refuses an unfinished commit; to commit them refuses a running session. */
int changes_open(struct changes *changes, const char *name, bool to_commit, struct pb_error *err);
/* For the Supervisor, which has the session's @record locked and its @stage mounted. */
int changes_open_own(struct changes *changes, const struct record *record, int stage,
		     struct pb_error *err);
/* A step of changes_open() at Tier 3.  It fails if they are lost. */
int changes_find_in_guest(struct changes *changes, struct pb_error *err);
void changes_close(struct changes *changes);
/* After the host's files have changed: an overlay would go on showing the old ones. */
void changes_refresh(struct changes *changes);

/* An overlay's view.  A walk opens it by itself. */
int changes_open_layer(struct changes *changes, size_t layer, struct pb_error *err);

#define WALK_WHOLE		1	/* as in struct diff */
#define WALK_MOVED_AS_NEW	2	/* all of a layer that the sandbox moved is added */

/* Walk the layers in order: each walk finds out where those mounted in it are. */
int changes_walk(struct changes *changes, size_t layer, unsigned int flags, change_fn fn,
		 void *arg, struct pb_error *err);
/* The layer that has @path now, once they have been walked. */
size_t changes_owner(const struct changes *changes, const char *path);

/* Hears of a change that is left out, and why.  @fault says that the result is the worse for it. */
typedef void (*omission_fn)(const char *path, const char *reason, bool fault, void *arg);

#endif /* PBOX_CHANGES_CHANGES_H */
