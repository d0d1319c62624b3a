/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Roles
 *
 * A role is a cgroup below a sandbox's, with namespaces and writable places of
 * its own.  The SUT is the rest of the sandbox, and is made with it.  All roles
 * have the sandbox's clock and network namespace.
 *
 * A runtime must mount and unshare to make a container, which no sandboxed task
 * may do.  So a role comes in two steps.  Once it is reserved, its cgroup is no
 * part of the sandbox; once it is started, it is again, and for good.  Only the
 * host can put a task there.
 */
#ifndef _PBOX_ROLE_H
#define _PBOX_ROLE_H

#include "../uapi/pbox.h"
#include "exec.h"
#include "file/file.h"

struct pbox_guard;

/**
 * struct pbox_role - owned by a sandbox, and freed with it
 * @cgroup: the top of its subtree; NULL for the SUT, and until it is reserved
 * @started: publishes the rest, which is fixed from then on
 * @id: its index in the sandbox
 * @namespaces: what a task enters at its first exec
 * @mounts: where it may write
 * @guard: what it has been found to try
 *
 * The first two are set once, under a lock in role.c, and read without.
 */
struct pbox_role {
	struct cgroup *cgroup;
	bool started;
	enum pbox_role_id id;
	struct pbox_namespaces namespaces;
	struct pbox_mounts *mounts;
	struct pbox_guard *guard;
};

/**
 * struct pbox_role_config - what a role is made of; descriptors are the caller's
 * @ns_fds: its namespaces
 * @nr_ns_fds: how many
 * @mounts: where it may write
 * @nr_mounts: how many
 */
struct pbox_role_config {
	int ns_fds[PBOX_NAMESPACES_MAX];
	unsigned int nr_ns_fds;
	struct pbox_mount_config *mounts;
	unsigned int nr_mounts;
};

static inline bool pbox_role_started(const struct pbox_role *role)
{
	/* Pairs with the release in pbox_role_start(). */
	return smp_load_acquire(&role->started);
}

/* @id is not the SUT's.  The sandbox must have been registered. */
int pbox_role_reserve(struct pbox_sandbox *sb, enum pbox_role_id id, int cgroup_fd,
		      struct netlink_ext_ack *extack);
/* The SUT's is started before the sandbox is registered. */
int pbox_role_start(struct pbox_sandbox *sb, enum pbox_role_id id,
		    const struct pbox_role_config *config, struct netlink_ext_ack *extack);
void pbox_roles_free(struct pbox_sandbox *sb);

/* A started one, for a @task that is or was in @sb.  Any context. */
const struct pbox_role *pbox_role_of(const struct pbox_sandbox *sb, struct task_struct *task);

#endif /* _PBOX_ROLE_H */
