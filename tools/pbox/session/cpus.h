/* SPDX-License-Identifier: GPL-2.0 */
/* Sets of CPUs, and the kernel's lists of them: 0-3,8. */
#ifndef PBOX_SESSION_CPUS_H
#define PBOX_SESSION_CPUS_H

#include <sched.h>

#include "session/config.h"

#define CPUSET_PARTITION	"cpuset.cpus.partition"

struct cpus {
	cpu_set_t bits[CONFIG_CPUS_MAX / CPU_SETSIZE];
};

#define for_each_cpu(cpu, set) \
	for (int(cpu) = cpus_next(set, -1); (cpu) >= 0; (cpu) = cpus_next(set, cpu))

static inline bool cpus_has(const struct cpus *set, int cpu)
{
	return CPU_ISSET_S(cpu, sizeof(set->bits), set->bits);
}

static inline unsigned int cpus_count(const struct cpus *set)
{
	return CPU_COUNT_S(sizeof(set->bits), set->bits);
}

/* The lowest one above @cpu, or -1. */
int cpus_next(const struct cpus *set, int cpu);
void cpus_add(struct cpus *set, const struct cpus *more);
void cpus_remove(struct cpus *set, const struct cpus *those);
void cpus_keep(struct cpus *set, const struct cpus *those);
bool cpus_within(const struct cpus *set, const struct cpus *whole);
bool cpus_overlap(const struct cpus *one, const struct cpus *other);

/* The list may be empty, and may end in a newline. */
bool cpus_parse(struct cpus *set, const char *list);
/* Returns -1 and sets errno, and @set is then empty. */
int cpus_read(struct cpus *set, int dir, const char *path);
/* Free the result. */
char *cpus_format(const struct cpus *set);

#endif /* PBOX_SESSION_CPUS_H */
