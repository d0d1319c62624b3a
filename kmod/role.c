// SPDX-License-Identifier: GPL-2.0
/* Adding a role to a sandbox. */
#include <linux/cgroup.h>

#include "guard/guard.h"
#include "sandbox.h"

/* Guards every change to any sandbox's roles. */
static DEFINE_MUTEX(roles_lock);

const struct pbox_role *pbox_role_of(const struct pbox_sandbox *sb, struct task_struct *task)
{
	const struct pbox_role *role;

	rcu_read_lock();
	role = pbox_role_of_cgroup(sb, task_dfl_cgroup(task));
	rcu_read_unlock();
	/* The host may move a task while a wrapper sleeps. */
	return pbox_role_started(role) ? role : &sb->roles[PBOX_ROLE_SUT];
}

static int check_cgroup(const struct pbox_sandbox *sb, const struct pbox_role *role,
			struct cgroup *cgroup, struct netlink_ext_ack *extack)
{
	if (role->cgroup) {
		NL_SET_ERR_MSG(extack, "the sandbox has that role already");
		return -EEXIST;
	}
	if (cgroup_parent(cgroup) != sb->cgroup || cgroup->dom_cgrp != cgroup) {
		NL_SET_ERR_MSG(extack, "a role's cgroup is an unthreaded child of the sandbox's");
		return -EINVAL;
	}
	/* Its tasks would be let out. */
	if (cgroup_is_populated(cgroup) || pbox_role_of_cgroup(sb, cgroup)->cgroup) {
		NL_SET_ERR_MSG(extack, "the cgroup is in use");
		return -EBUSY;
	}
	return 0;
}

int pbox_role_reserve(struct pbox_sandbox *sb, enum pbox_role_id id, int cgroup_fd,
		      struct netlink_ext_ack *extack)
{
	struct cgroup *cgroup = cgroup_get_from_fd(cgroup_fd);
	int err;

	if (IS_ERR(cgroup)) {
		NL_SET_ERR_MSG(extack, "the descriptor is not of a cgroup v2 folder");
		return PTR_ERR(cgroup);
	}

	mutex_lock(&roles_lock);
	err = check_cgroup(sb, &sb->roles[id], cgroup, extack);
	if (!err)
		WRITE_ONCE(sb->roles[id].cgroup, cgroup);
	mutex_unlock(&roles_lock);
	if (err)
		cgroup_put(cgroup);
	return err;
}

/* Takes a role that is partly built. */
static void empty_role(struct pbox_role *role)
{
	pbox_guard_free(role->guard);
	pbox_mounts_free(role->mounts);
	pbox_namespaces_put(&role->namespaces);
}

static int build(struct pbox_role *role, const struct pbox_role_config *config,
		 struct netlink_ext_ack *extack)
{
	struct pbox_mounts *mounts;
	int err;

	err = pbox_namespaces_get(&role->namespaces, config->ns_fds, config->nr_ns_fds, extack);
	if (err)
		return err;

	mounts = pbox_mounts_create(config->mounts, config->nr_mounts, extack);
	if (IS_ERR(mounts))
		return PTR_ERR(mounts);
	role->mounts = mounts;

	role->guard = pbox_guard_create();
	return role->guard ? 0 : -ENOMEM;
}

static int check_apart(const struct pbox_role *new, const struct pbox_role *old,
		       struct netlink_ext_ack *extack)
{
	const struct pbox_namespaces *mine = &new->namespaces, *theirs = &old->namespaces;

	if (mine->net != theirs->net)
		NL_SET_ERR_MSG(extack, "a role has the sandbox's network namespace");
	else if (mine->mount == theirs->mount || !mine->ipc || mine->ipc == theirs->ipc)
		NL_SET_ERR_MSG(extack, "a role needs mount and IPC namespaces of its own");
	else if (pbox_mounts_have_root(old->mounts, new->mounts) ||
		 pbox_mounts_have_root(new->mounts, old->mounts))
		NL_SET_ERR_MSG(extack, "a role's root is another's to change");
	else
		return 0;
	return -EINVAL;
}

static int check_start(const struct pbox_sandbox *sb, const struct pbox_role *new,
		       struct netlink_ext_ack *extack)
{
	const struct pbox_role *place = &sb->roles[new->id], *old;
	int err = 0;

	if (place->started) {
		NL_SET_ERR_MSG(extack, "the role has been started");
		return -EEXIST;
	}
	if (new->id != PBOX_ROLE_SUT && !place->cgroup) {
		NL_SET_ERR_MSG(extack, "the role has not been reserved");
		return -ENOENT;
	}
	for (old = sb->roles; !err && old < sb->roles + ARRAY_SIZE(sb->roles); old++)
		if (old->started)
			err = check_apart(new, old, extack);
	return err;
}

int pbox_role_start(struct pbox_sandbox *sb, enum pbox_role_id id,
		    const struct pbox_role_config *config, struct netlink_ext_ack *extack)
{
	struct pbox_role *role = &sb->roles[id], new = { .id = id };
	int err;

	err = build(&new, config, extack);
	if (err)
		goto out;

	mutex_lock(&roles_lock);
	err = check_start(sb, &new, extack);
	if (!err) {
		role->id = id;
		role->namespaces = new.namespaces;
		role->mounts = new.mounts;
		role->guard = new.guard;
		/* Whoever sees this sees those: pbox_role_started(). */
		smp_store_release(&role->started, true);
	}
	mutex_unlock(&roles_lock);
out:
	if (err)
		empty_role(&new);
	return err;
}

void pbox_roles_free(struct pbox_sandbox *sb)
{
	struct pbox_role *role;

	for (role = sb->roles; role < sb->roles + ARRAY_SIZE(sb->roles); role++) {
		empty_role(role);
		if (role->cgroup)
			cgroup_put(role->cgroup);
	}
}
