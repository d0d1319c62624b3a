/* SPDX-License-Identifier: GPL-2.0 */
/* Whether others used the hardware too.  What cannot be ruled out counts as shared. */
#ifndef PBOX_METER_SHARING_H
#define PBOX_METER_SHARING_H

#include "meter/meter.h"

/* Others may use so many hundredths of one CPU: the kernel and pbox itself need some. */
#define SHARING_CPU_PERCENT	10

/**
 * struct cpu_use - of the host during a session, in microseconds; a negative one is unknown
 * @wall: its length
 * @host: the time for which any CPU was busy
 * @session: its own part of that
 * @guest: the host is a virtual machine
 */
struct cpu_use {
	int64_t wall, host, session;
	bool guest;
};

/* Since boot, by the text of /proc/stat, which may be NULL. */
int64_t sharing_busy_usec(const char *stat);
bool sharing_is_guest(void);
/* The package whose CPUs alone draw on the meter of that name, or -1. */
int sharing_package(const char *name);

/* Each returns {"shared": BOOL, "shared_basis": TEXT}. */
json_t *sharing_of_cpu(const struct cpu_use *use);
/* At Tier 3, of a meter all of whose CPUs were the guest's throughout, or not. */
json_t *sharing_of_partition(bool whole, bool guest);
/* As the card is now.  The session's processes are those below @supervisor. */
json_t *sharing_of_card(struct meter *meter, pid_t supervisor);

#endif /* PBOX_METER_SHARING_H */
