/* SPDX-License-Identifier: GPL-2.0 */
/* Taking turns with the host's other pbox processes, whichever their state folder. */
#ifndef PBOX_SESSION_TURN_H
#define PBOX_SESSION_TURN_H

#include "error.h"

/* For setting any cgroup's CPUs: a list that overlaps a partition breaks that partition. */
#define TURN_CPUS	"cpus"
/* For changing the drivers of PCI devices, and the notes of that. */
#define TURN_DEVICES	"drivers"

/* Returns a descriptor, whose closing ends the turn.  It waits for two minutes at most. */
int turn_take(const char *name, struct pb_error *err);

#endif /* PBOX_SESSION_TURN_H */
