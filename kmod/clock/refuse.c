// SPDX-License-Identifier: GPL-2.0
/* The sources of time that ordinary programs do without, and so are refused. */
#include <linux/fs.h>
#include <linux/glob.h>
#include <linux/magic.h>
#include <linux/posix-timers.h>
#include <linux/security.h>
#include <uapi/linux/sched/types.h>

#include "../compat.h"
#include "../hook.h"
#include "../sandbox.h"
#include "internal.h"

/* Patterns for a file's name and its folder's.  Neither changes with the place of a mount. */
struct pattern {
	const char *name;
	const char *folder;
};

static const struct pattern proc_files[] = {
	{ "sched" }, { "schedstat" }, { "latency" }, { "latency_stats" }, { "timer_list" },
	{ "interrupts" }, { "softirqs" }, { "spurious" }, { "diskstats" }, { "mountstats" },
	{ "*", "pressure" }, { "*", "sysvipc" }, { "rtc", "driver" },
	{ "status", "sub[0-9]*" },	/* a sound card's streams */
	{}
};

static const struct pattern sysfs_files[] = {
	{ "time" }, { "*_time" }, { "*_time_ms" }, { "time_in_state*" }, { "*_timer" },
	{ "*_duration" }, { "*residency_[mu]s" }, { "last_change_ms" },
	{ "date" }, { "since_epoch" }, { "assert", "pps*" }, { "clear", "pps*" },
	{ "stat" },			/* a block device's */
	{ "per_cpu_count" },		/* an interrupt's */
	{ "usage", "state[0-9]*" }, { "above", "state[0-9]*" }, { "below", "state[0-9]*" },
	{ "feedback_ctrs" }, { "energy_uj" }, { "power_uw" }, { "gpu_metrics" },
	{ "*[0-9]_input" }, { "*[0-9]_average" },	/* sensors, wherever a driver puts them */
	{}
};

static const struct pattern cgroup_files[] = {
	{ "*.pressure" }, { "*.stat.local" }, { "io.stat" }, {}
};

static const struct pattern cgroup1_files[] = {
	{ "cpuacct.*" }, { "cpu.stat*" }, { "blkio.*time*" }, {}
};

/* These file systems move no dentry, so the names hold still. */
static int check_name(const struct file *file, const struct pattern *pattern)
{
	/* Beneath an overlay, the file's path is the overlay's, but its inode is the layer's. */
	const struct dentry *dentry = file_dentry(file);

	if (!d_is_reg(dentry))
		return 0;
	for (; pattern->name; pattern++)
		if (glob_match(pattern->name, dentry->d_name.name) &&
		    (!pattern->folder || glob_match(pattern->folder, dentry->d_parent->d_name.name)))
			return -EACCES;
	return 0;
}

int pbox_clock_check_open(const struct file *file)
{
	switch (file_inode(file)->i_sb->s_magic) {
	case PROC_SUPER_MAGIC:
		return check_name(file, proc_files);
	case SYSFS_MAGIC:
		return check_name(file, sysfs_files);
	case CGROUP2_SUPER_MAGIC:
		return check_name(file, cgroup_files);
	case CGROUP_SUPER_MAGIC:
		return check_name(file, cgroup1_files);
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return -EACCES;
	default:
		return 0;
	}
}

/* syslog(), /proc/kmsg and /dev/kmsg. */
PBOX_CHECK(1, int, security_syslog, int, action)
{
	return -EPERM;
}

/* With no event to map, rdpmc stays off. */
#ifdef PBOX_HAS_PERF_OPEN_ATTR
PBOX_CHECK(2, int, security_perf_event_open, struct perf_event_attr *, attr, int, type)
#else
PBOX_CHECK(1, int, security_perf_event_open, int, type)
#endif
{
	return -EACCES;
}

/* A deadline task is woken once a period, which it sets to the nanosecond. */
PBOX_CHECK(4, int, __sched_setscheduler, struct task_struct *, task,
	   const struct sched_attr *, attr, bool, user, bool, pi)
{
	return user && attr->sched_policy == SCHED_DEADLINE ? -EPERM : 0;
}

/* The alarm clocks wake the host from suspend.  This is the answer without CAP_WAKE_ALARM. */
PBOX_CHECK(1, int, alarm_timer_create, struct k_itimer *, timer)
{
	return -EPERM;
}

PBOX_CHECK(3, int, alarm_timer_nsleep, clockid_t, id, int, flags, const struct timespec64 *, time)
{
	return -EPERM;
}

static int check_timerfd(clockid_t id)
{
	return id == CLOCK_REALTIME_ALARM || id == CLOCK_BOOTTIME_ALARM ? -EPERM : 0;
}

PBOX_CHECK(1, long, __x64_sys_timerfd_create, const struct pt_regs *, regs)
{
	return check_timerfd(regs->di);
}

PBOX_CHECK(1, long, __ia32_sys_timerfd_create, const struct pt_regs *, regs)
{
	return check_timerfd(regs->bx);
}

/* POSIX leaves sleeps on a CPU-time clock optional.  The second may have the first inlined. */
PBOX_CHECK(3, int, posix_cpu_nsleep, clockid_t, id, int, flags, const struct timespec64 *, time)
{
	return -EOPNOTSUPP;
}

PBOX_CHECK(3, int, process_cpu_nsleep, clockid_t, id, int, flags, const struct timespec64 *, time)
{
	return -EOPNOTSUPP;
}

static struct pbox_hook hooks[] = {
	PBOX_CHECKED(security_syslog, .after_exec = true),
	PBOX_CHECKED(security_perf_event_open, .after_exec = true),
	PBOX_CHECKED(__sched_setscheduler, .after_exec = true),
	PBOX_CHECKED(alarm_timer_create, .after_exec = true),
	PBOX_CHECKED(alarm_timer_nsleep, .after_exec = true),
	PBOX_CHECKED(__x64_sys_timerfd_create, .after_exec = true),
	PBOX_CHECKED(__ia32_sys_timerfd_create, .after_exec = true),
	PBOX_CHECKED(posix_cpu_nsleep, .after_exec = true),
	PBOX_CHECKED(process_cpu_nsleep, .after_exec = true),
};

int pbox_refuse_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
