// SPDX-License-Identifier: GPL-2.0
/* What the host keeps outside any file system: System V objects and keys. */
#include <linux/ipc_namespace.h>
#include <linux/key.h>
#include <linux/security.h>

#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

struct ipc_ops;
struct ipc_params;

/* A namespace that the sandbox made is known by the mark on its message queues. */
static int check_namespace(struct pbox_sandbox *sb)
{
	const struct ipc_namespace *ns = current->nsproxy->ipc_ns;

	if (ns == pbox_role_of(sb, current)->namespaces.ipc ||
	    pbox_owns_super(sb, ns->mq_mnt->mnt_sb))
		return 0;
	return pbox_refuse(sb, -EACCES);
}

PBOX_CHECK(4, int, ipcget, struct ipc_namespace *, ns, struct ipc_ids *, ids,
	   const struct ipc_ops *, ops, struct ipc_params *, params)
{
	return check_namespace(sb);
}

PBOX_CHECK(2, int, security_ipc_permission, struct kern_ipc_perm *, object, short, mode)
{
	return check_namespace(sb);
}

PBOX_CHECK(2, int, security_msg_queue_msgctl, struct kern_ipc_perm *, object, int, cmd)
{
	return check_namespace(sb);
}

PBOX_CHECK(2, int, security_sem_semctl, struct kern_ipc_perm *, object, int, cmd)
{
	return check_namespace(sb);
}

PBOX_CHECK(2, int, security_shm_shmctl, struct kern_ipc_perm *, object, int, cmd)
{
	return check_namespace(sb);
}

#ifdef CONFIG_KEYS
/*
 * Every call that names a key or a keyring.  They have no namespace: root's are
 * the host's root's.  Programs take ENOSYS for a kernel without them.
 */
PBOX_CHECK(3, key_ref_t, lookup_user_key, key_serial_t, id, unsigned long, flags,
	   enum key_need_perm, need)
{
	return pbox_refuse(sb, -ENOSYS);
}

/* A container runtime makes this call before the exec. */
PBOX_CHECK(1, long, join_session_keyring, const char *, name)
{
	return pbox_refuse(sb, -ENOSYS);
}
#endif

static struct pbox_hook ipc_hooks[] = {
	PBOX_CHECKED(ipcget),
	PBOX_CHECKED(security_ipc_permission),
	PBOX_CHECKED(security_msg_queue_msgctl),
	PBOX_CHECKED(security_sem_semctl),
	PBOX_CHECKED(security_shm_shmctl),
#ifdef CONFIG_KEYS
	PBOX_CHECKED(lookup_user_key),
	PBOX_CHECKED(join_session_keyring, .after_exec = true),
#endif
};

int __init pbox_ipc_init(void)
{
	return pbox_hooks_add(ipc_hooks, ARRAY_SIZE(ipc_hooks));
}
