// SPDX-License-Identifier: GPL-2.0
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <cmocka.h>

#include <jansson.h>

#include "error.h"
#include "text.h"

#define ROUNDS		5000
#define BYTES(literal)	.bytes = (literal), .len = sizeof(literal) - 1

static char *render(void (*put)(FILE *, const void *, size_t), const void *data, size_t len)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	put(out, data, len);
	assert_int_equal(fclose(out), 0);
	return text;
}

static void known_texts(void **state)
{
	static const struct {
		const char *bytes;
		size_t len;
		bool valid;
		const char *escaped, *json;
	} cases[] = {
		{ BYTES(""), true, "", "\"\"" },
		{ BYTES("a \"b\""), true, "a \"b\"", "\"a \\\"b\\\"\"" },
		{ BYTES("\\\n\r\t"), true, "\\\\\\n\\r\\t", "\"\\\\\\n\\r\\t\"" },
		{ BYTES("\0\033[\177"), true, "\\x00\\x1b[\\x7f", "\"\\u0000\\u001b[\\u007f\"" },
		{ BYTES("é日😀"), true, "é日😀", "\"é日😀\"" },
		/* CSI, a right-to-left override, a zero-width space and a tag. */
		{ BYTES("\xc2\x9b"), true, "\\xc2\\x9b", "\"\\u009b\"" },
		{ BYTES("\u202e\u202c"), true, "\\xe2\\x80\\xae\\xe2\\x80\\xac",
		  "\"\\u202e\\u202c\"" },
		{ BYTES("\u200b"), true, "\\xe2\\x80\\x8b", "\"\\u200b\"" },
		{ BYTES("\U000e0041"), true, "\\xf3\\xa0\\x81\\x81", "\"\\udb40\\udc41\"" },
		/* Stray, overlong, cut short, a surrogate, and beyond U+10FFFF. */
		{ BYTES("\x9bx"), false, "\\x9bx", "\"\\ufffdx\"" },
		{ BYTES("\xc0\xaf"), false, "\\xc0\\xaf", "\"\\ufffd\\ufffd\"" },
		{ "\xe6\x97\xa5", 2, false, "\\xe6\\x97", "\"\\ufffd\\ufffd\"" },
		{ BYTES("\xe6\""), false, "\\xe6\"", "\"\\ufffd\\\"\"" },
		{ BYTES("\xed\xa0\x80"), false, "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\"" },
		{ BYTES("\xf4\x90\x80\x80"), false, "\\xf4\\x90\\x80\\x80",
		  "\"\\ufffd\\ufffd\\ufffd\\ufffd\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		__autofree char *escaped = render(pb_put_escaped, cases[i].bytes, cases[i].len);
		__autofree char *json = render(pb_put_json_string, cases[i].bytes, cases[i].len);

		assert_string_equal(escaped, cases[i].escaped);
		assert_string_equal(json, cases[i].json);
		assert_int_equal(pb_utf8_valid(cases[i].bytes, cases[i].len), cases[i].valid);
	}
}

/* Whole characters and stray bytes, so that valid and invalid texts both come up. */
static size_t random_text(unsigned short seed[3], char text[64])
{
	static const char *const pieces[] = {
		"\\", "x", "41", "n", "\"", "\n", "\033", "é", "日", "😀", "\ufeff", "\U000e0001",
	};
	size_t len = 0;

	for (long count = nrand48(seed) % 12; count; count--) {
		const char *piece = pieces[nrand48(seed) % ARRAY_SIZE(pieces)];

		if (nrand48(seed) % 4)
			len = stpcpy(text + len, piece) - text;
		else
			text[len++] = (char)nrand48(seed);
	}
	return len;
}

static size_t unescape(const char *text, char *bytes)
{
	static const char letters[] = "\\nrt", meanings[] = "\\\n\r\t";
	size_t len = 0;

	while (*text) {
		assert_true((uint8_t)*text >= ' ' && *text != '\177');
		if (*text != '\\') {
			bytes[len++] = *text++;
		} else if (text[1] == 'x') {
			char hex[] = { text[2], text[3], '\0' };

			bytes[len++] = (char)strtol(hex, NULL, 16);
			text += 4;
		} else {
			bytes[len++] = meanings[strcspn(letters, (char[]){ text[1], '\0' })];
			text += 2;
		}
	}
	return len;
}

static void plain_texts(void **state)
{
	static const char *const odd[] = {
		"\033", "a\rb\n", "a\r", "\f", "\xc2\x9b", "\xc3", "\xe2\x80\xae",
	};
	static const char plain[] = "\ta\\\r\né日\n";

	assert_true(pb_text_plain(plain, strlen(plain)));
	assert_false(pb_text_plain("", 1));
	for (size_t i = 0; i < ARRAY_SIZE(odd); i++)
		assert_false(pb_text_plain(odd[i], strlen(odd[i])));
}

static void escaping_is_reversible(void **state)
{
	unsigned short seed[3] = { 1 };

	for (int i = 0; i < ROUNDS; i++) {
		char text[64], back[256];
		size_t len = random_text(seed, text);
		__autofree char *escaped = render(pb_put_escaped, text, len);

		assert_true(pb_utf8_valid(escaped, strlen(escaped)));
		assert_int_equal(unescape(escaped, back), len);
		assert_memory_equal(back, text, len);
	}
}

static void jansson_agrees(void **state)
{
	unsigned short seed[3] = { 2 };

	for (int i = 0; i < ROUNDS; i++) {
		char text[64];
		size_t len = random_text(seed, text);
		__autofree char *json = render(pb_put_json_string, text, len);
		json_t *parsed = json_loads(json, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		json_t *direct = json_stringn(text, len);

		assert_non_null(parsed);
		assert_int_equal(pb_utf8_valid(text, len), !!direct);
		assert_true(!direct || json_equal(parsed, direct));
		json_decref(parsed);
		json_decref(direct);
	}
}

static void errors_gather_context(void **state)
{
	struct pb_error err;

	errno = ENOENT;
	assert_int_equal(pb_fail_errno(&err, "cannot open %s", "x"), -ENOENT);
	assert_int_equal(pb_context(&err, "step %d", 2), -ENOENT);
	assert_string_equal(err.text, "step 2: cannot open x: No such file or directory");
	assert_false(err.usage);

	assert_int_equal(pb_fail_usage(&err, "bad"), -EINVAL);
	assert_int_equal(pb_context(&err, "%2000s", "long"), -EINVAL);
	assert_int_equal(strlen(err.text), sizeof(err.text) - 1);
	assert_true(err.usage);

	assert_int_equal(pb_fail(&err, 0, "inner"), -EIO);
	assert_int_equal(pb_fail(&err, EPERM, "(%s)", err.text), -EPERM);
	assert_string_equal(err.text, "(inner)");
	assert_false(err.usage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_texts),
		cmocka_unit_test(plain_texts),
		cmocka_unit_test(escaping_is_reversible),
		cmocka_unit_test(jansson_agrees),
		cmocka_unit_test(errors_gather_context),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
