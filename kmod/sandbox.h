/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Sandboxes
 *
 * A sandbox is a cgroup v2 subtree with one clock and one network namespace.
 * Sandboxes do not nest.
 *
 * The registry holds one reference, from SANDBOX_NEW until the sandbox is empty
 * and either deleted or without its owner.  Wrappers, sockets and requests hold
 * others.  The module is pinned until the last is dropped; the sandbox and its
 * parts are freed, in process context, a grace period later.
 */
#ifndef _PBOX_SANDBOX_H
#define _PBOX_SANDBOX_H

#include <linux/cgroup.h>
#include <linux/netlink.h>
#include <linux/nsproxy.h>
#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/workqueue.h>

#include "../uapi/pbox.h"
#include "clock/clock.h"
#include "file/file.h"
#include "net/net.h"
#include "random/random.h"
#include "role.h"

/**
 * struct pbox_sandbox - a contained cgroup subtree
 * @node: in the table by cgroup; the registry's lock to change, RCU to read
 * @cgroup: the top of the subtree
 * @time_ns: the clock's namespace; a task that is in it has made its first exec
 * @clock: its clock
 * @real_clock: its tasks read the host's clock, and of @clock only @time_ns is used
 * @net: its rules, flows and holds
 * @random: where its random bytes come from, or NULL if they are the host's
 * @net_ns: its network namespace, which its roles hold
 * @roles: see there
 * @devices: the character devices that it was handed, as st_rdev numbers them
 * @nr_devices: how many
 * @owner: the socket that gets its events and whose end is its end, or NULL
 * @dying: nothing may start in it or leave it any more; set once, under the
 *	registry's lock
 * @id: its key in the registry
 * @name: unique among the registered
 * @refs: see above
 * @counters: indexed by &enum pbox_counter; the task counts are not kept here
 * @wake_owner: tells the owner of events that are in its socket
 * @reaper: kills the tasks of a sandbox that lost its owner
 * @free_work: frees it
 *
 * Fields with no word on locking are fixed before the sandbox is registered.
 */
struct pbox_sandbox {
	struct hlist_node node;
	struct cgroup *cgroup;
	struct time_namespace *time_ns;
	struct pbox_clock *clock;
	bool real_clock;
	struct pbox_net *net;
	struct pbox_random *random;
	struct net *net_ns;
	struct pbox_roles roles;
	u32 devices[PBOX_DEVICES_MAX];
	unsigned int nr_devices;
	struct sock *owner;
	bool dying;
	u64 id;
	char name[PBOX_NAME_SIZE];
	refcount_t refs ____cacheline_aligned;
	atomic64_t counters[__PBOX_COUNTER_COUNT];
	struct timer_list wake_owner;
	struct delayed_work reaper;
	struct rcu_work free_work;
};

/**
 * struct pbox_sandbox_config - a request for a sandbox; descriptors are the caller's
 * @name: its name
 * @cgroup_fd: its cgroup
 * @sut: its first role
 * @owner: its owner, or NULL
 * @clock: its clock
 * @net: its sends
 * @seed: PBOX_SEED_SIZE bytes, or NULL
 * @devices: those that it is handed
 * @nr_devices: how many; at most PBOX_DEVICES_MAX
 */
struct pbox_sandbox_config {
	const char *name;
	int cgroup_fd;
	struct pbox_role_config sut;
	struct sock *owner;
	struct pbox_clock_config clock;
	struct pbox_net_config net;
	const u8 *seed;
	const u32 *devices;
	unsigned int nr_devices;
};

/* These return a reference.  pbox_sandbox_next() finds the first with at least @id. */
struct pbox_sandbox *pbox_sandbox_create(const struct pbox_sandbox_config *config,
					 struct netlink_ext_ack *extack);
struct pbox_sandbox *pbox_sandbox_by_name(const char *name);
struct pbox_sandbox *pbox_sandbox_next(u64 id);

int pbox_sandbox_delete(struct pbox_sandbox *sb, const struct sock *by,
			struct netlink_ext_ack *extack);
/* Ends the sandboxes whose owner has closed. */
void pbox_sandbox_end_orphans(void);
void pbox_sandbox_count_tasks(const struct pbox_sandbox *sb, u64 *tasks, u64 *before_exec);

/* Under RCU, or with preemption off.  These return no reference. */
struct pbox_sandbox *pbox_sandbox_of_cgroup(struct cgroup *cgroup);
struct pbox_sandbox *pbox_sandbox_of(struct task_struct *task);

/* The role may be only reserved. */
static __always_inline struct pbox_role *pbox_role_of_cgroup(const struct pbox_sandbox *sb,
							     const struct cgroup *cgroup)
{
	/* Pairs with the release in pbox_role_reserve(). */
	struct pbox_role *role = smp_load_acquire(&sb->roles.harness);
	int level = sb->cgroup->level + 1;
	const struct cgroup *top;

	if (role && cgroup->level >= level && cgroup->ancestors[level] == role->cgroup)
		return role;
	if (cgroup->level <= level)
		return sb->roles.sut;
	top = cgroup->ancestors[level + 1];
	hash_for_each_possible_rcu_notrace(sb->roles.tools, role, node, (unsigned long)top)
		if (role->cgroup == top)
			return role;
	return sb->roles.sut;
}

static inline struct pbox_sandbox *pbox_sandbox_get(struct pbox_sandbox *sb)
{
	refcount_inc(&sb->refs);
	return sb;
}

/* For a sandbox that was found under RCU. */
static inline bool pbox_sandbox_tryget(struct pbox_sandbox *sb)
{
	return refcount_inc_not_zero(&sb->refs);
}

/* Any context.  Takes NULL. */
void pbox_sandbox_put(struct pbox_sandbox *sb);
/* Runs @work after a grace period, and before an unload.  The caller holds a sandbox. */
void pbox_sandbox_defer(struct rcu_work *work);

/* @task is current, about to be, or locked. */
static inline bool pbox_sandbox_entered(const struct pbox_sandbox *sb,
					const struct task_struct *task)
{
	return task->nsproxy && task->nsproxy->time_ns == sb->time_ns;
}

static inline void pbox_count(struct pbox_sandbox *sb, enum pbox_counter counter, s64 n)
{
	atomic64_add(n, &sb->counters[counter]);
}

int pbox_sandbox_init(void);
void pbox_sandbox_exit(void);

#endif /* _PBOX_SANDBOX_H */
