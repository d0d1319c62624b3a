// SPDX-License-Identifier: GPL-2.0
/*
 * The map between the host's time and a pausable clock's own, which is the host's
 * less the pauses so far.  The past is kept, since files, packets, processes and
 * timers that have fired all bear the host's times.  The map keeps their order,
 * and whatever happened during a pause is seen at its start.
 */
#include <linux/slab.h>

#include "../limits.h"
#include "pause.h"

#define FIRST_ROOM	16

/* The lag that the first @count pauses left. */
static s64 lag_after(const struct pbox_pause *pause, unsigned int count)
{
	return count ? pause->gaps[count - 1].lag : 0;
}

static ktime_t start_of(const struct pbox_gap *gap, clockid_t id)
{
	return id == CLOCK_REALTIME ? gap->wall : gap->monotonic;
}

/* How many of the pauses that are over began before @time: the host's if @on_host, or its own. */
static unsigned int count_before(const struct pbox_pause *pause, clockid_t id, ktime_t time,
				 bool on_host)
{
	unsigned int low = 0, high = pause->nr_gaps;

	while (low < high) {
		unsigned int i = low + (high - low) / 2;

		if (start_of(&pause->gaps[i], id) + (on_host ? lag_after(pause, i) : 0) < time)
			low = i + 1;
		else
			high = i;
	}
	return low;
}

s64 pbox_lag_of_own(struct pbox_clock *clock, clockid_t id, ktime_t own)
{
	const struct pbox_pause *pause = clock->pause;
	unsigned long flags;
	s64 lag;

	if (!pause)
		return 0;
	raw_spin_lock_irqsave(&clock->lock, flags);
	lag = lag_after(pause, count_before(pause, id, own, false));
	raw_spin_unlock_irqrestore(&clock->lock, flags);
	return lag;
}

s64 pbox_lag_of_stamp(struct pbox_clock *clock, clockid_t id, ktime_t stamp)
{
	const struct pbox_pause *pause = clock->pause;
	unsigned long flags;
	unsigned int count;
	ktime_t start;
	s64 lag = 0;

	if (!pause)
		return 0;
	raw_spin_lock_irqsave(&clock->lock, flags);
	count = count_before(pause, id, stamp, true);
	if (count)
		lag = min(lag_after(pause, count), stamp - start_of(&pause->gaps[count - 1], id));
	if (pbox_clock_paused(clock)) {
		start = start_of(&pause->gaps[pause->nr_gaps], id);
		if (stamp - lag > start)
			lag = min(ktime_get() - clock->stopped, stamp - start);
	}
	raw_spin_unlock_irqrestore(&clock->lock, flags);
	return lag;
}

/* No timer is set to expire during a pause, so a deadline that lies in one was made before it. */
s64 pbox_lag_of_deadline(struct pbox_clock *clock, ktime_t deadline)
{
	const struct pbox_pause *pause = clock->pause;
	unsigned long flags;
	unsigned int count;
	s64 lag;

	if (!pause)
		return 0;
	raw_spin_lock_irqsave(&clock->lock, flags);
	count = count_before(pause, CLOCK_MONOTONIC, deadline, true);
	if (count && deadline - lag_after(pause, count) <= pause->gaps[count - 1].monotonic)
		count--;
	lag = lag_after(pause, count);
	raw_spin_unlock_irqrestore(&clock->lock, flags);
	return lag;
}

int pbox_lag_make_room(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;
	unsigned int room = max_t(unsigned int, 2 * pause->room, FIRST_ROOM);
	struct pbox_gap *gaps;

	lockdep_assert_held(&pause->mutex);
	if (pause->nr_gaps == PBOX_PAUSES_MAX)
		return -ENOSPC;
	if (pause->nr_gaps < pause->room)
		return 0;

	gaps = kvmalloc_array(room, sizeof(*gaps), GFP_KERNEL_ACCOUNT);
	if (!gaps)
		return -ENOMEM;
	if (pause->gaps)
		memcpy(gaps, pause->gaps, pause->nr_gaps * sizeof(*gaps));
	raw_spin_lock_irq(&clock->lock);
	swap(gaps, pause->gaps);
	raw_spin_unlock_irq(&clock->lock);
	pause->room = room;
	kvfree(gaps);
	return 0;
}

void pbox_lag_begin(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;
	struct pbox_gap *gap = &pause->gaps[pause->nr_gaps];

	raw_spin_lock(&clock->lock);
	gap->monotonic = ktime_get() - clock->lag;
	WRITE_ONCE(clock->stopped, gap->monotonic);
	pbox_tick_refresh(clock);
	gap->wall = clock->page->elapsed + clock->page->offset[CLOCK_REALTIME] - clock->wall_offset;
	/* They must stay sorted, though the host has set its clock back. */
	if (pause->nr_gaps)
		gap->wall = max(gap->wall, gap[-1].wall);
	raw_spin_unlock(&clock->lock);
}

void pbox_lag_end(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;

	raw_spin_lock(&clock->lock);
	clock->lag = ktime_get() - clock->stopped;
	pause->gaps[pause->nr_gaps++].lag = clock->lag;
	WRITE_ONCE(clock->stopped, KTIME_MAX);
	pbox_tick_refresh(clock);
	raw_spin_unlock(&clock->lock);
}
