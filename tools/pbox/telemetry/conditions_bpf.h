/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One set of perf counters on each CPU, and a BPF program that runs when a CPU passes from one
 * cgroup to another.  It charges what was counted meanwhile to the cgroup that leaves.
 */
#ifndef PBOX_TELEMETRY_CONDITIONS_BPF_H
#define PBOX_TELEMETRY_CONDITIONS_BPF_H

#include <stdint.h>

#include "error.h"

#define COUNTERS		8
#define COUNTER_CGROUPS_MAX	4096
#define COUNTER_TOTALS_NAME	"cgroup_totals"
#define COUNTER_ANCHOR_NAME	"cgroup_switches"

/* @divisor turns the kernel's unit into the one that @name states. */
struct counter_type {
	const char *name;
	unsigned int type, config, divisor;
};

extern const struct counter_type counter_types[COUNTERS];

/**
 * struct counter_row - what one CPU has counted for one cgroup
 * @turns: how often the cgroup has left the CPU
 * @counts: by counter
 * @missed: how often one could not be read, as it was off the PMU
 */
struct counter_row {
	uint64_t turns;
	uint64_t counts[COUNTERS];
	uint64_t missed[COUNTERS];
};

/**
 * struct counter_set - the kernel's objects
 * @totals: a map from a cgroup's id to a row for each possible CPU.  Only cgroups that are
 *	put in it are charged, each with its descendants.
 * @anchor: a map that holds the triggers, and through them all else.  Nothing holds it in
 *	turn, so everything goes when its last descriptor is closed.
 * @errors: for each counter, the errno with which some CPU refused it, or 0
 */
struct counter_set {
	int totals, anchor;
	int errors[COUNTERS];
};

/* After libbpf_load().  @online lists CPUs as sys/ does.  Close @set whatever the result. */
int counter_set_make(struct counter_set *set, const char *online, struct pb_error *err);
/* Starts to charge the cgroup with that id, from 0. */
int counter_set_add(const struct counter_set *set, uint64_t cgroup, struct pb_error *err);
void counter_set_close(struct counter_set *set);

/* The CPU after @cpu in a list such as "0-3,8", or -1.  The first is the one after -1. */
int cpu_list_next(const char *list, int cpu);

#endif /* PBOX_TELEMETRY_CONDITIONS_BPF_H */
