/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ECDSA on P-256 with SHA-256, for TPMs, which have no Ed25519.  Whoever has a signature (r, s)
 * can make a second, (r, n - s).  Only the one with the lower s is written or accepted.
 */
#ifndef PBOX_EVIDENCE_P256_H
#define PBOX_EVIDENCE_P256_H

#include <stdbool.h>
#include <stdint.h>

#include "error.h"

#define P256_NUMBER_SIZE	32
#define P256_PUBLIC_SIZE	(1 + 2 * P256_NUMBER_SIZE)	/* 04, x and y */
#define P256_DER_MAX		72

struct p256_signature {
	size_t len;
	uint8_t der[P256_DER_MAX];
};

/* From big-endian numbers. */
bool p256_encode(const uint8_t r[P256_NUMBER_SIZE], const uint8_t s[P256_NUMBER_SIZE],
		 struct p256_signature *signature);
bool p256_verify(const uint8_t public[P256_PUBLIC_SIZE], const void *data, size_t len,
		 const struct p256_signature *signature);
int p256_print_pem(FILE *out, const uint8_t public[P256_PUBLIC_SIZE], struct pb_error *err);

#endif /* PBOX_EVIDENCE_P256_H */
