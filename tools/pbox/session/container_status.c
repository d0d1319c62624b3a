// SPDX-License-Identifier: GPL-2.0
/* How a running container is doing. */
#include <sys/statvfs.h>

#include "session/alloc.h"
#include "session/container.h"
#include "telemetry/resource.h"

/* A file system refuses writes while it still has a few blocks. */
#define DISK_SLACK		(1 << 20)
#define DISK_SLACK_SHARE	32

static bool disk_is_full(const struct role *role)
{
	struct statvfs fs;

	if (fstatvfs(role->root, &fs))
		return false;
	return (fs.f_files && !fs.f_favail) ||
	       (fs.f_bavail * fs.f_frsize < DISK_SLACK &&
		fs.f_bavail < fs.f_blocks / DISK_SLACK_SHARE);
}

bool role_disk_is_full(const struct role *role)
{
	return disk_is_full(role) || (sub_sandbox_of(role) && disk_is_full(role->box->sut));
}

void container_describe(struct session *session, json_t *status)
{
	static const struct {
		const char *name, *file, *key;
	} figures[] = {
		{ "memory_bytes", "memory.current", NULL },
		{ "pids", "pids.current", NULL },
		{ "cpu_usec", "cpu.stat", "usage_usec" },
		{ "oom_kills", "memory.events", "oom_kill" },
	};
	const struct container *box = session->box;
	struct pb_status sandbox;
	struct pb_error ignored;
	uint64_t value;

	xjson_set(status, "init_pid", json_integer(box->sut->init.pid));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		if (cgroup_figure(box->cgroup, figures[i].file, figures[i].key, &value))
			xjson_set(status, figures[i].name, json_integer((json_int_t)value));
	}
	if (session->config->network) {
		xjson_set(status, "network", json_string(session->config->network));
		xjson_set(status, "address", member_address(box->member.number));
	}
	xjson_set(status, "paused", json_boolean(box->pause.paused));
	xjson_set(status, "disk_full", json_boolean(disk_is_full(box->sut)));
	if (box->registered &&
	    !pb_sandbox_get(box->client, session->config->name, &sandbox, &ignored))
		xjson_set(status, "holds_waiting",
			  json_integer((json_int_t)sandbox.counters[PBOX_COUNTER_HOLDS_WAITING]));
}
