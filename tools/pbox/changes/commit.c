// SPDX-License-Identifier: GPL-2.0
/*
 * A commit's phases.  The journal is written only between them.  Within one, the
 * host's files say how far it got, so there is no progress to record or to lose.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>

#include "changes/baseline.h"
#include "changes/commit.h"
#include "changes/set.h"
#include "session/fs.h"

#define UNFINISHED	"the commit is unfinished: give --abort to drop the rest"

enum progress {
	STEP_DONE,
	STEP_READY,
	STEP_OVERTAKEN,		/* the host has changed the path since the plan */
	STEP_LOST,		/* its staging folder is gone */
};

/**
 * struct site - a step on the host, now
 * @folder: the one that holds its path
 * @name: the last part of that; "" for a layer's root, which is @folder too
 * @host: what is there
 * @staging: its staging folder
 * @staged_name: its name in that
 * @staged: the copy there
 */
struct site {
	struct node folder;
	const char *name;
	struct node host, staging;
	char staged_name[STAGED_NAME_SIZE];
	struct node staged;
};

#define SITE_INIT \
	{ .folder = NODE_INIT, .host = NODE_INIT, .staging = NODE_INIT, .staged = NODE_INIT }

static void site_close(struct site *site)
{
	node_close(&site->folder);
	node_close(&site->host);
	node_close(&site->staging);
	node_close(&site->staged);
}

static int site_open(struct commit *commit, const struct step *step, struct site *site,
		     struct pb_error *err)
{
	const char *slash = strrchr(step->path, '/');
	__autofree char *above = must(strndup(step->path, slash ? slash - step->path : 0));

	site->name = slash ? slash + 1 : step->path;
	staged_name(commit, step, site->staged_name);
	if (commit_open(commit, step, above, &site->folder, err) ||
	    (step_makes(step) && commit_open_staging(commit, step, &site->staging, err)))
		return -err->code;
	if (!node_is_folder(&site->folder))
		node_close(&site->folder);
	if (node_open(&site->host, site->folder.fd, site->name) ||
	    node_open(&site->staged, site->staging.fd, site->staged_name))
		return commit_fail(commit, step, "reach", err);
	return 0;
}

static enum progress progress_of(const struct step *step, const struct site *site)
{
	if (step->kind == CHANGE_NONE || (!step_makes(step) && !node_exists(&site->host)))
		return STEP_DONE;
	if (step_makes(step) && !node_exists(&site->staged))
		return node_exists(&site->staging) ? STEP_DONE : STEP_LOST;
	/* Between a folder and a file, the path is empty for a moment. */
	if (!node_exists(&site->host) && stamp_is_folder(step->stamp) != S_ISDIR(step->mode))
		return STEP_READY;
	return stamp_matches(step->stamp, &site->host) ? STEP_READY : STEP_OVERTAKEN;
}

static const char *what_was_dropped(const struct step *step)
{
	if (step->flags & STEP_DROPS_CAPABILITY)
		return step->flags & STEP_DROPS_SETID ?
		       "without its setuid or setgid bit and capabilities; see --privileged" :
		       "without its capabilities; see --privileged";
	return step->flags & STEP_DROPS_SETID ?
	       "without its setuid or setgid bit; see --privileged" : NULL;
}

static int check_steps(struct commit *commit, const char *advice, struct pb_error *err)
{
	for_each_step(step, &commit->changes->journal) {
		__cleanup(site_close) struct site site = SITE_INIT;
		enum progress progress;

		if (site_open(commit, step, &site, err))
			return -err->code;
		progress = progress_of(step, &site);
		if (progress == STEP_LOST)
			commit_report(commit, step, RESULT_BLOCKED, "its staging folder is gone");
		if (progress == STEP_OVERTAKEN && !commit->force)
			commit_report(commit, step, RESULT_CONFLICT,
				      "the host changed it after the commit began");
	}
	return commit_verdict(commit, advice, err);
}

/* Never more than the one name: a folder must be empty. */
static int remove_host(const struct site *site)
{
	int flags = node_is_folder(&site->host) ? AT_REMOVEDIR : 0;

	return unlinkat(site->folder.fd, site->name, flags);
}

static int put_in_place(const struct site *site)
{
	bool was_folder = node_is_folder(&site->host), is_folder = node_is_folder(&site->staged);
	bool replaces = node_exists(&site->host) && !was_folder && !is_folder;

	if (was_folder && is_folder)
		return node_copy_attributes(&site->staged, &site->staged.st, &site->host) ?:
		       unlinkat(site->staging.fd, site->staged_name, AT_REMOVEDIR);
	if (!node_exists(&site->folder)) {
		errno = ENOENT;
		return -1;
	}
	if (node_exists(&site->host) && !replaces && remove_host(site))
		return -1;
	if (!replaces) {
		if (!renameat2(site->staging.fd, site->staged_name, site->folder.fd, site->name,
			       RENAME_NOREPLACE))
			return 0;
		/* NFS lacks the flag. */
		if (errno != EINVAL)
			return -1;
	}
	if (renameat(site->staging.fd, site->staged_name, site->folder.fd, site->name))
		return -1;
	/* A rename does nothing if both are names of one file. */
	unlinkat(site->staging.fd, site->staged_name, 0);
	return 0;
}

static int apply_step(struct commit *commit, const struct step *step, struct pb_error *err)
{
	__cleanup(site_close) struct site site = SITE_INIT;
	enum progress progress;

	if (site_open(commit, step, &site, err))
		return -err->code;
	progress = progress_of(step, &site);
	if (progress == STEP_DONE)
		return 0;
	if (progress == STEP_LOST || (progress == STEP_OVERTAKEN && !commit->force)) {
		errno = ESTALE;
		return commit_fail(commit, step, "replace what has just changed at", err);
	}
	if (step_makes(step) ? put_in_place(&site) : remove_host(&site))
		return commit_fail(commit, step, step_makes(step) ? "write" : "remove", err);
	return 0;
}

/* Removals go from the deepest up, and then the rest from the top down. */
static int apply(struct commit *commit, struct pb_error *err)
{
	const struct journal *journal = &commit->changes->journal;
	int ret = 0;

	for (size_t i = journal->count; !ret && i--;) {
		if (journal->steps[i].kind == CHANGE_DELETED)
			ret = apply_step(commit, &journal->steps[i], err);
	}
	for_each_step(step, journal) {
		if (!ret && step_makes(step))
			ret = apply_step(commit, step, err);
	}
	if (!ret)
		return 0;
	return pb_context(err, "the commit is unfinished, and needs --continue or --abort");
}

/* The journal never gets ahead of the host's disk. */
static int enter_phase(struct commit *commit, enum phase phase, struct pb_error *err)
{
	struct changes *changes = commit->changes;
	bool written = phase != PHASE_STAGING && commit->roots;

	for (size_t i = 0; written && i < changes->layout.count; i++) {
		if (commit->roots[i] >= 0 && syncfs(commit->roots[i]))
			return pb_fail_errno(err, "cannot write to %s",
					     changes->layout.layers[i].source);
	}
	changes->journal.phase = phase;
	if (phase == PHASE_IDLE)
		journal_drop_steps(&changes->journal);
	return journal_save(&changes->journal, changes->record.dir, err);
}

/* Returns 1 if @step is done. */
static int is_done(struct commit *commit, const struct step *step, struct pb_error *err)
{
	__cleanup(site_close) struct site site = SITE_INIT;
	enum phase phase = commit->changes->journal.phase;
	int ret;

	if (phase != PHASE_APPLYING)
		return phase == PHASE_CLEANING;
	ret = site_open(commit, step, &site, err);
	if (ret)
		return ret == -ENOENT ? 0 : ret;
	return progress_of(step, &site) == STEP_DONE;
}

static int note_done(struct commit *commit, bool all, struct pb_error *err)
{
	struct journal *journal = &commit->changes->journal;

	for_each_step(step, journal) {
		__autofree char *key = path_key(step->layer, step->path);
		int done = all ? 1 : is_done(commit, step, err);

		if (done < 0)
			return done;
		if (!done || step->kind == CHANGE_NONE)
			continue;
		set_add(journal->committed, key);
		commit_report(commit, step, RESULT_COMMITTED, what_was_dropped(step));
	}
	return 0;
}

/* Whatever of it has been done stays done. */
static int conclude(struct commit *commit, bool all, struct pb_error *err)
{
	int ret = 0;

	if (commit->changes->journal.phase == PHASE_APPLYING)
		ret = note_done(commit, all, err) ?: enter_phase(commit, PHASE_CLEANING, err);
	ret = ret ?: commit_unstage(commit, err) ?: enter_phase(commit, PHASE_IDLE, err);
	changes_refresh(commit->changes);
	return ret;
}

static int list_remaining(struct commit *commit, struct pb_error *err)
{
	for_each_step(step, &commit->changes->journal) {
		int done = step->kind == CHANGE_NONE ? 1 : is_done(commit, step, err);

		if (done < 0)
			return done;
		if (!done)
			commit_report(commit, step, RESULT_COMMITTED, what_was_dropped(step));
	}
	return 0;
}

/* If this fails, the host's files are as they were and no commit is under way. */
static int prepare(struct commit *commit, struct pb_error *err)
{
	struct pb_error ignored;
	int ret = commit_stage(commit, err) ?:
		  check_steps(commit, "nothing was committed: name the PATHs to commit", err);

	if (ret)
		conclude(commit, false, &ignored);
	return ret;
}

int commit_continue(struct commit *commit, struct pb_error *err)
{
	enum phase phase = commit->changes->journal.phase;
	int ret = 0;

	if (phase == PHASE_IDLE)
		return 0;
	if (phase == PHASE_APPLYING)
		ret = check_steps(commit, UNFINISHED, err);
	if (ret || commit->dry_run)
		return ret ?: list_remaining(commit, err);
	if (phase == PHASE_STAGING)
		ret = prepare(commit, err) ?: enter_phase(commit, PHASE_APPLYING, err);
	if (!ret && phase != PHASE_CLEANING)
		ret = apply(commit, err);
	return ret ?: conclude(commit, true, err);
}

int commit_abort(struct commit *commit, struct pb_error *err)
{
	return commit->changes->journal.phase == PHASE_IDLE ? 0 : conclude(commit, false, err);
}

int commit_run(struct commit *commit, struct pb_error *err)
{
	struct journal *journal = &commit->changes->journal;
	unsigned long long digits;
	int ret = commit_continue(commit, err);

	/* Until that one is finished, there is no telling what would be left to do. */
	if (ret || journal->phase != PHASE_IDLE)
		return ret;
	ret = commit_plan(commit, err);
	if (ret || !journal->count)
		return ret;
	if (commit->dry_run)
		return list_remaining(commit, err);
	if (getrandom(&digits, sizeof(digits), 0) != sizeof(digits))
		return pb_fail_errno(err, "cannot name the staging folders");
	journal->staging = xasprintf(STAGING_PREFIX "%016llx", digits);
	return enter_phase(commit, PHASE_STAGING, err) ?: commit_continue(commit, err);
}
