// SPDX-License-Identifier: GPL-2.0
/* Which task has which stream: keys at exec and at fork, and the end of both. */
#include <linux/cgroup.h>
#include <linux/hashtable.h>
#include <linux/kernfs.h>
#include <linux/sched/signal.h>
#include <linux/security.h>
#include <linux/slab.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/**
 * struct tie - gives a task its stream; lives until the task_struct is freed
 * @node: in @ties
 * @task: only compared
 * @stream: a reference; once the task runs, the task alone reads or changes this
 * @rcu: frees it
 */
struct tie {
	struct hlist_node node;
	const struct task_struct *task;
	struct pbox_stream *stream;
	struct rcu_head rcu;
};

/*
 * One table for all sandboxes, since a task may be freed after its sandbox, or
 * be moved out of it.  Read under RCU.  Tasks are freed in any context.
 */
static DEFINE_HASHTABLE(ties, 12);
static DEFINE_SPINLOCK(ties_lock);

PBOX_IMPORT(4, int, kernfs_xattr_get, struct kernfs_node *, kn, const char *, name, void *, value,
	    size_t, size)
PBOX_IMPORT(5, int, kernfs_xattr_set, struct kernfs_node *, kn, const char *, name,
	    const void *, value, size_t, size, int, flags)

/* @task is current, has not run or is being freed, so its tie stays. */
static struct tie *tie_of(const struct task_struct *task)
{
	struct tie *tie;

	rcu_read_lock();
	hash_for_each_possible_rcu(ties, tie, node, (unsigned long)task)
		if (tie->task == task)
			break;
	rcu_read_unlock();
	return tie;
}

/* Takes the reference to @stream, which is NULL if it could not be made. */
static int give_stream(const struct task_struct *task, struct pbox_stream *stream)
{
	struct tie *tie = tie_of(task);

	if (!stream)
		return -ENOMEM;
	if (tie) {
		pbox_stream_put(tie->stream);
		tie->stream = stream;
		return 0;
	}

	tie = kmalloc(sizeof(*tie), GFP_KERNEL_ACCOUNT);
	if (!tie) {
		pbox_stream_put(stream);
		return -ENOMEM;
	}
	tie->task = task;
	tie->stream = stream;
	spin_lock_irq(&ties_lock);
	hash_add_rcu(ties, &tie->node, (unsigned long)task);
	spin_unlock_irq(&ties_lock);
	return 0;
}

static void untie(struct tie *tie)
{
	unsigned long flags;

	spin_lock_irqsave(&ties_lock, flags);
	hash_del_rcu(&tie->node);
	spin_unlock_irqrestore(&ties_lock, flags);
	pbox_stream_put(tie->stream);
	kfree_rcu(tie, rcu);
}

struct pbox_stream *pbox_current_stream(const struct pbox_sandbox *sb)
{
	const struct tie *tie = tie_of(current);

	return tie && tie->stream->sandbox == sb->id ? tie->stream : NULL;
}

/* Removes it, so that no two tasks have one number.  -ENODATA if there is none. */
static int take_command_number(u64 *number)
{
	static DEFINE_MUTEX(lock);
	char text[sizeof("18446744073709551615")] = "";
	struct kernfs_node *folder;
	int err;

	rcu_read_lock();
	folder = task_dfl_cgroup(current)->kn;
	kernfs_get(folder);
	rcu_read_unlock();

	mutex_lock(&lock);
	err = pbox_real(kernfs_xattr_get)(folder, PBOX_COMMAND_XATTR, text, sizeof(text) - 1);
	if (err >= 0)
		err = kstrtou64(text, 10, number) ?:
		      pbox_real(kernfs_xattr_set)(folder, PBOX_COMMAND_XATTR, NULL, 0, 0);
	mutex_unlock(&lock);
	kernfs_put(folder);
	return err;
}

static int key_at_entry(struct pbox_random *random, struct pbox_key *key)
{
	u64 number;
	int err = take_command_number(&number);

	if (!err)
		*key = pbox_key_derive(&random->seed, "command", number);
	if (err != -ENODATA)
		return err;

	/* A runtime does not wait for PID 1's exec, so another task may overtake it. */
	if (is_child_reaper(task_pid(current)))
		*key = pbox_key_derive(&random->seed, "init", atomic64_inc_return(&random->inits));
	else
		*key = pbox_key_derive(&random->seed, "arrival",
				       atomic64_inc_return(&random->arrivals));
	return 0;
}

int pbox_random_exec(struct pbox_sandbox *sb)
{
	const struct pbox_stream *old = pbox_current_stream(sb);
	struct pbox_key key;
	int err = 0;

	if (old)
		key = pbox_key_derive(&old->key, "exec", 1);
	else
		err = key_at_entry(sb->random, &key);
	err = err ?: give_stream(current, pbox_stream_new(sb->id, &key));
	if (!err)
		pbox_layout_rebase(sb);
	return err;
}

/*
 * io_uring starts its threads when it sees fit, and any of them may serve a
 * read.  So they are not counted, and use the stream of the task they work for.
 */
static bool is_io_thread(const struct task_struct *task)
{
	return task->flags & PF_IO_WORKER;
}

/* Threads are counted apart from processes, as pools vary in size from run to run. */
static bool is_thread(const struct task_struct *child)
{
	return child->signal == current->signal;
}

int pbox_random_fork(struct pbox_sandbox *sb, const struct task_struct *child)
{
	struct pbox_stream *parent = pbox_current_stream(sb);
	struct pbox_key key;

	if (!parent)
		return 0;
	if (is_io_thread(child)) {
		refcount_inc(&parent->refs);
		return give_stream(child, parent);
	}

	if (is_thread(child))
		key = pbox_key_derive(&parent->key, "thread", parent->threads + 1);
	else
		key = pbox_key_derive(&parent->key, "process", parent->processes + 1);
	return give_stream(child, pbox_stream_new(sb->id, &key));
}

void pbox_random_forked(struct pbox_sandbox *sb, const struct task_struct *child)
{
	struct pbox_stream *parent = pbox_current_stream(sb);

	if (!parent || is_io_thread(child))
		return;
	if (is_thread(child))
		parent->threads++;
	else
		parent->processes++;
}

/* Also on the way out of a fork that failed. */
PBOX_NOTIFY(1, void, security_task_free, struct task_struct *, task)
{
	struct tie *tie = tie_of(task);

	if (tie)
		untie(tie);
}

static struct pbox_hook hooks[] = {
	PBOX_IMPORTED(kernfs_xattr_get),
	PBOX_IMPORTED(kernfs_xattr_set),
	PBOX_NOTIFIED(security_task_free),
};

int __init pbox_lineage_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}

/* Zombies are left, and tasks that the host moved out. */
void pbox_random_exit(void)
{
	struct hlist_node *next;
	unsigned int bucket;
	struct tie *tie;

	hash_for_each_safe(ties, bucket, next, tie, node)
		untie(tie);
}
