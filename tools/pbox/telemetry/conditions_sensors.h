/* SPDX-License-Identifier: GPL-2.0 */
/* The host's temperatures, throttle counts, frequencies and voltages, as sys/ gives them. */
#ifndef PBOX_TELEMETRY_CONDITIONS_SENSORS_H
#define PBOX_TELEMETRY_CONDITIONS_SENSORS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define SENSORS_MAX		4096	/* of one kind */
#define SENSOR_TRIPS_MAX	16
/* Each kind may have this many events at once, and earns another in each period. */
#define SENSOR_EVENT_BURST	16
#define SENSOR_EVENT_PERIOD	(10 * NSEC_PER_SEC)

enum sensor_kind {
	SENSOR_THERMAL,
	SENSOR_THROTTLE,
	SENSOR_FREQUENCY,
	SENSOR_VOLTAGE,
	SENSOR_KINDS,
};

/**
 * struct gauge - a file that holds a number
 * @path: NULL if the sensor has none
 * @error: why it last could not be read, or 0
 * @readings: how many succeeded
 * @last: the latest
 * @min: the least
 * @max: the greatest
 * @sum: of them all
 * @growth: for a counter, how much it has counted since the first
 */
struct gauge {
	char *path;
	int error;
	int64_t readings, last, min, max;
	double sum;
	int64_t growth;
};

/**
 * struct trip - a temperature at which the host acts
 * @type: as the kernel names it
 * @level: it is reached at this
 * @hysteresis: and left at more than this below
 * @reached: at the latest reading
 * @ever: at any reading
 * @crossings: how often it was reached from below
 */
struct trip {
	char *type;
	int64_t level, hysteresis;
	bool reached, ever;
	int64_t crossings;
};

/**
 * struct sensor - one thing that is watched
 * @name: where it is
 * @label: what its driver calls it, or NULL
 * @value: its level, or its count of throttle events
 * @extra: a counter of the time throttled, or of frequency transitions
 * @settled: the level after its latest change
 * @changes: how many were seen
 * @trips: for a temperature
 * @nr_trips: how many
 */
struct sensor {
	char *name, *label;
	struct gauge value, extra;
	int64_t settled, changes;
	struct trip *trips;
	unsigned int nr_trips;
};

/**
 * struct sensor_group - the sensors of one kind
 * @list: those that are watched
 * @count: how many
 * @omitted: how many more the host has
 * @events: how many were passed on
 * @events_omitted: and how many came too fast
 * @busy_until: monotonic time at which the whole burst is earned back
 */
struct sensor_group {
	struct sensor *list;
	unsigned int count, omitted;
	int64_t events, events_omitted;
	uint64_t busy_until;
};

/**
 * struct sensors - all of them
 * @of: by kind
 * @zones_only: nothing but thermal zones was looked for
 * @note: the caller's; consumes the fields of an event
 * @arg: for @note
 */
struct sensors {
	struct sensor_group of[SENSOR_KINDS];
	bool zones_only;
	void (*note)(void *arg, json_t *fields);
	void *arg;
};

/* Looks below @root, which is "" outside tests.  Returns whether it found any. */
bool sensors_find(struct sensors *sensors, const char *root);
void sensors_free(struct sensors *sensors);
/* Returns 0, or a negative errno. */
int sensor_number(const char *path, int64_t *number);

/* @now is monotonic.  The first reading is the one that later ones are compared with. */
void sensors_read(struct sensors *sensors, uint64_t now);
/* Sets a field of @physical for each kind.  @skipped is why a kind was not looked for. */
void sensors_describe(const struct sensors *sensors, const char *skipped, json_t *physical);

#endif /* PBOX_TELEMETRY_CONDITIONS_SENSORS_H */
