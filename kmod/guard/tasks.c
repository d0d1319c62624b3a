// SPDX-License-Identifier: GPL-2.0
/* Acts on tasks outside the sandbox, or in another role. */
#include <linux/nospec.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>
#include <linux/uaccess.h>
#include <uapi/linux/pidfd.h>
#include <asm/syscall.h>
#include <asm/unistd_32_ia32.h>

#include "../compat.h"
#include "internal.h"

/* fork() lets a task be found before it puts it in its cgroup, so its maker stands for it. */
bool pbox_is_inside(const struct pbox_sandbox *sb, struct task_struct *task)
{
	bool inside;

	rcu_read_lock();
	/* wake_up_new_task() changes the state, after the cgroup is set. */
	if (smp_load_acquire(&task->__state) == TASK_NEW)
		task = thread_group_leader(task) ? rcu_dereference(task->real_parent) :
						   task->group_leader;
	inside = pbox_sandbox_of(task) == sb && pbox_role_of(sb, task) == pbox_role_of(sb, current);
	rcu_read_unlock();
	return inside;
}

static int refuse(struct pbox_sandbox *sb)
{
	pbox_count(sb, PBOX_COUNTER_OUTSIDE_REFUSED, 1);
	return -EPERM;
}

static int check_task(struct pbox_sandbox *sb, struct task_struct *task)
{
	return pbox_is_inside(sb, task) ? 0 : refuse(sb);
}

static int tamper(struct pbox_sandbox *sb, enum pbox_guard_kind kind, struct task_struct *task)
{
	pbox_guard_report(sb, kind, NULL, task_tgid_nr(task));
	return -EPERM;
}

PBOX_CHECK(4, int, ptrace_attach, struct task_struct *, task, long, request, unsigned long, addr,
	   unsigned long, flags)
{
	return pbox_is_inside(sb, task) ? 0 : tamper(sb, PBOX_GUARD_TRACE, task);
}

/* process_vm_readv(), process_vm_writev() and pidfd_getfd(); proc asks with other credentials. */
static bool is_attack(unsigned int mode)
{
	return mode & PTRACE_MODE_ATTACH && mode & PTRACE_MODE_REALCREDS;
}

/* Only reports: the LSM hook refuses, but is not reached by a task of another user. */
PBOX_CHECK(2, bool, ptrace_may_access, struct task_struct *, task, unsigned int, mode)
{
	if (is_attack(mode) && !pbox_is_inside(sb, task))
		tamper(sb, PBOX_GUARD_TRACE, task);
	return 0;
}

/*
 * Reading counts too, as /proc/PID/root and /proc/PID/fd lead out.  They also do
 * for a task before its first exec, which still has what the host gave it.
 * @task is locked.
 */
PBOX_CHECK(2, int, security_ptrace_access_check, struct task_struct *, task, unsigned int, mode)
{
	if (!pbox_is_inside(sb, task))
		return is_attack(mode) ? -EPERM : refuse(sb);
	if (task->nsproxy && !pbox_sandbox_entered(sb, task) && pbox_sandbox_entered(sb, current))
		return refuse(sb);
	return 0;
}

PBOX_CHECK(1, int, security_ptrace_traceme, struct task_struct *, parent)
{
	return check_task(sb, parent);
}

/* A signal to a group or to everyone, whose sender need not know whom it reaches. */
static bool is_broadcast(void)
{
	struct pt_regs *regs = current_pt_regs();
	int nr = syscall_get_nr(current, regs);

	/* It has one number in every ABI. */
	if ((nr & ~__X32_SYSCALL_BIT) == __NR_pidfd_send_signal)
		return (in_ia32_syscall() ? regs->si : regs->r10) & PIDFD_SIGNAL_PROCESS_GROUP;
	if (in_ia32_syscall())
		return nr == __NR_ia32_kill && (pid_t)regs->bx <= 0;
	return (nr & ~__X32_SYSCALL_BIT) == __NR_kill && (pid_t)regs->di <= 0;
}

PBOX_CHECK(3, int, check_kill_permission, int, sig, struct kernel_siginfo *, info,
	   struct task_struct *, task)
{
	if (!valid_signal(sig) || pbox_is_inside(sb, task) || info == SEND_SIG_PRIV)
		return 0;
	/* A child outside may have asked to be told of its parent's end. */
	if (info == SEND_SIG_NOINFO)
		return current->flags & PF_EXITING ? 0 : refuse(sb);
	if (!SI_FROMUSER(info))
		return 0;

	if (!sig || sig_kernel_ignore(sig) || is_broadcast())
		return refuse(sb);
	return tamper(sb, PBOX_GUARD_SIGNAL, task);
}

PBOX_CHECK(2, int, security_task_setnice, struct task_struct *, task, int, nice)
{
	return check_task(sb, task);
}

PBOX_CHECK(2, int, security_task_setioprio, struct task_struct *, task, int, ioprio)
{
	return check_task(sb, task);
}

/* The policy, the affinity and the timer slack. */
PBOX_CHECK(1, int, security_task_setscheduler, struct task_struct *, task)
{
	return check_task(sb, task);
}

PBOX_CHECK(3, int, security_task_setrlimit, struct task_struct *, task, unsigned int, resource,
	   struct rlimit *, limit)
{
	return check_task(sb, task);
}

/*
 * SIGIO, or any signal that F_SETSIG names, is sent to a file's owner from
 * whatever context makes the file ready.  So it is the owner that is refused.
 */
static int check_owner(struct pbox_sandbox *sb, struct pid *pid, enum pid_type type)
{
	struct task_struct *task;
	bool outside;

	rcu_read_lock();
	task = pid_task(pid, PIDTYPE_PID);
	outside = task && !pbox_is_inside(sb, task);
	if (pid && type == PIDTYPE_PGID)
		hlist_for_each_entry_rcu(task, &pid->tasks[PIDTYPE_PGID], pid_links[PIDTYPE_PGID])
			outside |= !pbox_is_inside(sb, task);
	rcu_read_unlock();
	return outside ? refuse(sb) : 0;
}

/* A terminal makes its foreground group the owner.  The caller sees no error. */
PBOX_CHECK(4, void, __f_setown, struct file *, file, struct pid *, pid, enum pid_type, type,
	   int, force)
{
	return check_owner(sb, pid, type);
}

PBOX_CHECK(3, int, f_setown, struct file *, file, pbox_owner_arg, arg, int, force)
{
	int who = arg, err;

	if (!who || who == INT_MIN)
		return 0;
	rcu_read_lock();
	err = check_owner(sb, find_vpid(abs(who)), who < 0 ? PIDTYPE_PGID : PIDTYPE_TGID);
	rcu_read_unlock();
	return err;
}

/* F_SETOWN_EX is done here, as the kernel would read its argument a second time. */
static int set_owner_ex(struct pbox_sandbox *sb, struct file *file, const void __user *arg)
{
	static const enum pid_type types[] = {
		[F_OWNER_TID] = PIDTYPE_PID,
		[F_OWNER_PID] = PIDTYPE_TGID,
		[F_OWNER_PGRP] = PIDTYPE_PGID,
	};
	struct f_owner_ex owner;
	enum pid_type type;
	struct pid *pid;
	int err;

	if (copy_from_user(&owner, arg, sizeof(owner)))
		return -EFAULT;
	if (owner.type < 0 || owner.type >= ARRAY_SIZE(types))
		return -EINVAL;
	type = types[array_index_nospec(owner.type, ARRAY_SIZE(types))];

	pid = find_get_pid(owner.pid);
	if (owner.pid && !pid)
		return -ESRCH;
	/* Unforced, f_setown() only makes sure that the file has room for an owner. */
	err = check_owner(sb, pid, type) ?: f_setown(file, 0, 0);
	if (!err)
		__f_setown(file, pid, type, 1);
	put_pid(pid);
	return err;
}

PBOX_CHECK(4, long, do_fcntl, int, fd, unsigned int, cmd, unsigned long, arg, struct file *, file)
{
	return cmd == F_SETOWN || cmd == F_SETOWN_EX ? PBOX_DIVERT : 0;
}

/* F_SETOWN too, in case the kernel has f_setown() inline. */
PBOX_WRAP(4, long, do_fcntl, int, fd, unsigned int, cmd, unsigned long, arg, struct file *, file)
{
	if (cmd == F_SETOWN)
		return f_setown(file, arg, 1);
	return set_owner_ex(sb, file, (const void __user *)arg);
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(ptrace_attach),
	PBOX_CHECKED(ptrace_may_access),
	PBOX_CHECKED(security_ptrace_access_check),
	PBOX_CHECKED(security_ptrace_traceme),
	PBOX_CHECKED(check_kill_permission),
	PBOX_CHECKED(security_task_setnice),
	PBOX_CHECKED(security_task_setioprio),
	PBOX_CHECKED(security_task_setscheduler),
	PBOX_CHECKED(security_task_setrlimit),
	PBOX_CHECKED(__f_setown),
	PBOX_CHECKED(f_setown),
	PBOX_FILTERED(do_fcntl),
};

int __init pbox_guard_tasks_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
