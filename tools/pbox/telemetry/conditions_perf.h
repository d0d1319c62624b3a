/* SPDX-License-Identifier: GPL-2.0 */
/* A session's part of the host's perf counters. */
#ifndef PBOX_TELEMETRY_CONDITIONS_PERF_H
#define PBOX_TELEMETRY_CONDITIONS_PERF_H

#include <jansson.h>

#include "telemetry/conditions_bpf.h"

struct perf;

/* @cgroup is its folder, and stays the caller's.  A failure is kept for perf_stop() to tell. */
struct perf *perf_start(int cgroup);
/* Once the cgroup's processes are gone: the "perf" of physical.json. */
json_t *perf_stop(struct perf *perf);
/* Takes NULL. */
void perf_free(struct perf *perf);

/* One counter of that, from the rows of @cpus CPUs, or from the @error of its opening. */
json_t *perf_describe_counter(const struct counter_row *rows, int cpus, int counter, int error);

#endif /* PBOX_TELEMETRY_CONDITIONS_PERF_H */
