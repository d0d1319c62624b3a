/* SPDX-License-Identifier: GPL-2.0 */
/* What the clock's tests add to a box. */
#ifndef SELFTESTS_CLOCK_BOX_H
#define SELFTESTS_CLOCK_BOX_H

#include "box.h"
#include "../programs/nanoseconds.h"

/* As a start: the wall clock follows the host's. */
#define HOST_TIME	(-1)

/* A test's limit, in seconds.  Only a wait that never ends reaches it. */
#define CLOCK_PATIENCE	180

int clock_box_start(struct box *box, int64_t resolution, int64_t start);
/* The sandbox's wall time less the host's, as the module reports it. */
int64_t clock_box_offset(struct box *box);
/* Runs INSIDE(@name) with no argument.  Returns its status. */
int clock_box_call(const struct box *box, const char *name);
/* As now(), but never through the vDSO. */
int64_t now_by_syscall(clockid_t id);
/* Runs NAME-ABI, or NAME if @abi is NULL, from beside the test.  Returns its status. */
int clock_box_run(const struct box *box, const char *name, const char *abi, const char *fmt, ...)
	__printf(4, 5);

#endif /* SELFTESTS_CLOCK_BOX_H */
