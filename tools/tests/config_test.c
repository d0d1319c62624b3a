// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"

/* 2030-01-01T00:00:00Z */
#define NEW_YEAR	(1893456000 * NSEC_PER_SEC)
#define HOUR		(3600 * NSEC_PER_SEC)

#define SEED		"000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

#define __autoconfig	__cleanup(config_free)

static struct config fresh_config(void)
{
	struct config config;

	config_init(&config);
	return config;
}

static void set(struct config *config, const char *name, const char *text)
{
	struct pb_error err;

	expect_ok(config_set(config, setting_find(name), text, &err), &err);
}

static int read_text(struct config *config, const char *text, struct pb_error *err)
{
	folder_put_text("sub/run.yaml", text);
	return config_read(config, "sub/run.yaml", err);
}

static void expect_setting(const struct config *config, const char *name, const char *json)
{
	expect_json(setting_find(name)->get(config), json);
}

static void defaults(void **state)
{
	struct pb_error err;
	__autoconfig struct config config = fresh_config();

	expect_ok(config_finish(&config, NEW_YEAR, &err), &err);
	expect_json(config_to_json(&config),
		    "{\"alias\":[],\"allow\":[],\"cap-add\":[],\"claim\":null,"
		    "\"clock-resolution\":\"1ms\",\"clock-start\":\"host\",\"cpus\":null,"
		    "\"cwd\":null,\"deny\":[],\"disk\":null,\"env\":[],\"evidence\":null,"
		    "\"gpu\":[],\"harness\":null,\"harness-id\":null,\"hold-timeout\":\"5m\","
		    "\"idle\":\"0s\",\"image\":null,\"key\":null,\"label\":[],\"level\":null,"
		    "\"memory\":4294967296,\"name\":null,\"net\":\"hold\",\"network\":null,"
		    "\"pause-on-hold\":false,\"pids\":4096,\"policy\":null,\"precision\":null,"
		    "\"pue\":null,\"runtime\":null,\"secret\":[],\"seed\":null,\"share\":[],"
		    "\"shm-size\":67108864,\"stack\":[],\"suspicious\":[],\"sut\":null,"
		    "\"sut-config\":null,\"sut-version\":null,\"tier\":1,\"timeout\":\"0s\","
		    "\"tool-cpus\":null,\"tool-dir\":[],\"tool-memory\":null,\"tool-net\":false,"
		    "\"tool-pids\":null,"
		    "\"upstream-ca\":[],\"user\":null,\"valid-for\":\"180d\",\"weights\":null}");
}

static void clock_starts_next_morning_without_a_network(void **state)
{
	static const unsigned int hours[][2] = { { 0, 10 }, { 9, 10 }, { 10, 34 }, { 23, 34 } };
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(hours); i++) {
		__autoconfig struct config config = fresh_config();

		set(&config, "net", "off");
		expect_ok(config_finish(&config, NEW_YEAR + hours[i][0] * HOUR, &err), &err);
		assert_int_equal(config.clock_start, NEW_YEAR + hours[i][1] * HOUR);
	}
}

static void good_values(void **state)
{
	static const char *const cases[][3] = {
		{ "memory", "8M", "8388608" },
		{ "cpus", "0.01", "\"0.01\"" },
		{ "cpus", "2", "\"2\"" },
		{ "hold-timeout", "0", "\"0s\"" },
		{ "clock-resolution", "100us", "\"100us\"" },
		{ "clock-start", "2030-01-01T01:00:00+01:00",
		  "\"2030-01-01T00:00:00.000000000Z\"" },
		{ "share", "/usr/../usr://a/./b/", "[\"/usr:/a/b\"]" },
		{ "share", "/usr:/process:rw", "[\"/usr:/process:rw\"]" },
		{ "disk", "8M", "8388608" },
		{ "disk", "none", "null" },
		{ "shm-size", "1G", "1073741824" },
		{ "cap-add", "sys_ptrace", "[\"CAP_SYS_PTRACE\"]" },
		{ "cap-add", "CAP_BPF", "[\"CAP_BPF\"]" },
		{ "alias", "Shop_1.test", "[\"shop_1.test\"]" },
		{ "net", "record", "\"record\"" },
		{ "allow", "API.Example.test:443", "[\"api.example.test:443\"]" },
		{ "deny", "*.example.test", "[\"*.example.test\"]" },
		{ "pause-on-hold", "", "true" },
		{ "pause-on-hold", "false", "false" },
		{ "secret", "_K1=/a=b@c@A.test:8443", "[\"_K1=/a=b@c@a.test:8443\"]" },
		{ "secret", "K=/a@192.0.2.1", "[\"K=/a@192.0.2.1\"]" },
		{ "upstream-ca", "/roots.pem", "[\"/roots.pem\"]" },
		{ "suspicious", "*.Example.test", "[\"*.example.test\"]" },
		{ "seed", SEED, "\"" SEED "\"" },
		{ "env", "A=", "[\"A=\"]" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoconfig struct config config = fresh_config();

		set(&config, cases[i][0], cases[i][1]);
		expect_setting(&config, cases[i][0], cases[i][2]);
	}
}

static void bad_values(void **state)
{
	static const char *const cases[][3] = {
		{ "name", "", "no value" },
		{ "name", "a/b", "a/b" },
		{ "tier", "4", "not a tier" },
		{ "net", "on", "off, hold or record" },
		{ "pause-on-hold", "yes", "neither true nor false" },
		{ "secret", "K=file", "NAME=FILE@HOST" },
		{ "secret", "K=@a.test", "NAME=FILE@HOST" },
		{ "secret", "K@a.test=file", "NAME=FILE@HOST" },
		{ "secret", "=file@a.test", "a variable's" },
		{ "secret", "1K=file@a.test", "a variable's" },
		{ "secret", "K=file@", "one host" },
		{ "secret", "K=file@*.a.test", "one host" },
		{ "secret", "K=file@192.0.2.0/24", "one host" },
		{ "suspicious", "192.0.2.1", "neither a HOST" },
		{ "suspicious", "a.test:53", "neither a HOST" },
		{ "seed", "00", "64 lower-case hex" },
		{ "seed", SEED "0", "64 lower-case hex" },
		{ "share", "/usr", "HOST:PATH" },
		{ "share", "/usr:work", "absolute" },
		{ "share", "/usr:/work:ro", "HOST:PATH" },
		{ "share", "/usr:/", "below /" },
		{ "share", "/usr:/a/../b", "'..'" },
		{ "share", "/usr:/proc/1", "sandbox's own" },
		{ "allow", "300.0.0.1", "300.0.0.1" },
		{ "memory", "512", "out of range" },
		{ "disk", "0", "8M to 8T, or none" },
		{ "shm-size", "0", "out of range" },
		{ "cap-add", "CAP_", "not a capability" },
		{ "cap-add", "SYS_ADMIN,KILL", "not a capability" },
		{ "pids", "0", "out of range" },
		{ "cpus", "1,5", "number of CPUs" },
		{ "cpus", "nan", "number of CPUs" },
		{ "cpus", "0", "number of CPUs" },
		{ "clock-resolution", "2", "100us to 1s" },
		{ "clock-start", "2201-01-01T00:00:00Z", "too late" },
		{ "hold-timeout", "31d", "out of range" },
		{ "network", "../a", "../a" },
		{ "alias", "a\n192.0.2.1 b", "not a host's name" },
		{ "alias", "-a", "not a host's name" },
		{ "alias", "192.0.2.1", "not a host's name" },
		{ "alias", "LocalHost", "its own localhost" },
		{ "env", "A", "NAME=VALUE" },
		{ "env", "=a", "NAME=VALUE" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoconfig struct config config = fresh_config();

		expect_error(config_set(&config, setting_find(cases[i][0]), cases[i][1], &err),
			     &err, EINVAL, cases[i][2]);
	}
}

static void tier_0_refuses_isolation(void **state)
{
	static const char *const cases[][2] = {
		{ "share", "/usr:/a" }, { "net", "hold" }, { "allow", "192.0.2.1" },
		{ "deny", "192.0.2.1" }, { "hold-timeout", "5m" }, { "clock-resolution", "1ms" },
		{ "clock-start", "host" }, { "memory", "1G" }, { "pids", "9" }, { "cpus", "1" },
		{ "image", "a" }, { "disk", "1G" }, { "shm-size", "1G" }, { "cap-add", "KILL" },
		{ "runtime", "runc" }, { "network", "a" }, { "alias", "a" },
		{ "pause-on-hold", "" }, { "secret", "K=f@a.test" }, { "upstream-ca", "f" },
		{ "suspicious", "a.test" }, { "seed", SEED },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoconfig struct config config = fresh_config();

		set(&config, cases[i][0], cases[i][1]);
		set(&config, "tier", "0");
		expect_error(config_finish(&config, NEW_YEAR, &err), &err, EINVAL, cases[i][0]);
	}
}

static void some_settings_need_the_proxy(void **state)
{
	static const char *const cases[][2] = {
		{ "secret", "K=f@a.test" }, { "upstream-ca", "f" }, { "suspicious", "a.test" },
		{ "allow", "a.test" }, { "deny", "*.a.test" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoconfig struct config config = fresh_config();

		set(&config, cases[i][0], cases[i][1]);
		expect_error(config_finish(&config, NEW_YEAR, &err), &err, EINVAL, "--net record");
		set(&config, "image", "a");
		expect_ok(config_finish(&config, NEW_YEAR, &err), &err);
		set(&config, "net", "off");
		expect_error(config_finish(&config, NEW_YEAR, &err), &err, EINVAL, "--net record");
	}
}

static void a_shared_clock_cannot_pause(void **state)
{
	struct pb_error err;
	__autoconfig struct config config = fresh_config();

	set(&config, "pause-on-hold", "");
	expect_ok(config_finish(&config, NEW_YEAR, &err), &err);
	set(&config, "network", "a");
	expect_error(config_finish(&config, NEW_YEAR, &err), &err, EINVAL, "share one clock");
}

static void each_session_has_its_own_seed(void **state)
{
	struct pb_error err;
	__autoconfig struct config first = fresh_config();
	__autoconfig struct config second = fresh_config();

	set(&first, "image", "a");
	set(&second, "image", "a");
	expect_ok(config_finish(&first, NEW_YEAR, &err), &err);
	expect_ok(config_finish(&second, NEW_YEAR, &err), &err);
	assert_memory_not_equal(first.seed, second.seed, sizeof(first.seed));
	set(&first, "seed", SEED);
	expect_ok(config_finish(&first, NEW_YEAR, &err), &err);
	expect_setting(&first, "seed", "\"" SEED "\"");
}

/* Someone may put the value where its file belongs. */
static void no_error_repeats_a_secret(void **state)
{
	static const char *const texts[] = {
		"hunter2", "K=hunter2", "K=hunter2@*.a.test", "K=a@hunter2!", "hunter2!=a@a.test",
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		__autoconfig struct config config = fresh_config();

		assert_int_equal(config_set(&config, setting_find("secret"), texts[i], &err),
				 -EINVAL);
		assert_null(strstr(err.text, "hunter2"));
	}
}

static void lists_of_the_proxy_have_limits(void **state)
{
	static const struct {
		const char *name, *end;
		unsigned int max;
	} cases[] = {
		{ "secret", "=f@a.test", CONFIG_SECRETS_MAX },
		{ "upstream-ca", ".pem", CONFIG_ROOTS_MAX },
		{ "suspicious", ".test", CONFIG_SUSPICIOUS_MAX },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *last = xasprintf("last%s", cases[i].end);
		__autoconfig struct config config = fresh_config();

		for (unsigned int j = 0; j <= cases[i].max; j++) {
			__autofree char *text = xasprintf("a%u%s", j % cases[i].max, cases[i].end);

			set(&config, cases[i].name, text);
		}
		expect_error(config_set(&config, setting_find(cases[i].name), last, &err), &err,
			     EINVAL, "more than");
	}
}

static void aliases_need_a_network_and_have_a_limit(void **state)
{
	struct pb_error err;
	__autoconfig struct config config = fresh_config();

	for (int i = 0; i <= CONFIG_ALIASES_MAX; i++) {
		__autofree char *alias = xasprintf("host%d", i % CONFIG_ALIASES_MAX);

		set(&config, "alias", alias);
	}
	expect_error(config_set(&config, setting_find("alias"), "last", &err), &err, EINVAL, "32");
	expect_error(config_finish(&config, NEW_YEAR, &err), &err, EINVAL, "give --network");
}

static void files_as_people_save_them(void **state)
{
	static const char *const texts[] = {
		"net: off\npids: 50\nenv: [A=no]\n",
		"\xef\xbb\xbfnet: off\r\npids: 50\r\nenv:\r\n- A=no\r\n",
		"# A comment\n---\nnet: 'off' # more\n\npids: \"50\"\nenv: A=no\nshare:\n...\n",
		"{\"net\": \"off\", \"pids\": 50, \"env\": {\"A\": \"no\"}, \"cpus\": null}",
		"net: off\npids: 50\nenv:\n  A: no\nallow: []\n---\n",
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		__autoconfig struct config config = fresh_config();

		expect_ok(read_text(&config, texts[i], &err), &err);
		assert_int_equal(config.net, PBOX_NET_OFF);
		assert_int_equal(config.pids, 50);
		expect_setting(&config, "env", "[\"A=no\"]");
	}
}

static void bad_files(void **state)
{
	static const char *const cases[][2] = {
		{ "net: off\n\nNet: off\n", "line 3: unknown key 'Net'" },
		{ "config: other.yaml\n", "unknown key 'config'" },
		{ "pids: 9\npids: 10\n", "line 2: 'pids' is given twice" },
		{ "allow:\n- 192.0.2.1\n- no where\n", "line 3: allow: " },
		{ "memory: [1G, 2G]\n", "line 1: memory: give one SIZE" },
		{ "memory:\n", "line 1: memory: it has no value" },
		{ "name: \"a\\0b\"\n", "line 1: name: give one" },
		{ "env: &a [*a]\n", "line 1: env: give one" },
		{ "env:\n  A: [1]\n", "line 2: env: give NAME: VALUE" },
		{ "- net\n", "line 1: give lines of KEY: VALUE" },
		{ "net: off\n\tpids: 9\n", "line 2: not valid YAML" },
		{ "net: off\nname: \xff\n", "line 2: not valid YAML" },
		{ "net: off\n---\nnet: hold\n", "line 3: a second document" },
	};
	struct pb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autoconfig struct config config = fresh_config();

		expect_error(read_text(&config, cases[i][0], &err), &err, EINVAL, cases[i][1]);
	}
}

static void flags_win(void **state)
{
	static const char text[] = "pids: 9\nenv: {A: 1, B: 2}\ndeny: [192.0.2.1, 192.0.2.2]\n"
				   "share: ['/usr:/a:rw', '/usr:/b']\n";
	struct pb_error err;
	__autoconfig struct config config = fresh_config();

	expect_ok(read_text(&config, text, &err), &err);
	set(&config, "pids", "10");
	set(&config, "env", "A=3");
	set(&config, "share", "/etc:/a");
	set(&config, "allow", "192.0.2.1");
	set(&config, "deny", "192.0.2.3");
	set(&config, "allow", "192.0.2.3");
	assert_int_equal(config.pids, 10);
	expect_setting(&config, "env", "[\"A=3\",\"B=2\"]");
	expect_setting(&config, "share", "[\"/etc:/a\",\"/usr:/b\"]");
	expect_setting(&config, "allow", "[\"192.0.2.1\",\"192.0.2.3\"]");
	expect_setting(&config, "deny", "[\"192.0.2.2\",\"192.0.2.3\"]");
}

static void paths_start_from_the_file(void **state)
{
	__autofree char *sub = NULL;
	struct pb_error err;
	__autoconfig struct config config = fresh_config();

	expect_ok(read_text(&config, "share: .:/work\nkey: key.pem\nevidence: /e\n", &err), &err);
	sub = realpath("sub", NULL);
	assert_string_equal(config.shares[0].host, sub);
	assert_string_equal(config.key, "sub/key.pem");
	assert_string_equal(config.evidence, "/e");
	expect_ok(read_text(&config, "secret: {K: k@a.test}\nupstream-ca: r.pem\n", &err), &err);
	assert_string_equal(config.secrets[0].file, "sub/k");
	assert_string_equal(config.upstream_cas[0], "sub/r.pem");
}

/* What config.json records is itself a configuration file, and means the same. */
static void recorded_settings_read_back(void **state)
{
	__autojson json_t *first = NULL, *second = NULL;
	__autofree char *text = NULL;
	struct pb_error err;
	__autoconfig struct config config = fresh_config();
	__autoconfig struct config again = fresh_config();

	set(&config, "net", "record");
	set(&config, "deny", "*.a.test:80");
	set(&config, "secret", "K=/k@a.test");
	set(&config, "upstream-ca", "/r.pem");
	set(&config, "suspicious", "*.b.test");
	set(&config, "pause-on-hold", "");
	set(&config, "seed", SEED);
	set(&config, "cpus", "1.25");
	set(&config, "tool-cpus", "0.5");
	set(&config, "tool-memory", "64M");
	set(&config, "tool-net", "");
	set(&config, "tool-dir", "/a/");
	set(&config, "allow", "[2001:db8::1]:53");
	set(&config, "share", "/usr:/a:rw");
	expect_ok(config_finish(&config, NEW_YEAR, &err), &err);
	first = config_to_json(&config);
	text = json_dumps(first, 0);
	expect_ok(read_text(&again, text, &err), &err);
	second = config_to_json(&again);
	assert_true(json_equal(first, second));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults),
		cmocka_unit_test(clock_starts_next_morning_without_a_network),
		cmocka_unit_test(good_values),
		cmocka_unit_test(bad_values),
		cmocka_unit_test(tier_0_refuses_isolation),
		cmocka_unit_test(some_settings_need_the_proxy),
		cmocka_unit_test(a_shared_clock_cannot_pause),
		cmocka_unit_test(each_session_has_its_own_seed),
		cmocka_unit_test(no_error_repeats_a_secret),
		cmocka_unit_test(lists_of_the_proxy_have_limits),
		cmocka_unit_test(aliases_need_a_network_and_have_a_limit),
		folder_test(files_as_people_save_them),
		folder_test(bad_files),
		folder_test(flags_win),
		folder_test(paths_start_from_the_file),
		folder_test(recorded_settings_read_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
