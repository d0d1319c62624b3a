// SPDX-License-Identifier: GPL-2.0
/* What all kinds of key share. */
#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <string.h>

#include "evidence/digest.h"
#include "evidence/key_provider.h"
#include "evidence/key_uri.h"

#define WHITE_SPACE	" \t\r\n"

static const struct provider {
	const char *name;
	const char *scheme;
	int (*open)(const char *uri, struct signing_key **key, struct pb_error *err);
	int (*create)(const char *uri, struct signing_key **key, struct pb_error *err);
	int (*read_public)(const char *uri, uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err);
} providers[KEY_KIND_COUNT] = {
	[KEY_SOFTWARE] = {
		"software", NULL, software_key_open, software_key_create, software_key_read_public
	},
	[KEY_TOKEN] = {
		"token", PKCS11_SCHEME, token_key_open, token_key_create, token_key_read_public
	},
	[KEY_TPM] = { "tpm", TPM_SCHEME, tpm_key_open, tpm_key_create, tpm_key_read_public },
};

enum key_kind key_uri_kind(const char *uri)
{
	for (enum key_kind kind = 0; kind < KEY_KIND_COUNT; kind++) {
		const char *scheme = providers[kind].scheme;

		if (scheme && !strncasecmp(uri, scheme, strlen(scheme)))
			return kind;
	}
	return KEY_SOFTWARE;
}

int key_check_uri(const char *uri, struct pb_error *err)
{
	char *pin_file __autofree = NULL;
	uint32_t handle;

	switch (key_uri_kind(uri)) {
	case KEY_TOKEN:
		return pkcs11_uri_parse(uri, &pin_file, err);
	case KEY_TPM:
		return tpm_uri_parse(uri, &handle, err);
	default:
		return key_uri_check_pin(uri, err);
	}
}

bool key_may_ask(const char *uri)
{
	char *pin_file __autofree = NULL;
	struct pb_error ignored;

	return key_uri_kind(uri) == KEY_TOKEN && !pkcs11_uri_parse(uri, &pin_file, &ignored) &&
	       !pin_file;
}

int key_ask(const char *uri, struct pb_error *err)
{
	struct signing_key *key = NULL;
	int ret = uri && key_may_ask(uri) ? key_open(uri, &key, err) : 0;

	key_close(key);
	return ret;
}

int key_open(const char *uri, struct signing_key **key, struct pb_error *err)
{
	*key = NULL;
	return key_check_uri(uri, err) ?: providers[key_uri_kind(uri)].open(uri, key, err);
}

int key_create(const char *uri, struct signing_key **key, struct pb_error *err)
{
	*key = NULL;
	return key_check_uri(uri, err) ?: providers[key_uri_kind(uri)].create(uri, key, err);
}

void key_close(struct signing_key *key)
{
	if (key)
		key->close(key);
}

enum key_kind key_kind(const struct signing_key *key)
{
	return key->kind;
}

const char *key_kind_name(enum key_kind kind)
{
	return providers[kind].name;
}

const char *key_path(const struct signing_key *key)
{
	return key->path;
}

const uint8_t *key_public(const struct signing_key *key)
{
	return key->public;
}

int key_sign(struct signing_key *key, const void *data, size_t len,
	     uint8_t signature[KEY_SIGNATURE_SIZE], struct pb_error *err)
{
	return key->sign(key, data, len, signature, err);
}

const char *key_device(const struct signing_key *key)
{
	return key->device;
}

const uint8_t *key_tpm_public(const struct signing_key *key)
{
	return key->tpm_public;
}

int key_tpm_sign(struct signing_key *key, const void *data, size_t len,
		 struct p256_signature *signature, struct pb_error *err)
{
	return key->tpm_sign(key, data, len, signature, err);
}

bool key_parse_hex(const char *text, uint8_t public[KEY_PUBLIC_SIZE])
{
	char hex[2 * KEY_PUBLIC_SIZE + 1] = "";

	text += strspn(text, WHITE_SPACE);
	for (size_t i = 0; i < sizeof(hex) - 1 && *text; i++)
		hex[i] = (char)tolower((unsigned char)*text++);
	return !text[strspn(text, WHITE_SPACE)] && hex_decode(public, KEY_PUBLIC_SIZE, hex);
}

int key_read_public(const char *text, uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	if (key_parse_hex(text, public))
		return 0;
	return key_check_uri(text, err) ?:
	       providers[key_uri_kind(text)].read_public(text, public, err);
}

int key_print_pem(FILE *out, const uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err)
{
	EVP_PKEY *key;
	bool done;

	key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public, KEY_PUBLIC_SIZE);
	done = key && PEM_write_PUBKEY(out, key);
	EVP_PKEY_free(key);
	return done ? 0 : pb_fail(err, EIO, "cannot write the public key");
}

bool key_verify(const uint8_t public[KEY_PUBLIC_SIZE], const void *data, size_t len,
		const uint8_t signature[KEY_SIGNATURE_SIZE])
{
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();
	EVP_PKEY *key;
	bool valid;

	key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, public, KEY_PUBLIC_SIZE);
	valid = ctx && key && EVP_DigestVerifyInit(ctx, NULL, NULL, NULL, key) == 1 &&
		EVP_DigestVerify(ctx, signature, KEY_SIGNATURE_SIZE, data, len) == 1;
	EVP_MD_CTX_free(ctx);
	EVP_PKEY_free(key);
	return valid;
}
