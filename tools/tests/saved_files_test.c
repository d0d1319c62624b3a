// SPDX-License-Identifier: GPL-2.0
/* Configurations, keys, PINs and URIs as people save and type them. */
#include <fcntl.h>
#include <iconv.h>
#include <string.h>

#include "evidence/digest.h"
#include "evidence/key_uri.h"
#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/text_file.h"

static const struct form {
	const char *encoding, *mark, *line_end;
} forms[] = {
	{ "UTF-8", "", "\n" }, { "UTF-8", "", "\r\n" }, { "UTF-8", "\ufeff", "\r\n" },
	{ "UTF-16LE", "\ufeff", "\r\n" }, { "UTF-16BE", "\ufeff", "\n" },
};

static struct pb_error err;

static void save(const struct form *form, const char *text)
{
	iconv_t converter = iconv_open(form->encoding, "UTF-8");
	char plain[1024], saved[2048], *from = plain, *to = saved;
	char *end = stpcpy(plain, form->mark);
	size_t len, room = sizeof(saved);

	for (; *text; text++)
		end = *text == '\n' ? stpcpy(end, form->line_end) : mempcpy(end, text, 1);
	len = end - plain;
	assert_int_equal(iconv(converter, &from, &len, &to, &room), 0);
	iconv_close(converter);
	folder_put("file", saved, to - saved);
}

/* Leaves the value of the setting @name in *@value. */
static int read_config(const char *name, json_t **value)
{
	struct config config __cleanup(config_free);
	int ret;

	config_init(&config);
	ret = config_read(&config, "file", &err);
	if (!ret && name)
		*value = setting_find(name)->get(&config);
	return ret;
}

static void values_mean_what_was_typed(void **state)
{
	static const struct {
		const char *name, *text, *json;
	} cases[] = {
		{ "memory", "1G", "1073741824" },
		{ "memory", "\t'1.5g'\t# enough", "1610612736" },
		{ "pids", "\"512\"", "512" },
		{ "pids", "0100", "100" },
		{ "tier", "'0'", "0" },
		{ "pue", "1.2", "\"1.2\"" },
		{ "pue", "\"1.20\"", "\"1.2\"" },
		{ "net", "off", "\"off\"" },
		{ "pause-on-hold", "yes", "true" },
		{ "pause-on-hold", "True", "true" },
		{ "pause-on-hold", "'ON'", "true" },
		{ "pause-on-hold", "No", "false" },
		{ "pause-on-hold", "0", "false" },
		{ "sut", "Modèle 七", "\"Modèle 七\"" },
		{ "sut-version", "1.10", "\"1.10\"" },
		{ "env", "{DEBUG: yes, N: 007}", "[\"DEBUG=yes\",\"N=007\"]" },
		{ "stack", "\n  framework: vllm\n  version: 0.60", "[\"framework=vllm\",\"version=0.60\"]" },
		{ "gpu", "[0, 1]", "[\"0\",\"1\"]" },
		{ "key", "tpm:0x81000100", "\"tpm:0x81000100\"" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases) * ARRAY_SIZE(forms); i++) {
		size_t n = i / ARRAY_SIZE(forms);
		char *text __autofree = xasprintf("%s: %s\nname: a\n", cases[n].name, cases[n].text);
		json_t *value = NULL;

		save(&forms[i % ARRAY_SIZE(forms)], text);
		expect_ok(read_config(cases[n].name, &value), &err);
		expect_json(value, cases[n].json);
	}
}

static void slips_get_their_line_and_cause(void **state)
{
	static const struct {
		const char *text, *why;
	} cases[] = {
		{ "env:\n\tA: 1\n", "line 3: not valid YAML: it is indented with a tab" },
		{ "name:a\ntier: 1\n", "line 2: not valid YAML: no space follows the colon" },
		{ "name:\u00a0a\ntier: 1\n", "line 2: not valid YAML: a no-break space" },
		{ "memory = 1G\ntier: 1\n", "line 2: not valid YAML: '=' follows the key" },
		{ "```\n", "line 2: not valid YAML: it has a code fence" },
		{ "sut: 'a\ntier: 1\n", "quoted scalar from line 2" },
		{ "sut: \a\n", "line 2: not valid YAML: control characters" },
		{ "Hold_Timeout: 1\n", "line 2: unknown key 'Hold_Timeout'; write 'hold-timeout'" },
		{ "pause-on-hold:\n", "line 2: pause-on-hold: it has no value" },
		{ "pause-on-hold: maybe\n", "line 2: pause-on-hold: 'maybe' is neither" },
		{ "env:\n  A: 1\n  A: 2\n", "line 4: env: 'A' is given twice" },
		{ "memory: 1 GB\n", "line 2: memory: '1 GB' is not a size, such as" },
		{ "pue: 1,2\n", "line 2: pue: '1,2' is not a PUE" },
		{ "stack:\n  engine: x\n", "line 3: stack: 'engine=x' is not" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases) * ARRAY_SIZE(forms); i++) {
		size_t n = i / ARRAY_SIZE(forms);
		char *text __autofree = xasprintf("net: off\n%s", cases[n].text);

		save(&forms[i % ARRAY_SIZE(forms)], text);
		expect_error(read_config(NULL, NULL), &err, EINVAL, cases[n].why);
	}
	save(&(struct form){ "ISO-8859-1", "", "\r" }, "net: off\nsut: Modèle\n");
	expect_error(read_config(NULL, NULL), &err, EINVAL, "line 2: not valid YAML: invalid");
	save(&(struct form){ "UTF-16LE", "", "\n" }, "net: off\n");
	expect_error(read_config(NULL, NULL), &err, EINVAL, "save it as plain text in UTF-8");
	folder_put("file", "\xff\xfe#\0\n\0#", 7);
	expect_error(read_config(NULL, NULL), &err, EINVAL, "line 2: not valid UTF-16");
}

static void keys_survive_any_form(void **state)
{
	char *pem __autofree = folder_get("key.pem", NULL), *line __autofree = NULL;
	char hex[2 * KEY_PUBLIC_SIZE + 1];

	line = xasprintf("%s\n", hex_encode(hex, key_public(folder_key), KEY_PUBLIC_SIZE));
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		uint8_t public[KEY_PUBLIC_SIZE] = {};
		struct signing_key *key;

		save(&forms[i], pem);
		expect_ok(key_open("file", &key, &err), &err);
		assert_memory_equal(key_public(key), key_public(folder_key), KEY_PUBLIC_SIZE);
		key_close(key);
		save(&forms[i], line);
		expect_ok(key_read_public("file", public, &err), &err);
		assert_memory_equal(public, key_public(folder_key), KEY_PUBLIC_SIZE);
	}
}

static ssize_t read_value(char *text, size_t size)
{
	int fd __autoclose = open("file", O_RDONLY | O_CLOEXEC);

	return text_file_read_value(fd, text, size);
}

/* As PINs and secrets are read. */
static void a_value_loses_the_white_space_around_it(void **state)
{
	char text[16];

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		save(&forms[i], "\n pï n\x20\n\t\n");
		assert_int_equal(read_value(text, sizeof(text)), 5);
		assert_string_equal(text, "pï n");
		save(&forms[i], "123456789012345");
		assert_int_equal(read_value(text, sizeof(text)), 15);
		save(&forms[i], "1234567890123456");
		assert_int_equal(read_value(text, sizeof(text)), -1);
		assert_int_equal(errno, EFBIG);
	}
}

static void a_pin_source_has_many_spellings(void **state)
{
	static const struct {
		const char *uri, *path, *from_folder;
	} cases[] = {
		{ "pkcs11:id=%01?pin-source=/a/pin", "/a/pin", "/a/pin" },
		{ "PKCS11:id=%01;pin-source=pin", "pin", "x; y/pin" },
		{ "pkcs11:?pin-source=file:///a%20b&module-name=m", "/a b", "/a b" },
		{ "pkcs11:token=a&b?pin-source=file:pin", "pin", "x; y/pin" },
		{ "pkcs11:?pin-source=%2Fpin", "/pin", "/pin" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *moved __autofree = pkcs11_uri_from(cases[i].uri, "x; y");
		char *path __autofree = NULL, *other __autofree = NULL;

		expect_ok(pkcs11_uri_parse(cases[i].uri, &path, &err), &err);
		assert_string_equal(path, cases[i].path);
		expect_ok(pkcs11_uri_parse(moved, &other, &err), &err);
		assert_string_equal(other, cases[i].from_folder);
	}
}

static void bad_uris_are_not_repeated(void **state)
{
	static const char *const uris[] = {
		"pkcs11:pin-value=4711", "pkcs11:id=1?Pin-Value=4711", "pkcs11:?pin%2dvalue=4711",
		"pkcs11:?pin- value=4711", "pkcs11:?module-name=m;pin=4711", "pkcs11:4711",
		"pkcs11:?pin-source=|echo%204711", "pkcs11:?pin-source=4711%", "pkcs11:?pin-source=",
		"pkcs11:?pin-source=4711%00", "pkcs11:pin-source=a?pin-source=4711",
		"pkcs:pin-value=4711", "tpm:", "tpm:4711", "tpm:0x82004711", "tpm:0x81004711 ",
	};

	for (size_t i = 0; i < ARRAY_SIZE(uris); i++) {
		assert_int_equal(key_check_uri(uris[i], &err), -EINVAL);
		assert_null(strstr(err.text, "4711"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(values_mean_what_was_typed),
		folder_test(slips_get_their_line_and_cause),
		folder_test(keys_survive_any_form),
		folder_test(a_value_loses_the_white_space_around_it),
		cmocka_unit_test(a_pin_source_has_many_spellings),
		cmocka_unit_test(bad_uris_are_not_repeated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
