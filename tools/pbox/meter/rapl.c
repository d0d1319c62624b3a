// SPDX-License-Identifier: GPL-2.0
/* RAPL, through powercap.  A zone is TYPE:N, and one within it TYPE:N:M. */
#include <glob.h>
#include <string.h>

#include "meter/meter.h"
#include "session/alloc.h"
#include "session/fs.h"

static const struct meter_source rapl = { .name = "rapl", .read = sysfs_read };

static const struct {
	const char *prefix;
	enum meter_kind kind;
} domains[] = {
	{ "package-", METER_PACKAGE }, { "core", METER_CORE }, { "uncore", METER_UNCORE },
	{ "dram", METER_DRAM }, { "psys", METER_PLATFORM },
};

/* Every package has a "dram", so one within another zone is named PARENT/NAME. */
static char *full_name(const char *zone, const char *name)
{
	const char *colon = strrchr(zone, ':');
	__autofree char *above = NULL, *parent = NULL;

	if (strchr(strrchr(zone, '/'), ':') == colon)
		return xstrdup(name);
	above = must(strndup(zone, colon - zone));
	parent = sysfs_text(above, "name");
	return path_join(parent ?: strrchr(above, '/') + 1, name);
}

static bool is_listed(const struct meters *meters, const char *name)
{
	for (unsigned int i = 0; i < meters->count; i++) {
		if (!strcmp(meters->all[i].name, name))
			return true;
	}
	return false;
}

static void add_zone(struct meters *meters, const char *zone)
{
	__autofree char *name = sysfs_text(zone, "name");
	__autofree char *range = path_join(zone, "max_energy_range_uj");
	__cleanup(meter_free) struct meter meter = { .source = &rapl, .unit_uj = 1 };

	for (size_t i = 0; name && !meter.name && i < ARRAY_SIZE(domains); i++) {
		if (!strncmp(name, domains[i].prefix, strlen(domains[i].prefix))) {
			meter.kind = domains[i].kind;
			meter.name = full_name(zone, name);
		}
	}
	if (!meter.name || is_listed(meters, meter.name))
		return;
	/* A wrap then counts as a reset. */
	if (sysfs_number(range, &meter.range))
		meter.range = 0;
	meter.path = path_join(zone, "energy_uj");
	meters_add(meters, &meter);
}

int rapl_find(struct meters *meters, const char *sys)
{
	/* The second shows the first's counters again, by another road. */
	static const char *const types[] = { "intel-rapl", "intel-rapl-mmio" };
	unsigned int before = meters->count;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		__autofree char *pattern = xasprintf("%s/class/powercap/%s:*", sys, types[i]);
		__cleanup(globfree) glob_t zones = {};

		glob(pattern, 0, NULL, &zones);
		for (size_t j = 0; j < zones.gl_pathc; j++)
			add_zone(meters, zones.gl_pathv[j]);
	}
	return sysfs_keep_readable(meters, before);
}
