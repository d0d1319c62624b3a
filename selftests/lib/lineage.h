/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The derivation of Documentation/random.rst, over OpenSSL.  It is inline so that only
 * the programs that use it need libcrypto.
 */
#ifndef SELFTESTS_LINEAGE_H
#define SELFTESTS_LINEAGE_H

#include <openssl/evp.h>
#include <string.h>

#include "box.h"

#define AT_RANDOM_SIZE	16

struct key {
	uint8_t bytes[PBOX_SEED_SIZE];
};

static const struct key test_seed = { "a seed of thirty-one characters" };

static inline int start_seeded(struct box *box, const struct key *seed)
{
	int err = box_prepare(box);

	box->config.seed = seed->bytes;
	return err ?: box_register(box);
}

static inline struct key derive(struct key from, const char *label, uint64_t number)
{
	size_t size = strlen(label);
	uint8_t message[32];
	struct key key;

	memcpy(message, label, size);
	memcpy(message + size, &number, sizeof(number));
	REQUIRE(EVP_Q_mac(NULL, "BLAKE2SMAC", NULL, NULL, NULL, from.bytes, sizeof(from.bytes),
			  message, size + sizeof(number), key.bytes, sizeof(key.bytes), NULL));
	return key;
}

/* The first @size bytes of the task with @key, for free(). */
static inline uint8_t *stream_of(struct key key, int size)
{
	struct key cipher_key = derive(key, "bytes", 0);
	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	static const uint8_t start[16];
	uint8_t *bytes = calloc(1, size);

	REQUIRE(cipher && bytes);
	REQUIRE(EVP_EncryptInit_ex(cipher, EVP_chacha20(), NULL, cipher_key.bytes, start));
	REQUIRE(EVP_EncryptUpdate(cipher, bytes, &size, bytes, size));
	EVP_CIPHER_CTX_free(cipher);
	return bytes;
}

static inline bool begins_stream(struct key key, const void *bytes, int size)
{
	__autofree uint8_t *wanted = stream_of(key, size);

	return !memcmp(wanted, bytes, size);
}

static inline bool is_at_random(struct key key, const void *bytes)
{
	return !memcmp(derive(key, "auxv", 0).bytes, bytes, AT_RANDOM_SIZE);
}

#endif /* SELFTESTS_LINEAGE_H */
