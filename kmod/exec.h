/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Exec
 *
 * A task's first exec in a sandbox moves it into its role's namespaces.  The
 * time namespace comes last, past the point of no return, and marks the task
 * and its descendants as entered: they are never moved again.  Every exec is
 * reported.
 */
#ifndef _PBOX_EXEC_H
#define _PBOX_EXEC_H

#include <linux/netlink.h>

/* UTS, IPC, cgroup, network and mount. */
#define PBOX_NAMESPACES_MAX	5

/**
 * struct pbox_namespaces - what a task enters; owned by its role, and fixed
 * @files: a reference to each namespace, in the order of entry, or NULL
 * @cred: the creator's credentials, which may enter them
 * @mount: the mount namespace among @files
 * @net: the network namespace among them
 * @ipc: the IPC namespace among them, or NULL if there is none or it is the host's
 */
struct pbox_namespaces {
	struct file *files[PBOX_NAMESPACES_MAX];
	const struct cred *cred;
	struct ns_common *mount;
	struct net *net;
	struct ipc_namespace *ipc;
};

/* @ns starts zeroed, and needs pbox_namespaces_put() even after a failure. */
int pbox_namespaces_get(struct pbox_namespaces *ns, const int *fds, unsigned int count,
			struct netlink_ext_ack *extack);
void pbox_namespaces_put(struct pbox_namespaces *ns);

/* Whether a setns() of current to @ns would change nothing. */
bool pbox_is_joined(struct ns_common *ns);

int pbox_exec_init(void);

#endif /* _PBOX_EXEC_H */
