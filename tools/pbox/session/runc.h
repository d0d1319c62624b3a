/* SPDX-License-Identifier: GPL-2.0 */
/*
 * From 1.4, "runc exec" forks into the container's cgroup and there runs /proc/self/fd/N, which is
 * itself.  That is looked up in the sandbox's mounts, and an older module would run what the sandbox
 * had put there as the host's root.  Without clone3(), runc enters the namespaces first and the
 * cgroup last.
 */
#ifndef PBOX_RUNC_H
#define PBOX_RUNC_H

/* For a process that is to become, or start, "runc exec".  Its children inherit it.  Sets errno. */
int runc_refuse_clone3(void);

#endif /* PBOX_RUNC_H */
