// SPDX-License-Identifier: GPL-2.0
/*
 * File times.  Files keep the host's times, their "stamps", so a share makes
 * sense on the host.  A sandbox sees them through a map that keeps their order
 * and puts none of the past in its future:
 *
 * - Stamps from after its birth move by the wall offset.
 * - Older stamps stay as they are, since caches are keyed by them.
 * - If the clock was set back, the older stamps that would lie in the future are
 *   squeezed into the last moments before the start.
 * - If it was set forward, it skipped times that no stamp maps to.  When a program
 *   sets one, it is remembered, and the file gets a stamp a few ns after the
 *   birth.  The host gives out no such stamps: its next is a jiffy later.
 *
 * With no offset the map changes nothing.
 */
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/math64.h>
#include <linux/slab.h>
#include <linux/stat.h>

#include "../hook.h"
#include "../limits.h"
#include "../sandbox.h"
#include "internal.h"

/* The most that the squeezed stamps take up, and the least that 1970 must leave them. */
#define SQUEEZE_MAX	(60 * NSEC_PER_SEC)
#define SQUEEZE_MIN	NSEC_PER_SEC

static_assert(PBOX_FILE_TIMES_MAX < NSEC_PER_SEC / HZ / 2);

/* Owned by its &struct pbox_file_times, and fixed once it is there. */
struct remembered_time {
	struct rb_node node;
	s64 time;
	unsigned int distance;
};

/* Stamps from @low to the birth are seen as the times from @low to @high. */
struct squeeze {
	s64 low;
	s64 high;
};

static struct squeeze squeeze_of(const struct pbox_clock *clock)
{
	s64 high = clock->files.born + clock->wall_offset;

	return (struct squeeze){ high - min3(-clock->wall_offset, high, (s64)SQUEEZE_MAX), high };
}

/* @value * @to / @from, for @value <= @from, so that the quotient fits. */
static s64 scale(s64 value, s64 to, s64 from)
{
	return mul_u64_u64_div_u64(value, to, from);
}

/* Times reach further than ns in an s64 do. */
static void add_ns(struct timespec64 *ts, s64 ns)
{
	if (ts->tv_sec < TIME64_MAX / 2)
		*ts = timespec64_add(*ts, ns_to_timespec64(ns));
}

static void stamp_to_time(struct pbox_clock *clock, struct timespec64 *ts)
{
	struct pbox_file_times *files = &clock->files;
	s64 stamp = timespec64_to_ns(ts);

	if (stamp > files->born) {
		const struct remembered_time *known = NULL;

		if (stamp - files->born <= PBOX_FILE_TIMES_MAX)
			known = xa_load(&files->by_stamp, stamp - files->born);
		if (known)
			*ts = ns_to_timespec64(known->time);
		else
			add_ns(ts, clock->wall_offset);
	} else if (clock->wall_offset < 0) {
		struct squeeze s = squeeze_of(clock);

		if (stamp > s.low)
			*ts = ns_to_timespec64(s.high - scale(files->born - stamp, s.high - s.low,
							      files->born - s.low));
	}
}

static int compare_time(const void *time, const struct rb_node *node)
{
	s64 a = *(const s64 *)time, b = rb_entry(node, struct remembered_time, node)->time;

	return (a > b) - (a < b);
}

static bool is_earlier(struct rb_node *a, const struct rb_node *b)
{
	return compare_time(&rb_entry(a, struct remembered_time, node)->time, b) < 0;
}

/* The stamp that stands for @time; past the limit, the birth itself. */
static s64 remember(struct pbox_file_times *files, s64 time)
{
	struct remembered_time *known;
	struct rb_node *node;

	lockdep_assert_held(&files->lock);
	node = rb_find(&time, &files->by_time, compare_time);
	if (node)
		return files->born + rb_entry(node, struct remembered_time, node)->distance;
	if (files->count == PBOX_FILE_TIMES_MAX)
		return files->born;

	known = kmalloc(sizeof(*known), GFP_KERNEL_ACCOUNT);
	if (!known)
		return -ENOMEM;
	known->time = time;
	known->distance = files->count + 1;
	if (xa_insert(&files->by_stamp, known->distance, known, GFP_KERNEL_ACCOUNT)) {
		kfree(known);
		return -ENOMEM;
	}
	rb_add(&known->node, &files->by_time, is_earlier);
	files->count++;
	return files->born + known->distance;
}

/* The inverse: the stamp that reads back as *@ts. */
static int time_to_stamp(struct pbox_clock *clock, struct timespec64 *ts)
{
	struct pbox_file_times *files = &clock->files;
	s64 time, stamp;

	/* UTIME_NOW, UTIME_OMIT, and what the kernel will refuse. */
	if (ts->tv_nsec < 0 || ts->tv_nsec >= NSEC_PER_SEC)
		return 0;
	time = timespec64_to_ns(ts);

	if (clock->wall_offset < 0) {
		struct squeeze s = squeeze_of(clock);

		if (time > s.high) {
			add_ns(ts, -clock->wall_offset);
		} else if (time > s.low) {
			/* The division rounds down; this is the latest stamp that gives @time. */
			stamp = files->born - scale(s.high - time, files->born - s.low,
						    s.high - s.low);
			if (s.high - scale(files->born - stamp, s.high - s.low,
					   files->born - s.low) != time)
				stamp--;
			*ts = ns_to_timespec64(stamp);
		}
	} else if (time > files->born + PBOX_FILE_TIMES_MAX + clock->wall_offset) {
		add_ns(ts, -clock->wall_offset);
	} else if (time > files->born) {
		mutex_lock(&files->lock);
		stamp = remember(files, time);
		mutex_unlock(&files->lock);
		if (stamp < 0)
			return stamp;
		*ts = ns_to_timespec64(stamp);
	}
	return 0;
}

static struct kstat *seen_by(struct pbox_sandbox *sb, struct kstat *stat)
{
	stamp_to_time(sb->clock, &stat->atime);
	stamp_to_time(sb->clock, &stat->mtime);
	stamp_to_time(sb->clock, &stat->ctime);
	stamp_to_time(sb->clock, &stat->btime);
	return stat;
}

#define IF_OFFSET(n, fn, ...)								\
	PBOX_CHECK(n, int, fn, __VA_ARGS__)						\
	{										\
		return sb->clock->wall_offset ? PBOX_DIVERT : 0;			\
	}

/* Times are mapped on their way out only: overlayfs copies them up as they are. */
#define COPY_STAT(fn)									\
	IF_OFFSET(2, fn, struct kstat *, stat, void __user *, to)			\
	PBOX_WRAP(2, int, fn, struct kstat *, stat, void __user *, to)			\
	{										\
		return pbox_real(fn)(seen_by(sb, stat), to);				\
	}

COPY_STAT(cp_new_stat)
COPY_STAT(cp_statx)
COPY_STAT(cp_compat_stat)
COPY_STAT(cp_old_stat)

IF_OFFSET(2, cp_stat64, void __user *, to, struct kstat *, stat)
PBOX_WRAP(2, int, cp_stat64, void __user *, to, struct kstat *, stat)
{
	return pbox_real(cp_stat64)(to, seen_by(sb, stat));
}

IF_OFFSET(2, vfs_utimes, const struct path *, path, struct timespec64 *, times)
PBOX_WRAP(2, int, vfs_utimes, const struct path *, path, struct timespec64 *, times)
{
	struct timespec64 stamps[2];

	if (!times)
		return pbox_real(vfs_utimes)(path, NULL);
	memcpy(stamps, times, sizeof(stamps));
	return time_to_stamp(sb->clock, &stamps[0]) ?: time_to_stamp(sb->clock, &stamps[1]) ?:
	       pbox_real(vfs_utimes)(path, stamps);
}

void pbox_file_times_start(struct pbox_file_times *files)
{
	struct timespec64 now;

	ktime_get_coarse_real_ts64(&now);
	files->born = timespec64_to_ns(&now);
	mutex_init(&files->lock);
	files->by_time = RB_ROOT;
	xa_init_flags(&files->by_stamp, XA_FLAGS_ACCOUNT);
}

s64 pbox_file_times_fit(const struct pbox_file_times *files, s64 offset)
{
	return max(offset, SQUEEZE_MIN - files->born);
}

void pbox_file_times_free(struct pbox_file_times *files)
{
	struct remembered_time *known;
	unsigned long distance;

	xa_for_each(&files->by_stamp, distance, known)
		kfree(known);
	xa_destroy(&files->by_stamp);
	mutex_destroy(&files->lock);
}

static struct pbox_hook hooks[] = {
	PBOX_FILTERED(cp_new_stat, .after_exec = true),
	PBOX_FILTERED(cp_statx, .after_exec = true),
	PBOX_FILTERED(cp_compat_stat, .after_exec = true),
	PBOX_FILTERED(cp_old_stat, .after_exec = true),
	PBOX_FILTERED(cp_stat64, .after_exec = true),
	PBOX_FILTERED(vfs_utimes, .after_exec = true),
};

int pbox_file_times_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
