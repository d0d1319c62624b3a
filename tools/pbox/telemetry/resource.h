/* SPDX-License-Identifier: GPL-2.0 */
/* resource.json.  A figure that was not measured is unavailable, never 0. */
#ifndef PBOX_TELEMETRY_RESOURCE_H
#define PBOX_TELEMETRY_RESOURCE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

#define RESOURCE_FORMAT	1

struct usage_total {
	uint64_t user_us, system_us, largest_resident, read, written;
};

void usage_add(struct usage_total *total, const struct rusage *usage);
/* From wait4().  NULL says that the figures were lost. */
json_t *resource_from_usage(const struct usage_total *total);
/* From a cgroup's folder.  @measured says whether CPU time and peak memory were there. */
json_t *resource_from_cgroup(int cgroup, bool *measured);
/* The /proc/net/dev of @pid's network, to be freed; or NULL. */
char *resource_read_devices(pid_t pid);
/* Adds the bytes that crossed @link, from the text of a /proc/net/dev. */
void resource_add_network(json_t *resource, const char *devices, const char *link);
/* Adds the format and the duration, and marks what is missing as unavailable. */
void resource_finish(json_t *resource, uint64_t wall_ns);

/* Counts come from servers and Harnesses, so a sum stops at the largest that JSON holds. */
void count_add(json_t *figures, const char *name, int64_t count);
/* The same for each field of @counts, which may be NULL. */
void tokens_add(json_t *sums, json_t *counts);

/* From a file of "KEY VALUE" lines or, with a NULL @key, of one number. */
bool cgroup_figure(int cgroup, const char *file, const char *key, uint64_t *value);

#endif /* PBOX_TELEMETRY_RESOURCE_H */
