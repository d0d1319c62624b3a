/* SPDX-License-Identifier: GPL-2.0 */
/* What a session's commits have done, and the plan of one that is under way. */
#ifndef PBOX_CHANGES_JOURNAL_H
#define PBOX_CHANGES_JOURNAL_H

#include <stdint.h>

#include "changes/diff.h"
#include "session/layout.h"
#include "session/record.h"

#define JOURNAL_FORMAT	1
#define JOURNAL_FILE	"commit.json"
/* On the host, before random digits. */
#define STAGING_PREFIX	".pbox-commit-"

enum phase {
	PHASE_IDLE,
	PHASE_STAGING,	/* new files are being copied to the host, under other names */
	PHASE_APPLYING,	/* all are there, so one that is gone has been put in its place */
	PHASE_CLEANING,	/* only the staging folders remain to be removed */
};

#define STEP_DROPS_CAPABILITY	1
#define STEP_DROPS_SETID	2
#define STEP_KEEPS_XATTRS	4	/* a folder whose own the sandbox never saw */

#define NO_LINK	SIZE_MAX

/**
 * struct step - one path of a commit
 * @kind: as in the diff; CHANGE_NONE for a file of the host that others link to
 * @layer: its layer's number
 * @path: within that
 * @stamp: what the host had there when it was checked; "" for nothing
 * @staged_in: the host's nearest folder above it, within the layer
 * @link: the step whose file this is another name of, or NO_LINK
 * @mode: with the type
 * @uid: its owner
 * @gid: and group
 * @flags: STEP_*
 */
struct step {
	enum change_kind kind;
	size_t layer;
	char *path;
	char *stamp;
	char *staged_in;
	size_t link;
	mode_t mode;
	uid_t uid;
	gid_t gid;
	unsigned int flags;
};

/**
 * struct journal - JOURNAL_FILE
 * @phase: of the commit under way
 * @staging: the name of its staging folders, or NULL
 * @steps: its plan; a folder comes before what it holds
 * @count: how many
 * @committed: the path_key() of each path that a commit has finished
 * @moved: by the path_key() of its root, the path of a layer that the sandbox moved
 * @known: what was true of the host's files before a commit touched them; see baseline.h
 */
struct journal {
	enum phase phase;
	char *staging;
	struct step *steps;
	size_t count;
	json_t *committed, *moved, *known;
};

/* A session without the file has committed nothing. */
int journal_load(struct journal *journal, int dir, const struct layout *layout,
		 struct pb_error *err);
/* At one stroke, and durably. */
int journal_save(const struct journal *journal, int dir, struct pb_error *err);
void journal_drop_steps(struct journal *journal);
void journal_free(struct journal *journal);
void step_free(struct step *step);

/* Keeps other commits away until the result is closed. */
int journal_lock(const struct record *record, struct pb_error *err);
/* Says that a commit is unfinished, and what to do. */
int journal_refuse(const struct record *record, struct pb_error *err);
/* Before a session is removed: takes that lock and, unless @force, refuses such a commit. */
int journal_check_idle(const struct record *record, bool force, int *lock, struct pb_error *err);

#endif /* PBOX_CHANGES_JOURNAL_H */
