/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing what of the host a sandbox sees. */
#ifndef PBOX_PLAN_H
#define PBOX_PLAN_H

#include "session/config.h"
#include "session/layout.h"
#include "session/mounts.h"

/**
 * struct plan - a layout in the making
 * @layout: so far
 * @mounts: the host's
 * @secrets: resolved paths of the host that stay hidden wherever they would show; then NULL
 */
struct plan {
	struct layout *layout;
	struct mount_table mounts;
	char *const *secrets;
};

/* Shows the resolved @source, and the mounts below it, at @path. */
int plan_tree(struct plan *plan, enum layer_kind kind, const char *source, const char *path,
	      struct pb_error *err);
/* The host's system folders, and the files that make them look like an ordinary server. */
int plan_system(struct plan *plan, const char *resolv_conf, struct pb_error *err);
int plan_shares(struct plan *plan, const struct config *config, struct pb_error *err);

#define SANDBOX_HOSTNAME	"server"

#endif /* PBOX_PLAN_H */
