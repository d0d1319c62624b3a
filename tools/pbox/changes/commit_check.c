// SPDX-License-Identifier: GPL-2.0
/* What keeps a change out of a commit, and what refuses the whole of it. */
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>

#include "changes/commit_plan.h"
#include "changes/set.h"
#include "session/fs.h"

#define HIDDEN	"the host has something there that is hidden from sandboxes"

static char *host_path(const struct plan *plan, size_t layer, const char *path)
{
	return path_join(plan->commit->changes->layout.layers[layer].source, path);
}

static const char *masked(const struct layer *layer, const char *path)
{
	for (size_t i = 0; i < layer->nr_masks; i++) {
		const struct mask *mask = &layer->masks[i];

		if (mask->kind != MASK_FOLDER && path_below(path, mask->path))
			return mask->kind == MASK_HIDDEN ? HIDDEN : "pbox supplied it";
	}
	return NULL;
}

const char *plan_untouchable(const struct plan *plan, const struct change *change)
{
	const struct layout *layout = &plan->commit->changes->layout;
	__autofree char *path = host_path(plan, change->layer, change->rest);

	for (char **secret = plan->secrets; *secret; secret++) {
		if (path_below(path, *secret))
			return HIDDEN;
	}
	return masked(&layout->layers[change->layer], change->rest);
}

static bool removes_folder(const struct step *step, const struct node *host)
{
	return node_is_folder(host) && (step->kind == CHANGE_DELETED || !S_ISDIR(step->mode));
}

static const char *obstacle(int root, const struct node *node)
{
	struct statx top, st;
	struct statvfs fs;

	if (!node_exists(node) || statx(root, "", AT_EMPTY_PATH, STATX_MNT_ID, &top) ||
	    statx(node->fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &st))
		return NULL;
	if (st.stx_mnt_id != top.stx_mnt_id)
		return "the host has a mount there";
	if (st.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND))
		return "the host has made it or its folder immutable";
	if (!fstatvfs(root, &fs) && (fs.f_flag & ST_RDONLY))
		return "the host's folder is read-only";
	return NULL;
}

int plan_check_step(struct plan *plan, const struct step *step, const struct change *change,
		    const struct node *host, const struct node *nearest, struct pb_error *err)
{
	struct commit *commit = plan->commit;
	int root = commit_root(commit, step->layer, err);
	const char *reason = obstacle(root, host) ?: obstacle(root, nearest);

	if (reason) {
		commit_report(commit, step, RESULT_BLOCKED, reason);
		return 0;
	}
	if (baseline_judge(&plan->baseline, step->layer, root, step->path, &reason))
		return commit_fail(commit, step, "check", err);
	if (!reason && change->lost)
		reason = "the host no longer has the folder that was renamed to it";
	if (reason && !commit->force)
		commit_report(commit, step, RESULT_CONFLICT, reason);
	return 0;
}

/* Returns 1 if @folder has a name that is not in @removed, and -1 with errno. */
static int holds_more(const struct step *step, const struct node *folder, const json_t *removed)
{
	__autoclosedir DIR *listing = open_listing(folder->fd, ".");
	struct dirent *entry;

	if (!listing)
		return -1;
	while ((entry = next_entry(listing))) {
		__autofree char *path = path_join(step->path, entry->d_name);
		__autofree char *key = path_key(step->layer, path);

		if (!set_has(removed, key))
			return 1;
	}
	return errno ? -1 : 0;
}

static int check_removal(struct plan *plan, struct step *step, json_t *removed,
			 struct pb_error *err)
{
	__autofree char *key = path_key(step->layer, step->path);
	__autonode struct node host = NODE_INIT;
	int more;

	if (commit_open(plan->commit, step, step->path, &host, err))
		return -err->code;
	more = removes_folder(step, &host) ? holds_more(step, &host, removed) : 0;
	if (more < 0)
		return commit_fail(plan->commit, step, "list", err);
	if (more) {
		commit_report(plan->commit, step, RESULT_LEFT,
			      "the host's folder holds something that the diff does not list");
		step->kind = CHANGE_NONE;
	} else if (step->kind == CHANGE_DELETED) {
		set_add(removed, key);
	}
	return 0;
}

static int keep_full_folders(struct plan *plan, struct pb_error *err)
{
	struct journal *journal = &plan->commit->changes->journal;
	__autojson json_t *removed = must(json_object());
	size_t kept = 0;

	for (size_t i = journal->count; i--;) {
		if (check_removal(plan, &journal->steps[i], removed, err))
			return -err->code;
	}
	for_each_step(step, journal) {
		if (step->kind == CHANGE_NONE)
			step_free(step);
		else
			journal->steps[kept++] = *step;
	}
	journal->count = kept;
	return 0;
}

/* Whether a step of another layer is for @step's path, or takes away a folder above it. */
static bool collides(const struct plan *plan, const struct step *step, const json_t *claims)
{
	const struct step *steps = plan->commit->changes->journal.steps;
	__autofree char *path = host_path(plan, step->layer, step->path);
	bool above = false;

	for (char *end = path + strlen(path); end; end = strrchr(path, '/'), above = true) {
		const struct step *other;
		const json_t *claim;

		*end = '\0';
		claim = json_object_get(claims, path);
		other = claim ? &steps[json_integer_value(claim)] : step;
		if (other->layer != step->layer &&
		    (!above || other->kind == CHANGE_DELETED || !S_ISDIR(other->mode)))
			return true;
	}
	return false;
}

static void check_collisions(struct plan *plan)
{
	const struct journal *journal = &plan->commit->changes->journal;
	__autojson json_t *claims = must(json_object());

	for_each_step(step, journal) {
		__autofree char *path = host_path(plan, step->layer, step->path);

		table_put(claims, path, json_integer(step - journal->steps));
	}
	for_each_step(step, journal) {
		if (collides(plan, step, claims))
			commit_report(plan->commit, step, RESULT_BLOCKED,
				      "the sandbox also changed it through another share");
	}
}

int plan_check_whole(struct plan *plan, struct pb_error *err)
{
	int ret = keep_full_folders(plan, err);

	if (!ret)
		check_collisions(plan);
	return ret;
}
