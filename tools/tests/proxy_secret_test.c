// SPDX-License-Identifier: GPL-2.0
#include <openssl/evp.h>

#include "proxy/parse/http.h"
#include "proxy/parse/secret.h"
#include "proxy_parse.h"

#define VALUE		"k/y+ \"1&<="
#define IN_URL		"k%2Fy%2B%20%221%26%3C%3D"
#define HOLDER		"Placeholdr"
#define LONG_VALUE	"sk-live-0123456789abcdefGHIJKLMNOPQRSTUVwxyz!@#$"
#define LONG_HOLDER	"AAAAAAAAAAAAAAAABBBBBBBBBBBBBBBBCCCCCCCCCCCCCCCC"
#define ALNUM		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

#define __autosecrets	__cleanup(secrets_free_p)

static void secrets_free_p(struct secrets **secrets)
{
	secrets_free(*secrets);
}

static void add(struct secrets *secrets, const char *name, const char *holder, const char *dest,
		const char *value)
{
	struct pb_error err;

	if (secrets_add(secrets, name, holder, dest, value, strlen(value), &err))
		fail_msg("%s", err.text);
}

static struct secrets *one(const char *holder, const char *dest, const char *value)
{
	struct secrets *secrets = secrets_new();

	add(secrets, "KEY", holder, dest, value);
	return secrets;
}

static struct pb_dest dest_of(const char *text)
{
	struct pb_dest dest;

	assert_true(http_parse_authority(text, strlen(text), &dest));
	return dest;
}

static void assert_scrubbed(const struct secrets *secrets, const char *from, const char *text,
			    const char *expected)
{
	struct pb_dest dest = dest_of(from);
	struct scrubber *scrubber = secrets_scrubber(secrets, &dest);
	__autofree char *whole = xstrdup(text);
	size_t len = strlen(text);

	for_each_step(step) {
		__autobytes struct bytes out = {};

		for (size_t at = 0; at < len; at += step)
			add_span(&out, scrub(scrubber, text + at, MIN(step, len - at)));
		add_span(&out, scrub_end(scrubber));
		assert_string_equal(out.data, expected);
	}
	scrub_whole(scrubber, whole, len);
	assert_string_equal(whole, expected);
	scrubber_free(scrubber);
}

static void where_a_secret_goes(void **state)
{
	static const struct {
		const char *dest, *to;
		bool tls, swapped;
	} cases[] = {
		{ "a.test", "a.test:443", true, true },
		{ "A.test", "a.test:8443", true, true },
		{ "a.test", "a.test:80", false, false },
		{ "a.test", "b.a.test:443", true, false },
		{ "a.test", "a.test.b:443", true, false },
		{ "a.test", "192.0.2.1:443", true, false },
		{ "a.test:80", "a.test:80", false, true },
		{ "a.test:80", "a.test:443", true, false },
		{ "a.test:443", "a.test:443", false, false },
		{ "192.0.2.1", "192.0.2.1:443", true, true },
		{ "192.0.2.1", "192.0.2.2:443", true, false },
		{ "[::]", "a.test:443", true, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autosecrets struct secrets *secrets = one(HOLDER, cases[i].dest, VALUE);
		__autofields struct http_fields fields = {};
		__autofree char *target = xstrdup("/");
		struct pb_dest to = dest_of(cases[i].to);
		bool swapped = cases[i].swapped;
		const char *names = swapped ? "[\"KEY\"]" : "[]";

		http_add(&fields, "X-Key", HOLDER);
		assert_json(secrets_swap(secrets, &to, cases[i].tls, &target, &fields), names);
		assert_string_equal(fields.at[0].value, swapped ? VALUE : HOLDER);
	}
}

static void swaps(void **state)
{
	static const char asked[] = "/" HOLDER "?k=P%6Caceholdr&o=" LONG_HOLDER;
	static const char sent[] = "/" IN_URL "?k=" IN_URL "&o=" LONG_HOLDER;
	struct pb_dest to = dest_of("a:443");

	for (int replay = 0; replay < 2; replay++) {
		__autosecrets struct secrets *secrets = one(HOLDER, "a", replay ? "" : VALUE);
		__autofields struct http_fields fields = {};
		__autofree char *target = xstrdup(asked);

		add(secrets, "OTHER", LONG_HOLDER, "b", replay ? "" : LONG_VALUE);
		add(secrets, "BASIC", "InBasic1", "a", replay ? "" : "pass:???");
		add(secrets, "UNUSED", "NotUsed1", "a", replay ? "" : "12345678");
		http_add(&fields, "Host", HOLDER);
		http_add(&fields, "Authorization", "basic dTpJbkJhc2ljMQ==");
		http_add(&fields, "Authorization", "Basic " HOLDER);
		assert_json(secrets_swap(secrets, &to, true, &target, &fields),
			    "[\"KEY\",\"BASIC\"]");
		assert_string_equal(target, replay ? asked : sent);
		assert_string_equal(fields.at[0].value, HOLDER);
		assert_string_equal(fields.at[1].value,
				    replay ? "basic dTpJbkJhc2ljMQ==" : "basic dTpwYXNzOj8/Pw==");
		assert_string_equal(fields.at[2].value, replay ? "Basic " HOLDER : "Basic " VALUE);
		assert_int_equal(secrets_have_values(secrets), !replay);
	}
}

static void bad_secrets(void **state)
{
	static const char *const cases[][3] = {
		{ "Short12", "a", "1234567" },
		{ "Not-alnum", "a", "123456789" },
		{ HOLDER, "a", "123456789" },
		{ HOLDER, "a", "123456789\n" },
		{ HOLDER, "a", "123456789\xe9" },
		{ HOLDER, "*.a", "1234567890" },
		{ HOLDER, "192.0.2.0/24", "1234567890" },
	};
	__autosecrets struct secrets *secrets = secrets_new();

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct pb_error err;

		assert_int_equal(secrets_add(secrets, "KEY", cases[i][0], cases[i][1], cases[i][2],
					     strlen(cases[i][2]), &err), -EINVAL);
		assert_null(strstr(err.text, "1234567"));
	}
}

static void echoes(void **state)
{
	static const char *const cases[][2] = {
		{ "kk/" VALUE VALUE ".", "kk/" HOLDER HOLDER "." },
		{ "k/y+ \"1&<", "k/y+ \"1&<" },
		{ "k%2Fy%2B+%221%26%3c%3d", "P%6Ca%63e%68o%6C%64%72" },
		{ "%6b/y%2B%20\"1&<=", "%50la%63%65holdr" },
		{ "k\\/y\\u002B \\\"1\\u0026\\u003c=", "Plla\\u0063ehho\\u006c\\u0064r" },
		{ "k&#x2F;y+ &quot;1&amp;&lt;&#61;", "P&#x6C;ace&#x68;olllllddddrrrrr" },
		{ "06b2f792b202231263c3d", "0506c616365686f6c6472" },
		{ "6B2F792B202231263C3D", "506C616365686F6C6472" },
		{ "ay95KyAiMSY8PQ%3D%3D", "UGxhY2Vob2xkcg%3D%3D" },
	};
	__autosecrets struct secrets *secrets = one(HOLDER, "a", VALUE);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_scrubbed(secrets, "any.test", cases[i][0], cases[i][1]);
}

static void values_that_look_escaped(void **state)
{
	__autosecrets struct secrets *secrets = one(HOLDER, "a", "a%25\\\\\"bc%");

	assert_scrubbed(secrets, "a", "a%25\\\\\"bc%", HOLDER);
	assert_scrubbed(secrets, "a", "a%25\\\\\\\\\\\"bc%", "Placeehhooldr");
	assert_scrubbed(secrets, "a", "a%2525%5C%5C%22bc%25", "P%6Cac%65%68%6Fld%72");
}

static void values_that_overlap(void **state)
{
	__autosecrets struct secrets *secrets = one("AAAAAAAA", "a", "12345678");

	add(secrets, "LONGER", "BBBBBBBBBB", "a", "1234567890");
	add(secrets, "ACROSS", "CCCCCCCC", "a", "890wxyz!");
	assert_scrubbed(secrets, "a", "123456789 1234567890 1234567890wxyz!",
			"AAAAAAAA9 BBBBBBBBBB BBBBBBBBBBCCCCC");
}

static void parts_from_the_secrets_host(void **state)
{
	static const char cut[] = "bad key sk-live-0123456789abcdefGHIJKLMNOPQ...";
	static const char slid[] = "k-live-0123456789abcdefGHIJKLM";
	__autosecrets struct secrets *secrets = one(LONG_HOLDER, "a", LONG_VALUE);

	assert_scrubbed(secrets, "a", cut, "bad key AAAAAAAAAAAAAAAABBBBBBBBBBBBBBBBOPQ...");
	assert_scrubbed(secrets, "a", "...MNOPQRSTUVwxyz!@#$", "...MNCCCCCCCCCCCCCCCC");
	assert_scrubbed(secrets, "b", cut, cut);
	/* A right guess at the next byte looks like a wrong one. */
	assert_scrubbed(secrets, "a", "sk-live-012345678 sk-live-01234567x",
			"AAAAAAAAAAAAAAAA8 AAAAAAAAAAAAAAAAx");
	assert_scrubbed(secrets, "a", slid, slid);
}

static void another_web_token_is_left_alone(void **state)
{
	static const char other[] = "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.fedcba9876543210";
	__autosecrets struct secrets *secrets =
		one(LONG_HOLDER, "a", "eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.0123456789abcdef");

	assert_scrubbed(secrets, "a", other, other);
	assert_scrubbed(secrets, "a", ".0123456789abcdef", ".CCCCCCCCCCCCCCCC");
}

static void events_are_not_delayed(void **state)
{
	static const char event[] = "data: sk-live-0123%\\&\n";
	__autosecrets struct secrets *secrets = one(LONG_HOLDER, "a", LONG_VALUE);
	struct scrubber *scrubber = secrets_scrubber(secrets, NULL);

	assert_int_equal(scrub(scrubber, event, strlen(event)).len, strlen(event));
	assert_int_equal(scrub(scrubber, "{} sk-li", 8).len, 3);
	assert_int_equal(scrub_held(scrubber), 5);
	assert_int_equal(scrub(scrubber, "}", 1).len, 6);
	scrubber_free(scrubber);
}

static void a_delay_says_nothing_of_the_value(void **state)
{
	static const char *const guesses[] = { "sk-live-0", "sk-live-x", "xxxxxxxxx", "c2stbGl2Z" };
	__autosecrets struct secrets *secrets = one(LONG_HOLDER, "a", LONG_VALUE);
	struct scrubber *scrubber = secrets_scrubber(secrets, NULL);
	__autobytes struct bytes endless = {};

	for (size_t i = 0; i < ARRAY_SIZE(guesses); i++) {
		assert_int_equal(scrub(scrubber, guesses[i], 9).len, 0);
		assert_int_equal(scrub_end(scrubber).len, 9);
	}
	add_times(&endless, "x", 1000);
	scrub(scrubber, endless.data, endless.len);
	assert_int_equal(scrub_held(scrubber), 12 * strlen(LONG_VALUE));
	scrubber_free(scrubber);
}

static void the_longest_spelling(void **state)
{
	__autosecrets struct secrets *secrets = one("00000000", "a", "11111111");
	__autobytes struct bytes expected = {};
	__autobytes struct bytes echo = {};

	add_times(&echo, "\\u0033\\u0031", 8);
	add_times(&expected, "\\u0033\\u0030", 8);
	add_times(&echo, "x", 200);
	add_times(&expected, "x", 200);
	assert_scrubbed(secrets, "a", echo.data, expected.data);
}

static char *in_base64(const char *before, const char *text, const char *after, bool url)
{
	__autofree char *plain = xasprintf("%s%s%s", before, text, after);
	char *out = must(malloc(2 * strlen(plain) + 4));

	EVP_EncodeBlock((uint8_t *)out, (uint8_t *)plain, strlen(plain));
	for (char *c = out; url && *c; c++)
		if (*c == '+' || *c == '/')
			*c = *c == '+' ? '-' : '_';
	return out;
}

static void base64_decodes_to_the_placeholder(void **state)
{
	unsigned short seed[3] = { 3 };

	for (int round = 0; round < 300; round++) {
		size_t len = round ? 8 + nrand48(seed) % 60 : SCRUB_VALUE_MAX;
		const char *before = "us:" + round % 3, *after = "\"}\n" + round / 3 % 4;
		__autosecrets struct secrets *secrets = NULL;
		__autobytes struct bytes holder = {};
		__autobytes struct bytes value = {};
		__autofree char *echo = NULL;
		__autofree char *expected = NULL;

		add_random(&value, ALNUM "?>~?>~ %\\&\"", len, seed);
		add_random(&holder, ALNUM, len, seed);
		secrets = one(holder.data, "a", value.data);
		echo = in_base64(before, value.data, after, round % 5 < 2);
		expected = in_base64(before, holder.data, after, round % 5 < 2);
		assert_scrubbed(secrets, "a", echo, expected);
		assert_scrubbed(secrets, "a", value.data, holder.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(where_a_secret_goes),
		cmocka_unit_test(swaps),
		cmocka_unit_test(bad_secrets),
		cmocka_unit_test(echoes),
		cmocka_unit_test(values_that_look_escaped),
		cmocka_unit_test(values_that_overlap),
		cmocka_unit_test(parts_from_the_secrets_host),
		cmocka_unit_test(another_web_token_is_left_alone),
		cmocka_unit_test(events_are_not_delayed),
		cmocka_unit_test(a_delay_says_nothing_of_the_value),
		cmocka_unit_test(the_longest_spelling),
		cmocka_unit_test(base64_decodes_to_the_placeholder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
