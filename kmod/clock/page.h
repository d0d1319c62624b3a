/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the module shares with the vDSO, which is built without the kernel's
 * headers.  A process has three pages in a row: its last reading, which is its
 * own to write; its sandbox's tick page; and the vDSO's text.
 */
#ifndef _PBOX_CLOCK_PAGE_H
#define _PBOX_CLOCK_PAGE_H

/* Clock ids, up to CLOCK_TAI. */
#define PBOX_CLOCK_IDS	12

/**
 * struct pbox_tick_page - a sandbox's clock, as its tasks see it
 * @elapsed: the current tick times the resolution, in ns
 * @nudge_max: how far past @elapsed a nudged reading may be
 * @served: a bit for each clock id that reads @elapsed plus its offset
 * @nudged: a bit for each of those whose readings are kept apart
 * @offset: by clock id, in ns
 *
 * It tells nothing that the clocks themselves do not.
 */
struct pbox_tick_page {
	long elapsed;
	long nudge_max;
	unsigned long served;
	unsigned long nudged;
	long offset[PBOX_CLOCK_IDS];
};

/*
 * The reading that follows @last: 1 ns later, so that no rate is divided by
 * zero.  Load @last before @elapsed, or time could run backwards.  Whatever a
 * process has done to @last, the result lies within the tick.
 */
static inline long pbox_nudge(long last, long elapsed, long nudge_max)
{
	if (last < elapsed)
		return elapsed;
	return last < elapsed + nudge_max ? last + 1 : elapsed + nudge_max;
}

#endif /* _PBOX_CLOCK_PAGE_H */
