// SPDX-License-Identifier: GPL-2.0
/*
 * Each new file is first made whole in a staging folder, within the host's
 * nearest folder above its place, so that a rename can put it there.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "changes/baseline.h"
#include "changes/commit.h"
#include "changes/flatten.h"
#include "changes/set.h"
#include "session/fs.h"

#define ACL_XATTR	"system.posix_acl_"

/* Whether the steps change what lies below @index's overlay. */
static bool is_affected(const struct changes *changes, const json_t *sources, size_t index)
{
	const struct layer *layer = &changes->layout.layers[index];
	const char *source;
	json_t *value;

	json_object_foreach((json_t *)sources, source, value) {
		if (layer->kind == LAYER_OVERLAY && layer->source &&
		    (path_below(source, layer->source) || path_below(layer->source, source)))
			return true;
	}
	return false;
}

static int flatten_layers(struct changes *changes, struct pb_error *err)
{
	__autojson json_t *sources = must(json_object());
	int ret = 0;

	for_each_step(step, &changes->journal)
		set_add(sources, changes->layout.layers[step->layer].source);
	for (size_t i = 0; !ret && i < changes->layout.count; i++) {
		if (is_affected(changes, sources, i))
			ret = flatten_layer(changes, i, err);
	}
	return ret;
}

static int make_staging(struct commit *commit, const struct step *step, struct node *staging,
			struct pb_error *err)
{
	__autonode struct node above = NODE_INIT;
	int ret = commit_open_staging(commit, step, staging, err);

	if (ret || node_exists(staging))
		return ret;
	ret = commit_open(commit, step, step->staged_in, &above, err);
	if (ret)
		return ret;
	if (!node_is_folder(&above) || mkdirat(above.fd, commit->changes->journal.staging, 0700))
		return commit_fail(commit, step, "make a copy for", err);
	ret = commit_open_staging(commit, step, staging, err);
	if (ret || node_exists(staging))
		return ret;
	errno = EPERM;
	return commit_fail(commit, step, "own the copy for", err);
}

static int open_link_target(struct commit *commit, const struct step *step, struct node *target,
			    struct pb_error *err)
{
	const struct step *first = &commit->changes->journal.steps[step->link];
	__autonode struct node staging = NODE_INIT;
	char name[STAGED_NAME_SIZE];

	if (first->kind != CHANGE_NONE) {
		if (commit_open_staging(commit, first, &staging, err))
			return -err->code;
		if (node_open(target, staging.fd, staged_name(commit, first, name)))
			return commit_fail(commit, first, "reach the copy for", err);
		return 0;
	}
	if (commit_open(commit, first, first->path, target, err))
		return -err->code;
	if (node_exists(target) && stamp_matches(first->stamp, target))
		return 0;
	errno = ESTALE;
	return commit_fail(commit, first, "link to the changed", err);
}

static int keep_xattr(const char *name, const void *value, size_t size, void *path)
{
	if (!strncmp(name, ACL_XATTR, strlen(ACL_XATTR)) ||
	    !setxattr(path, name, value, size, XATTR_CREATE))
		return 0;
	return errno == EEXIST ? 0 : -1;
}

static int copy_node(struct commit *commit, const struct step *step, const struct node *host,
		     int staging, const char *name)
{
	__autonode struct node from = NODE_INIT, copy = NODE_INIT;
	char path[FD_PATH_SIZE];
	struct stat st;

	if (node_open(&from, commit->changes->views[step->layer].diff.upper, step->path) ||
	    !node_exists(&from) || node_copy(&from, staging, name, &copy))
		return -1;
	st = from.st;
	st.st_mode = step->mode;
	st.st_uid = step->uid;
	st.st_gid = step->gid;
	if (node_copy_attributes(&from, &st, &copy))
		return -1;
	fd_path(copy.fd, path);
	if (step->flags & STEP_DROPS_CAPABILITY)
		return removexattr(path, CAPABILITY_XATTR);
	return node_is_folder(host) ? node_xattrs(host, keep_xattr, path) : 0;
}

static int stage_step(struct commit *commit, const struct step *step, struct pb_error *err)
{
	__autonode struct node staging = NODE_INIT, other = NODE_INIT;
	char name[STAGED_NAME_SIZE];
	int ret = make_staging(commit, step, &staging, err);

	if (!ret && step->link != NO_LINK)
		ret = open_link_target(commit, step, &other, err);
	else if (!ret && (step->flags & STEP_KEEPS_XATTRS))
		ret = commit_open(commit, step, step->path, &other, err);
	if (ret)
		return ret;
	staged_name(commit, step, name);
	if (step->link != NO_LINK)
		ret = linkat(other.fd, "", staging.fd, name, AT_EMPTY_PATH);
	else
		ret = copy_node(commit, step, &other, staging.fd, name);
	return ret ? commit_fail(commit, step, "make a copy for", err) : 0;
}

/* Flattening is first, or a renamed folder would show the staging folders too. */
int commit_stage(struct commit *commit, struct pb_error *err)
{
	int ret = commit_unstage(commit, err) ?: flatten_layers(commit->changes, err);

	for_each_step(step, &commit->changes->journal) {
		if (!ret && step_makes(step))
			ret = stage_step(commit, step, err);
	}
	return ret;
}

static int unstage(struct commit *commit, const struct step *step, struct pb_error *err)
{
	__autonode struct node above = NODE_INIT, staging = NODE_INIT;
	int ret = commit_open_staging(commit, step, &staging, err) ?:
		  commit_open(commit, step, step->staged_in, &above, err);
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;

	if (ret || !node_exists(&staging))
		return ret;
	/* By descriptor, and one level deep: the name could be given to another folder. */
	listing = open_listing(staging.fd, ".");
	while (listing && (entry = next_entry(listing))) {
		if (unlinkat(staging.fd, entry->d_name, 0))
			unlinkat(staging.fd, entry->d_name, AT_REMOVEDIR);
	}
	if (unlinkat(above.fd, commit->changes->journal.staging, AT_REMOVEDIR))
		return commit_fail(commit, step, "remove the staging folder for", err);
	return 0;
}

int commit_unstage(struct commit *commit, struct pb_error *err)
{
	for_each_step(step, &commit->changes->journal) {
		int ret = step_makes(step) ? unstage(commit, step, err) : 0;

		/* If the whole share is gone, so are its staging folders. */
		if (ret && ret != -ENOENT)
			return ret;
	}
	return 0;
}
