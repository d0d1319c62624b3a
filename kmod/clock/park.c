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
/* Timers moved and expiries passed with interrupts off.  A sandbox may have millions. */
#define BATCH		128

/* The kernel does not export these. */
static struct hrtimer_cpu_base __percpu *timer_bases __ro_after_init;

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

	lockdep_assert_held(&clock->pause->timers_lock);
	if (own > LAST_EXPIRY - lag)
		return KTIME_MAX;
	return own + (monotonic > clock->pause->parks_after ? PARKED : lag);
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

static struct timerqueue_node *first_from(const struct timerqueue_head *queue, ktime_t expiry)
{
	struct rb_node *link = queue->rb_root.rb_root.rb_node;
	struct timerqueue_node *node, *first = NULL;

	while (link) {
		node = rb_entry(link, struct timerqueue_node, node);
		if (node->expires >= expiry)
			first = node;
		link = first == node ? link->rb_left : link->rb_right;
	}
	return first;
}

/*
 * Goes on from the expiry *@from, and sets that to KTIME_MAX at the end.  Returns
 * whether any timer moved.  One that is due is left to fire.
 *
 * The timers of others that share one expiry are passed in one batch, since no place
 * among them can be found again.  The kernel also runs them in one interrupt.
 */
static bool move_batch(struct pbox_clock *clock, struct hrtimer_clock_base *base, bool park,
		       ktime_t *from)
{
	ktime_t now = base->get_time(), end = park ? PARKED : KTIME_MAX;
	struct timerqueue_node *node, *next;
	unsigned int moved = 0, passed = 0;

	for (node = first_from(&base->active, *from); node && node->expires < end; node = next) {
		struct hrtimer *timer = container_of(node, struct hrtimer, node);
		ktime_t expiry = hrtimer_get_softexpires(timer);

		passed += node->expires != *from;
		*from = node->expires;
		if (moved + passed > BATCH)
			return moved;

		next = timerqueue_iterate_next(node);
		if (!pbox_park_is_marked(clock, timer) || is_parked(expiry) == park ||
		    expiry <= now || !pbox_timer_belongs(clock, timer))
			continue;

		expiry = pbox_park_own(clock, base->clockid, expiry);
		expiry = park ? expiry + PARKED : pbox_park_place(clock, base->clockid, expiry);
		timerqueue_del(&base->active, node);
		hrtimer_set_expires_range_ns(timer, expiry, clock->pause->mark);
		timerqueue_add(&base->active, node);
		moved++;
	}
	*from = KTIME_MAX;
	return moved;
}

static void move_queue(struct pbox_clock *clock, int cpu, int index, bool park)
{
	struct hrtimer_cpu_base *cpu_base = per_cpu_ptr(timer_bases, cpu);
	ktime_t from = park ? 0 : PARKED;
	bool moved;

	while (from != KTIME_MAX) {
		/* Until the kick, that CPU may sleep past all its timers, the host's too. */
		preempt_disable();
		raw_spin_lock_irq(&clock->pause->timers_lock);
		raw_spin_lock(&cpu_base->lock);
		moved = move_batch(clock, &cpu_base->clock_base[index], park, &from);
		raw_spin_unlock(&cpu_base->lock);
		raw_spin_unlock_irq(&clock->pause->timers_lock);
		if (moved && !park)
			smp_call_function_single(cpu, pbox_tick_kick, NULL, true);
		preempt_enable();
		cond_resched();
	}
}

static void move_timers(struct pbox_clock *clock, bool park)
{
	int cpu, i;

	cpus_read_lock();
	for_each_online_cpu(cpu)
		for (i = 0; i < HRTIMER_MAX_CLOCK_BASES; i++)
			move_queue(clock, cpu, i, park);
	cpus_read_unlock();
}

/* The clock runs whenever a timer can fire, so none fires before the clock says so. */
void pbox_park_stop(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;

	raw_spin_lock_irq(&pause->timers_lock);
	pause->parks_after = pbox_tick_now(clock, CLOCK_MONOTONIC);
	raw_spin_unlock_irq(&pause->timers_lock);

	move_timers(clock, true);

	raw_spin_lock_irq(&pause->timers_lock);
	pbox_lag_begin(clock);
	raw_spin_unlock_irq(&pause->timers_lock);
	on_each_cpu(pbox_tick_kick, NULL, true);
}

void pbox_park_go_on(struct pbox_clock *clock)
{
	struct pbox_pause *pause = clock->pause;

	raw_spin_lock_irq(&pause->timers_lock);
	pbox_lag_end(clock);
	pause->parks_after = KTIME_MAX;
	raw_spin_unlock_irq(&pause->timers_lock);
	on_each_cpu(pbox_tick_kick, NULL, true);

	move_timers(clock, false);
}

void pbox_park_init(void)
{
	int cpu = get_cpu();
	struct hrtimer timer;

	hrtimer_init_on_stack(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	timer_bases = (void __percpu __force *)((unsigned long)timer.base->cpu_base -
						per_cpu_offset(cpu));
	destroy_hrtimer_on_stack(&timer);
	put_cpu();
}
