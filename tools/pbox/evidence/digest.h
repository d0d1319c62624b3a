/* SPDX-License-Identifier: GPL-2.0 */
/* SHA-256, and the lower-case hex in which evidence writes hashes, keys and signatures. */
#ifndef PBOX_EVIDENCE_DIGEST_H
#define PBOX_EVIDENCE_DIGEST_H

#include <openssl/types.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"
#include "evidence/format.h"

/* Zeroed, it is ready for use.  A failure on the way is reported by digest_finish(). */
struct digest {
	EVP_MD_CTX *ctx;
	bool failed;
};

void digest_add(struct digest *digest, const void *data, size_t len);
int digest_finish(struct digest *digest, char hex[SHA256_HEX_SIZE], struct pb_error *err);
/* For a digest that may not have been finished. */
void digest_release(struct digest *digest);
int digest_of(const void *data, size_t len, char hex[SHA256_HEX_SIZE], struct pb_error *err);

/* @hex has room for 2 * @len + 1 bytes, and is returned. */
char *hex_encode(char *hex, const uint8_t *data, size_t len);
/* Whether @hex is exactly 2 * @len lower-case digits.  @data may be NULL. */
bool hex_decode(uint8_t *data, size_t len, const char *hex);

static inline bool is_sha256_hex(const char *text)
{
	return hex_decode(NULL, SHA256_HEX_SIZE / 2, text);
}

#endif /* PBOX_EVIDENCE_DIGEST_H */
