// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <cmocka.h>

#include "units.h"

#define ROUNDS	20000
#define SEC	NSEC_PER_SEC

typedef int (*parse_fn)(const char *text, uint64_t *value, struct pb_error *err);

static void good_values(void **state)
{
	static const struct {
		parse_fn parse;
		const char *text;
		uint64_t value;
	} cases[] = {
		{ pb_parse_u64, "0", 0 },
		{ pb_parse_u64, "010", 10 },
		{ pb_parse_u64, "18446744073709551615", UINT64_MAX },
		{ pb_parse_duration, "0", 0 },
		{ pb_parse_duration, "30", 30 * SEC },
		{ pb_parse_duration, "0.1", SEC / 10 },
		{ pb_parse_duration, "250us", 250000 },
		{ pb_parse_duration, "10ms", 10000000 },
		{ pb_parse_duration, "1.5s", 1500000000 },
		{ pb_parse_duration, "5m", 300 * SEC },
		{ pb_parse_duration, "2h", 7200 * SEC },
		{ pb_parse_duration, "180d", 15552000 * SEC },
		{ pb_parse_duration, "0.99999999999999999999999999d", 86400 * SEC - 1 },
		{ pb_parse_size, "4096", 4096 },
		{ pb_parse_size, "64K", 65536 },
		{ pb_parse_size, "512m", 536870912 },
		{ pb_parse_size, "1.5G", 1610612736 },
		{ pb_parse_size, "2T", 2199023255552 },
		{ pb_parse_time, "1970-01-01T00:00:00Z", 0 },
		{ pb_parse_time, "2001-09-09T01:46:40Z", 1000000000 * SEC },
		{ pb_parse_time, "2001-09-09t07:16:40.25+05:30", 1000000000 * SEC + SEC / 4 },
		{ pb_parse_time, "2001-09-08 17:46:40-08:00", 1000000000 * SEC },
		{ pb_parse_time, "2000-02-29T00:00:00z", 951782400 * SEC },
		{ pb_parse_time, "2016-12-31T23:59:60Z", 1483228800 * SEC },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pb_error err;
		uint64_t value;

		if (cases[i].parse(cases[i].text, &value, &err))
			fail_msg("%s", err.text);
		assert_int_equal(value, cases[i].value);
	}
}

static void bad_values(void **state)
{
	static const struct {
		parse_fn parse;
		const char *reason;
		const char *texts[16];
	} cases[] = {
		{ pb_parse_u64, "not a whole number", { "", "-1", "+1", " 1", "1 ", "0x1", "1.0" } },
		{ pb_parse_u64, "too large", { "18446744073709551616", "99999999999999999999" } },
		{ pb_parse_duration, "not a duration",
		  { "", "s", "-1s", "1 s", "1.s", ".5s", "1e3", "1w", "1S", "1m30s", "1.2.3" } },
		{ pb_parse_duration, "too large", { "213504d", "213503.99d", "18446744074" } },
		{ pb_parse_duration, "too small", { "0.5ns", "0.0000000001" } },
		{ pb_parse_size, "not a size", { "", "K", "-1", "1P", "1KK" } },
		{ pb_parse_size, "too large", { "16777216T" } },
		{ pb_parse_time, "not a time",
		  { "", "2030", "2030-01-31", "2030-01-31T10:00:00", "2030-1-31T10:00:00Z",
		    "2030-00-10T10:00:00Z", "2030-13-01T10:00:00Z", "2030-01-00T10:00:00Z",
		    "2100-02-29T10:00:00Z", "2030-01-31T24:00:00Z", "2030-01-31T10:60:00Z",
		    "2030-01-31T10:00:00.Z", "2030-01-31T10:00:00+01", "2030-01-31T10:00:00Zx",
		    "2030--01-31T10:00:00Z" } },
		{ pb_parse_time, "before 1970",
		  { "1969-12-31T23:59:59Z", "1970-01-01T00:00:00+00:01" } },
		{ pb_parse_time, "too far", { "2554-07-21T23:34:33.8Z", "9999-01-01T00:00:00Z" } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (const char *const *text = cases[i].texts; *text; text++) {
			struct pb_error err = {};
			uint64_t value = 7;

			if (cases[i].parse(*text, &value, &err) != -EINVAL || !err.usage ||
			    !strstr(err.text, cases[i].reason) || value != 7)
				fail_msg("'%s' gave \"%s\"", *text, err.text);
		}
	}
}

static void known_forms(void **state)
{
	char buf[PB_UNIT_SIZE];

	assert_string_equal(pb_format_duration(0, buf), "0s");
	assert_string_equal(pb_format_duration(1001, buf), "1001ns");
	assert_string_equal(pb_format_duration(1500000000, buf), "1500ms");
	assert_string_equal(pb_format_duration(300 * SEC, buf), "5m");
	assert_string_equal(pb_format_duration(172800 * SEC, buf), "2d");
	assert_string_equal(pb_format_time(1000000000 * SEC + 5, buf),
			    "2001-09-09T01:46:40.000000005Z");
}

static void forms_are_read_back(void **state)
{
	static const uint64_t steps[] = { 1, 1000, 1000000, SEC, 60 * SEC, 3600 * SEC, 86400 * SEC };
	unsigned short seed[3] = { 3 };

	for (int i = 0; i < ROUNDS; i++) {
		uint64_t value = (uint64_t)jrand48(seed) << 32, back;
		char buf[PB_UNIT_SIZE];
		struct pb_error err;

		value |= (uint32_t)jrand48(seed);
		value >>= nrand48(seed) % 40;
		value -= value % steps[i % ARRAY_SIZE(steps)];
		assert_int_equal(pb_parse_duration(pb_format_duration(value, buf), &back, &err), 0);
		assert_int_equal(back, value);
		assert_int_equal(pb_parse_time(pb_format_time(value, buf), &back, &err), 0);
		assert_int_equal(back, value);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(good_values),
		cmocka_unit_test(bad_values),
		cmocka_unit_test(known_forms),
		cmocka_unit_test(forms_are_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
