/* SPDX-License-Identifier: GPL-2.0 */
/* Between commit_plan.c, which chooses a commit's steps, and commit_check.c. */
#ifndef PBOX_CHANGES_COMMIT_PLAN_H
#define PBOX_CHANGES_COMMIT_PLAN_H

#include "changes/baseline.h"
#include "changes/commit.h"

/**
 * struct plan - a commit's steps in the making; they are in the journal
 * @commit: the command
 * @baseline: the host at the start
 * @secrets: the host's paths that are hidden from sandboxes now
 * @matched: for each of the command's paths, whether it has named a step
 * @provided: the path_key() of folders that the host has, or that a step makes
 * @identities: by a step's path_key(), the identity of a file that has other names
 * @anchors: by such an identity, a name at which the host has that file already
 * @search: in this layer, such a name may lie outside the changed folders
 * @failed: the walk was ended by an error of the plan's own
 */
struct plan {
	struct commit *commit;
	struct baseline baseline;
	char **secrets;
	bool *matched;
	json_t *provided, *identities, *anchors;
	bool search, failed;
};

/* Why no commit may make @change, or NULL. */
const char *plan_untouchable(const struct plan *plan, const struct change *change);
/* Reports what refuses @step.  @nearest is the host's folder that it is staged in. */
int plan_check_step(struct plan *plan, const struct step *step, const struct change *change,
		    const struct node *host, const struct node *nearest, struct pb_error *err);
/* Reports the steps that collide, and drops those for a folder that would not be empty. */
int plan_check_whole(struct plan *plan, struct pb_error *err);

#endif /* PBOX_CHANGES_COMMIT_PLAN_H */
