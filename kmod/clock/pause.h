/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Pauses
 *
 * A clock's *own* time is the host's less its pauses.  Its origin, its edges and
 * its time namespace never move, so a deadline keeps its value across a pause, and
 * is put on the host's time only when its timer starts.  Such a timer bears the
 * clock's *mark* as its slack.  The expiry of one without the mark is in own time.
 *
 * For a clock that cannot be paused the two times are one, and every lag is 0.
 *
 * Lock order: &pbox_pause.mutex, the CPU hot-plug lock, &pbox_pause.timers_lock, an
 * hrtimer base's lock, &pbox_clock.lock.
 */
#ifndef _PBOX_CLOCK_PAUSE_H
#define _PBOX_CLOCK_PAUSE_H

#include <linux/hrtimer.h>
#include <linux/wait.h>

#include "internal.h"

/**
 * struct pbox_gap - one pause
 * @monotonic: its start, in own time
 * @wall: what the wall clock showed then, by the host's date.  That is a little
 *	later, and a file may have been given any time up to it.
 * @lag: its length and that of all the earlier ones
 */
struct pbox_gap {
	ktime_t monotonic;
	ktime_t wall;
	s64 lag;
};

/**
 * struct pbox_pause - owned by a pausable clock
 * @mutex: held to pause or resume; guards @released and @room
 * @released: the sandbox has ended, and cannot be paused any more
 * @timers_lock: held from putting a deadline on the host's time until its timer is
 *	queued, and while the clock stops or goes on
 * @parks_after: a timer with a later own deadline starts parked; under @timers_lock
 * @mark: a slack, in ns, that no other clock's timers have; fixed
 * @gate: where the tasks wait
 * @gaps: the pauses that are over, and then any present one; changed under @mutex
 *	and the clock's lock, as is @nr_gaps
 * @nr_gaps: how many are over
 * @room: how many fit
 */
struct pbox_pause {
	struct mutex mutex;	/* see above */
	bool released;
	raw_spinlock_t timers_lock;
	ktime_t parks_after;
	unsigned int mark;
	wait_queue_head_t gate;
	struct pbox_gap *gaps;
	unsigned int nr_gaps;
	unsigned int room;
};

/* pause.c */
int pbox_pause_init(void);
int pbox_pause_create(struct pbox_clock *clock);
void pbox_pause_free(struct pbox_clock *clock);

/* lag.c.  These give the host's time less own time, on CLOCK_MONOTONIC or CLOCK_REALTIME. */
s64 pbox_lag_of_own(struct pbox_clock *clock, clockid_t id, ktime_t own);
/* For the host time of something that happened. */
s64 pbox_lag_of_stamp(struct pbox_clock *clock, clockid_t id, ktime_t stamp);
/* For the host's monotonic time at which a wait was to end. */
s64 pbox_lag_of_deadline(struct pbox_clock *clock, ktime_t deadline);
/* For one more pause.  -ENOSPC at the limit. */
int pbox_lag_make_room(struct pbox_clock *clock);
/* Interrupts are off. */
void pbox_lag_begin(struct pbox_clock *clock);
void pbox_lag_end(struct pbox_clock *clock);

/* park.c */
void pbox_park_init(void);
/* The expiry that a timer with the mark has for the deadline @own.  Under the timers' lock. */
ktime_t pbox_park_place(struct pbox_clock *clock, clockid_t id, ktime_t own);
/* The inverse. */
ktime_t pbox_park_own(struct pbox_clock *clock, clockid_t id, ktime_t expiry);
/* A deadline that the kernel has counted from the host's present time, in own time. */
ktime_t pbox_park_counted(struct pbox_clock *clock, clockid_t id, ktime_t deadline);
/* A timer's deadline, in own time. */
ktime_t pbox_park_deadline(struct pbox_clock *clock, const struct hrtimer *timer);
bool pbox_park_is_marked(const struct pbox_clock *clock, const struct hrtimer *timer);
/* These stop the clock with its timers, and let them go on.  They sleep. */
void pbox_park_stop(struct pbox_clock *clock);
void pbox_park_go_on(struct pbox_clock *clock);

/* timer.c: whether a timer with the mark is the clock's, and not the host's by chance. */
bool pbox_timer_belongs(const struct pbox_clock *clock, const struct hrtimer *timer);

#endif /* _PBOX_CLOCK_PAUSE_H */
