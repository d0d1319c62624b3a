// SPDX-License-Identifier: GPL-2.0
/* What all kinds of key share. */
#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <string.h>

#include "evidence/digest.h"
#include "evidence/key_provider.h"

#define WHITE_SPACE	" \t\r\n"

static const struct provider {
	const char *name;
	const char *scheme;
	int (*open)(const char *uri, struct signing_key **key, struct pb_error *err);
} providers[KEY_KIND_COUNT] = {
	[KEY_SOFTWARE]	= { "software", NULL, software_key_open },
	[KEY_TOKEN]	= { "token", "pkcs11:" },
	[KEY_TPM]	= { "tpm", "tpm:" },
};

/* The message leaves out the rest of the URI, which may hold a PIN. */
static int find_provider(const char *uri, const struct provider **found, struct pb_error *err)
{
	*found = &providers[KEY_SOFTWARE];
	for (int i = 0; i < KEY_KIND_COUNT; i++) {
		const char *scheme = providers[i].scheme;

		if (scheme && !strncasecmp(uri, scheme, strlen(scheme)))
			*found = &providers[i];
	}
	if (!(*found)->open)
		return pb_fail(err, EOPNOTSUPP, "%s keys are not in this version; give a PEM file",
			       (*found)->scheme);
	return 0;
}

int key_open(const char *uri, struct signing_key **key, struct pb_error *err)
{
	const struct provider *provider;

	*key = NULL;
	return find_provider(uri, &provider, err) ?: provider->open(uri, key, err);
}

bool key_is_file(const char *uri)
{
	const struct provider *provider;
	struct pb_error ignored;

	find_provider(uri, &provider, &ignored);
	return !provider->scheme;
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
	struct signing_key *key;
	int ret;

	if (key_parse_hex(text, public))
		return 0;
	if (key_is_file(text))
		return software_key_read_public(text, public, err);
	ret = key_open(text, &key, err);
	if (key)
		memcpy(public, key->public, KEY_PUBLIC_SIZE);
	key_close(key);
	return ret;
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
