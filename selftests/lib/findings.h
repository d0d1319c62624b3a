/* SPDX-License-Identifier: GPL-2.0 */
/* What the guard has found in an owned sandbox, step by step. */
#ifndef SELFTESTS_FINDINGS_H
#define SELFTESTS_FINDINGS_H

#include "box.h"

#define NO_FINDING		PBOX_GUARD_PAD
/* After so many, a finding need not have an event. */
#define EVENTS_OF_A_KIND	16

struct findings {
	struct box box;
	struct pb_status status;		/* at the last findings_added() */
	unsigned int events[__PBOX_GUARD_COUNT];
	struct pb_event last;			/* of the guard's; it points at the next two */
	char path[PBOX_PATH_SIZE], comm[16];
};

int findings_start(struct findings *findings);
/*
 * Whether the guard has made @count findings of @kind since the last call, and
 * no other.  The last event must agree.  Prints what differs.
 */
bool findings_added(struct findings *findings, enum pbox_guard_kind kind, unsigned int count);
/* Becomes a user with no privilege. */
void become_nobody(void);

#endif /* SELFTESTS_FINDINGS_H */
