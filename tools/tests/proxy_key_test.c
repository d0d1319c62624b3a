// SPDX-License-Identifier: GPL-2.0
#include "proxy/parse/key.h"
#include "proxy_parse.h"

/* As sha256sum gives them.  Records hold keys, so these must never change. */
#define PLAIN		"1dce04e292395001ea7e76f568c463def5a330ca998297fdb6e09892593b222e"
#define MULTIPART	"d151afece39c769db6a1a76951c835b8a0ce624e9ae2a2f1a034df05aef2ebac"

static bool has_key(const char *expected, const char *method, const char *url, const char *type,
		    const char *body)
{
	char first[REQUEST_KEY_SIZE], hex[REQUEST_KEY_SIZE];
	size_t len = strlen(body);

	for_each_step(step) {
		struct request_key *key = request_key_new(method, url, type);

		for (size_t at = 0; at < len; at += step)
			request_key_feed(key, body + at, MIN(step, len - at));
		request_key_end(key, hex);
		request_key_free(key);
		if (step == 1)
			strcpy(first, hex);
		assert_string_equal(hex, first);
	}
	return !strcmp(hex, expected);
}

static void each_part_counts(void **state)
{
	assert_true(has_key(PLAIN, "POST", "https://a/", NULL, "x"));
	assert_true(has_key(PLAIN, "POST", "https://a/", "multipart/mixed", "x"));
	assert_false(has_key(PLAIN, "PUT", "https://a/", NULL, "x"));
	assert_false(has_key(PLAIN, "POST", "https://b/", NULL, "x"));
	assert_false(has_key(PLAIN, "POST", "https://a/x", NULL, ""));
}

static void the_boundary_does_not(void **state)
{
	static const struct {
		const char *type, *body;
		bool same;
	} cases[] = {
		{ "multipart/form-data; boundary=x", "--x\r\nx---\r\n--x--", true },
		{ "Multipart/Mixed;a=b;BOUNDARY=\"c d\"", "--c d\r\nx---\r\n--c d--", true },
		{ "multipart/form-data; boundary=----1; a=b", "------1\r\nx---\r\n------1--", true },
		{ "multipart/form-data; boundary=x", "--x\r\ny---\r\n--x--", false },
		{ "text/plain; boundary=x", "--x\r\nx---\r\n--x--", false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(has_key(MULTIPART, "POST", "https://a/", cases[i].type,
					 cases[i].body), cases[i].same);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_part_counts),
		cmocka_unit_test(the_boundary_does_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
