// SPDX-License-Identifier: GPL-2.0
#include <math.h>
#include <string.h>

#include "evidence_fixture.h"

#define VECTORS	"../shared/data/jcs"

static void expect_canonical(const char *input, const char *output)
{
	struct pb_error err;
	json_t *value;

	expect_ok(jcs_parse(input, strlen(input), &value, &err), &err);
	expect_json(value, output);
	expect_ok(jcs_parse_canonical(output, strlen(output), &value, &err), &err);
	json_decref(value);
	if (strcmp(input, output) != 0)
		expect_error(jcs_parse_canonical(input, strlen(input), &value, &err), &err,
			     EBADMSG, "canonical");
}

static void published_vectors(void **state)
{
	static const char *const names[] = {
		"arrays", "french", "structures", "unicode", "values", "weird",
	};

	if (access(VECTORS, F_OK)) {
		print_message("the RFC 8785 vectors are not in " VECTORS "\n");
		skip();
	}
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		char *input __autofree = NULL;
		char *output __autofree = NULL;
		char path[64];

		snprintf(path, sizeof(path), VECTORS "/input/%s.json", names[i]);
		input = folder_get(path, NULL);
		snprintf(path, sizeof(path), VECTORS "/output/%s.json", names[i]);
		output = folder_get(path, NULL);
		expect_canonical(input, output);
	}
}

static void structure_and_strings(void **state)
{
	static const char *const cases[][2] = {
		{ " { \"b\" : [ ] , \"a\" : { } }\n", "{\"a\":{},\"b\":[]}" },
		{ "[true, false, null, {\"z\":1,\"y\":2}]", "[true,false,null,{\"y\":2,\"z\":1}]" },
		{ "{\"ab\":1,\"a\":2,\"\":3,\"B\":4,\"10\":5,\"9\":6}",
		  "{\"\":3,\"10\":5,\"9\":6,\"B\":4,\"a\":2,\"ab\":1}" },
		/* U+10000 is a surrogate pair, and so lies between U+D7FF and U+E000. */
		{ "{\"\\uffff\":4,\"\\ue000\":3,\"\\ud800\\udc00\":2,\"\\ud7ff\":1}",
		  "{\"\ud7ff\":1,\"\U00010000\":2,\"\ue000\":3,\"\uffff\":4}" },
		{ "\"\\u0008\\u0009\\u000A\\u000C\\u000D\\u0022\\u005C\"",
		  "\"\\b\\t\\n\\f\\r\\\"\\\\\"" },
		{ "\"\\u0000\\u000B\\u001F\\u007f\\/\\u2028\"",
		  "\"\\u0000\\u000b\\u001f\x7f/\u2028\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_canonical(cases[i][0], cases[i][1]);
}

/* The right column is what JSON.stringify() prints. */
static void numbers(void **state)
{
	static const char *const cases[][2] = {
		{ "-0", "0" },
		{ "1.0", "1" },
		{ "-12.50", "-12.5" },
		{ "1E3", "1000" },
		{ "0.30000000000000004", "0.30000000000000004" },
		{ "1e-6", "0.000001" },
		{ "0.00000012", "1.2e-7" },
		{ "1e20", "100000000000000000000" },
		{ "1234567890123456789012", "1.2345678901234568e+21" },
		{ "1e21", "1e+21" },
		{ "1e23", "1e+23" },
		{ "9007199254740991", "9007199254740991" },
		{ "9007199254740993", "9007199254740992" },
		{ "4.9406564584124654e-324", "5e-324" },
		{ "1.7976931348623157e308", "1.7976931348623157e+308" },
		/* 2^-44 and 2^89: the nearest decimal of that length is another double. */
		{ "5.6843418860808015e-14", "5.684341886080802e-14" },
		{ "618970019642690137449562112", "6.189700196426902e+26" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_canonical(cases[i][0], cases[i][1]);
}

static void any_double_reads_back(void **state)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct pb_error err;
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		uint64_t bits = seeded_next(&seed);
		json_t *value __autojson = NULL;
		json_t *back __autojson = NULL;
		double number;

		memcpy(&number, &bits, sizeof(number));
		if (!isfinite(number))
			continue;
		value = json_real(number);
		expect_ok(jcs_encode(value, &text, &err), &err);
		expect_ok(jcs_parse_canonical(text.data, text.len, &back, &err), &err);
		assert_true(json_real_value(back) == number);
	}
}

static void expect_unwritable(json_t *value, int code, const char *why)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct pb_error err;

	expect_error(jcs_encode(value, &text, &err), &err, code, why);
	json_decref(value);
}

static void refuses_to_write_what_would_change(void **state)
{
	json_t *object = json_object();

	expect_json(json_integer(JCS_MAX_INTEGER), "9007199254740991");
	expect_json(json_integer(-JCS_MAX_INTEGER), "-9007199254740991");
	expect_unwritable(json_integer(JCS_MAX_INTEGER + 1), ERANGE, "too large");
	expect_unwritable(json_pack("{s:[I]}", "a", -JCS_MAX_INTEGER - 1), ERANGE, "too large");
	expect_unwritable(json_string_nocheck("\xff"), EILSEQ, "UTF-8");
	json_object_setn_new(object, "a\0b", 3, json_null());
	expect_unwritable(object, EILSEQ, "NUL");
	expect_unwritable(NULL, EINVAL, "could not be built");
}

static void refuses_malformed_text(void **state)
{
	static const char *const cases[] = {
		"", "{", "{}{}", "[1,]", "01", "1e999", "NaN", "\"\xff\"", "\"\\ud800\"",
		"\xef\xbb\xbf{}", "{\"a\":1,\"a\":1}", "[{\"a\":1,\"\\u0061\":2}]",
	};
	struct pb_error err;
	json_t *value;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		expect_error(jcs_parse(cases[i], strlen(cases[i]), &value, &err), &err, EBADMSG,
			     "malformed");
	expect_error(jcs_parse("[1\0]", 4, &value, &err), &err, EBADMSG, "malformed");
}

static void depth_is_limited(void **state)
{
	struct jcs_text encoded __cleanup(jcs_text_release) = {};
	char text[2 * JCS_MAX_DEPTH + 3] = "";
	struct pb_error err;
	json_t *value;

	memset(text, '[', JCS_MAX_DEPTH + 1);
	memset(text + JCS_MAX_DEPTH + 1, ']', JCS_MAX_DEPTH + 1);
	expect_error(jcs_parse(text, strlen(text), &value, &err), &err, EBADMSG, "deep");
	expect_ok(jcs_parse_canonical(text + 1, strlen(text) - 2, &value, &err), &err);
	expect_unwritable(json_pack("[o]", value), EBADMSG, "deep");

	/* Brackets in a string do not count, even after a quote. */
	memset(text, '[', strlen(text));
	value = json_sprintf("\"%s", text);
	expect_ok(jcs_encode(value, &encoded, &err), &err);
	json_decref(value);
}

static void backslashes_do_not_hide_depth(void **state)
{
	char deep[JCS_MAX_DEPTH + 1] = "", text[2 * sizeof(deep)];
	struct pb_error err;
	json_t *value;

	memset(deep, '[', JCS_MAX_DEPTH);
	for (int count = 0; count < 6; count++) {
		snprintf(text, sizeof(text), "[\"%.*s\",%s\"]", count, "\\\\\\\\\\", deep);
		if (count % 2)
			expect_ok(jcs_parse(text, strlen(text), &value, &err), &err);
		else
			expect_error(jcs_parse(text, strlen(text), &value, &err), &err, EBADMSG,
				     "deep");
		json_decref(value);
	}
}

static void items_are_limited(void **state)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	json_t *array __autojson = json_array();
	struct pb_error err;
	json_t *value;

	while (json_array_size(array) < JCS_MAX_ITEMS)
		json_array_append_new(array, json_null());
	expect_ok(jcs_encode(array, &text, &err), &err);
	json_array_append_new(array, json_null());
	expect_error(jcs_encode(array, &text, &err), &err, EBADMSG, "items");
	expect_error(jcs_parse(text.data, text.len, &value, &err), &err, EBADMSG, "items");
}

/* Plain ASCII is passed over by the word, and few members are sorted otherwise than many. */
static void agrees_with_jansson_at_every_place_and_size(void **state)
{
	static const char odd[] = { '"', '\\', '\n', '\0', 0x7f, '!', '#', '[', ']', ' ' };
	struct jcs_text text __cleanup(jcs_text_release) = {};
	json_t *object __autojson = json_object();
	struct pb_error err;

	for (int i = 0; i < 40; i++) {
		char key[] = { 'A' + i * 7 % 40, '\0' }, string[20];
		char *wanted __autofree = NULL;

		memset(string, 'x', sizeof(string));
		string[i % sizeof(string)] = (char)0x80;
		expect_unwritable(json_stringn_nocheck(string, sizeof(string)), EILSEQ, "UTF-8");
		string[i % sizeof(string)] = odd[i / 2 % sizeof(odd)];
		json_object_set_new(object, key, json_pack("[s%i]", string, sizeof(string), 9 - i));
		wanted = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
		expect_ok(jcs_encode(object, &text, &err), &err);
		assert_int_equal(text.len, strlen(wanted));
		assert_memory_equal(text.data, wanted, text.len);
	}
	assert_int_equal(json_object_size(object), 40);
}

static void no_byte_is_missed_within_a_word(void **state)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};
	struct pb_error err;

	for (int byte = 0; byte < 0x80; byte++) {
		for (int at = 0; at < 17; at++) {
			char string[] = "~~~~~~~~ !#[]0~~~";
			char *wanted __autofree = NULL;
			json_t *value __autojson = NULL;

			string[at] = (char)byte;
			value = json_stringn(string, sizeof(string) - 1);
			wanted = json_dumps(value, JSON_ENCODE_ANY);
			expect_ok(jcs_encode(value, &text, &err), &err);
			/* jansson writes an escape's digits in upper case. */
			assert_int_equal(text.len, strlen(wanted));
			assert_int_equal(strncasecmp(text.data, wanted, text.len), 0);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(published_vectors),
		cmocka_unit_test(structure_and_strings),
		cmocka_unit_test(agrees_with_jansson_at_every_place_and_size),
		cmocka_unit_test(no_byte_is_missed_within_a_word),
		cmocka_unit_test(numbers),
		cmocka_unit_test(any_double_reads_back),
		cmocka_unit_test(refuses_to_write_what_would_change),
		cmocka_unit_test(refuses_malformed_text),
		cmocka_unit_test(depth_is_limited),
		cmocka_unit_test(backslashes_do_not_hide_depth),
		cmocka_unit_test(items_are_limited),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
