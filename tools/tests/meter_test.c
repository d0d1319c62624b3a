// SPDX-License-Identifier: GPL-2.0
/* Counters in a made-up sysfs, read at made-up times. */
#include <inttypes.h>
#include <string.h>

#include "evidence_fixture.h"
#include "meter/account.h"
#include "meter/sharing.h"
#include "session/alloc.h"

#define RANGE		262143328850ULL
#define JOULE		1000000ULL
#define AT(seconds)	((uint64_t)((1000 + (seconds)) * (double)NSEC_PER_SEC))
#define PACKAGE		"intel-rapl:0"
#define DRAM		"intel-rapl:0:0"
#define CHIP		"sys/class/hwmon/hwmon3/"

#define __autoaccount	__cleanup(account_free)

static json_t *sample;

static void put(const char *zone, const char *name, const char *text)
{
	__autofree char *path = xasprintf("sys/class/powercap/%s/%s", zone, name);
	__autofree char *line = xasprintf("%s\n", text);

	folder_put_text(path, line);
}

static void set(const char *zone, uint64_t uj)
{
	__autofree char *text = xasprintf("%" PRIu64, uj);

	put(zone, "energy_uj", text);
}

static void add_zone(const char *zone, const char *name, uint64_t uj)
{
	put(zone, "name", name);
	put(zone, "max_energy_range_uj", "262143328850");
	set(zone, uj);
}

static void start(struct account *account)
{
	meters_find_cpu(&account->meters, "sys");
	account_start(account, AT(0));
}

static json_t *stop(struct account *account, double seconds)
{
	account_stop(account, AT(seconds));
	return account_to_json(account, 0);
}

/* @path is keys and indices, with a dot between them. */
static json_t *at(json_t *value, const char *path)
{
	__autofree char *copy = xstrdup(path);

	for (char *key = strtok(copy, "."); key; key = strtok(NULL, "."))
		value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10)) :
					       json_object_get(value, key);
	assert_non_null(value);
	return value;
}

static void expect(json_t *doc, const char *path, const char *canonical)
{
	expect_json(json_incref(at(doc, path)), canonical);
}

static void expect_within(json_t *old, json_t *new)
{
	assert_non_null(new);
	if (!json_is_object(old) && !json_is_array(old))
		assert_true(json_equal(old, new));
	for (size_t i = 0; i < json_array_size(old); i++)
		expect_within(json_array_get(old, i), json_array_get(new, i));
	for (void *it = json_object_iter(old); it; it = json_object_iter_next(old, it))
		expect_within(json_object_iter_value(it),
			      json_object_get(new, json_object_iter_key(it)));
}

static void no_domain_is_counted_twice(void **state)
{
	static const char *const zones[][2] = {
		{ PACKAGE, "package-0" }, { DRAM, "dram" }, { "intel-rapl:0:1", "core" },
		{ "intel-rapl:0:2", "uncore" }, { "intel-rapl:3", "package-7" },
		{ "intel-rapl:3:0", "dram" }, { "intel-rapl:4", "psys" },
		{ "intel-rapl-mmio:0", "package-0" }, { "intel-rapl-mmio:0:0", "dram" },
	};
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(zones); i++)
		add_zone(zones[i][0], zones[i][1], 0);
	start(&account);
	for (size_t i = 0; i < ARRAY_SIZE(zones); i++)
		set(zones[i][0], 1 << i);
	doc = stop(&account, 1);
	assert_int_equal(json_integer_value(at(doc, "energy_uj")), 1 + 2 + 16 + 32);
	assert_int_equal(json_array_size(at(doc, "devices")), 7);
	expect(doc, "devices.5.name", "\"package-7/dram\"");
	expect(doc, "devices.6.energy_uj", "64");
}

static void mmio_serves_where_it_is_alone(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone("intel-rapl-mmio:0", "package-0", 0);
	start(&account);
	set("intel-rapl-mmio:0", 5);
	doc = stop(&account, 1);
	expect(doc, "energy_uj", "5");
}

/* RAPL's package stands still here, as under many hypervisors. */
static void amd_energy_counts_sockets_and_not_cores(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	folder_put_text(CHIP "name", "amd_energy\n");
	folder_put_text(CHIP "energy1_label", "Ecore000\n");
	folder_put_text(CHIP "energy1_input", "0\n");
	folder_put_text(CHIP "energy65_label", "Esocket1\n");
	folder_put_text(CHIP "energy65_input", "5000000000000\n");
	folder_put_text("sys/class/hwmon/hwmon0/name", "i915\n");
	folder_put_text("sys/class/hwmon/hwmon0/energy1_label", "Esocket0\n");
	start(&account);
	folder_put_text(CHIP "energy1_input", "30\n");
	folder_put_text(CHIP "energy65_input", "5000000000100\n");
	doc = stop(&account, 1);
	expect(doc, "energy_uj", "100");
	expect(doc, "devices.1.name", "\"socket-1\"");
	assert_int_equal(json_array_size(at(doc, "devices")), 2);
}

static void wraps_lose_nothing_and_the_series_is_bounded(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;
	uint64_t seed = 1, uj = 0;
	double seconds = 0, sum = 0;
	json_t *series;

	add_zone(PACKAGE, "package-0", 0);
	start(&account);
	while (seconds < 4096) {
		seconds += 4;
		uj += seeded_next(&seed) % (4000 * JOULE);
		set(PACKAGE, uj % RANGE);
		account_poll(&account, AT(seconds));
	}
	doc = stop(&account, seconds);
	assert_true(uj > 5 * RANGE);
	assert_int_equal(json_integer_value(at(doc, "energy_uj")), uj);
	expect(doc, "power.interval_usec", "8000000");
	series = at(doc, "power.devices.package-0");
	assert_int_equal(json_array_size(series), SERIES_SLOTS);
	for (size_t i = 0; i < SERIES_SLOTS; i++)
		sum += 8 * json_number_value(json_array_get(series, i));
	assert_in_range((uint64_t)sum, uj - 8 * SERIES_SLOTS, uj + 8 * SERIES_SLOTS);
}

static void a_gap_spoils_only_what_it_lies_in(void **state)
{
	static const struct {
		uint64_t to;
		double seconds;
		const char *reason;
	} gaps[] = {
		{ 0, 1, "\"package-0: its counter was reset\"" },
		{ 100000 * JOULE, 1, "\"package-0: its counter leapt ahead\"" },
		{ 60 * JOULE, 200, "\"package-0: its counter went unread for so long that it may "
				   "have wrapped unseen\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(gaps); i++) {
		__autoaccount struct account account = {};
		__autojson json_t *doc = NULL;

		add_zone(PACKAGE, "package-0", 50 * JOULE);
		start(&account);
		account_task_begin(&account, "spoilt", AT(0));
		set(PACKAGE, gaps[i].to);
		account_task_end(&account, 0, AT(gaps[i].seconds));
		account_task_begin(&account, "whole", AT(gaps[i].seconds));
		set(PACKAGE, gaps[i].to + 7);
		doc = stop(&account, gaps[i].seconds + 1);
		expect(doc, "energy_uj.unavailable", gaps[i].reason);
		expect(doc, "tasks.0.energy_uj.unavailable", gaps[i].reason);
		expect(doc, "tasks.1.energy_uj", "7");
		expect(doc, "power.devices.package-0.0", "{\"unavailable\":\"no reading\"}");
	}
}

static void a_failed_reading_is_made_up_for_unless_it_is_an_edge(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	start(&account);
	account_task_begin(&account, "a", AT(0));
	put(PACKAGE, "energy_uj", "-1");
	account_task_end(&account, 0, AT(1));
	set(PACKAGE, 40);
	doc = stop(&account, 2);
	expect(doc, "energy_uj", "40");
	expect(doc, "power.devices.package-0", "[20,20,20,20]");
	assert_non_null(strstr(json_string_value(at(doc, "tasks.0.energy_uj.unavailable")),
			       "cannot read"));
}

static void a_meter_that_fails_for_good_spoils_the_total(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	add_zone(DRAM, "dram", 0);
	start(&account);
	set(DRAM, 1);
	account_poll(&account, AT(1));
	set(PACKAGE, 40);
	folder_remove("sys/class/powercap/" DRAM);
	doc = stop(&account, 2);
	expect(doc, "devices.0.energy_uj", "40");
	assert_non_null(strstr(json_string_value(at(doc, "energy_uj.unavailable")), "/dram: "));
}

static void a_counter_that_never_moves_is_never_0(void **state)
{
	static const char *const totals[] = {
		"{\"unavailable\":\"no processor's energy counter moved\"}",
		"{\"unavailable\":\"package-1: its counter did not move\"}",
		"18",
	};

	for (size_t moving = 0; moving < ARRAY_SIZE(totals); moving++) {
		__autoaccount struct account account = {};
		__autojson json_t *doc = NULL;

		add_zone(PACKAGE, "package-0", 0);
		add_zone(DRAM, "dram", 0);
		add_zone("intel-rapl:1", "package-1", 0);
		start(&account);
		set(PACKAGE, moving > 0 ? 9 : 0);
		set("intel-rapl:1", moving > 1 ? 9 : 0);
		doc = stop(&account, 1);
		expect(doc, "energy_uj", totals[moving]);
		expect(doc, "devices.1.energy_uj.unavailable", "\"its counter did not move\"");
	}
}

static void tasks_have_a_mean_and_a_sample_deviation(void **state)
{
	static const uint64_t extra[] = { 2, 4, 4, 4, 5, 5, 7, 9 };
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;
	uint64_t uj = 0;

	add_zone(PACKAGE, "package-0", 0);
	start(&account);
	for (unsigned int i = 0; i < ARRAY_SIZE(extra); i++) {
		account_task_begin(&account, "again", AT(i));
		uj += 1000 * JOULE + 1000 * extra[i];
		set(PACKAGE, uj);
		account_task_end(&account, i, AT(i + 1));
	}
	doc = stop(&account, 9);
	/* That of the population would be 2000. */
	expect(doc, "per_task", "{\"count\":8,\"deviation_uj\":2138,\"mean_uj\":1000005000,"
				"\"overlapped\":0,\"unmeasured\":0}");
}

static void the_most_tasks_on_many_devices_fit_a_document(void **state)
{
	__cleanup(jcs_text_release) struct jcs_text text = {};
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;
	struct pb_error err;

	for (unsigned int i = 0; i < 56; i++) {
		__autofree char *zone = xasprintf("intel-rapl:%u", i);
		__autofree char *name = xasprintf("package-%u", i);

		add_zone(zone, name, 0);
	}
	start(&account);
	for (unsigned int i = 0; i < ACCOUNT_TASKS_MAX; i++)
		account_task_begin(&account, "brief", AT(0));
	doc = stop(&account, 1);
	assert_int_equal(jcs_encode(doc, &text, &err), 0);
	at(doc, "tasks.9999.devices.unavailable");
}

static void tasks_that_overlap_say_so_and_have_a_share(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	start(&account);
	account_task_begin(&account, "alone", AT(0));
	set(PACKAGE, 1);
	account_task_end(&account, 0, AT(1));
	account_task_begin(&account, "cut", AT(1));
	set(PACKAGE, 11);
	account_task_begin(&account, "within", AT(2));
	set(PACKAGE, 111);
	account_task_end(&account, 2, AT(3));
	account_task_end(&account, 2, AT(3));
	set(PACKAGE, 1111);
	doc = stop(&account, 4);
	expect(doc, "tasks.0.overlapped", "false");
	expect(doc, "tasks.1", "{\"devices\":{\"package-0\":1110},\"energy_uj\":1110,"
			       "\"overlapped\":true,\"share_uj\":1060,\"task\":\"cut\"}");
	expect(doc, "tasks.2.share_uj", "50");
	expect(doc, "per_task.overlapped", "2");
}

static void idle_power_comes_first_and_is_no_part_of_the_total(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	meters_find_cpu(&account.meters, "sys");
	account_idle(&account, AT(-2));
	set(PACKAGE, 30 * JOULE);
	account_start(&account, AT(0));
	set(PACKAGE, 130 * JOULE);
	doc = stop(&account, 1);
	expect(doc, "idle_power_uw", "15000000");
	expect(doc, "devices.0.idle_power_uw", "15000000");
	expect(doc, "energy_uj", "100000000");
	/* With no task, the session is one. */
	expect(doc, "per_task.count", "1");
	expect(doc, "per_task.mean_uj", "100000000");
	at(doc, "per_task.deviation_uj.unavailable");
}

static void a_figure_too_large_to_sign_is_unavailable(void **state)
{
	expect_json(account_energy((1ULL << 53) - 1), "9007199254740991");
	expect_json(account_energy(1ULL << 53),
		    "{\"unavailable\":\"it is more than the evidence can hold\"}");
}

static void neighbours_make_a_package_shared(void **state)
{
	static const struct {
		struct cpu_use use;
		const char *shared;
	} cases[] = {
		{ { 1000000, 4100000, 4000000, false }, "false" },
		{ { 1000000, 3990000, 4000000, false }, "false" },
		{ { 1000000, 4100001, 4000000, false }, "true" },
		{ { 1000000, 4000000, 4000000, true }, "true" },
		{ { 1000000, -1, 4000000, false }, "true" },
		{ { 1000000, 0, -1, false }, "true" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autojson json_t *finding = sharing_of_cpu(&cases[i].use);

		expect(finding, "shared", cases[i].shared);
	}
	assert_int_equal(sharing_busy_usec("cpu  1 2 4 1000 2000 8 16 4000 1 0\ncpu0 1\ncpu7 1\n"),
			 310000);
	assert_int_equal(sharing_busy_usec("cpu  1 2\nintr 5\n"), -1);
}

/* Readers of stored evidence rely on these names and meanings.  A later pbox may add more. */
static void format_1_is_still_written(void **state)
{
	__autoaccount struct account account = {};
	__autojson json_t *doc = NULL;

	add_zone(PACKAGE, "package-0", 0);
	add_zone(DRAM, "dram", 0);
	start(&account);
	account_task_begin(&account, "a", AT(0));
	set(PACKAGE, 20 * JOULE);
	account_task_end(&account, 0, AT(0.5));
	account_task_begin(&account, "b", AT(0.5));
	set(PACKAGE, 50 * JOULE);
	doc = stop(&account, 1);
	assert_non_null(sample);
	expect_within(sample, doc);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(no_domain_is_counted_twice),
		folder_test(mmio_serves_where_it_is_alone),
		folder_test(amd_energy_counts_sockets_and_not_cores),
		folder_test(wraps_lose_nothing_and_the_series_is_bounded),
		folder_test(a_gap_spoils_only_what_it_lies_in),
		folder_test(a_failed_reading_is_made_up_for_unless_it_is_an_edge),
		folder_test(a_meter_that_fails_for_good_spoils_the_total),
		folder_test(a_counter_that_never_moves_is_never_0),
		folder_test(tasks_have_a_mean_and_a_sample_deviation),
		folder_test(the_most_tasks_on_many_devices_fit_a_document),
		folder_test(tasks_that_overlap_say_so_and_have_a_share),
		folder_test(idle_power_comes_first_and_is_no_part_of_the_total),
		folder_test(format_1_is_still_written),
		cmocka_unit_test(a_figure_too_large_to_sign_is_unavailable),
		cmocka_unit_test(neighbours_make_a_package_shared),
	};

	sample = json_load_file("tools/tests/samples/physical-1.json", 0, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
