// SPDX-License-Identifier: GPL-2.0
/* What a commit's parts share: its way to the host's files, and its reports. */
#include <string.h>

#include "changes/commit.h"
#include "session/alloc.h"
#include "session/fs.h"

int commit_root(struct commit *commit, size_t layer, struct pb_error *err)
{
	const struct layout *layout = &commit->changes->layout;
	const char *source = layout->layers[layer].source;

	if (!commit->roots) {
		commit->roots = must(calloc(layout->count, sizeof(*commit->roots)));
		for (size_t i = 0; i < layout->count; i++)
			commit->roots[i] = -1;
	}
	if (commit->roots[layer] < 0)
		commit->roots[layer] = open_resolved(source, FOLDER_FLAGS);
	if (commit->roots[layer] < 0)
		return pb_fail_errno(err, "cannot open the host's %s", source);
	return commit->roots[layer];
}

void commit_free(struct commit *commit)
{
	for (size_t i = 0; commit->roots && i < commit->changes->layout.count; i++)
		close_fd(&commit->roots[i]);
	free(commit->roots);
}

int commit_fail(const struct commit *commit, const struct step *step, const char *verb,
		struct pb_error *err)
{
	/* The cause is first, since a long path is cut short. */
	return pb_fail(err, errno, "%m: cannot %s %s/%s", verb,
		       commit->changes->layout.layers[step->layer].source, step->path);
}

int commit_open(struct commit *commit, const struct step *step, const char *path,
		struct node *node, struct pb_error *err)
{
	int root = commit_root(commit, step->layer, err);

	if (root < 0)
		return root;
	return node_open(node, root, path) ? commit_fail(commit, step, "reach", err) : 0;
}

int commit_open_staging(struct commit *commit, const struct step *step, struct node *node,
			struct pb_error *err)
{
	__autonode struct node above = NODE_INIT;
	int ret = commit_open(commit, step, step->staged_in, &above, err);

	if (ret)
		return ret;
	if (node_open(node, above.fd, commit->changes->journal.staging))
		return commit_fail(commit, step, "reach the copy for", err);
	/* Whoever may write to the folder above can put something else under the name. */
	if (!node_is_folder(node) || node->st.st_uid != geteuid() || (node->st.st_mode & 077))
		node_close(node);
	return 0;
}

const char *staged_name(const struct commit *commit, const struct step *step,
			char buf[STAGED_NAME_SIZE])
{
	snprintf(buf, STAGED_NAME_SIZE, "%td", step - commit->changes->journal.steps);
	return buf;
}

void commit_report(struct commit *commit, const struct step *step, enum result result,
		   const char *reason)
{
	__autofree char *path = path_join(commit->changes->views[step->layer].path, step->path);
	const struct commit_line line = { step->kind, step->mode & S_IFMT, path, result, reason };

	commit->refusals += result == RESULT_CONFLICT || result == RESULT_BLOCKED;
	commit->forceable += result == RESULT_CONFLICT;
	commit->report(&line, commit->arg);
}

int commit_verdict(const struct commit *commit, const char *advice, struct pb_error *err)
{
	if (!commit->refusals)
		return 0;
	if (commit->forceable < commit->refusals)
		return pb_fail(err, EBUSY, "%zu of the changes cannot be made; %s",
			       commit->refusals, advice);
	return pb_fail(err, ESTALE, "the host changed %zu of the paths meanwhile; %s, or %s",
		       commit->refusals, advice, "--force to overwrite them");
}
