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
 * @image: the files of the root's image, if it has one
 * @secrets: resolved paths of the host that stay hidden wherever they would show; then NULL
 * @seed: the session's, or NULL if it has none
 */
struct plan {
	struct layout *layout;
	struct mount_table mounts;
	int image;
	char *const *secrets;
	const uint8_t *seed;
};

/* Shows the resolved @source, and the mounts below it, at @path. */
int plan_tree(struct plan *plan, enum layer_kind kind, const char *source, const char *path,
	      struct pb_error *err);
/* The host's system folders, and the files that make them look like an ordinary server. */
int plan_system(struct plan *plan, const char *resolv_conf, struct pb_error *err);
/* The same files for an image, and its @workdir, which may be NULL. */
void plan_image(struct plan *plan, const char *workdir, const char *resolv_conf);
/* Where those two put /etc/hosts, with no symlink.  Free it. */
char *plan_hosts_path(const struct plan *plan);
int plan_shares(struct plan *plan, const struct config *config, struct pb_error *err);

#define SANDBOX_HOSTNAME	"server"
#define SANDBOX_HOSTS_LOCAL	"127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost\n"
#define SANDBOX_HOSTS		SANDBOX_HOSTS_LOCAL "127.0.1.1\t" SANDBOX_HOSTNAME "\n"

#endif /* PBOX_PLAN_H */
