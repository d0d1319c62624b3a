/* SPDX-License-Identifier: GPL-2.0 */
/* Applying a session's changes to the host's folders.  Documentation/changes.rst has the rules. */
#ifndef PBOX_CHANGES_COMMIT_H
#define PBOX_CHANGES_COMMIT_H

#include "changes/changes.h"

enum result {
	RESULT_COMMITTED,	/* or, in a dry run, it would be */
	RESULT_NO_FOLDER,	/* the host has no place for it */
	RESULT_NOT_NAMED,	/* it is not in a share */
	RESULT_LEFT,
	RESULT_CONFLICT,	/* these two refuse the whole commit */
	RESULT_BLOCKED,
};

/**
 * struct commit_line - what became of one change
 * @kind: as in the diff
 * @type: its S_IFMT bits
 * @path: inside the sandbox
 * @result: what became of it
 * @reason: why; for one that is committed, what was taken from it, or NULL
 */
struct commit_line {
	enum change_kind kind;
	mode_t type;
	const char *path;
	enum result result;
	const char *reason;
};

/**
 * struct commit - one command
 * @changes: opened to commit
 * @paths: clean paths inside, then NULL; none for every share
 * @layers: for each layer, whether to take it, wherever it has been moved; NULL for all
 * @dry_run: change nothing
 * @force: overwrite what the host changed
 * @privileged: carry setuid and setgid bits, capabilities and devices over
 * @host_owner: give each file the owner of what it replaces, or of its folder
 * @report: hears of each change
 * @arg: for @report
 * @roots: each layer's folder on the host, or -1 until commit_root() opens it
 * @refusals: how many changes refuse the commit
 * @forceable: how many of those @force would let pass
 */
struct commit {
	struct changes *changes;
	char *const *paths;
	const bool *layers;
	bool dry_run, force, privileged, host_owner;
	void (*report)(const struct commit_line *line, void *arg);
	void *arg;
	int *roots;
	size_t refusals, forceable;
};

/* Finishes an interrupted commit first, if there is one. */
int commit_run(struct commit *commit, struct pb_error *err);
/* Each of these does nothing unless one was interrupted. */
int commit_continue(struct commit *commit, struct pb_error *err);
int commit_abort(struct commit *commit, struct pb_error *err);
void commit_free(struct commit *commit);

#define __autocommit	__cleanup(commit_free)

/* The rest is for this folder's files. */

/* Checks everything, and fills the journal's steps.  It changes no file. */
int commit_plan(struct commit *commit, struct pb_error *err);
/* Copies the steps' new files to the host, below staging folders. */
int commit_stage(struct commit *commit, struct pb_error *err);
int commit_unstage(struct commit *commit, struct pb_error *err);

/* The commit keeps it open. */
int commit_root(struct commit *commit, size_t layer, struct pb_error *err);
/* Opens what the host has at @path in @step's layer, as node_open() does. */
int commit_open(struct commit *commit, const struct step *step, const char *path,
		struct node *node, struct pb_error *err);
/* Opens the staging folder of @step, likewise. */
int commit_open_staging(struct commit *commit, const struct step *step, struct node *node,
			struct pb_error *err);
/* Fails with errno: "cannot VERB PATH", by the host's name for it. */
int commit_fail(const struct commit *commit, const struct step *step, const char *verb,
		struct pb_error *err);
void commit_report(struct commit *commit, const struct step *step, enum result result,
		   const char *reason);
/* Fails if a report has refused the commit.  @advice follows the count. */
int commit_verdict(const struct commit *commit, const char *advice, struct pb_error *err);

#define STAGED_NAME_SIZE	24

/* Its name in the staging folder.  Returns @buf. */
const char *staged_name(const struct commit *commit, const struct step *step,
			char buf[STAGED_NAME_SIZE]);

static inline bool step_makes(const struct step *step)
{
	return step->kind == CHANGE_ADDED || step->kind == CHANGE_MODIFIED;
}

#define for_each_step(step, journal) \
	for (struct step *(step) = (journal)->steps; \
	     (step) && (step) != (journal)->steps + (journal)->count; (step)++)

#endif /* PBOX_CHANGES_COMMIT_H */
