// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "telemetry/conditions_sensors.h"

#define ZONE	"sys/class/thermal/thermal_zone0/"
#define HWMON	"sys/class/hwmon/"
#define CPU	"sys/devices/system/cpu/"

static struct sensors sensors;
static json_t *events;
static uint64_t now;

static void note(void *arg, json_t *fields)
{
	xjson_append(events, fields);
}

static void put(const char *path, long long number)
{
	char *text __autofree = xasprintf("%lld\n", number);

	folder_put_text(path, text);
}

static void tick(void)
{
	now += NSEC_PER_SEC;
	sensors_read(&sensors, now);
}

static void step(const char *path, long long number)
{
	put(path, number);
	tick();
}

static bool begin(void)
{
	bool found;

	sensors_free(&sensors);
	sensors = (struct sensors){ .note = note };
	json_array_clear(events);
	found = sensors_find(&sensors, ".");
	tick();
	return found;
}

/* JSON is written here with ' for ". */
static void expect_like(json_t *value, const char *expected)
{
	char *text __autofree = xstrdup(expected);

	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';
	expect_json(value, text);
}

/* @key may be NULL for the whole. */
static json_t *summary(const char *kind, const char *key)
{
	json_t *physical __autojson = json_object();
	json_t *group;

	sensors_describe(&sensors, "skipped", physical);
	group = json_object_get(physical, kind);
	return json_incref(key ? json_object_get(group, key) : group);
}

static void a_trip_is_crossed_with_hysteresis(void **state)
{
	static const int levels[] = { 90000, 88000, 91000, 87999, 95000 };

	folder_put_text(ZONE "type", "acpitz\n");
	put(ZONE "temp", -5000);
	folder_put_text(ZONE "trip_point_0_type", "passive\n");
	put(ZONE "trip_point_0_temp", 90000);
	put(ZONE "trip_point_0_hyst", 2000);
	folder_put_text(ZONE "trip_point_1_type", "passive\n");
	put(ZONE "trip_point_1_temp", -274000);
	assert_true(begin());
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		step(ZONE "temp", levels[i]);
	expect_like(summary("thermal", NULL),
		    "{'events':3,'events_omitted':0,'sensors':[{'label':'acpitz',"
		    "'max_millicelsius':95000,'mean_millicelsius':74500,'min_millicelsius':-5000,"
		    "'name':'thermal_zone0','readings':6,'trips':[{'crossings':2,"
		    "'millicelsius':90000,'reached':true,'type':'passive'}]}],"
		    "'sensors_omitted':0}");
	expect_like(json_incref(json_array_get(events, 1)),
		    "{'kind':'thermal','millicelsius':87999,'reached':false,"
		    "'sensor':'thermal_zone0','trip':'passive','trip_millicelsius':90000}");
}

static void hwmon_gives_limits_and_voltages(void **state)
{
	static const int levels[] = { 1010, 1019, 1020, 1010, 900 };

	folder_put_text(HWMON "hwmon0/name", "drivetemp\n");
	put(HWMON "hwmon0/temp1_input", 30000);
	folder_put_text(HWMON "hwmon7/name", "chip\n");
	folder_put_text(HWMON "hwmon7/in3_label", "Vcore\n");
	put(HWMON "hwmon7/in3_input", 1000);
	put(HWMON "hwmon7/intrusion0_input", 1);
	folder_put_text(HWMON "hwmon10/name", "hid_0a:1b:2c:3d:4e:5f_battery\n");
	put(HWMON "hwmon10/temp12_input", 81000);
	put(HWMON "hwmon10/temp12_max", 80000);
	put(HWMON "hwmon10/temp12_max_hyst", 75000);
	begin();
	for (size_t i = 0; i < ARRAY_SIZE(levels); i++)
		step(HWMON "hwmon7/in3_input", levels[i]);
	step(HWMON "hwmon10/temp12_input", 75000);
	expect_like(json_incref(events),
		    "[{'from_millivolts':1000,'kind':'voltage','millivolts':1020,"
		    "'sensor':'hwmon7/in3'},{'from_millivolts':1020,'kind':'voltage',"
		    "'millivolts':900,'sensor':'hwmon7/in3'}]");
	expect_like(summary("voltage", "sensors"),
		    "[{'changes':2,'label':'chip Vcore','max_millivolts':1020,"
		    "'mean_millivolts':980,'min_millivolts':900,'name':'hwmon7/in3','readings':7}]");
	expect_like(summary("thermal", "sensors"),
		    "[{'max_millicelsius':81000,'mean_millicelsius':80143,'min_millicelsius':75000,"
		    "'name':'hwmon10/temp12','readings':7,'trips':[{'crossings':0,"
		    "'millicelsius':80000,'reached':true,'type':'max'}]}]");
}

static void put_cpu(int cpu, const char *name, const char *text)
{
	char *path __autofree = xasprintf(CPU "cpu%d/%s", cpu, name);

	folder_put_text(path, text);
}

static void throttling_is_counted_once_on_cpus_with_gaps(void **state)
{
	static const int cpus[] = { 2, 10, 130 };

	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
		put_cpu(cpus[i], "topology/core_siblings_list", "2,10,130\n");
		put_cpu(cpus[i], "topology/thread_siblings_list", i == 1 ? "10\n" : "2,130\n");
		put_cpu(cpus[i], "thermal_throttle/core_throttle_count", "100\n");
		put_cpu(cpus[i], "thermal_throttle/core_throttle_total_time_ms", "7\n");
		put_cpu(cpus[i], "thermal_throttle/package_throttle_count", "50\n");
	}
	begin();
	for (size_t i = 0; i < ARRAY_SIZE(cpus); i++)
		put_cpu(cpus[i], "thermal_throttle/package_throttle_count", "53\n");
	put_cpu(10, "thermal_throttle/core_throttle_count", "4\n");
	put_cpu(10, "thermal_throttle/core_throttle_total_time_ms", "47\n");
	tick();
	expect_like(json_incref(events),
		    "[{'count':3,'kind':'throttle','sensor':'cpu2/package_throttle'},"
		    "{'count':4,'kind':'throttle','sensor':'cpu10/core_throttle'}]");
	expect_like(summary("throttle", "sensors"),
		    "[{'count':0,'name':'cpu2/core_throttle','readings':2,'time_ms':0},"
		    "{'count':3,'name':'cpu2/package_throttle','readings':2,'time_ms':"
		    "{'unavailable':'the driver keeps no package_throttle_total_time_ms'}},"
		    "{'count':4,'name':'cpu10/core_throttle','readings':2,'time_ms':40}]");
}

static void frequency_transitions_are_the_kernels_count(void **state)
{
	put(CPU "cpufreq/policy4/scaling_cur_freq", 800000);
	put(CPU "cpufreq/policy4/stats/total_trans", 1000);
	folder_put_text(CPU "cpufreq/policy16/scaling_driver", "intel_pstate\n");
	put(CPU "cpufreq/policy16/scaling_cur_freq", 2000000);
	begin();
	put(CPU "cpufreq/policy4/stats/total_trans", 1077);
	put(CPU "cpufreq/policy16/scaling_cur_freq", 2000100);
	step(CPU "cpufreq/policy4/scaling_cur_freq", 3000000);
	expect_like(json_incref(events),
		    "[{'from_khz':800000,'khz':3000000,'kind':'frequency','sensor':'policy4'}]");
	expect_like(summary("frequency", "sensors"),
		    "[{'changes':1,'max_khz':3000000,'mean_khz':1900000,'min_khz':800000,"
		    "'name':'policy4','readings':2,'transitions':77},{'changes':0,"
		    "'label':'intel_pstate','max_khz':2000100,'mean_khz':2000050,'min_khz':2000000,"
		    "'name':'policy16','readings':2,"
		    "'transitions':{'unavailable':'the driver keeps no total_trans'}}]");
}

static void a_flood_is_limited_counted_and_hides_no_other_kind(void **state)
{
	put(CPU "cpufreq/policy0/scaling_cur_freq", 1000);
	put(CPU "cpu0/thermal_throttle/core_throttle_count", 0);
	begin();
	for (int second = 0; second <= 100; second++)
		step(CPU "cpufreq/policy0/scaling_cur_freq", second % 2 ? 1000 : 2000);
	assert_int_equal(json_array_size(events), SENSOR_EVENT_BURST + 10);
	expect_json(summary("frequency", "events"), "26");
	expect_json(summary("frequency", "events_omitted"), "75");
	step(CPU "cpu0/thermal_throttle/core_throttle_count", 1);
	expect_json(summary("throttle", "events"), "1");
}

static void what_cannot_be_read_is_never_zero(void **state)
{
	static const char *const garbage[] = { "", "<unknown>\n", "12x\n", "99999999999999\n" };
	static const char *const kinds[] = { "thermal", "throttle", "frequency", "voltage" };

	assert_false(begin());
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		json_t *reason __autojson = summary(kinds[i], "unavailable");

		assert_non_null(strstr(json_string_value(reason), "the host has no "));
	}
	for (size_t i = 0; i < ARRAY_SIZE(garbage); i++) {
		json_t *reason __autojson = NULL;

		folder_put_text(ZONE "temp", garbage[i]);
		begin();
		reason = summary("thermal", "unavailable");
		assert_non_null(strstr(json_string_value(reason), "thermal_zone0"));
	}
	put(CPU "cpufreq/policy0/scaling_cur_freq", 5);
	folder_put_text(CPU "cpufreq/policy1/scaling_cur_freq", "<unknown>\n");
	begin();
	folder_remove(CPU "cpufreq/policy0");
	folder_put_text(CPU "cpufreq/policy0/stats", "");
	tick();
	expect_like(summary("frequency", "sensors"),
		    "[{'changes':{'unavailable':'cannot read scaling_cur_freq twice: "
		    "No such file or directory'},'max_khz':5,'mean_khz':5,'min_khz':5,"
		    "'name':'policy0','readings':1,'transitions':{'unavailable':'cannot read "
		    "total_trans twice: Not a directory'}},{'name':'policy1','unavailable':"
		    "'cannot read scaling_cur_freq: Bad message'}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_trip_is_crossed_with_hysteresis),
		folder_test(hwmon_gives_limits_and_voltages),
		folder_test(throttling_is_counted_once_on_cpus_with_gaps),
		folder_test(frequency_transitions_are_the_kernels_count),
		folder_test(a_flood_is_limited_counted_and_hides_no_other_kind),
		folder_test(what_cannot_be_read_is_never_zero),
	};

	events = json_array();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
