// SPDX-License-Identifier: GPL-2.0
/* Turning the readings of a counter that wraps, is reset or fails into energy. */
#include "meter/meter.h"
#include "session/alloc.h"

/* A counter is brought up to date only now and then, so a step may cover so much more time. */
#define STALE_SECONDS	1

/* No such device draws more than these watts.  That tells a wrap from a reset. */
static const struct {
	const char *name;
	double watts_max;
} kinds[METER_KINDS] = {
	[METER_PACKAGE] = { "package", 2000 },
	[METER_CORE] = { "core", 2000 },
	[METER_UNCORE] = { "uncore", 2000 },
	[METER_DRAM] = { "dram", 1000 },
	[METER_PLATFORM] = { "platform", 10000 },
	[METER_GPU] = { "gpu", 3000 },
};

const char *meter_kind_name(enum meter_kind kind)
{
	return kinds[kind].name;
}

void meter_free(struct meter *meter)
{
	free(meter->name);
	free(meter->path);
	free(meter->trouble);
	json_decref(meter->card);
	*meter = (struct meter){};
}

bool meters_add(struct meters *meters, struct meter *meter)
{
	if (meters->count == METERS_MAX) {
		meter_free(meter);
		return false;
	}
	meters->all = xgrow(meters->all, meters->count, sizeof(*meters->all));
	meters->all[meters->count++] = *meter;
	*meter = (struct meter){};
	return true;
}

void meters_free(struct meters *meters)
{
	for (unsigned int i = 0; i < meters->count; i++)
		meter_free(&meters->all[i]);
	free(meters->all);
	free(meters->no_cpu);
	*meters = (struct meters){};
}

static void set_trouble(struct meter *meter, const char *trouble)
{
	free(meter->trouble);
	meter->trouble = xstrdup(trouble);
}

/* Returns why the energy since the last good reading is not known, or NULL. */
static const char *step_to(const struct meter *meter, uint64_t raw, uint64_t time, double *uj)
{
	double seconds = (double)(time - meter->time) / NSEC_PER_SEC + STALE_SECONDS;
	double most_uj = kinds[meter->kind].watts_max * seconds * 1e6;
	bool narrow = meter->range && meter->raw <= meter->range;
	uint64_t steps = raw - meter->raw;

	if (narrow && raw < meter->raw)
		steps += meter->range;
	*uj = (double)steps * meter->unit_uj;
	if (*uj > most_uj)
		return raw < meter->raw ? "its counter was reset" : "its counter leapt ahead";
	if (narrow && *uj + (double)meter->range * meter->unit_uj <= most_uj)
		return "its counter went unread for so long that it may have wrapped unseen";
	return NULL;
}

bool meter_read(struct meter *meter, uint64_t time, unsigned int tasks)
{
	struct meter_mark *now = &meter->now;
	bool first = !meter->time;
	struct pb_error err;
	const char *gap;
	uint64_t raw;
	double uj;

	now->read = !meter->source->read(meter, &raw, &err);
	if (!now->read) {
		set_trouble(meter, err.text);
		return false;
	}
	gap = first ? NULL : step_to(meter, raw, time, &uj);
	meter->raw = raw;
	meter->time = time;
	if (gap) {
		set_trouble(meter, gap);
		now->gaps++;
	}
	if (first || gap)
		return false;
	now->share_uj += tasks ? uj / tasks : 0;
	uj += meter->carry_uj;
	now->uj += (uint64_t)uj;
	meter->carry_uj = uj - (double)(uint64_t)uj;
	return true;
}

const char *meter_lacks(const struct meter *meter, const struct meter_mark *from,
			const struct meter_mark *to)
{
	if (!from->read || !to->read || from->gaps != to->gaps)
		return meter->trouble ?: "it was not read";
	/* Nothing runs on no energy. */
	return from->uj == to->uj ? "its counter did not move" : NULL;
}
