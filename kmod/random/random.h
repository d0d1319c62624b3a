/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Random bytes
 *
 * In a sandbox that has a seed, what a task asks the kernel for as random bytes
 * is derived from the seed and from the task's lineage.  Each task has a stream
 * of its own, so the order in which tasks run changes none of their bytes.  The
 * kernel's own generator, and what the kernel draws from it, are left alone.
 *
 * Recorded sessions depend on the derivation, which Documentation/random.rst
 * gives: it is as fixed as the ABI.
 */
#ifndef _PBOX_RANDOM_H
#define _PBOX_RANDOM_H

#include <linux/types.h>

struct pbox_random;
struct pbox_sandbox;
struct task_struct;

/* @seed has PBOX_SEED_SIZE bytes.  Returns NULL if there is no memory. */
struct pbox_random *pbox_random_create(const u8 *seed);
/* Takes NULL. */
void pbox_random_free(struct pbox_random *random);

/*
 * These are for a sandbox that has a seed, and sleep.  pbox_random_exec() keys
 * current's new program, once it is the only thread.  pbox_random_fork() gives
 * @child, which has not run, its stream; pbox_random_forked() then counts it,
 * so that a fork which is refused changes no later child's key.
 */
int pbox_random_exec(struct pbox_sandbox *sb);
int pbox_random_fork(struct pbox_sandbox *sb, const struct task_struct *child);
void pbox_random_forked(struct pbox_sandbox *sb, const struct task_struct *child);

int pbox_random_init(void);
/* After the hooks are detached. */
void pbox_random_exit(void);

#endif /* _PBOX_RANDOM_H */
