// SPDX-License-Identifier: GPL-2.0
/* A Harness's request, the jitter's rule, and the stored WASI runtime. */
#include <string.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "tool/jitter.h"
#include "tool/request.h"
#include "tool/wasi_kit.h"

#define __autorequest	__cleanup(tool_request_free)
#define WITH(fields)	"{\"argv\":[\"a\"]," fields "}"

static const char full[] =
	"{\"version\":1,\"argv\":[\"a\",\"\"],\"stdin_length\":3,\"cwd\":\"/w\",\"timeout\":1.5,"
	"\"env\":{\"A\":\"b=c\"},\"memory\":\"64M\",\"pids\":50,\"cpus\":0.5,\"net\":false,"
	"\"dirs\":[\"/w/\"]}\n";

/* It grants 128M, 100 processes, one CPU, a minute and /w. */
static int judge(struct tool_request *request, const char *line, size_t len, struct pb_error *err)
{
	char folder[] = "/w", *dirs[] = { folder, NULL };
	const struct config session = { .tier = 2, .memory = 128 << 20, .pids = 1000 };
	const struct exec_config granted = {
		.timeout = 60 * NSEC_PER_SEC,
		.tool = { .pids = 100, .cpu_quota = CONFIG_CPU_PERIOD_US, .dirs = dirs, .nr_dirs = 1 },
	};

	return tool_request_parse(request, line, len, err) ?:
	       tool_request_check(request, &granted, &session, err);
}

static void every_field_is_read(void **state)
{
	__autorequest struct tool_request request = {};
	const struct exec_config *exec = &request.config.exec;
	struct pb_error err;

	expect_ok(judge(&request, full, strlen(full), &err), &err);
	assert_string_equal(request.argv[1], "");
	assert_null(request.argv[2]);
	assert_int_equal(request.input_len, 3);
	assert_string_equal(exec->cwd, "/w");
	assert_string_equal(exec->env[0], "A=b=c");
	assert_int_equal(exec->timeout, 1500000000);
	expect_json(tool_config_to_json(&exec->tool),
		    "{\"cpus\":\"0.5\",\"dir\":[\"/w\"],\"memory\":67108864,\"net\":false,\"pids\":50}");
}

static void what_is_wrong_or_too_much_is_refused(void **state)
{
	static const struct {
		const char *line;
		int code;
		const char *text;
	} cases[] = {
		{ "[]", EBADMSG, "not a JSON object" },
		{ WITH("\"argv\":[\"b\"]"), EBADMSG, "duplicate" },
		{ "{\"argv\":[\"a\\u0000\"]}", EBADMSG, "not a JSON object" },
		{ "{}", EINVAL, "no argv" },
		{ "{\"argv\":[\"\"]}", EINVAL, "the program first" },
		{ "{\"argv\":[\"a\",1]}", EINVAL, "argv: give a list of strings" },
		{ WITH("\"version\":2"), EPROTO, "only 1" },
		{ WITH("\"role\":\"sut\""), EINVAL, "no field 'role'" },
		{ WITH("\"stdin_length\":-1"), EINVAL, "a count" },
		{ WITH("\"stdin_length\":4194305"), E2BIG, "more than" },
		{ WITH("\"cwd\":1"), EINVAL, "a string" },
		{ WITH("\"env\":{\"A=\":\"b\"}"), EINVAL, "no '='" },
		{ WITH("\"env\":{\"\":\"b\"}"), EINVAL, "NAME=VALUE" },
		{ WITH("\"timeout\":1e300"), EINVAL, "a number" },
		{ WITH("\"net\":\"\""), EINVAL, "true or false" },
		{ WITH("\"dirs\":[]"), EINVAL, "one string or more" },
		{ WITH("\"dirs\":[\"/w/..\"]"), EINVAL, "no '..'" },
		{ WITH("\"pids\":0"), EINVAL, "pids" },
		{ WITH("\"timeout\":0"), EPERM, "--timeout" },
		{ WITH("\"timeout\":\"61s\""), EPERM, "--timeout" },
		{ WITH("\"memory\":\"129M\""), EPERM, "--tool-memory" },
		{ WITH("\"pids\":101"), EPERM, "--tool-pids" },
		{ WITH("\"cpus\":1.01"), EPERM, "--tool-cpus" },
		{ WITH("\"net\":true"), EPERM, "--tool-net" },
		{ WITH("\"dirs\":[\"/w\",\"/w/below\"]"), EPERM, "--tool-dir" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autorequest struct tool_request request = {};

		expect_error(judge(&request, cases[i].line, strlen(cases[i].line), &err), &err,
			     cases[i].code, cases[i].text);
	}
}

static void words_and_depth_are_bounded(void **state)
{
	__autorequest struct tool_request request = {};
	__autofree char *line = must(malloc(TOOL_LINE_MAX));
	char *end = stpcpy(line, "{\"argv\":[\"a\"");
	struct pb_error err;

	for (int i = 0; i < TOOL_WORDS_MAX; i++)
		end = stpcpy(end, ",\"\"");
	end = stpcpy(end, "]}");
	expect_error(judge(&request, line, end - line, &err), &err, E2BIG, "4096 words");
	memset(line, '[', TOOL_LINE_MAX);
	expect_error(judge(&request, line, TOOL_LINE_MAX, &err), &err, EBADMSG, "depth");
}

static void no_damaged_request_gets_more(void **state)
{
	static const char likely[] = "0123456789/.\"[]{},:-eGMt";
	unsigned int taken = 0;
	uint64_t seed = 1;

	for (int round = 0; round < 20000; round++) {
		__autorequest struct tool_request request = {};
		const struct exec_config *exec = &request.config.exec;
		char line[sizeof(full)];
		struct pb_error err;

		memcpy(line, full, sizeof(full));
		for (int edits = 1 + round % 3; edits; edits--) {
			uint64_t draw = seeded_next(&seed);

			line[draw % strlen(full)] = draw >> 32 & 3 ?
				likely[(draw >> 40) % strlen(likely)] : (char)(draw >> 40);
		}
		if (judge(&request, line, strlen(full), &err))
			continue;
		taken++;
		assert_true(*request.argv[0] && !exec->user && !exec->tool.net);
		assert_true(exec->timeout && exec->timeout <= 60 * NSEC_PER_SEC);
		assert_true(exec->tool.memory <= 128 << 20 && exec->tool.pids <= 100);
		assert_true(exec->tool.cpu_quota <= CONFIG_CPU_PERIOD_US);
		assert_string_equal(exec->tool.dirs[0], "/w");
	}
	assert_true(taken > 100);
}

static void delays_fill_the_bound_evenly(void **state)
{
	unsigned int tenths[10] = {};
	struct jitter jitter = {};

	assert_false(jitter_set_key(&jitter, "07"));
	assert_true(jitter_set_key(&jitter,
				   "0000000000000000000000000000000000000000000000000000000000000007"));
	/* By sha256sum, as the manual says. */
	assert_int_equal(jitter_usec(&jitter, 2), 63100);
	for (unsigned int command = 1; command <= 10000; command++) {
		unsigned int usec = jitter_usec(&jitter, command);

		assert_in_range(usec, 1, JITTER_BOUND_USEC);
		tenths[(usec - 1) * 10 / JITTER_BOUND_USEC]++;
	}
	for (size_t i = 0; i < ARRAY_SIZE(tenths); i++)
		assert_in_range(tenths[i], 900, 1100);
}

static void a_stored_runtime_still_opens(void **state)
{
	struct wasi_kit *kit;
	struct pb_error err;

	expect_ok(wasi_kit_read("tools/tests/samples/wasi-1", &kit, &err), &err);
	assert_true(kit->kind == WASI_WASMER && kit->has_loader);
	assert_string_equal(kit->sha256,
			    "d03f16cdcac02507980cd7a14876a8655ba76a175aab5a4cd1c2c84655c12194");
	wasi_kit_free(kit);
}

static void a_newer_runtime_is_not_misread(void **state)
{
	struct wasi_kit *kit;
	struct pb_error err;

	folder_put_text("kit/" WASI_KIT_LIST,
			"{\"files\":{},\"format\":2,\"runtime\":\"wasmer\",\"version\":\"\"}");
	expect_error(wasi_kit_read("kit", &kit, &err), &err, EBADMSG, "a newer pbox's");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_field_is_read),
		cmocka_unit_test(what_is_wrong_or_too_much_is_refused),
		cmocka_unit_test(words_and_depth_are_bounded),
		cmocka_unit_test(no_damaged_request_gets_more),
		cmocka_unit_test(delays_fill_the_bound_evenly),
		cmocka_unit_test(a_stored_runtime_still_opens),
		folder_test(a_newer_runtime_is_not_misread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
