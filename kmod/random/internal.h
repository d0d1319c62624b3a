/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _PBOX_RANDOM_INTERNAL_H
#define _PBOX_RANDOM_INTERNAL_H

#include <linux/atomic.h>
#include <linux/refcount.h>

#include "../../uapi/pbox.h"
#include "random.h"

struct iov_iter;
struct pt_regs;

struct pbox_key {
	u8 bytes[PBOX_SEED_SIZE];
};

/**
 * struct pbox_random - what a sandbox with a seed has; owned by it
 * @seed: the root of every key; fixed
 * @inits: how many tasks have entered as the first of a PID namespace
 * @arrivals: how many others have entered with no command's number
 */
struct pbox_random {
	struct pbox_key seed;
	atomic64_t inits;
	atomic64_t arrivals;
};

/**
 * struct pbox_stream - the random bytes of one task, from a fork or exec to the next exec
 * @refs: the task's, and one for each io_uring thread that reads on its behalf
 * @sandbox: the id of the sandbox that it is good in; it may outlive that
 * @key: fixed
 * @offset: how many bytes have been given out, or are set aside for a read
 * @uuids: how many UUIDs have been begun
 * @processes: how many the task has forked; the task's alone
 * @threads: how many it has started; the task's alone
 */
struct pbox_stream {
	refcount_t refs;
	u64 sandbox;
	struct pbox_key key;
	atomic64_t offset;
	atomic64_t uuids;
	u64 processes;
	u64 threads;
};

struct pbox_key pbox_key_derive(const struct pbox_key *from, const char *label, u64 number);

/* Returns NULL if there is no memory. */
struct pbox_stream *pbox_stream_new(u64 sandbox, const struct pbox_key *key);
/* Any context. */
void pbox_stream_put(struct pbox_stream *stream);
/* As read() does it. */
ssize_t pbox_stream_read(struct pbox_stream *stream, struct iov_iter *iter);

/* Good until current's next exec.  NULL if it neither began nor ran an exec in @sb. */
struct pbox_stream *pbox_current_stream(const struct pbox_sandbox *sb);

/* Moves current's mappings by its key, before it has any but its stack. */
void pbox_layout_rebase(const struct pbox_sandbox *sb);

/* The table entry of a PBOX_WRAP() that runs only where there is a seed. */
#define PBOX_SEEDED(fn)	PBOX_WRAPPED(fn, .check = pbox_if_seeded, .after_exec = true)

int pbox_if_seeded(struct pbox_sandbox *sb, const struct pt_regs *regs);

int pbox_layout_init(void);
int pbox_lineage_init(void);

#endif /* _PBOX_RANDOM_INTERNAL_H */
