// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <sys/param.h>

#include "evidence/evidence.h"
#include "meter/series.h"
#include "session/alloc.h"

uint64_t series_interval(const struct series *series)
{
	return SERIES_INTERVAL << series->halvings;
}

void series_reach(struct series *series, uint64_t end)
{
	for (; end > SERIES_SLOTS * series_interval(series); series->halvings++) {
		for (size_t i = 0; i < SERIES_SLOTS; i++) {
			struct series_slot slot = series->slots[i];

			series->slots[i] = (struct series_slot){};
			series->slots[i / 2].uj += slot.uj;
			series->slots[i / 2].covered += slot.covered;
		}
	}
}

void series_add(struct series *series, uint64_t from, uint64_t to, uint64_t uj)
{
	uint64_t interval;

	series_reach(series, to);
	interval = series_interval(series);
	for (uint64_t at = from, part; at < to; at += part) {
		struct series_slot *slot = &series->slots[at / interval];

		part = MIN(to - at, interval - at % interval);
		slot->uj += (double)uj * (double)part / (double)(to - from);
		slot->covered += part;
	}
}

json_t *series_to_json(const struct series *series, uint64_t end)
{
	uint64_t interval = series_interval(series), count = howmany(end, interval);
	json_t *powers = must(json_array());

	/* Over a short last slot, the moment of a counter's update would decide the figure. */
	if (count > 1 && end % interval && end % interval < SERIES_INTERVAL / 2)
		count--;
	for (size_t i = 0; i < count && i < SERIES_SLOTS; i++) {
		const struct series_slot *slot = &series->slots[i];
		json_int_t uw = slot->covered ?
				llround(slot->uj * NSEC_PER_SEC / (double)slot->covered) : 0;

		xjson_append(powers, uw ? json_integer(uw) : evidence_unavailable("no reading"));
	}
	return powers;
}
