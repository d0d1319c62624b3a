// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "evidence/evidence.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/resource.h"

#define CGROUP_FILE_MAX		(1 << 20)
#define TOKEN_KINDS_MAX		16
#define NET_DEV_MAX		(1 << 20)
#define BLOCK_SIZE		512
#define USEC_PER_SEC		1000000ULL
/* In /proc/net/dev, received bytes come first and sent bytes ninth. */
#define NET_DEV_SENT_COLUMN	8

static const struct {
	const char *name, *file, *key;
	bool needed;
} cgroup_figures[] = {
	{ "cpu_usec", "cpu.stat", "usage_usec", true },
	{ "cpu_user_usec", "cpu.stat", "user_usec", true },
	{ "cpu_system_usec", "cpu.stat", "system_usec", true },
	{ "cpu_throttled_usec", "cpu.stat", "throttled_usec", false },
	{ "memory_peak_bytes", "memory.peak", NULL, true },
	{ "oom_kills", "memory.events", "oom_kill", false },
	{ "pids_peak", "pids.peak", NULL, false },
};

static void set_figure(json_t *resource, const char *name, uint64_t value)
{
	xjson_set(resource, name, json_integer((json_int_t)value));
}

void count_add(json_t *figures, const char *name, int64_t count)
{
	int64_t sum = json_integer_value(json_object_get(figures, name)) + count;

	set_figure(figures, name, MIN(sum, JCS_MAX_INTEGER));
}

void tokens_add(json_t *sums, json_t *counts)
{
	for (void *at = json_object_iter(counts); at; at = json_object_iter_next(counts, at)) {
		const char *kind = json_object_iter_key(at);

		if (json_object_get(sums, kind) || json_object_size(sums) < TOKEN_KINDS_MAX)
			count_add(sums, kind, json_integer_value(json_object_iter_value(at)));
	}
}

bool cgroup_figure(int cgroup, const char *file, const char *key, uint64_t *value)
{
	__autofree char *text = read_file(cgroup, file, CGROUP_FILE_MAX);
	size_t len = key ? strlen(key) : 0;
	char *rest = text;

	for (const char *line; (line = strsep(&rest, "\n"));) {
		if (key && (strncmp(line, key, len) != 0 || line[len] != ' '))
			continue;
		line += key ? len + 1 : 0;
		*value = strtoull(line, NULL, 10);
		return isdigit(*line);
	}
	return false;
}

static void add_io(json_t *resource, int cgroup, const char *name, const char *key)
{
	__autofree char *text = read_file(cgroup, "io.stat", CGROUP_FILE_MAX);
	uint64_t sum = 0;

	if (!text) {
		xjson_set(resource, name, evidence_unavailable("the cgroup has no io.stat"));
		return;
	}
	for (const char *at = text; (at = strstr(at, key)); at++)
		sum += strtoull(at + strlen(key), NULL, 10);
	set_figure(resource, name, sum);
}

json_t *resource_from_cgroup(int cgroup, bool *measured)
{
	json_t *resource = json_pack("{ss}", "source", "cgroup");
	uint64_t value;

	*measured = true;
	for (size_t i = 0; i < ARRAY_SIZE(cgroup_figures); i++) {
		const char *name = cgroup_figures[i].name, *file = cgroup_figures[i].file;

		if (cgroup_figure(cgroup, file, cgroup_figures[i].key, &value)) {
			set_figure(resource, name, value);
			continue;
		}
		xjson_set(resource, name, evidence_unavailable("the cgroup's %s lacks it", file));
		*measured &= !cgroup_figures[i].needed;
	}
	add_io(resource, cgroup, "io_read_bytes", " rbytes=");
	add_io(resource, cgroup, "io_written_bytes", " wbytes=");
	return resource;
}

void usage_add(struct usage_total *total, const struct rusage *usage)
{
	uint64_t resident = usage->ru_maxrss * 1024ULL;

	total->user_us += usage->ru_utime.tv_sec * USEC_PER_SEC + usage->ru_utime.tv_usec;
	total->system_us += usage->ru_stime.tv_sec * USEC_PER_SEC + usage->ru_stime.tv_usec;
	total->read += (uint64_t)usage->ru_inblock * BLOCK_SIZE;
	total->written += (uint64_t)usage->ru_oublock * BLOCK_SIZE;
	if (resident > total->largest_resident)
		total->largest_resident = resident;
}

json_t *resource_from_usage(const struct usage_total *total)
{
	json_t *resource = json_pack("{ss}", "source", "rusage");

	if (!total)
		return resource;
	set_figure(resource, "cpu_usec", total->user_us + total->system_us);
	set_figure(resource, "cpu_user_usec", total->user_us);
	set_figure(resource, "cpu_system_usec", total->system_us);
	set_figure(resource, "largest_process_bytes", total->largest_resident);
	xjson_set(resource, "memory_peak_bytes",
		  evidence_unavailable("with no cgroup, only the largest process is known"));
	/* A kernel without that file leaves the counts at 0. */
	if (!access("/proc/self/io", F_OK)) {
		set_figure(resource, "io_read_bytes", total->read);
		set_figure(resource, "io_written_bytes", total->written);
	}
	return resource;
}

char *resource_read_devices(pid_t pid)
{
	__autofree char *path = xasprintf("/proc/%d/net/dev", pid);

	return read_file(AT_FDCWD, path, NET_DEV_MAX);
}

void resource_add_network(json_t *resource, const char *devices, const char *link)
{
	__autofree char *label = xasprintf(" %s:", link);
	char *at = devices ? strstr(devices, label) : NULL;
	uint64_t value = 0;

	if (!at)
		return;
	set_figure(resource, "network_received_bytes", strtoull(at + strlen(label), &at, 10));
	for (int column = 1; column <= NET_DEV_SENT_COLUMN; column++)
		value = strtoull(at, &at, 10);
	set_figure(resource, "network_sent_bytes", value);
}

void resource_finish(json_t *resource, uint64_t wall_ns)
{
	static const struct {
		const char *name, *reason;
	} wanted[] = {
		{ "cpu_usec", "the command's usage was lost" },
		{ "memory_peak_bytes", "the command's usage was lost" },
		{ "io_read_bytes", "it was not counted" },
		{ "io_written_bytes", "it was not counted" },
		{ "network_received_bytes", "the session had no link of its own" },
		{ "network_sent_bytes", "the session had no link of its own" },
	};

	set_figure(resource, "format", RESOURCE_FORMAT);
	set_figure(resource, "wall_usec", wall_ns / 1000);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		if (!json_object_get(resource, wanted[i].name))
			xjson_set(resource, wanted[i].name,
				  evidence_unavailable("%s", wanted[i].reason));
	}
}
