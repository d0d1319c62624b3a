/* SPDX-License-Identifier: GPL-2.0 */
/* Power over time, in bounded space: when the slots are full, each two become one. */
#ifndef PBOX_METER_SERIES_H
#define PBOX_METER_SERIES_H

#include <jansson.h>
#include <stdint.h>

#define SERIES_SLOTS	512
/* Of a slot at first, and between readings.  In ns, as is every time here. */
#define SERIES_INTERVAL	500000000ULL

struct series_slot {
	double uj;
	uint64_t covered;	/* the time that @uj accounts for */
};

/* Time counts from its start.  Zeroed, it is empty. */
struct series {
	unsigned int halvings;
	struct series_slot slots[SERIES_SLOTS];
};

uint64_t series_interval(const struct series *series);
/* Makes room for the time until @end. */
void series_reach(struct series *series, uint64_t end);
/* Spreads @uj evenly over the time between. */
void series_add(struct series *series, uint64_t from, uint64_t to, uint64_t uj);
/* The mean microwatts of each slot until @end. */
json_t *series_to_json(const struct series *series, uint64_t end);

#endif /* PBOX_METER_SERIES_H */
