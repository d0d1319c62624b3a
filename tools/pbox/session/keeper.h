/* SPDX-License-Identifier: GPL-2.0 */
/*
 * At Tier 0, the parent of a command and of all its orphans.  It stands in for
 * a cgroup: it can kill the whole tree, and its usage is the tree's.
 */
#ifndef PBOX_KEEPER_H
#define PBOX_KEEPER_H

#include "session/exec.h"

enum keeper_step {
	KEEPER_RAN,
	KEEPER_SET_UP,
	KEEPER_CHDIR,
	KEEPER_EXEC,
};

struct keeper_report {
	enum keeper_step step;
	int value;		/* the wait status if it ran, else the step's errno */
};

/*
 * For a new child.  It writes one report to @link when the command ends, and
 * reads signal numbers from it, a byte each.  It exits once the tree is empty,
 * and kills the tree when @link closes.
 */
_Noreturn void keeper_main(const struct exec *exec, const int stdio[3], int link);
/* For the Supervisor, once all keepers have ended: kills what a dead one left to it. */
void keeper_kill_orphans(void);

#endif /* PBOX_KEEPER_H */
