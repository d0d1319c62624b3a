// SPDX-License-Identifier: GPL-2.0
/*
 * The process tree of a sandbox that has a Supervisor.  One that was attached keeps
 * its own, since its PID 1 is the user's program.
 */
#include <linux/pid_namespace.h>
#include <linux/proc_fs.h>
#include <linux/sched/task.h>
#include <linux/uaccess.h>

#include "../hook.h"
#include "../sandbox.h"
#include "../seq.h"
#include "appearance.h"

static const char init_path[] = "/sbin/init";

static bool has_entered(const struct pbox_sandbox *sb, struct task_struct *task)
{
	bool entered;

	task_lock(task);
	entered = pbox_sandbox_entered(sb, task);
	task_unlock(task);
	return entered;
}

/* A runtime does not wait for PID 1's exec, so a command may see it before. */
bool pbox_is_init(const struct pbox_sandbox *sb, struct task_struct *task, struct pid_namespace *ns)
{
	return sb->owner && task_tgid_nr_ns(task, ns) == 1 &&
	       (!has_entered(sb, task) || !strncmp(task->comm, "init", sizeof(task->comm)));
}

/* A command's parent is outside its PID namespace, which the kernel shows as 0. */
static pid_t parent_shown(const struct pbox_sandbox *sb, pid_t parent, pid_t own)
{
	return sb->owner && !parent && own != 1 ? 1 : parent;
}

void pbox_show_parent(const struct pbox_sandbox *sb, struct seq_file *m, size_t at,
		      struct task_struct *task, struct pid_namespace *ns)
{
	pbox_seq_replace(m, at, parent_shown(sb, pbox_seq_number(m, at), task_tgid_nr_ns(task, ns)));
}

PBOX_WRAP(4, int, proc_pid_status, struct seq_file *, m, struct pid_namespace *, ns,
	  struct pid *, pid, struct task_struct *, task)
{
	int err = pbox_real(proc_pid_status)(m, ns, pid, task);

	pbox_show_parent(sb, m, pbox_seq_after(m, 0, "\nPPid:\t"), task, ns);
	return err;
}

/* A call with no arguments has one entry point for every ABI. */
PBOX_WRAP(1, long, __x64_sys_getppid, const struct pt_regs *, regs)
{
	return parent_shown(sb, pbox_real(__x64_sys_getppid)(regs), task_tgid_vnr(current));
}

enum program { ITS_OWN, INIT, RUNTIME };

/* What the task runs in whose folder of proc @file lies. */
static enum program program_of(const struct pbox_sandbox *sb, const struct dentry *file)
{
	struct pid_namespace *ns = proc_pid_ns(file->d_sb);
	enum program program = ITS_OWN;
	struct task_struct *task = NULL;
	int pid;

	rcu_read_lock();
	if (sb->owner && !kstrtoint(file->d_parent->d_name.name, 10, &pid))
		task = pid_task(find_pid_ns(pid, ns), PIDTYPE_PID);
	if (task && pbox_is_init(sb, task, ns))
		program = INIT;
	else if (task && !has_entered(sb, task))
		program = RUNTIME;
	rcu_read_unlock();
	return program;
}

/* Until its exec, a command has the runtime's arguments, with the state folder and the session. */
PBOX_WRAP(4, ssize_t, proc_pid_cmdline_read, struct file *, file, char __user *, buf,
	  size_t, count, loff_t *, pos)
{
	switch (program_of(sb, file_dentry(file))) {
	case INIT:
		return simple_read_from_buffer(buf, count, pos, init_path, sizeof(init_path));
	case RUNTIME:
		return 0;
	default:
		return pbox_real(proc_pid_cmdline_read)(file, buf, count, pos);
	}
}

PBOX_CHECK(3, int, proc_pid_readlink, struct dentry *, dentry, char __user *, buf, int, size)
{
	return strcmp(dentry->d_name.name, "exe") ? 0 : PBOX_DIVERT;
}

/* Whoever may not read the link still cannot. */
PBOX_WRAP(3, int, proc_pid_readlink, struct dentry *, dentry, char __user *, buf, int, size)
{
	int len = pbox_real(proc_pid_readlink)(dentry, buf, size);

	if (len < 0 || program_of(sb, dentry) != INIT)
		return len;
	if (clear_user(buf, len))
		return -EFAULT;
	len = min_t(int, size, strlen(init_path));
	return copy_to_user(buf, init_path, len) ? -EFAULT : len;
}

static struct pbox_hook hooks[] = {
	PBOX_WRAPPED(proc_pid_status, .after_exec = true),
	PBOX_WRAPPED(__x64_sys_getppid, .after_exec = true),
	PBOX_WRAPPED(proc_pid_cmdline_read, .after_exec = true),
	PBOX_FILTERED(proc_pid_readlink, .after_exec = true),
};

int __init pbox_tree_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
