/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Roles
 *
 * A role is a cgroup below a sandbox's, with namespaces and writable places of
 * its own.  The SUT is the rest of the sandbox, and is made with it.  All roles
 * have the sandbox's clock.  They have its network namespace too, but for a tool
 * that is offline.
 *
 * A runtime must mount and unshare to make a container, which no sandboxed task
 * may do.  So a role comes in two steps.  Once it is reserved, its cgroup is no
 * part of the sandbox; once it is started, it is again, and for good.  Only the
 * host can put a task there.
 *
 * Each call of a tool is a role of its own, which ends before the sandbox does.
 * It ends only when it is empty, but the host may have moved out a task that
 * sleeps in a wrapper.  So a role is used under RCU, or with a reference.
 */
#ifndef _PBOX_ROLE_H
#define _PBOX_ROLE_H

#include <linux/hashtable.h>
#include <linux/refcount.h>
#include <linux/workqueue.h>

#include "../uapi/pbox.h"
#include "exec.h"
#include "file/file.h"

struct pbox_guard;

/**
 * struct pbox_role - one of them
 * @node: in the table of tools
 * @cgroup: the top of its subtree; NULL for the SUT
 * @id: what it is
 * @started: publishes the fields from here to @files, which are fixed from then on
 * @offline: its network namespace is its own, and leads nowhere
 * @namespaces: what a task enters at its first exec
 * @mounts: where it may write
 * @files: what it has changed
 * @refs: its sandbox's, and those of wrappers, which hold the sandbox too
 * @free_work: frees it, a grace period after the last
 */
struct pbox_role {
	struct hlist_node node;
	struct cgroup *cgroup;
	enum pbox_role_id id;
	bool started;
	bool offline;
	struct pbox_namespaces namespaces;
	struct pbox_mounts *mounts;
	struct pbox_files *files;
	refcount_t refs;
	struct rcu_work free_work;
};

/**
 * struct pbox_roles - those of a sandbox; a lock in role.c to change, RCU to read
 * @sut: fixed
 * @harness: NULL until it is reserved, and then fixed
 * @nr_tools: how many there are
 * @tools: by cgroup
 * @guards: what each kind of role has been found to try, by &enum pbox_role_id; fixed
 */
struct pbox_roles {
	struct pbox_role *sut;
	struct pbox_role *harness;
	unsigned int nr_tools;
	DECLARE_HASHTABLE(tools, 5);
	struct pbox_guard *guards[__PBOX_ROLE_COUNT];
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
	/* Pairs with the release in install(). */
	return smp_load_acquire(&role->started);
}

/* Starts the SUT, before the sandbox is registered.  The second follows even a failure. */
int pbox_roles_init(struct pbox_sandbox *sb, const struct pbox_role_config *sut,
		    struct netlink_ext_ack *extack);
void pbox_roles_free(struct pbox_sandbox *sb);

/* @id is not the SUT's.  @cgroup says which tool is meant; to start the Harness it may be NULL. */
int pbox_role_reserve(struct pbox_sandbox *sb, enum pbox_role_id id, struct cgroup *cgroup,
		      struct netlink_ext_ack *extack);
int pbox_role_start(struct pbox_sandbox *sb, enum pbox_role_id id, struct cgroup *cgroup,
		    const struct pbox_role_config *config, struct netlink_ext_ack *extack);
int pbox_role_end(struct pbox_sandbox *sb, struct cgroup *cgroup, struct netlink_ext_ack *extack);

/* A started one, for a @task that is or was in @sb.  Under RCU, or with preemption off. */
struct pbox_role *pbox_role_of(const struct pbox_sandbox *sb, struct task_struct *task);

/* These three are about the current task.  Any context. */
struct pbox_role *pbox_role_get(const struct pbox_sandbox *sb);
enum pbox_role_id pbox_current_role(const struct pbox_sandbox *sb);
bool pbox_is_offline(const struct pbox_sandbox *sb);
/* Takes NULL. */
void pbox_role_put(struct pbox_role *role);

#endif /* _PBOX_ROLE_H */
