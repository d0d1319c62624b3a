/* SPDX-License-Identifier: GPL-2.0 */
/* Comparing two seccomp filters by what they answer. */
#ifndef PBOX_GEN_PROGRAM_H
#define PBOX_GEN_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>

#include <linux/filter.h>

struct program {
	struct sock_filter code[BPF_MAXINSNS + 1];
	size_t count;
};

/*
 * Tries each call of each x86 ABI, and numbers beyond them.  Where either filter reads an argument,
 * the first is given each small value and each single bit.  False if either cannot be run.
 */
bool programs_agree(const struct program *a, const struct program *b);

#endif /* PBOX_GEN_PROGRAM_H */
