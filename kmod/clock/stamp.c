// SPDX-License-Identifier: GPL-2.0
/*
 * The times that the kernel puts on files and System V objects for a sandbox.
 * They are by the host's date, but they move when the sandbox's clock does.  They
 * lag the host's clock and never lead it, so the host's later changes are newer.
 */
#include <linux/ipc_namespace.h>
#include <linux/msg.h>
#include <linux/sem.h>
#include <linux/shm.h>
#include <linux/timekeeping.h>
#include <uapi/linux/shm.h>

#include "../hook.h"
#include "../limits.h"
#include "../sandbox.h"
#include "../shortcut.h"
#include "pause.h"

/* From the check of a function that returns nothing: its work is done, so skip it. */
#define ANSWERED	(-EALREADY)

/* How far behind the clock may be by which the host stamps its own changes. */
#define HOST_LAG	(2 * TICK_NSEC)

/* Of a packed stamp, below its seconds. */
#define NSEC_BITS	30

static ktime_t stamp_now(const struct pbox_clock *clock)
{
	ktime_t stamp = pbox_tick_slot_start(clock) - HOST_LAG, born = clock->files->born;

	/* The first slot begins before the birth, and the stamps just after that are taken. */
	if (stamp >= born - clock->resolution - HOST_LAG)
		stamp = max(stamp, born + PBOX_FILE_TIMES_MAX + 1);
	return stamp;
}

/* Within a long tick, make must still tell the order of changes that the host would. */
static ktime_t next_stamp(struct pbox_clock *clock)
{
	u64 packed = READ_ONCE(clock->stamp);
	long last, next;

	/* The page may be a moment ahead of this, which is what the shortcut gives. */
	if (packed)
		return ktime_set(packed >> NSEC_BITS, packed & (BIT(NSEC_BITS) - 1));
	if (clock->resolution <= TICK_NSEC)
		return stamp_now(clock);

	last = atomic_long_read_acquire(&clock->last_stamp);
	do {
		next = pbox_nudge(last, stamp_now(clock), clock->page->nudge_max);
	} while (!atomic_long_try_cmpxchg(&clock->last_stamp, &last, next));
	return next;
}

/* The host must not find a paused sandbox's files older than they are. */
static ktime_t with_pauses(struct pbox_clock *clock, ktime_t stamp)
{
	return clock->pause ? stamp + pbox_lag_of_own(clock, CLOCK_REALTIME, stamp) : stamp;
}

u64 pbox_stamp_packed(const struct pbox_clock *clock)
{
	ktime_t stamp = stamp_now(clock);

	if (clock->real || clock->resolution > TICK_NSEC || clock->pause || stamp < 0)
		return 0;
	return (u64)stamp / NSEC_PER_SEC << NSEC_BITS | (u64)stamp % NSEC_PER_SEC;
}

/* current_time() is inlined in its busiest callers, and this is what it reads. */
PBOX_CHECK(1, void, ktime_get_coarse_real_ts64, struct timespec64 *, ts)
{
	if (sb->real_clock || !pbox_sandbox_entered(sb, current))
		return 0;
	*ts = ktime_to_timespec64(with_pauses(sb->clock, next_stamp(sb->clock)));
	return ANSWERED;
}

PBOX_SHORTCUT(1, ktime_get_coarse_real_ts64, struct timespec64 *, ts)
{
	const struct pbox_clock *clock = this_cpu_read(pbox_current.clock);
	u64 stamp = likely(clock) ? READ_ONCE(clock->stamp) : 0;

	if (unlikely(!stamp))
		return PBOX_UNSURE;
	ts->tv_nsec = stamp & (BIT(NSEC_BITS) - 1);
	ts->tv_sec = stamp >> NSEC_BITS;
	return ANSWERED;
}

PBOX_SHORTCUT_STUB(ktime_get_coarse_real_ts64, "", "");

/* sysfs and cgroups stamp a file with this when its attributes are first listed. */
PBOX_CHECK(1, void, ktime_get_real_ts64, struct timespec64 *, ts)
{
	*ts = ktime_to_timespec64(with_pauses(sb->clock, next_stamp(sb->clock)));
	return ANSWERED;
}

/* For System V objects and terminals.  PBOX_WRAP() needs an argument, and this has none. */
static time64_t real_seconds(struct pbox_sandbox *sb)
{
	time64_t seconds = with_pauses(sb->clock, stamp_now(sb->clock)) / NSEC_PER_SEC;

	pbox_hook_leave(&sb);
	return seconds;
}

static_assert(__same_type(ktime_get_real_seconds, time64_t (void)));

/* A time of 0 means "never". */
static long seen(struct pbox_clock *clock, long seconds)
{
	ktime_t stamp = seconds * NSEC_PER_SEC;

	stamp -= pbox_lag_of_stamp(clock, CLOCK_REALTIME, stamp);
	return seconds ? max((stamp + clock->wall_offset) / NSEC_PER_SEC, 1LL) : 0;
}

PBOX_WRAP(4, int, msgctl_stat, struct ipc_namespace *, ns, int, id, int, cmd,
	  struct msqid64_ds *, queue)
{
	int ret = pbox_real(msgctl_stat)(ns, id, cmd, queue);

	if (ret >= 0) {
		queue->msg_stime = seen(sb->clock, queue->msg_stime);
		queue->msg_rtime = seen(sb->clock, queue->msg_rtime);
		queue->msg_ctime = seen(sb->clock, queue->msg_ctime);
	}
	return ret;
}

PBOX_WRAP(4, int, semctl_stat, struct ipc_namespace *, ns, int, id, int, cmd,
	  struct semid64_ds *, set)
{
	int ret = pbox_real(semctl_stat)(ns, id, cmd, set);

	if (ret >= 0) {
		set->sem_otime = seen(sb->clock, set->sem_otime);
		set->sem_ctime = seen(sb->clock, set->sem_ctime);
	}
	return ret;
}

PBOX_WRAP(4, int, shmctl_stat, struct ipc_namespace *, ns, int, id, int, cmd,
	  struct shmid64_ds *, segment)
{
	int ret = pbox_real(shmctl_stat)(ns, id, cmd, segment);

	if (ret >= 0) {
		segment->shm_atime = seen(sb->clock, segment->shm_atime);
		segment->shm_dtime = seen(sb->clock, segment->shm_dtime);
		segment->shm_ctime = seen(sb->clock, segment->shm_ctime);
	}
	return ret;
}

static struct pbox_hook hooks[] = {
	PBOX_SHORTENED(ktime_get_coarse_real_ts64),
	PBOX_CHECKED(ktime_get_real_ts64, .coarse = true),
	{ .name = "ktime_get_real_seconds", .wrapper = real_seconds, .coarse = true },
	PBOX_WRAPPED(msgctl_stat, .coarse = true),
	PBOX_WRAPPED(semctl_stat, .coarse = true),
	PBOX_WRAPPED(shmctl_stat, .coarse = true),
};

int pbox_stamp_init(void)
{
	return pbox_hooks_add(hooks, ARRAY_SIZE(hooks));
}
