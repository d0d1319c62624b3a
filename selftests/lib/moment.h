/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Kills a program at a chosen system call, before the call is made.  The calls
 * of its children count too, but not those of theirs.  A step is a call that
 * makes, removes, writes, sends or waits.
 */
#ifndef SELFTESTS_MOMENT_H
#define SELFTESTS_MOMENT_H

#include <stdbool.h>

/**
 * struct moment - when to kill; all zeros is never
 * @call: a system call's number
 * @count: steps count only after the program itself has come to that call so often; may be 0
 * @steps: how many more steps it comes to
 */
struct moment {
	long call;
	unsigned int count;
	unsigned int steps;
};

/**
 * struct fate - what became of it
 * @killed: the moment came
 * @status: as box_wait() gives it
 * @steps: that it came to, in all
 */
struct fate {
	bool killed;
	int status;
	unsigned int steps;
};

/* @become runs in a new process, and execs @argv.  Its children are let go when it ends. */
struct fate moment_run(struct moment moment, void (*become)(const char *const argv[]),
		       const char *const argv[]);

#endif /* SELFTESTS_MOMENT_H */
