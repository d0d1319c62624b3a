// SPDX-License-Identifier: GPL-2.0
/* What the sensors' readings come to: events as they happen, and a summary at the end. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "evidence/evidence.h"
#include "session/alloc.h"
#include "telemetry/conditions_sensors.h"

/**
 * struct kind - how the sensors of one kind are reported
 * @name: in physical.json and in events
 * @unit: ends the names of its levels
 * @step: a level has changed once it has moved by this many percent; less is noise
 * @absent: the reason, on a host that has none
 */
static const struct kind {
	const char *name, *unit;
	int step;
	const char *absent;
} kinds[SENSOR_KINDS] = {
	[SENSOR_THERMAL] = { "thermal", "millicelsius", 0, "no thermal zone or hwmon temperature" },
	[SENSOR_THROTTLE] = { "throttle", NULL, 0, "no CPU with thermal_throttle counters" },
	[SENSOR_FREQUENCY] = { "frequency", "khz", 5, "no cpufreq policy" },
	[SENSOR_VOLTAGE] = { "voltage", "millivolts", 2, "no hwmon voltage" },
};

static json_t *text_of(const char *text)
{
	return text ? evidence_text(text, strlen(text)) : NULL;
}

static void set_level(json_t *object, const char *prefix, enum sensor_kind kind, int64_t level)
{
	char *key __autofree = xasprintf("%s%s", prefix, kinds[kind].unit);

	xjson_set(object, key, json_integer(level));
}

static bool read_gauge(struct gauge *gauge)
{
	int64_t number;

	if (!gauge->path)
		return false;
	gauge->error = -sensor_number(gauge->path, &number);
	if (gauge->error)
		return false;
	if (!gauge->readings++) {
		gauge->last = number;
		gauge->min = number;
		gauge->max = number;
	}
	/* A counter that has gone back was reset, and has counted from 0 since. */
	gauge->growth += number < gauge->last ? number : number - gauge->last;
	gauge->min = MIN(number, gauge->min);
	gauge->max = MAX(number, gauge->max);
	gauge->sum += (double)number;
	gauge->last = number;
	return true;
}

/* One sensor's turn. */
struct reading {
	struct sensors *sensors;
	enum sensor_kind kind;
	struct sensor *sensor;
	uint64_t now;
};

static void report(const struct reading *reading, json_t *fields)
{
	struct sensor_group *group = &reading->sensors->of[reading->kind];

	if (group->busy_until < reading->now)
		group->busy_until = reading->now;
	if (group->busy_until - reading->now > (SENSOR_EVENT_BURST - 1) * SENSOR_EVENT_PERIOD) {
		group->events_omitted++;
		json_decref(fields);
		return;
	}
	group->busy_until += SENSOR_EVENT_PERIOD;
	group->events++;
	xjson_set(fields, "kind", json_string(kinds[reading->kind].name));
	xjson_set(fields, "sensor", text_of(reading->sensor->name));
	reading->sensors->note(reading->sensors->arg, fields);
}

static void judge_trips(const struct reading *reading)
{
	const struct sensor *sensor = reading->sensor;
	int64_t level = sensor->value.last;

	for (unsigned int i = 0; i < sensor->nr_trips; i++) {
		struct trip *trip = &sensor->trips[i];
		bool before = trip->reached;

		trip->reached = level >= trip->level - (before ? trip->hysteresis : 0);
		trip->ever |= trip->reached;
		if (trip->reached == before || sensor->value.readings == 1)
			continue;
		trip->crossings += trip->reached;
		report(reading, must(json_pack("{so,sI,sb,sI}", "trip", text_of(trip->type),
					       "trip_millicelsius", (json_int_t)trip->level,
					       "reached", trip->reached,
					       "millicelsius", (json_int_t)level)));
	}
}

static void judge_step(const struct reading *reading)
{
	struct sensor *sensor = reading->sensor;
	int64_t level = sensor->value.last, moved = llabs(level - sensor->settled);
	json_t *fields;

	if (sensor->value.readings == 1) {
		sensor->settled = level;
		return;
	}
	if (!moved || moved * 100 < llabs(sensor->settled) * kinds[reading->kind].step)
		return;
	fields = must(json_object());
	set_level(fields, "from_", reading->kind, sensor->settled);
	set_level(fields, "", reading->kind, level);
	sensor->settled = level;
	sensor->changes++;
	report(reading, fields);
}

static void read_sensor(const struct reading *reading)
{
	struct sensor *sensor = reading->sensor;
	int64_t before = sensor->value.growth;

	read_gauge(&sensor->extra);
	if (!read_gauge(&sensor->value))
		return;
	if (reading->kind == SENSOR_THERMAL)
		judge_trips(reading);
	else if (reading->kind != SENSOR_THROTTLE)
		judge_step(reading);
	else if (sensor->value.growth > before)
		report(reading, must(json_pack("{sI}", "count",
					       (json_int_t)(sensor->value.growth - before))));
}

void sensors_read(struct sensors *sensors, uint64_t now)
{
	for (enum sensor_kind kind = 0; kind < SENSOR_KINDS; kind++) {
		const struct sensor_group *group = &sensors->of[kind];

		for (unsigned int i = 0; i < group->count; i++)
			read_sensor(&(struct reading){ sensors, kind, &group->list[i], now });
	}
}

/* It takes two readings to count anything. */
static json_t *counted(const struct gauge *gauge, int64_t count)
{
	if (gauge->readings > 1)
		return json_integer(count);
	if (gauge->error == ENOENT && !gauge->readings)
		return evidence_unavailable("the driver keeps no %s", basename(gauge->path));
	return evidence_unavailable("cannot read %s twice: %s", basename(gauge->path),
				    strerror(gauge->error ?: ENODATA));
}

static json_t *describe_trips(const struct sensor *sensor)
{
	json_t *trips = must(json_array());

	for (unsigned int i = 0; i < sensor->nr_trips; i++) {
		const struct trip *trip = &sensor->trips[i];

		xjson_append(trips, json_pack("{so,sI,sb,so}", "type", text_of(trip->type),
					      "millicelsius", (json_int_t)trip->level,
					      "reached", trip->ever,
					      "crossings",
					      counted(&sensor->value, trip->crossings)));
	}
	return trips;
}

static json_t *describe_sensor(const struct sensor *sensor, enum sensor_kind kind)
{
	const struct gauge *value = &sensor->value, *extra = &sensor->extra;
	json_t *fields;

	if (value->readings)
		fields = json_pack("{sI}", "readings", (json_int_t)value->readings);
	else
		fields = evidence_unavailable("cannot read %s: %s", basename(value->path),
					      strerror(value->error));
	xjson_set(must(fields), "name", text_of(sensor->name));
	if (sensor->label)
		xjson_set(fields, "label", text_of(sensor->label));
	if (!value->readings)
		return fields;
	if (kind == SENSOR_THROTTLE) {
		xjson_set(fields, "count", counted(value, value->growth));
		xjson_set(fields, "time_ms", counted(extra, extra->growth));
		return fields;
	}
	set_level(fields, "min_", kind, value->min);
	set_level(fields, "mean_", kind, llround(value->sum / (double)value->readings));
	set_level(fields, "max_", kind, value->max);
	if (kind == SENSOR_THERMAL)
		xjson_set(fields, "trips", describe_trips(sensor));
	else
		xjson_set(fields, "changes", counted(value, sensor->changes));
	if (kind == SENSOR_FREQUENCY)
		xjson_set(fields, "transitions", counted(extra, extra->growth));
	return fields;
}

static json_t *describe_group(const struct sensor_group *group, enum sensor_kind kind)
{
	json_t *list __autojson = must(json_array());
	bool any = false;

	if (!group->count)
		return evidence_unavailable("the host has %s", kinds[kind].absent);
	for (unsigned int i = 0; i < group->count; i++) {
		any |= group->list[i].value.readings > 0;
		xjson_append(list, describe_sensor(&group->list[i], kind));
	}
	if (!any)
		return evidence_unavailable("no sensor can be read; %s: %s", group->list[0].name,
					    strerror(group->list[0].value.error));
	return json_pack("{sO,si,sI,sI}", "sensors", list, "sensors_omitted", group->omitted,
			 "events", (json_int_t)group->events,
			 "events_omitted", (json_int_t)group->events_omitted);
}

void sensors_describe(const struct sensors *sensors, const char *skipped, json_t *physical)
{
	for (enum sensor_kind kind = 0; kind < SENSOR_KINDS; kind++) {
		const struct sensor_group *group = &sensors->of[kind];

		if (sensors->zones_only && !group->count)
			xjson_set(physical, kinds[kind].name, evidence_unavailable("%s", skipped));
		else
			xjson_set(physical, kinds[kind].name, describe_group(group, kind));
	}
}
