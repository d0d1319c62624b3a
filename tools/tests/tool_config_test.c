// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/config.h"

#define __autoconfig	__cleanup(config_free)

static void take(struct config *config, const char *json)
{
	__autojson json_t *object = json_loads(json, 0, NULL);
	struct pb_error err;

	assert_non_null(object);
	expect_ok(tool_config_from_json(config, object, &err), &err);
}

static void a_call_goes_over_the_defaults_and_reads_back(void **state)
{
	static const char merged[] =
		"{\"cpus\":\"0.5\",\"dir\":[\"/c\"],\"memory\":67108864,\"net\":false,\"pids\":9}";
	__autoconfig struct config defaults = {};
	__autoconfig struct config call = {};
	__autoconfig struct config again = {};

	take(&defaults, "{\"memory\":67108864,\"pids\":8,\"net\":true,\"dir\":[\"/a\",\"/b\"]}");
	take(&call, "{\"pids\":9,\"cpus\":\"0.5\",\"net\":false,\"dir\":[\"/c/\",\"//c\"]}");
	exec_config_merge(&defaults.exec, &call.exec);
	expect_json(tool_config_to_json(&defaults.exec.tool), merged);
	take(&again, merged);
	expect_json(tool_config_to_json(&again.exec.tool), merged);
}

static void a_budget_lies_within_the_sessions(void **state)
{
	struct config session = { .tier = 1, .memory = 4ULL << 30, .pids = 64, .cpu_quota = 50000 };
	struct tool_config tool = {};
	struct pb_error err;

	tool_config_fill(&tool, &session);
	expect_json(tool_config_to_json(&tool),
		    "{\"cpus\":\"0.5\",\"dir\":[],\"memory\":1073741824,\"net\":false,\"pids\":64}");
	expect_ok(tool_config_check(&tool, &session, &err), &err);
	tool.cpu_quota++;
	expect_error(tool_config_check(&tool, &session, &err), &err, EINVAL, "--tool-cpus");
	session.cpu_quota = 0;
	expect_ok(tool_config_check(&tool, &session, &err), &err);
	tool.pids++;
	expect_error(tool_config_check(&tool, &session, &err), &err, EINVAL, "--tool-pids");
}

static void a_record_that_is_malformed_grants_nothing(void **state)
{
	static const char *const cases[] = {
		"[]", "{\"net\":1}", "{\"net\":\"\"}", "{\"net\":{}}", "{\"net\":[true]}",
		"{\"memory\":-1}", "{\"pids\":true}", "{\"dir\":[\"a\"]}", "{\"dir\":[\"/a/../b\"]}",
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autojson json_t *object = json_loads(cases[i], 0, NULL);
		__autoconfig struct config config = {};

		assert_non_null(object);
		assert_int_not_equal(tool_config_from_json(&config, object, &err), 0);
		assert_false(config.exec.tool.net);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_goes_over_the_defaults_and_reads_back),
		cmocka_unit_test(a_budget_lies_within_the_sessions),
		cmocka_unit_test(a_record_that_is_malformed_grants_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
