// SPDX-License-Identifier: GPL-2.0
/* System calls that are tampering. */
#include <linux/file.h>
#include <linux/magic.h>
#include <linux/proc_ns.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/security.h>
#include <asm/syscall.h>
#include <asm/unistd_32_ia32.h>

#include "internal.h"

#define NO_CALL			INT_MIN
#define CALL(name, kind)	{ __NR_##name, __NR_ia32_##name, kind }

/* x32 has the 64-bit numbers with a bit set, and one of its own. */
static const struct guarded_call {
	int x64, ia32;
	enum pbox_guard_kind kind;
} calls[] = {
	CALL(init_module, PBOX_GUARD_MODULE),
	CALL(finit_module, PBOX_GUARD_MODULE),
	CALL(delete_module, PBOX_GUARD_MODULE),
	CALL(bpf, PBOX_GUARD_BPF),
	CALL(kexec_load, PBOX_GUARD_KEXEC),
	{ __NR_x32_kexec_load, NO_CALL, PBOX_GUARD_KEXEC },
	{ __NR_kexec_file_load, NO_CALL, PBOX_GUARD_KEXEC },
	CALL(reboot, PBOX_GUARD_REBOOT),
	CALL(iopl, PBOX_GUARD_IO_PORT),
	CALL(ioperm, PBOX_GUARD_IO_PORT),
	CALL(setns, PBOX_GUARD_SETNS),
};

/* Reports the system call that current is in, if it is one of those. */
static bool report_call(struct pbox_sandbox *sb)
{
	int nr = syscall_get_nr(current, current_pt_regs());
	const struct guarded_call *call;

	for (call = calls; nr >= 0 && call < calls + ARRAY_SIZE(calls); call++) {
		if (in_ia32_syscall() ? nr == call->ia32 : (nr & ~__X32_SYSCALL_BIT) == call->x64) {
			pbox_guard_report(sb, call->kind, NULL, 0);
			return true;
		}
	}
	return false;
}

/* At a call's entry point, which is before any check of capabilities. */
static int refuse_call(struct pbox_sandbox *sb, const struct pt_regs *regs)
{
	report_call(sb);
	return -EPERM;
}

/*
 * crun joins a container's namespaces from within its cgroup, the clock's among
 * them, and then joins them all again.  That leads nowhere, so it is answered
 * here.  The kernel's call never runs: the descriptor could have been replaced.
 */
static long join(struct pbox_sandbox *sb, int fd, int type)
{
	struct file *file = fget(fd);
	long err = -EPERM;

	if (file && file_inode(file)->i_sb->s_magic == NSFS_MAGIC) {
		struct ns_common *ns = get_proc_ns(file_inode(file));

		if (pbox_is_joined(ns))
			err = ns->ops->type == CLONE_NEWUSER || (type && type != ns->ops->type) ?
			      -EINVAL : 0;
	}
	if (file)
		fput(file);
	if (err == -EPERM)
		pbox_guard_report(sb, PBOX_GUARD_SETNS, NULL, 0);
	return err;
}

PBOX_WRAP(1, long, __x64_sys_setns, const struct pt_regs *, call)
{
	return join(sb, call->di, call->si);
}

PBOX_WRAP(1, long, __ia32_sys_setns, const struct pt_regs *, call)
{
	return join(sb, call->bx, call->cx);
}

/*
 * A call that seccomp refuses never reaches its entry point, and with
 * SECCOMP_RET_ERRNO it passes no function of its own.  So the Supervisor's filter
 * traps these calls, and the signal becomes EPERM here.  A trap also outranks an
 * errno from a filter that the sandbox adds.  A program that puts data in its
 * traps, or asks to be killed, gets what it asked for.
 */
PBOX_CHECK(3, int, force_sig_seccomp, int, nr, int, data, bool, fatal)
{
	if (!report_call(sb) || data || fatal)
		return 0;
	syscall_set_return_value(current, current_pt_regs(), -EPERM, 0);
	return -EPERM;
}

/*
 * A mount, a socket or a broken program can have the kernel run modprobe, outside.
 * None of that is meant as an attempt, so it is not reported.
 */
PBOX_CHECK(1, int, security_kernel_module_request, char *, name)
{
	return -EPERM;
}

static struct pbox_hook hooks[] = {
	PBOX_SYSCALL(__x64_sys_init_module, refuse_call),
	PBOX_SYSCALL(__ia32_sys_init_module, refuse_call),
	PBOX_SYSCALL(__x64_sys_finit_module, refuse_call),
	PBOX_SYSCALL(__ia32_sys_finit_module, refuse_call),
	PBOX_SYSCALL(__x64_sys_delete_module, refuse_call),
	PBOX_SYSCALL(__ia32_sys_delete_module, refuse_call),
	PBOX_SYSCALL(__x64_sys_bpf, refuse_call),
	PBOX_SYSCALL(__ia32_sys_bpf, refuse_call),
	PBOX_SYSCALL(__x64_sys_kexec_load, refuse_call),
	PBOX_SYSCALL(__ia32_compat_sys_kexec_load, refuse_call),
#ifdef CONFIG_X86_X32_ABI
	PBOX_SYSCALL(__x64_compat_sys_kexec_load, refuse_call),
#endif
	PBOX_SYSCALL(__x64_sys_kexec_file_load, refuse_call),
	PBOX_SYSCALL(__x64_sys_reboot, refuse_call),
	PBOX_SYSCALL(__ia32_sys_reboot, refuse_call),
	PBOX_SYSCALL(__x64_sys_iopl, refuse_call),
	PBOX_SYSCALL(__ia32_sys_iopl, refuse_call),
	PBOX_SYSCALL(__x64_sys_ioperm, refuse_call),
	PBOX_SYSCALL(__ia32_sys_ioperm, refuse_call),
	PBOX_WRAPPED(__x64_sys_setns, .after_exec = true),
	PBOX_WRAPPED(__ia32_sys_setns, .after_exec = true),
	PBOX_CHECKED(force_sig_seccomp),
	PBOX_CHECKED(security_kernel_module_request, .after_exec = true),
};

int __init pbox_guard_calls_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
