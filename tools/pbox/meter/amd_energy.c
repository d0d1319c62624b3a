// SPDX-License-Identifier: GPL-2.0
/*
 * The hwmon driver amd_energy, which widens its counters to 64 bits of microjoules.  Its cores
 * lie within its sockets, and each reading of one would interrupt that core; so they are left.
 */
#include <glob.h>
#include <string.h>

#include "meter/meter.h"
#include "session/alloc.h"

#define SOCKET	"Esocket"

static const struct meter_source amd_energy = { .name = "amd_energy", .read = sysfs_read };

static void add_sockets(struct meters *meters, const char *chip)
{
	__autofree char *pattern = xasprintf("%s/energy*_label", chip);
	__cleanup(globfree) glob_t labels = {};

	glob(pattern, 0, NULL, &labels);
	for (size_t i = 0; i < labels.gl_pathc; i++) {
		const char *path = labels.gl_pathv[i];
		__autofree char *label = sysfs_text(chip, strrchr(path, '/') + 1);

		if (!label || strncmp(label, SOCKET, strlen(SOCKET)) != 0)
			continue;
		meters_add(meters, &(struct meter) {
			.source = &amd_energy,
			.kind = METER_PACKAGE,
			.name = xasprintf("socket-%s", label + strlen(SOCKET)),
			.path = xasprintf("%.*s_input", (int)(strrchr(path, '_') - path), path),
			.unit_uj = 1,
			.repeats = true,
		});
	}
}

int amd_energy_find(struct meters *meters, const char *sys)
{
	__autofree char *pattern = xasprintf("%s/class/hwmon/hwmon*", sys);
	__cleanup(globfree) glob_t chips = {};
	unsigned int before = meters->count;

	glob(pattern, 0, NULL, &chips);
	for (size_t i = 0; i < chips.gl_pathc; i++) {
		__autofree char *name = sysfs_text(chips.gl_pathv[i], "name");

		if (name && !strcmp(name, amd_energy.name))
			add_sockets(meters, chips.gl_pathv[i]);
	}
	return sysfs_keep_readable(meters, before);
}
