// SPDX-License-Identifier: GPL-2.0
/* For digest_of(). */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>

#include "evidence/digest.h"

static const char hex_digits[] = "0123456789abcdef";

/* Looking the algorithm up costs more than hashing a small file, so it is done once. */
static const EVP_MD *sha256(void)
{
	static EVP_MD *md;

	if (!md)
		md = EVP_MD_fetch(NULL, "SHA256", NULL);
	return md;
}

void digest_add(struct digest *digest, const void *data, size_t len)
{
	if (!digest->failed && !digest->ctx) {
		digest->ctx = EVP_MD_CTX_new();
		digest->failed = !digest->ctx || !EVP_DigestInit_ex(digest->ctx, sha256(), NULL);
	}
	if (!digest->failed)
		digest->failed = !EVP_DigestUpdate(digest->ctx, data, len);
}

int digest_finish(struct digest *digest, char hex[SHA256_HEX_SIZE], struct pb_error *err)
{
	uint8_t hash[SHA256_DIGEST_LENGTH];
	bool done;

	digest_add(digest, "", 0);
	done = !digest->failed && EVP_DigestFinal_ex(digest->ctx, hash, NULL);
	digest_release(digest);
	hex[0] = '\0';
	if (!done)
		return pb_fail(err, ENOMEM, "OpenSSL cannot compute SHA-256");
	hex_encode(hex, hash, sizeof(hash));
	return 0;
}

void digest_release(struct digest *digest)
{
	EVP_MD_CTX_free(digest->ctx);
	*digest = (struct digest){};
}

/* EVP allocates for each hash, which costs as much as hashing an event does. */
int digest_of(const void *data, size_t len, char hex[SHA256_HEX_SIZE], struct pb_error *err)
{
	uint8_t hash[SHA256_DIGEST_LENGTH];
	SHA256_CTX ctx;

	hex[0] = '\0';
	if (!SHA256_Init(&ctx) || !SHA256_Update(&ctx, data, len) || !SHA256_Final(hash, &ctx))
		return pb_fail(err, ENOMEM, "OpenSSL cannot compute SHA-256");
	hex_encode(hex, hash, sizeof(hash));
	return 0;
}

#define HEX_ROW(h)	h "0" h "1" h "2" h "3" h "4" h "5" h "6" h "7" \
			h "8" h "9" h "a" h "b" h "c" h "d" h "e" h "f"

char *hex_encode(char *hex, const uint8_t *data, size_t len)
{
	static const char pairs[] =
		HEX_ROW("0") HEX_ROW("1") HEX_ROW("2") HEX_ROW("3") HEX_ROW("4") HEX_ROW("5")
		HEX_ROW("6") HEX_ROW("7") HEX_ROW("8") HEX_ROW("9") HEX_ROW("a") HEX_ROW("b")
		HEX_ROW("c") HEX_ROW("d") HEX_ROW("e") HEX_ROW("f");

	for (size_t i = 0; i < len; i++)
		memcpy(hex + 2 * i, pairs + 2UL * data[i], 2);
	hex[2 * len] = '\0';
	return hex;
}

static int nibble(char digit)
{
	return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

bool hex_decode(uint8_t *data, size_t len, const char *hex)
{
	if (!hex || strspn(hex, hex_digits) != 2 * len || hex[2 * len])
		return false;
	for (size_t i = 0; data && i < len; i++)
		data[i] = nibble(hex[2 * i]) << 4 | nibble(hex[2 * i + 1]);
	return true;
}
