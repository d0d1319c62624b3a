// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "evidence/evidence.h"
#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/conditions_perf.h"
#include "telemetry/conditions_shared.h"
#include "telemetry/libbpf.h"
#include "telemetry/resource.h"

#define ONLINE_FILE	"/sys/devices/system/cpu/online"
#define ONLINE_SIZE	4096
#define CGROUPS_MAX	65536
#define LOCK_FILE	"perf.lock"
#define NOTICE_FILE	"perf.1"	/* the number is the format of the notice, and of the set */
#define LOCK_TRIES	1000
#define LOCK_STEP_USEC	10000

/* How a session finds the set that another made. */
struct notice {
	uint32_t totals_id, anchor_id;
	int errors[COUNTERS];
	char online[ONLINE_SIZE];
};

/**
 * struct perf - one session's part
 * @set: shared with the other sessions
 * @cgroup: the session's folder
 * @id: and its id, once it is in the set; else 0
 * @online: the CPUs at the start
 * @cpu_usec: the cgroup's own account at the start
 * @failure: why nothing is counted, if the code is not 0
 */
struct perf {
	struct counter_set set;
	int cgroup;
	uint64_t id;
	char *online;
	uint64_t cpu_usec;
	struct pb_error failure;
};

/* Of the map @fd if it is called @name; else 0. */
static uint32_t map_id(int fd, const char *name)
{
	struct bpf_map_info info = {};
	uint32_t size = sizeof(info);

	if (fd < 0 || libbpf.obj_get_info_by_fd(fd, &info, &size) || strcmp(info.name, name) != 0)
		return 0;
	return info.id;
}

/* The notice outlives its set, whose ids may be given out again. */
static bool join(struct perf *perf, int folder)
{
	struct counter_set *set = &perf->set;
	struct notice notice;

	if (!shared_read(folder, NOTICE_FILE, &notice, sizeof(notice)) ||
	    strncmp(notice.online, perf->online, ONLINE_SIZE) != 0)
		return false;
	set->anchor = libbpf.map_get_fd_by_id(notice.anchor_id);
	set->totals = libbpf.map_get_fd_by_id(notice.totals_id);
	memcpy(set->errors, notice.errors, sizeof(set->errors));
	if (map_id(set->anchor, COUNTER_ANCHOR_NAME) && map_id(set->totals, COUNTER_TOTALS_NAME))
		return true;
	counter_set_close(set);
	return false;
}

static int announce(const struct perf *perf, int folder, struct pb_error *err)
{
	struct notice notice = {
		.totals_id = map_id(perf->set.totals, COUNTER_TOTALS_NAME),
		.anchor_id = map_id(perf->set.anchor, COUNTER_ANCHOR_NAME),
	};

	memcpy(notice.errors, perf->set.errors, sizeof(notice.errors));
	snprintf(notice.online, sizeof(notice.online), "%s", perf->online);
	return shared_write(folder, NOTICE_FILE, &notice, sizeof(notice), err);
}

/* Its holder may have been stopped, and must not keep other sessions from starting. */
static bool take_lock(int lock)
{
	for (int i = 0; i < LOCK_TRIES; i++) {
		if (!flock(lock, LOCK_EX | LOCK_NB))
			return true;
		usleep(LOCK_STEP_USEC);
	}
	return false;
}

static int find_set(struct perf *perf, struct pb_error *err)
{
	int folder __autoclose = shared_open(SHARED_FOLDER, err);
	int lock __autoclose = folder < 0 ? folder : shared_lock_file(folder, LOCK_FILE, err);
	bool locked;

	if (lock < 0)
		return lock;
	if (join(perf, folder))
		return 0;
	locked = take_lock(lock);
	if (join(perf, folder))
		return 0;
	return counter_set_make(&perf->set, perf->online, err) ?:
	       (locked ? announce(perf, folder, err) : 0);
}

static int begin(struct perf *perf, struct pb_error *err)
{
	char *cgroups __autofree = read_file(AT_FDCWD, "/proc/self/cgroup", CGROUPS_MAX);
	struct stat st;
	int ret;

	/* The kernel would then not tell when a CPU passes between two cgroups of version 2. */
	if (cgroups && (strstr(cgroups, ":perf_event") || strstr(cgroups, ",perf_event")))
		return pb_fail(err, ENOTSUP, "the perf_event controller is bound to cgroup v1");
	perf->online = read_file(AT_FDCWD, ONLINE_FILE, ONLINE_SIZE - 1);
	if (!perf->online)
		return pb_fail_errno(err, "cannot read " ONLINE_FILE);
	if (fstat(perf->cgroup, &st))
		return pb_fail_errno(err, "cannot identify the cgroup");
	ret = libbpf_load(err) ?: find_set(perf, err) ?:
	      counter_set_add(&perf->set, st.st_ino, err);
	if (ret)
		return ret;
	perf->id = st.st_ino;
	if (!cgroup_figure(perf->cgroup, "cpu.stat", "usage_usec", &perf->cpu_usec))
		return pb_fail(err, ENODATA, "the cgroup's cpu.stat lacks its usage");
	return 0;
}

static void leave(struct perf *perf)
{
	if (perf->id)
		libbpf.map_delete_elem(perf->set.totals, &perf->id);
	perf->id = 0;
	counter_set_close(&perf->set);
}

struct perf *perf_start(int cgroup)
{
	struct perf *perf = xnew(struct perf);

	perf->set.totals = -1;
	perf->set.anchor = -1;
	perf->cgroup = cgroup;
	if (begin(perf, &perf->failure))
		leave(perf);
	return perf;
}

/* A large host's cycles outgrow JSON's integers within hours. */
static json_t *wide_number(uint64_t number)
{
	return number > JCS_MAX_INTEGER ? json_sprintf("%" PRIu64, number) :
					  json_integer((json_int_t)number);
}

json_t *perf_describe_counter(const struct counter_row *rows, int cpus, int counter, int error)
{
	uint64_t turns = 0, count = 0, missed = 0;

	if (error == ENOENT || error == EOPNOTSUPP || error == ENODEV)
		return evidence_unavailable("the host's PMU does not count it");
	if (error)
		return evidence_unavailable("cannot open the counter: %s", strerror(error));
	for (int cpu = 0; cpu < cpus; cpu++) {
		turns += rows[cpu].turns;
		count += rows[cpu].counts[counter];
		missed += rows[cpu].missed[counter];
	}
	if (!turns)
		return evidence_unavailable("the sandbox was never seen on a CPU");
	if (missed)
		return evidence_unavailable("other events took its place in the PMU");
	return wide_number(count / counter_types[counter].divisor);
}

static json_t *describe(const struct perf *perf)
{
	char *online __autofree = read_file(AT_FDCWD, ONLINE_FILE, ONLINE_SIZE - 1);
	int cpus = libbpf.num_possible_cpus();
	struct counter_row *rows __autofree = must(calloc(cpus, sizeof(*rows)));
	json_t *counters;
	uint64_t cpu_usec;

	if (!online || strcmp(online, perf->online) != 0)
		return evidence_unavailable("a CPU came or went during the session");
	if (!cgroup_figure(perf->cgroup, "cpu.stat", "usage_usec", &cpu_usec))
		return evidence_unavailable("the cgroup's cpu.stat lacks its usage");
	if (libbpf.map_lookup_elem(perf->set.totals, &perf->id, rows))
		return evidence_unavailable("cannot read a BPF map: %s", strerror(errno));
	counters = must(json_object());
	for (int i = 0; i < COUNTERS; i++)
		xjson_set(counters, counter_types[i].name,
			  perf_describe_counter(rows, cpus, i, perf->set.errors[i]));
	return json_pack("{ss,sb,so,so}", "source", "ebpf", "multiplexed", false,
			 "cgroup_cpu_usec", wide_number(cpu_usec - perf->cpu_usec),
			 "counters", counters);
}

json_t *perf_stop(struct perf *perf)
{
	json_t *fields = perf->failure.code ? evidence_unavailable("%s", perf->failure.text) :
					      describe(perf);

	leave(perf);
	return must(fields);
}

void perf_free(struct perf *perf)
{
	if (!perf)
		return;
	leave(perf);
	free(perf->online);
	free(perf);
}
