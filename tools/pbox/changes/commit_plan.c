// SPDX-License-Identifier: GPL-2.0
/* From the diff to a commit's steps: which changes are taken, and in what form. */
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

#include "changes/commit_plan.h"
#include "changes/set.h"
#include "session/fs.h"
#include "session/state.h"

#define WHOLE_ROOT	"/"
/* In memory: a step with its stamp, and its entries in the plan's tables. */
#define STEP_BYTES(path)	(512 + 4 * strlen(path))

static bool is_named(const struct plan *plan, const char *path, bool by_root)
{
	for (char *const *named = plan->commit->paths; *named; named++) {
		if (path_below(path, *named) && (by_root || strcmp(*named, WHOLE_ROOT) != 0))
			return true;
	}
	return false;
}

static void note_taken(struct plan *plan, const char *path)
{
	for (size_t i = 0; plan->commit->paths[i]; i++)
		plan->matched[i] |= path_below(path, plan->commit->paths[i]) != NULL;
}

/* The names of one file are found by its identity. */
static void note_link(struct plan *plan, const struct change *change)
{
	__autofree char *identity = node_identity(&change->now);
	__autofree char *key = path_key(change->layer, change->rest);

	table_put(plan->identities, key, json_string(identity));
	plan->search |= change->place == IN_LOWER;
}

static bool has_capability(const struct node *node)
{
	char path[FD_PATH_SIZE];

	return S_ISREG(node->st.st_mode) &&
	       getxattr(fd_path(node->fd, path), CAPABILITY_XATTR, NULL, 0) >= 0;
}

static bool is_privileged(const struct node *node)
{
	return (node->st.st_mode & (S_ISUID | S_ISGID)) || has_capability(node);
}

/* @like is what the host has at the path, or else its nearest folder. */
static void choose_attributes(const struct commit *commit, struct step *step,
			      const struct node *now, const struct node *like)
{
	mode_t allowed = 0;

	if (commit->host_owner) {
		step->uid = like->st.st_uid;
		step->gid = like->st.st_gid;
	}
	if (commit->privileged)
		return;
	/* A folder made there by anyone would have it. */
	if (node_is_folder(now) && node_is_folder(like) && like->st.st_gid == step->gid)
		allowed = like->st.st_mode & S_ISGID;
	step->mode &= ~(S_ISUID | S_ISGID) | allowed;
	if (step->mode != now->st.st_mode)
		step->flags |= STEP_DROPS_SETID;
	if (has_capability(now))
		step->flags |= STEP_DROPS_CAPABILITY;
}

/* Fills @step->staged_in, and opens that folder. */
static int find_nearest(struct plan *plan, struct step *step, struct node *nearest,
			struct pb_error *err)
{
	step->staged_in = xstrdup(step->path);
	do {
		*(strrchr(step->staged_in, '/') ?: step->staged_in) = '\0';
		node_close(nearest);
		if (commit_open(plan->commit, step, step->staged_in, nearest, err))
			return -err->code;
	} while (*step->staged_in && !node_is_folder(nearest));
	return 0;
}

/* A mask's folders stand in for the host's, and have none of their attributes but ACLs. */
static bool is_masked_folder(const struct layer *layer, const char *path)
{
	for (size_t i = 0; i < layer->nr_masks; i++) {
		if (path_below(layer->masks[i].path, path))
			return true;
	}
	return !*path;
}

/* For a report.  It owns nothing. */
static struct step sketch(const struct change *change)
{
	const struct stat *st = node_exists(&change->now) ? &change->now.st : &change->before.st;

	return (struct step) {
		.kind = change->kind,
		.layer = change->layer,
		.path = (char *)change->rest,
		.link = NO_LINK,
		.mode = st->st_mode,
		.uid = st->st_uid,
		.gid = st->st_gid,
	};
}

static struct step *append_step(struct plan *plan, const struct step *from)
{
	struct journal *journal = &plan->commit->changes->journal;
	struct step *step;

	journal->steps = xgrow(journal->steps, journal->count, sizeof(*journal->steps));
	step = &journal->steps[journal->count++];
	*step = *from;
	step->path = xstrdup(from->path);
	return step;
}

static int add_step(struct plan *plan, const struct change *change, enum change_kind kind,
		    struct pb_error *err)
{
	const struct layer *layer = &plan->commit->changes->layout.layers[change->layer];
	__autonode struct node host = NODE_INIT, nearest = NODE_INIT;
	const struct step outline = sketch(change);
	struct step *step = append_step(plan, &outline);
	int ret;

	step->kind = kind;
	if (diff_spend(&plan->commit->changes->room, STEP_BYTES(step->path), err))
		return pb_context(err, "commit a PATH at a time");
	ret = commit_open(plan->commit, step, step->path, &host, err) ?:
	      find_nearest(plan, step, &nearest, err);
	if (ret)
		return ret;
	step->stamp = stamp_of(&host, node_is_linked(&host));
	if (step_makes(step))
		choose_attributes(plan->commit, step, &change->now,
				  node_exists(&host) ? &host : &nearest);
	if (node_is_folder(&host) && S_ISDIR(step->mode) && is_masked_folder(layer, step->path))
		step->flags |= STEP_KEEPS_XATTRS;
	if (change_is_linked(change))
		note_link(plan, change);
	return plan_check_step(plan, step, change, &host, &nearest, err);
}

/* The host may lack a folder that is no change, or one that no PATH names. */
static int add_folders(struct plan *plan, const struct change *folder, struct pb_error *err)
{
	__autofree char *key = path_key(folder->layer, folder->rest);
	const struct step outline = sketch(folder);
	__autonode struct node host = NODE_INIT;

	if (!*folder->rest || set_has(plan->provided, key))
		return 0;
	set_add(plan->provided, key);
	if (add_folders(plan, folder->parent, err) ||
	    commit_open(plan->commit, &outline, folder->rest, &host, err))
		return -err->code;
	if (node_is_folder(&host))
		return 0;
	return add_step(plan, folder, node_exists(&host) ? CHANGE_MODIFIED : CHANGE_ADDED, err);
}

static int take(struct plan *plan, const struct change *change, struct pb_error *err)
{
	__autofree char *key = path_key(change->layer, change->rest);

	note_taken(plan, change->path);
	if (*change->rest && node_exists(&change->now) && add_folders(plan, change->parent, err))
		return -err->code;
	if (node_is_folder(&change->now))
		set_add(plan->provided, key);
	return add_step(plan, change, change->kind, err);
}

/* A file that is no change, and whose other names may be. */
static int note_anchor(const struct change *change, void *arg, struct pb_error *err)
{
	struct plan *plan = arg;
	__autofree char *identity = NULL;

	if (change->kind != CHANGE_NONE || !change_is_linked(change) ||
	    (!plan->commit->privileged && is_privileged(&change->now)) ||
	    !plan->commit->changes->layout.layers[change->layer].source ||
	    plan_untouchable(plan, change))
		return 0;
	identity = node_identity(&change->now);
	table_put(plan->anchors, identity, json_string_nocheck(change->rest));
	return 0;
}

static bool is_device(const struct node *node)
{
	return node_exists(node) && (S_ISCHR(node->st.st_mode) || S_ISBLK(node->st.st_mode));
}

static int consider(const struct change *change, void *arg, struct pb_error *err)
{
	const struct step outline = sketch(change);
	struct plan *plan = arg;
	struct commit *commit = plan->commit;
	const char *reason;

	if (commit->layers && !commit->layers[change->layer])
		return 0;
	if (!is_change(change))
		return note_anchor(change, arg, err);
	if (*commit->paths && !is_named(plan, change->path, true))
		return 0;
	if (!commit->changes->layout.layers[change->layer].source) {
		commit_report(commit, &outline, RESULT_NO_FOLDER, "it has no folder on the host");
		return 0;
	}
	if (!baseline_is_share(&plan->baseline, change->layer) &&
	    !is_named(plan, change->path, false)) {
		commit_report(commit, &outline, RESULT_NOT_NAMED, "it is in no share");
		return 0;
	}
	reason = plan_untouchable(plan, change);
	if (!reason && !commit->privileged && is_device(&change->now))
		reason = "it is a device; see --privileged";
	if (reason)
		commit_report(commit, &outline, RESULT_LEFT, reason);
	else if (change->cut || strlen(change->rest) >= PATH_MAX)
		commit_report(commit, &outline, RESULT_BLOCKED, "its path is too long");
	else if (take(plan, change, err))
		plan->failed = true;
	return plan->failed ? -err->code : 0;
}

/* Whether a change in @layer could be taken. */
static bool is_wanted(const struct plan *plan, size_t layer)
{
	const struct changes *changes = plan->commit->changes;
	bool share = baseline_is_share(&plan->baseline, layer);

	if (plan->commit->layers && !plan->commit->layers[layer])
		return false;
	for (char *const *named = plan->commit->paths; *named; named++) {
		if (layer && changes_owner(changes, *named) == layer)
			return true;
	}
	return layer && (*plan->commit->paths ? is_named(plan, changes->views[layer].path, share) :
						share);
}

static int plan_layer(struct plan *plan, size_t layer, struct pb_error *err)
{
	struct changes *changes = plan->commit->changes;
	int ret;

	plan->search = false;
	ret = changes_walk(changes, layer, 0, consider, plan, err);
	if (!ret && plan->search)
		ret = changes_walk(changes, layer, WALK_WHOLE, note_anchor, plan, err);
	return plan->failed || is_wanted(plan, layer) ? ret : 0;
}

static int add_anchor(struct plan *plan, size_t layer, const char *path, struct pb_error *err)
{
	const struct step outline = {
		.kind = CHANGE_NONE, .layer = layer, .path = (char *)path, .link = NO_LINK,
	};
	struct step *step = append_step(plan, &outline);
	__autonode struct node host = NODE_INIT;
	const char *ignored;

	step->staged_in = xstrdup("");
	if (commit_open(plan->commit, step, path, &host, err))
		return -err->code;
	step->stamp = stamp_of(&host, true);
	step->mode = host.st.st_mode;
	/* The new link will change its ctime, and a later commit may ask about another name. */
	if (baseline_judge(&plan->baseline, layer, commit_root(plan->commit, layer, err), path,
			   &ignored))
		return commit_fail(plan->commit, step, "check", err);
	return 0;
}

static int link_steps(struct plan *plan, struct pb_error *err)
{
	struct journal *journal = &plan->commit->changes->journal;
	__autojson json_t *firsts = must(json_object());

	for (size_t i = 0, count = journal->count; i < count; i++) {
		__autofree char *key = path_key(journal->steps[i].layer, journal->steps[i].path);
		const char *identity = json_string_value(json_object_get(plan->identities, key));
		const char *anchor = json_string_value(json_object_get(plan->anchors, identity));
		size_t first;

		if (!identity)
			continue;
		if (!set_has(firsts, identity)) {
			table_put(firsts, identity, json_integer(anchor ? journal->count : i));
			if (anchor && add_anchor(plan, journal->steps[i].layer, anchor, err))
				return -err->code;
		}
		first = json_integer_value(json_object_get(firsts, identity));
		journal->steps[i].link = first == i ? NO_LINK : first;
	}
	return 0;
}

/* A PATH that names nothing is a slip, unless it is a whole mount or was committed before. */
static bool is_known_place(const struct plan *plan, const char *path)
{
	const struct changes *changes = plan->commit->changes;
	size_t owner = changes_owner(changes, path);
	__autofree char *key = path_key(owner, path_below(path, changes->views[owner].path));
	const char *done;
	json_t *value;

	for (size_t i = 1; i < changes->layout.count; i++) {
		if (path_below(changes->views[i].path, path))
			return true;
	}
	json_object_foreach(changes->journal.committed, done, value) {
		if (path_below(done, key))
			return true;
	}
	return false;
}

static int check_paths(const struct plan *plan, struct pb_error *err)
{
	for (size_t i = 0; plan->commit->paths[i]; i++) {
		const char *path = plan->commit->paths[i];

		if (!plan->matched[i] && !is_known_place(plan, path))
			return pb_fail(err, ENOENT, "nothing at %s can be committed; %s", path,
				       "give a path of 'pbox diff' that has a folder on the host");
	}
	return 0;
}

static void note_moved_layers(struct changes *changes)
{
	for (size_t i = 0; i < changes->layout.count; i++) {
		__autofree char *key = path_key(i, "");
		const char *path = changes->views[i].path;

		if (strcmp(path, changes->layout.layers[i].path) != 0)
			xjson_set(changes->journal.moved, key, stored_string(path));
	}
}

static void plan_free(struct plan *plan)
{
	baseline_free(&plan->baseline);
	strings_free(plan->secrets);
	free(plan->matched);
	json_decref(plan->provided);
	json_decref(plan->identities);
	json_decref(plan->anchors);
}

int commit_plan(struct commit *commit, struct pb_error *err)
{
	__cleanup(plan_free) struct plan plan = {
		.commit = commit,
		.provided = must(json_object()),
		.identities = must(json_object()),
		.anchors = must(json_object()),
	};
	struct changes *changes = commit->changes;
	size_t count = 0;
	int ret;

	while (commit->paths[count])
		count++;
	plan.matched = must(calloc(count + 1, sizeof(*plan.matched)));
	ret = baseline_load(&plan.baseline, &changes->record, &changes->journal, err) ?:
	      state_secrets(&plan.secrets, err);
	for (size_t i = 0; !ret && i < changes->layout.count; i++)
		ret = plan_layer(&plan, i, err);
	note_moved_layers(changes);
	return ret ?: plan_check_whole(&plan, err) ?:
	       commit_verdict(commit, "nothing was committed: name the PATHs to commit", err) ?:
	       check_paths(&plan, err) ?: link_steps(&plan, err);
}
