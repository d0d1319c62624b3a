// SPDX-License-Identifier: GPL-2.0
/*
 * Timers stand still by being parked: moved far into the future, within their
 * queues.  Their owners notice nothing, and may cancel or free them meanwhile.  So
 * there is no list of them here.  They are found in the queues, by their mark.
 */
#include <linux/cpu.h>
#include <linux/percpu.h>
#include <linux/smp.h>

#include "../../uapi/pbox.h"
#include "pause.h"

/* A parked timer's expiry is its own deadline plus this, which is 146 years. */
#define PARKED		BIT_ULL(62)
/* Later expiries mean "never", so that none is taken for a parked one, even with its slack. */
#define LAST_EXPIRY	((s64)PARKED - 8 * (s64)PBOX_RESOLUTION_MAX_NS)

/* The kernel does not export these. */
static DEFINE_PER_CPU(struct hrtimer_cpu_base *, timer_bases);

static bool is_parked(ktime_t expiry)
{
	return expiry >= (s64)PARKED;
}

static ktime_t to_monotonic(clockid_t id, ktime_t time)
{
	return time - pbox_tick_on_clock(0, id);
}

ktime_t pbox_park_place(struct pbox_clock *clock, clockid_t id, ktime_t own)
{
	ktime_t monotonic = to_monotonic(id, own);
	s64 lag = pbox_lag_of_own(clock, CLOCK_MONOTONIC, monotonic);

	if (own > LAST_EXPIRY - lag)
		return KTIME_MAX;
	return own + (monotonic > READ_ONCE(clock->stopped) ? PARKED : lag);
}

ktime_t pbox_park_counted(struct pbox_clock *clock, clockid_t id, ktime_t deadline)
{
	if (!clock->pause || deadline == KTIME_MAX)
		return deadline;
	return deadline - pbox_lag_of_deadline(clock, to_monotonic(id, deadline));
}

ktime_t pbox_park_own(struct pbox_clock *clock, clockid_t id, ktime_t expiry)
{
	if (clock->pause && is_parked(expiry) && expiry != KTIME_MAX)
		return expiry - PARKED;
	return pbox_park_counted(clock, id, expiry);
}

bool pbox_park_is_marked(const struct pbox_clock *clock, const struct hrtimer *timer)
{
	return hrtimer_get_expires(timer) - hrtimer_get_softexpires(timer) == clock->pause->mark;
}

ktime_t pbox_park_deadline(struct pbox_clock *clock, const struct hrtimer *timer)
{
	unsigned long flags;
	ktime_t expiry;

	if (!clock->pause)
		return hrtimer_get_softexpires(timer);

	raw_spin_lock_irqsave(&clock->pause->timers_lock, flags);
	expiry = hrtimer_get_softexpires(timer);
	if (pbox_park_is_marked(clock, timer))
		expiry = pbox_park_own(clock, READ_ONCE(timer->base)->clockid, expiry);
	raw_spin_unlock_irqrestore(&clock->pause->timers_lock, flags);
	return expiry;
}

/* A timer that has moved may be met again, and then stays.  One that is due is left to fire. */
static void move_queue(struct pbox_clock *clock, struct hrtimer_clock_base *base, bool park)
{
	struct timerqueue_node *node, *next;
	ktime_t now = base->get_time();

	for (node = timerqueue_getnext(&base->active); node; node = next) {
		struct hrtimer *timer = container_of(node, struct hrtimer, node);
		ktime_t expiry = hrtimer_get_softexpires(timer);

		next = timerqueue_iterate_next(node);
		if (!pbox_park_is_marked(clock, timer) || is_parked(expiry) == park ||
		    expiry <= now || !pbox_timer_belongs(clock, timer))
			continue;

		expiry = pbox_park_own(clock, base->clockid, expiry);
		expiry = park ? expiry + PARKED : pbox_park_place(clock, base->clockid, expiry);
		timerqueue_del(&base->active, node);
		hrtimer_set_expires_range_ns(timer, expiry, clock->pause->mark);
		timerqueue_add(&base->active, node);
	}
}

static void move_timers(struct pbox_clock *clock, bool park)
{
	int cpu, i;

	for_each_online_cpu(cpu) {
		struct hrtimer_cpu_base *cpu_base = per_cpu(timer_bases, cpu);

		raw_spin_lock(&cpu_base->lock);
		for (i = 0; i < HRTIMER_MAX_CLOCK_BASES; i++)
			move_queue(clock, &cpu_base->clock_base[i], park);
		raw_spin_unlock(&cpu_base->lock);
	}
}

static void find_timer_base(void *unused)
{
	struct hrtimer timer;

	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	this_cpu_write(timer_bases, timer.base->cpu_base);
	destroy_hrtimer_on_stack(&timer);
}

void pbox_park_all(struct pbox_clock *clock, bool stop)
{
	cpus_read_lock();
	on_each_cpu(find_timer_base, NULL, true);

	/* The clock runs whenever a timer can fire, so none fires before the clock says so. */
	raw_spin_lock_irq(&clock->pause->timers_lock);
	if (stop) {
		move_timers(clock, true);
		pbox_lag_begin(clock);
	} else {
		pbox_lag_end(clock);
		move_timers(clock, false);
	}
	raw_spin_unlock_irq(&clock->pause->timers_lock);

	on_each_cpu(pbox_tick_kick, NULL, true);
	cpus_read_unlock();
}
