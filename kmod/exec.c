// SPDX-License-Identifier: GPL-2.0
/* Entering a sandbox at exec, staying in it at fork, and reporting programs. */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/file.h>
#include <linux/fs_struct.h>
#include <linux/ipc_namespace.h>
#include <linux/magic.h>
#include <linux/namei.h>
#include <linux/pid_namespace.h>
#include <linux/proc_ns.h>
#include <linux/time_namespace.h>
#include <net/net_namespace.h>

#include "event.h"
#include "hook.h"
#include "sandbox.h"

/* Mount is last: it replaces the task's root, which cannot be undone. */
enum { NS_UTS, NS_IPC, NS_CGROUP, NS_NET, NS_MOUNT };

static const int namespace_types[PBOX_NAMESPACES_MAX] = {
	[NS_UTS] = CLONE_NEWUTS,
	[NS_IPC] = CLONE_NEWIPC,
	[NS_CGROUP] = CLONE_NEWCGROUP,
	[NS_NET] = CLONE_NEWNET,
	[NS_MOUNT] = CLONE_NEWNS,
};

PBOX_IMPORT(4, struct nsproxy *, create_new_namespaces, unsigned long, flags,
	    struct task_struct *, task, struct user_namespace *, user_ns, struct fs_struct *, fs)
PBOX_IMPORT(2, void, switch_task_namespaces, struct task_struct *, task, struct nsproxy *, new)
PBOX_IMPORT(1, void, free_nsproxy, struct nsproxy *, nsproxy)
PBOX_IMPORT(1, void, exit_sem, struct task_struct *, task)
PBOX_IMPORT(2, void, timens_commit, struct task_struct *, task, struct time_namespace *, ns)
PBOX_IMPORT(2, void, set_fs_pwd, struct fs_struct *, fs, const struct path *, path)

static struct ns_common *namespace_of(struct file *file)
{
	return get_proc_ns(file_inode(file));
}

bool pbox_is_joined(struct ns_common *ns)
{
	struct ns_common *mine;

	if (ns->ops->type == CLONE_NEWPID)
		return ns == &current->nsproxy->pid_ns_for_children->ns;
	mine = ns->ops->get(current);
	if (mine)
		ns->ops->put(mine);
	return mine == ns;
}

static int take_namespace(struct pbox_namespaces *ns, int fd)
{
	struct file *file = fget(fd);
	unsigned int i;

	if (!file)
		return -EBADF;

	if (file_inode(file)->i_sb->s_magic == NSFS_MAGIC) {
		for (i = 0; i < PBOX_NAMESPACES_MAX; i++) {
			if (namespace_of(file)->ops->type == namespace_types[i] && !ns->files[i]) {
				ns->files[i] = file;
				return 0;
			}
		}
	}
	fput(file);
	return -EINVAL;
}

int pbox_namespaces_get(struct pbox_namespaces *ns, const int *fds, unsigned int count,
			struct netlink_ext_ack *extack)
{
	unsigned int i;
	int err;

	ns->cred = get_current_cred();
	for (i = 0; i < count; i++) {
		err = take_namespace(ns, fds[i]);
		if (err) {
			NL_SET_ERR_MSG(extack, "a namespace is repeated, or of no type that is entered");
			return err;
		}
	}

	if (ns->files[NS_MOUNT])
		ns->mount = namespace_of(ns->files[NS_MOUNT]);
	if (!ns->mount || pbox_is_joined(ns->mount)) {
		NL_SET_ERR_MSG(extack, "the sandbox needs a mount namespace of its own");
		return -EINVAL;
	}
	if (ns->files[NS_NET])
		ns->net = container_of(namespace_of(ns->files[NS_NET]), struct net, ns);
	if (!ns->net || net_eq(ns->net, &init_net)) {
		NL_SET_ERR_MSG(extack, "the sandbox needs a network namespace of its own");
		return -EINVAL;
	}
	if (ns->files[NS_IPC]) {
		struct ns_common *ipc = namespace_of(ns->files[NS_IPC]);

		if (!pbox_is_joined(ipc) && ipc->inum != PROC_IPC_INIT_INO)
			ns->ipc = container_of(ipc, struct ipc_namespace, ns);
	}
	return 0;
}

void pbox_namespaces_put(struct pbox_namespaces *ns)
{
	unsigned int i;

	for (i = 0; i < PBOX_NAMESPACES_MAX; i++)
		if (ns->files[i])
			fput(ns->files[i]);
	put_cred(ns->cred);
}

/* As setns() does it: on a private nsproxy, so that no one sees half a move. */
static int install(const struct cred *cred, struct ns_common *const *list, unsigned int count)
{
	struct nsset set = { .fs = current->fs, .cred = cred };
	const struct cred *saved;
	unsigned int i;
	int err = 0;

	set.nsproxy = pbox_real(create_new_namespaces)(0, current, current_user_ns(), set.fs);
	if (IS_ERR(set.nsproxy))
		return PTR_ERR(set.nsproxy);

	saved = override_creds(set.cred);
	for (i = 0; i < count && !err; i++)
		err = list[i]->ops->install(&set, list[i]);
	revert_creds(saved);

	if (err) {
		pbox_real(free_nsproxy)(set.nsproxy);
		return err;
	}

	/* Undo records name semaphores by ids that the new namespace does not know. */
	if (set.nsproxy->ipc_ns != current->nsproxy->ipc_ns)
		pbox_real(exit_sem)(current);
	pbox_real(switch_task_namespaces)(current, set.nsproxy);
	return 0;
}

/* The working folder is found again by its name; failing that, it is the root. */
static int install_keeping_cwd(const struct cred *cred, struct ns_common *const *list,
			       unsigned int count)
{
	char *buf = __getname();
	struct path cwd;
	const char *name;
	int err;

	if (!buf)
		return -ENOMEM;
	get_fs_pwd(current->fs, &cwd);
	name = d_path(&cwd, buf, PATH_MAX);
	path_put(&cwd);

	err = unshare_fs_struct() ?: install(cred, list, count);
	if (!err && !IS_ERR(name) && !kern_path(name, LOOKUP_DIRECTORY, &cwd)) {
		pbox_real(set_fs_pwd)(current->fs, &cwd);
		path_put(&cwd);
	}
	__putname(buf);
	return err;
}

static int join(const struct pbox_namespaces *ns)
{
	struct ns_common *list[PBOX_NAMESPACES_MAX];
	struct file *const *files = ns->files;
	unsigned int i, count = 0;

	for (i = 0; i < PBOX_NAMESPACES_MAX; i++)
		if (files[i] && !pbox_is_joined(namespace_of(files[i])))
			list[count++] = namespace_of(files[i]);

	if (!count)
		return 0;
	if (list[count - 1] == namespace_of(files[NS_MOUNT]))
		return install_keeping_cwd(ns->cred, list, count);
	return install(ns->cred, list, count);
}

static int enter_namespaces(const struct pbox_sandbox *sb)
{
	struct pbox_role *role = pbox_role_get(sb);
	int err = join(&role->namespaces);

	pbox_role_put(role);
	return err;
}

/* The task has one thread and a new address space, as a time namespace demands. */
static int enter_time_namespace(const struct pbox_sandbox *sb)
{
	struct time_namespace *ns = sb->time_ns;
	struct nsproxy *new;

	new = pbox_real(create_new_namespaces)(0, current, current_user_ns(), current->fs);
	if (IS_ERR(new))
		return PTR_ERR(new);

	new->time_ns->ns.ops->put(&new->time_ns->ns);
	new->time_ns_for_children->ns.ops->put(&new->time_ns_for_children->ns);
	new->time_ns = get_time_ns(ns);
	new->time_ns_for_children = get_time_ns(ns);

	pbox_real(timens_commit)(current, ns);
	pbox_real(switch_task_namespaces)(current, new);
	return 0;
}

/*
 * The arguments lie at the foot of the new stack, which no one else can reach
 * yet.  Returns their size, and clears @whole if there are more.
 */
static size_t copy_arguments(const struct linux_binprm *bprm, char *buf, size_t size, bool *whole)
{
	int left = bprm->argc;
	size_t used = 0;

	size -= copy_from_user(buf, (const void __user *)bprm->p, size);
	while (left && used < size)
		if (!buf[used++])
			left--;
	*whole = !left;
	return used;
}

static void report_exec(struct pbox_sandbox *sb, const struct linux_binprm *bprm)
{
	size_t room = min_t(size_t, PBOX_ARGV_MAX, bprm->exec - bprm->p);
	char *buf = kmalloc(room, GFP_KERNEL), *exe_buf = __getname();
	size_t name_len = strnlen(bprm->filename, PBOX_PATH_SIZE - 1), argv_len;
	struct sk_buff *skb;
	const char *exe;
	bool whole;
	int err;

	pbox_count(sb, PBOX_COUNTER_EXECS, 1);
	if (!buf || !exe_buf) {
		pbox_event_lost(sb);
		goto out;
	}

	exe = file_path(bprm->file, exe_buf, PBOX_PATH_SIZE);
	if (IS_ERR(exe))
		exe = "";
	argv_len = copy_arguments(bprm, buf, room, &whole);

	skb = pbox_event_new(sb, PBOX_EVENT_EXEC,
			     5 * nla_total_size(sizeof(u32)) + nla_total_size(strlen(exe) + 1) +
			     nla_total_size(name_len + 1) + nla_total_size(argv_len) +
			     nla_total_size(0), GFP_KERNEL);
	if (!skb)
		goto out;

	err = pbox_put_text(skb, PBOX_A_PATH, bprm->filename, name_len) ||
	      nla_put_u32(skb, PBOX_A_PID, task_tgid_nr(current)) ||
	      pbox_put_role(skb, pbox_current_role(sb)) ||
	      nla_put_u32(skb, PBOX_A_PPID, task_ppid_nr(current)) ||
	      nla_put_u32(skb, PBOX_A_UID, from_kuid(&init_user_ns, current_uid())) ||
	      nla_put_u32(skb, PBOX_A_EUID, from_kuid(&init_user_ns, current_euid())) ||
	      nla_put_string(skb, PBOX_A_EXE, exe) ||
	      nla_put(skb, PBOX_A_ARGV, argv_len, buf) ||
	      (!whole && nla_put_flag(skb, PBOX_A_TRUNCATED));
	pbox_event_send(sb, skb, err);
out:
	if (exe_buf)
		__putname(exe_buf);
	kfree(buf);
}

/*
 * A host program that is moved in may run itself again by such a name, as runc does.  It would get
 * the sandbox's file of that name, or at best the sandbox's loader, with its own privileges.
 */
static bool may_name_itself(const struct filename *name)
{
	return strstarts(name->name, "/proc/") || strstarts(name->name, "/dev/fd/");
}

/*
 * The first step of an exec, before the program is looked up.  Linux 6.1 has no
 * third argument, and ignores the register.
 */
PBOX_WRAP(3, struct linux_binprm *, alloc_bprm, int, fd, struct filename *, name, int, flags)
{
	int err = READ_ONCE(sb->dying) ? -EPERM : pbox_event_throttle(sb);

	if (!err && !pbox_sandbox_entered(sb, current))
		err = may_name_itself(name) ? -EACCES : enter_namespaces(sb);
	return err ? ERR_PTR(err) : pbox_real(alloc_bprm)(fd, name, flags);
}

/* Past the point of no return, and before the vDSO is mapped. */
PBOX_WRAP(1, void, setup_new_exec, struct linux_binprm *, bprm)
{
	pbox_real(setup_new_exec)(bprm);

	if (sb->random && pbox_random_exec(sb)) {
		send_sig(SIGKILL, current, 1);
		return;
	}

	/* The namespaces again: the task may have been moved in since alloc_bprm(). */
	if (!pbox_sandbox_entered(sb, current)) {
		if (enter_namespaces(sb) || enter_time_namespace(sb)) {
			send_sig(SIGKILL, current, 1);
			return;
		}
		pbox_files_admit_inherited(sb);
	}
	report_exec(sb, bprm);
}

/* CLONE_INTO_CGROUP needs no write access to a mount, so the classifier misses it. */
PBOX_CHECK(2, int, cgroup_can_fork, struct task_struct *, child, struct kernel_clone_args *, args)
{
	if (args->flags & CLONE_INTO_CGROUP || READ_ONCE(sb->dying))
		return -EPERM;
	return sb->random ? PBOX_DIVERT : 0;
}

/* After this, a fork fails only if the task or its PID namespace is dying. */
PBOX_WRAP(2, int, cgroup_can_fork, struct task_struct *, child, struct kernel_clone_args *, args)
{
	int err = pbox_random_fork(sb, child) ?: pbox_real(cgroup_can_fork)(child, args);

	if (!err)
		pbox_random_forked(sb, child);
	return err;
}

static struct pbox_hook exec_hooks[] = {
	PBOX_IMPORTED(create_new_namespaces),
	PBOX_IMPORTED(switch_task_namespaces),
	PBOX_IMPORTED(free_nsproxy),
	PBOX_IMPORTED(exit_sem),
	PBOX_IMPORTED(timens_commit),
	PBOX_IMPORTED(set_fs_pwd),
	PBOX_WRAPPED(alloc_bprm),
	PBOX_WRAPPED(setup_new_exec),
	PBOX_FILTERED(cgroup_can_fork),
};

int __init pbox_exec_init(void)
{
	return pbox_hooks_add(exec_hooks, ARRAY_SIZE(exec_hooks));
}
