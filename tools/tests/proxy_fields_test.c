// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/fields.h"
#include "proxy_parse.h"

static void hop_by_hop_fields_go(void **state)
{
	static const char *const lines[] = {
		"X-Early: 1", "Connection: x-early , Host,content-length, connection", "Host: a",
		"TE: trailers", "Content-Length: 1", "connection: X-Late", "X-Late: 1", "X-Lat: 2",
		"Proxy-Authorization: x", "Upgrade: h2c",
	};
	__autofields struct http_fields fields = {};

	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		assert_null(http_add_line(&fields, lines[i], strlen(lines[i])));
	http_remove_hop_by_hop(&fields);
	assert_json(http_fields_to_json(&fields),
		    "[[\"Host\",\"a\"],[\"Content-Length\",\"1\"],[\"X-Lat\",\"2\"]]");
}

static void setting_replaces_all(void **state)
{
	__autofields struct http_fields fields = {};

	for (int i = 0; i < 9; i++)
		http_add(&fields, i % 4 ? "a" : "B", i ? "later" : "first");
	assert_int_equal(http_count(&fields, "b"), 3);
	http_set(&fields, "b", http_find(&fields, "b"));
	http_remove(&fields, "A");
	http_add(&fields, "c", "");
	assert_json(http_fields_to_json(&fields), "[[\"b\",\"first\"],[\"c\",\"\"]]");
}

static void every_byte_survives_json(void **state)
{
	__autofields struct http_fields fields = {};
	__autofields struct http_fields back = {};
	__autobytes struct bytes value = {};
	__autojson json_t *pairs = NULL;
	__autojson json_t *read = NULL;
	__autofree char *text = NULL;

	for (int c = ' '; c < 256; c++)
		bytes_add_char(&value, c == 0x7f ? '\t' : c);
	http_add(&fields, "X", value.data);
	pairs = http_fields_to_json(&fields);
	text = json_dumps(pairs, JSON_ENSURE_ASCII);
	assert_non_null(strstr(text, "\\u00FE\\u00FF\""));
	read = json_loads(text, 0, NULL);
	assert_true(http_fields_from_json(&back, read));
	assert_string_equal(http_find(&back, "x"), value.data);
}

static void bad_pairs_add_nothing(void **state)
{
	static const char *const cases[] = {
		"{}", "[[\"a\",\"b\"],1]", "[[\"a\"]]", "[[\"a\",\"b\",\"c\"]]", "[[\"a\",1]]",
		"[[\"\",\"b\"]]", "[[\"a b\",\"c\"]]", "[[\"a\",\"b\\r\\nc: d\"]]",
		"[[\"a\",\"\\u0100\"]]", "[[\"a\",\"b\\u0000\"]]",
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autojson json_t *pairs = must(json_loads(cases[i], JSON_ALLOW_NUL, NULL));
		struct http_fields fields = {};

		if (http_fields_from_json(&fields, pairs) || fields.count)
			fail_msg("%s passed", cases[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(hop_by_hop_fields_go),
		cmocka_unit_test(setting_replaces_all),
		cmocka_unit_test(every_byte_survives_json),
		cmocka_unit_test(bad_pairs_add_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
