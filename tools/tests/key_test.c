// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evidence/digest.h"
#include "evidence/io.h"
#include "evidence_fixture.h"

#define RACERS	8

static struct pb_error err;

static void a_signature_fits_one_message_and_one_key(void **state)
{
	uint8_t signature[KEY_SIGNATURE_SIZE];
	struct signing_key *other;

	expect_ok(key_create("other.pem", &other, &err), &err);
	expect_ok(key_sign(folder_key, "abc", 3, signature, &err), &err);
	assert_true(key_verify(key_public(folder_key), "abc", 3, signature));
	assert_false(key_verify(key_public(folder_key), "abd", 3, signature));
	assert_false(key_verify(key_public(other), "abc", 3, signature));
	key_close(other);
}

static void new_keys_are_private_and_overwrite_nothing(void **state)
{
	mode_t mask = umask(0);
	struct signing_key *key;
	struct stat st;

	expect_ok(key_create("new.pem", &key, &err), &err);
	umask(mask);
	assert_int_equal(key_kind(key), KEY_SOFTWARE);
	assert_int_equal(key_path(key)[0], '/');
	assert_int_equal(stat(key_path(key), &st), 0);
	assert_int_equal(st.st_mode & 07777, 0600);
	key_close(key);

	assert_int_equal(symlink("absent", "link"), 0);
	expect_error(key_create("link", &key, &err), &err, EEXIST, "never overwritten");
	expect_error(key_create("key.pem", &key, &err), &err, EEXIST, "never overwritten");
	expect_error(key_create("no/key.pem", &key, &err), &err, ENOENT, "no/key.pem");
	assert_int_equal(folder_entries("."), 3);
}

static void racers_share_one_default_key(void **state)
{
	uint8_t seen[RACERS][KEY_PUBLIC_SIZE];
	struct signing_key *key;
	int gate[2], results[2];

	assert_int_equal(pipe(gate), 0);
	assert_int_equal(pipe(results), 0);
	for (int i = 0; i < RACERS; i++) {
		if (fork())
			continue;
		close(gate[1]);
		_exit(io_read(gate[0], seen, 1) || key_open_default("keys", &key, &err) ||
		      io_write(results[1], key_public(key), KEY_PUBLIC_SIZE));
	}
	close(gate[0]);
	close(gate[1]);
	close(results[1]);
	assert_int_equal(io_read(results[0], seen, sizeof(seen)), sizeof(seen));
	close(results[0]);

	expect_ok(key_open_default("keys", &key, &err), &err);
	for (int i = 0; i < RACERS; i++) {
		assert_true(wait(NULL) > 0);
		assert_memory_equal(seen[i], key_public(key), KEY_PUBLIC_SIZE);
	}
	key_close(key);
	assert_int_equal(folder_entries("keys"), 1);
}

static void a_bad_default_key_is_neither_used_nor_replaced(void **state)
{
	char *after __autofree = NULL;
	struct signing_key *key;

	assert_int_equal(rename("key.pem", KEY_DEFAULT_NAME) ?: chmod(KEY_DEFAULT_NAME, 0640), 0);
	expect_error(key_open_default(".", &key, &err), &err, EPERM, "other users");

	assert_int_equal(chmod(KEY_DEFAULT_NAME, 0600), 0);
	folder_put_text(KEY_DEFAULT_NAME, "damaged");
	expect_error(key_open_default(".", &key, &err), &err, EINVAL, "no PEM private key");
	after = folder_get(KEY_DEFAULT_NAME, NULL);
	assert_string_equal(after, "damaged");
}

static void put_public_pem(const char *path)
{
	FILE *file __autofclose = fopen(path, "w");

	expect_ok(key_print_pem(file, key_public(folder_key), &err), &err);
}

static void put_private_pem(const char *path, const char *type, const char *passphrase)
{
	EVP_PKEY *pkey = EVP_PKEY_Q_keygen(NULL, NULL, type);
	FILE *file __autofclose = fopen(path, "w");

	assert_true(PEM_write_PrivateKey(file, pkey, passphrase ? EVP_aes_128_cbc() : NULL, NULL, 0,
					 NULL, (void *)passphrase));
	EVP_PKEY_free(pkey);
}

static void unusable_keys_are_named(void **state)
{
	static const struct {
		const char *uri;
		int code;
		const char *why;
	} cases[] = {
		{ "tpm:4711", EINVAL, "not a persistent handle" },
		{ "pkcs11:id=1?pin-value=4711", EINVAL, "pin-value shows the PIN" },
		{ "absent.pem", ENOENT, "absent.pem" },
		{ ".", EINVAL, "not a regular file" },
		{ "fifo", EINVAL, "not a regular file" },
		{ "huge", EFBIG, "not a key" },
		{ "public.pem", EINVAL, "no PEM private key" },
		{ "x25519.pem", EINVAL, "not an Ed25519 key" },
		{ "locked.pem", EINVAL, "passphrase" },
	};
	struct signing_key *key;

	folder_put_text("huge", "");
	assert_int_equal(truncate("huge", 1 << 30) ?: mkfifo("fifo", 0600), 0);
	put_public_pem("public.pem");
	put_private_pem("x25519.pem", "X25519", NULL);
	put_private_pem("locked.pem", "ED25519", "secret");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		expect_error(key_open(cases[i].uri, &key, &err), &err, cases[i].code, cases[i].why);
		assert_null(strstr(err.text, "4711"));
		assert_null(key);
	}
}

static void a_public_key_has_many_forms(void **state)
{
	char hex[2 * KEY_PUBLIC_SIZE + 1], upper[sizeof(hex)], line[sizeof(hex) + 2];
	const char *const forms[] = { hex, upper, "hex", "public.pem", "key.pem" };
	uint8_t public[KEY_PUBLIC_SIZE];

	hex_encode(hex, key_public(folder_key), KEY_PUBLIC_SIZE);
	for (size_t i = 0; i < sizeof(hex); i++)
		upper[i] = (char)toupper(hex[i]);
	snprintf(line, sizeof(line), "%s\r\n", hex);
	folder_put_text("hex", line);
	put_public_pem("public.pem");
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		memset(public, 0, sizeof(public));
		expect_ok(key_read_public(forms[i], public, &err), &err);
		assert_memory_equal(public, key_public(folder_key), KEY_PUBLIC_SIZE);
	}

	snprintf(line, sizeof(line), "%s0", hex);
	folder_put_text("hex", line);
	expect_error(key_read_public("hex", public, &err), &err, EINVAL, "neither");
	expect_error(key_read_public(hex + 1, public, &err), &err, ENOENT, hex + 1);
	expect_error(key_read_public("", public, &err), &err, ENOENT, "cannot read");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		folder_test(a_signature_fits_one_message_and_one_key),
		folder_test(new_keys_are_private_and_overwrite_nothing),
		folder_test(racers_share_one_default_key),
		folder_test(a_bad_default_key_is_neither_used_nor_replaced),
		folder_test(unusable_keys_are_named),
		folder_test(a_public_key_has_many_forms),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
