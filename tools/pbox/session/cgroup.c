// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/cpus.h"
#include "session/fs.h"
#include "session/loop.h"
#include "session/turn.h"
#include "telemetry/resource.h"

#define EMPTY_LIMIT	(60 * NSEC_PER_SEC)
#define EMPTY_POLL_US	10000
/* Roles, the calls of tools, and commands.  Nothing inside can make a cgroup. */
#define CGROUP_LEVELS	3
/* On a cgroup whose Supervisor holds a flock on it for as long as it lives. */
#define LOCKED_MARK	"trusted.pbox.locked"
#define CONTROL		"cgroup.subtree_control"
#define NEEDED		"+cpu +memory +pids"
#define SYSTEMD_RUNS	"/run/systemd/system"
/* Its name does not start with CGROUP_PREFIX, as it is no session's. */
#define PIN_CGROUP	CGROUP_ROOT "/pbox.controllers"
#define PIN_TRIES	5

static bool has_word(const char *list, const char *word)
{
	for (size_t len; *list; list += len + !!list[len]) {
		len = strcspn(list, "\n ");
		if (len == strlen(word) && !strncmp(list, word, len))
			return true;
	}
	return false;
}

int cgroup_check(struct pb_error *err)
{
	static const char *const needed[] = { "cpu", "memory", "pids" };
	__autofree char *list = read_file(AT_FDCWD, CGROUP_ROOT "/cgroup.controllers", 4096);
	struct statfs fs;

	if (!list || statfs(CGROUP_ROOT, &fs) || fs.f_type != CGROUP2_SUPER_MAGIC)
		return pb_fail(err, EOPNOTSUPP, "%s is not cgroup v2; boot with %s", CGROUP_ROOT,
			       "systemd.unified_cgroup_hierarchy=1");
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
		if (!has_word(list, needed[i]))
			return pb_fail(err, EOPNOTSUPP, "cgroup v2 has no %s controller; %s",
				       needed[i], "boot with cgroup_no_v1=all");
	}
	return 0;
}

/*
 * At a reload, systemd turns off each controller that no unit uses, and the limits go with it.  The
 * kernel refuses that while a child hands it on, which one with processes cannot do for all.
 */
int cgroup_enable(const char *controllers)
{
	for (int i = 0; i < PIN_TRIES; i++) {
		if (write_file(AT_FDCWD, CGROUP_ROOT "/" CONTROL, controllers))
			return -1;
		if (access(SYSTEMD_RUNS, F_OK))
			return 0;
		mkdir(PIN_CGROUP, 0755);
		if (!write_file(AT_FDCWD, PIN_CGROUP "/" CONTROL, controllers))
			return 0;
	}
	return -1;
}

static int set_limit(int cgroup, const char *file, uint64_t value, struct pb_error *err)
{
	__autofree char *text = xasprintf("%" PRIu64, value);

	if (write_file(cgroup, file, text))
		return pb_fail_errno(err, "cannot set the cgroup's %s to %s", file, text);
	return 0;
}

static int set_limits(int cgroup, const struct config *config, struct pb_error *err)
{
	int ret = set_limit(cgroup, "memory.max", config->memory, err) ?:
		  set_limit(cgroup, "pids.max", config->pids, err);

	/* A kernel that cannot swap has no such file. */
	if (!ret && !faccessat(cgroup, "memory.swap.max", F_OK, 0))
		ret = set_limit(cgroup, "memory.swap.max", 0, err);
	/* CONFIG_CPU_PERIOD_US is the period that a new cgroup has. */
	if (!ret && config->cpu_quota)
		ret = set_limit(cgroup, "cpu.max", config->cpu_quota, err);
	return ret;
}

/*
 * Linux 6.1 widens a task's affinity to that of the cpuset that it enters.  A list would break
 * a partition that it overlaps, and keep one from being made, so there is none without need.
 */
static int keep_cpus(int cgroup, struct pb_error *err)
{
	__autofree char *list = NULL;
	__autoclose int turn = -1;
	struct cpus own, general;

	if (sched_getaffinity(0, sizeof(own.bits), own.bits))
		return pb_fail_errno(err, "cannot tell which CPUs to use");
	if (cpus_count(&own) == sysconf(_SC_NPROCESSORS_ONLN))
		return 0;
	turn = turn_take(TURN_CPUS, err);
	if (turn < 0)
		return turn;
	/* Without the controller there is no cpuset to enter. */
	if (cpus_read(&general, AT_FDCWD, CGROUP_ROOT "/cpuset.cpus.effective") ||
	    sched_getaffinity(0, sizeof(own.bits), own.bits) || cpus_within(&general, &own) ||
	    cgroup_enable("+cpuset"))
		return 0;

	cpus_keep(&own, &general);
	list = cpus_format(&own);
	if (write_file(cgroup, "cpuset.cpus", list))
		return pb_fail_errno(err, "cannot set the cgroup's cpuset.cpus");
	return 0;
}

static int hand_on_controllers(int cgroup)
{
	return write_file(cgroup, CONTROL, NEEDED " +io") ? write_file(cgroup, CONTROL, NEEDED) : 0;
}

int cgroup_create(const char *id, const struct config *config, struct pb_error *err)
{
	__autofree char *path = xasprintf(CGROUP_ROOT "/" CGROUP_PREFIX "%s", id);
	int cgroup, ret;

	if (cgroup_enable(NEEDED " +io") && cgroup_enable(NEEDED))
		return pb_fail_errno(err, "cannot enable the controllers in %s", CGROUP_ROOT "/" CONTROL);
	cgroup = mkdir(path, 0755) ?: open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cgroup < 0)
		return pb_fail_errno(err, "cannot make the cgroup %s", path);
	/* Without the mark it is still found through its session, so a failure is no harm. */
	if (!flock(cgroup, LOCK_EX | LOCK_NB))
		fsetxattr(cgroup, LOCKED_MARK, "1", 1, 0);
	/* A guest gets CPUs of its own. */
	ret = set_limits(cgroup, config, err) ?: (config->tier == 3 ? 0 : keep_cpus(cgroup, err));
	if (ret)
		close(cgroup);
	return ret ?: cgroup;
}

int cgroup_create_child(int cgroup, const char *name, const struct config *config,
			struct pb_error *err)
{
	int child = hand_on_controllers(cgroup) ?:
		    mkdirat(cgroup, name, 0755) ?: openat(cgroup, name, FOLDER_FLAGS);
	int ret = child < 0 ? pb_fail_errno(err, "cannot make the cgroup '%s'", name) :
			      set_limits(child, config, err);

	if (ret)
		close_fd(&child);
	return ret ?: child;
}

bool cgroup_abandoned(const char *id)
{
	__autofree char *path = xasprintf(CGROUP_ROOT "/" CGROUP_PREFIX "%s", id);
	__autoclose int cgroup = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return cgroup >= 0 && fgetxattr(cgroup, LOCKED_MARK, NULL, 0) > 0 &&
	       !flock(cgroup, LOCK_SH | LOCK_NB);
}

int cgroup_kill(int cgroup, const char *child)
{
	__autofree char *path = path_join(child, "cgroup.kill");

	return write_file(cgroup, path, "1");
}

bool cgroup_populated(int cgroup, const char *child)
{
	__autofree char *path = path_join(child, "cgroup.events");
	uint64_t populated;

	return cgroup_figure(cgroup, path, "populated", &populated) && populated;
}

static void remove_children(DIR *listing, unsigned int levels)
{
	for (struct dirent *entry; (entry = next_entry(listing));) {
		__autoclosedir DIR *below = NULL;

		if (entry->d_type != DT_DIR)
			continue;
		below = levels > 1 ? open_listing(dirfd(listing), entry->d_name) : NULL;
		if (below)
			remove_children(below, levels - 1);
		unlinkat(dirfd(listing), entry->d_name, AT_REMOVEDIR);
	}
}

void cgroup_remove_child(int cgroup, const char *child)
{
	__autoclosedir DIR *listing = open_listing(cgroup, child);

	if (listing)
		remove_children(listing, CGROUP_LEVELS);
	unlinkat(cgroup, child, AT_REMOVEDIR);
}

int cgroup_remove(const char *id, struct pb_error *err)
{
	__autofree char *path = xasprintf(CGROUP_ROOT "/" CGROUP_PREFIX "%s", id);
	__autoclosedir DIR *listing = opendir(path);
	uint64_t deadline = now_monotonic() + EMPTY_LIMIT;

	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot open the cgroup %s", path);
	while (cgroup_populated(dirfd(listing), ".") && time_left(deadline)) {
		if (cgroup_kill(dirfd(listing), "."))
			break;
		usleep(EMPTY_POLL_US);
	}
	remove_children(listing, CGROUP_LEVELS);
	/* The kernel would give a partition's CPUs back only some time after rmdir(). */
	write_file(dirfd(listing), CPUSET_PARTITION, "member");
	if (rmdir(path) && errno != ENOENT)
		return pb_fail_errno(err, "cannot remove the cgroup %s", path);
	return 0;
}
