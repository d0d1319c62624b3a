// SPDX-License-Identifier: GPL-2.0
/* Where the sensors are.  Nothing is counted up to: CPUs and channels have gaps. */
#include <glob.h>
#include <string.h>
#include <sys/param.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "telemetry/conditions_sensors.h"

#define TEXT_MAX	4096
/* Far above any reading, and low enough that sums and products stay exact. */
#define NUMBER_MAX	(1LL << 40)
#define ABSOLUTE_ZERO	(-273150)

int sensor_number(const char *path, int64_t *number)
{
	char *text __autofree = read_file(AT_FDCWD, path, TEXT_MAX);
	char *end;

	if (!text)
		return errno ? -errno : -EIO;
	*number = strtoll(text, &end, 10);
	if (end == text || (*end && *end != '\n'))
		return -EBADMSG;
	return *number > NUMBER_MAX || *number < -NUMBER_MAX ? -ERANGE : 0;
}

/* The first line of the file that is called @stem and then @suffix; or NULL. */
static char *read_line(const char *stem, const char *suffix)
{
	char *path __autofree = xasprintf("%s%s", stem, suffix);
	char *text = read_file(AT_FDCWD, path, TEXT_MAX);

	if (text)
		*strchrnul(text, '\n') = '\0';
	return text;
}

static bool read_number(const char *stem, const char *suffix, int64_t *number)
{
	char *path __autofree = xasprintf("%s%s", stem, suffix);

	return !sensor_number(path, number);
}

static int by_version(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Calls @found with each path that is @folder, @pattern and @suffix, less the last. */
static void each_match(const char *folder, const char *pattern, const char *suffix,
		       void (*found)(void *arg, const char *stem), void *arg)
{
	char *whole __autofree = xasprintf("%s/%s%s", folder, pattern, suffix);
	__cleanup(globfree) glob_t matches = {};

	if (glob(whole, GLOB_NOSORT, NULL, &matches))
		return;
	qsort(matches.gl_pathv, matches.gl_pathc, sizeof(*matches.gl_pathv), by_version);
	for (size_t i = 0; i < matches.gl_pathc; i++) {
		char *path = matches.gl_pathv[i];

		path[strlen(path) - strlen(suffix)] = '\0';
		found(arg, path);
	}
}

/* Returns NULL if @group is full. */
static struct sensor *add_sensor(struct sensor_group *group, const char *name, const char *label,
				 const char *stem, const char *suffix)
{
	struct sensor *sensor;

	if (group->count == SENSORS_MAX) {
		group->omitted++;
		return NULL;
	}
	group->list = xgrow(group->list, group->count, sizeof(*group->list));
	sensor = &group->list[group->count++];
	sensor->name = xstrdup(name);
	/* The batteries of wireless devices are named after their addresses. */
	sensor->label = label && !strchr(label, ':') ? xstrdup(label) : NULL;
	sensor->value.path = xasprintf("%s%s", stem, suffix);
	return sensor;
}

static void add_trip(struct sensor *sensor, const char *type, int64_t level, int64_t hysteresis)
{
	/* One that is not set reads 0, or below absolute zero. */
	if (!level || level <= ABSOLUTE_ZERO || sensor->nr_trips == SENSOR_TRIPS_MAX)
		return;
	sensor->trips = xgrow(sensor->trips, sensor->nr_trips, sizeof(*sensor->trips));
	sensor->trips[sensor->nr_trips++] = (struct trip){
		.type = xstrdup(type),
		.level = level,
		.hysteresis = MAX(hysteresis, 0),
	};
}

static void found_trip(void *sensor, const char *stem)
{
	char *type __autofree = read_line(stem, "_type");
	int64_t level, hysteresis;

	if (!read_number(stem, "_hyst", &hysteresis))
		hysteresis = 0;
	if (type && read_number(stem, "_temp", &level))
		add_trip(sensor, type, level, hysteresis);
}

static void found_zone(void *group, const char *zone)
{
	char *type __autofree = read_line(zone, "/type");
	struct sensor *sensor = add_sensor(group, basename(zone), type, zone, "/temp");

	if (sensor)
		each_match(zone, "trip_point_*", "_temp", found_trip, sensor);
}

struct chip {
	struct sensors *sensors;
	const char *folder, *name;
};

static struct sensor *add_channel(const struct chip *chip, enum sensor_kind kind, const char *stem)
{
	char *name __autofree = xasprintf("%s/%s", basename(chip->folder), basename(stem));
	char *own __autofree = read_line(stem, "_label");
	char *label __autofree = xasprintf("%s%s%s", chip->name, own ? " " : "", own ?: "");

	return add_sensor(&chip->sensors->of[kind], name, label, stem, "_input");
}

static void found_temperature(void *chip, const char *stem)
{
	static const char *const limits[][2] = {
		{ "_max", "_max_hyst" },
		{ "_crit", "_crit_hyst" },
		{ "_emergency", "_emergency_hyst" },
	};
	struct sensor *sensor = add_channel(chip, SENSOR_THERMAL, stem);

	for (size_t i = 0; sensor && i < ARRAY_SIZE(limits); i++) {
		int64_t level, release;

		if (!read_number(stem, limits[i][0], &level))
			continue;
		/* Here it is a temperature, where a thermal zone gives a difference. */
		if (!read_number(stem, limits[i][1], &release) || release <= 0)
			release = level;
		add_trip(sensor, limits[i][0] + 1, level, level - release);
	}
}

static void found_voltage(void *chip, const char *stem)
{
	add_channel(chip, SENSOR_VOLTAGE, stem);
}

static void found_chip(void *sensors, const char *folder)
{
	char *name __autofree = read_line(folder, "/name");
	struct chip chip = { sensors, folder, name };

	/* Asking a disk for its temperature keeps it from spinning down. */
	if (!name || !strcmp(name, "drivetemp"))
		return;
	each_match(folder, "temp[0-9]*", "_input", found_temperature, &chip);
	each_match(folder, "in[0-9]*", "_input", found_voltage, &chip);
}

/* Each CPU repeats the counts of its core and of its package, so the first speaks for them. */
static bool leads(const char *cpu, const char *siblings)
{
	char *list __autofree = read_line(cpu, siblings);

	return !list || strtol(list, NULL, 10) == strtol(basename(cpu) + strlen("cpu"), NULL, 10);
}

static void add_throttle(struct sensor_group *group, const char *cpu, const char *counter)
{
	char *stem __autofree = xasprintf("%s/thermal_throttle/%s", cpu, counter);
	char *name __autofree = xasprintf("%s/%s", basename(cpu), counter);
	struct sensor *sensor = NULL;
	int64_t count;

	if (read_number(stem, "_count", &count))
		sensor = add_sensor(group, name, NULL, stem, "_count");
	if (sensor)
		sensor->extra.path = xasprintf("%s_total_time_ms", stem);
}

static void found_cpu(void *group, const char *cpu)
{
	if (leads(cpu, "/topology/thread_siblings_list")) {
		add_throttle(group, cpu, "core_throttle");
		add_throttle(group, cpu, "core_power_limit");
	}
	if (leads(cpu, "/topology/core_siblings_list")) {
		add_throttle(group, cpu, "package_throttle");
		add_throttle(group, cpu, "package_power_limit");
	}
}

static void found_policy(void *group, const char *policy)
{
	char *driver __autofree = read_line(policy, "/scaling_driver");
	struct sensor *sensor = add_sensor(group, basename(policy), driver, policy,
					   "/scaling_cur_freq");

	if (sensor)
		sensor->extra.path = xasprintf("%s/stats/total_trans", policy);
}

bool sensors_find(struct sensors *sensors, const char *root)
{
	struct sensor_group *of = sensors->of;

	each_match(root, "sys/class/thermal/thermal_zone*", "/temp", found_zone,
		   &of[SENSOR_THERMAL]);
	if (!sensors->zones_only) {
		each_match(root, "sys/class/hwmon/hwmon*", "/name", found_chip, sensors);
		each_match(root, "sys/devices/system/cpu/cpu[0-9]*", "/thermal_throttle", found_cpu,
			   &of[SENSOR_THROTTLE]);
		each_match(root, "sys/devices/system/cpu/cpufreq/policy*", "/scaling_cur_freq",
			   found_policy, &of[SENSOR_FREQUENCY]);
	}
	for (int kind = 0; kind < SENSOR_KINDS; kind++) {
		if (of[kind].count)
			return true;
	}
	return false;
}

static void free_sensor(struct sensor *sensor)
{
	for (unsigned int i = 0; i < sensor->nr_trips; i++)
		free(sensor->trips[i].type);
	free(sensor->trips);
	free(sensor->name);
	free(sensor->label);
	free(sensor->value.path);
	free(sensor->extra.path);
}

void sensors_free(struct sensors *sensors)
{
	for (int kind = 0; kind < SENSOR_KINDS; kind++) {
		struct sensor_group *group = &sensors->of[kind];

		for (unsigned int i = 0; i < group->count; i++)
			free_sensor(&group->list[i]);
		free(group->list);
	}
}
