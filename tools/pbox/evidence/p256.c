// SPDX-License-Identifier: GPL-2.0
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/pem.h>
#include <string.h>
#include <sys/param.h>

#include "evidence/p256.h"

static bool lower_s(BIGNUM *s)
{
	EC_GROUP *group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
	BIGNUM *twin = BN_new();
	bool done;

	done = group && twin && BN_sub(twin, EC_GROUP_get0_order(group), s) &&
	       !BN_is_negative(twin) && (BN_cmp(s, twin) < 0 || BN_copy(s, twin));
	BN_free(twin);
	EC_GROUP_free(group);
	return done;
}

bool p256_encode(const uint8_t r[P256_NUMBER_SIZE], const uint8_t s[P256_NUMBER_SIZE],
		 struct p256_signature *signature)
{
	BIGNUM *big_r = BN_bin2bn(r, P256_NUMBER_SIZE, NULL);
	BIGNUM *big_s = BN_bin2bn(s, P256_NUMBER_SIZE, NULL);
	ECDSA_SIG *pair = ECDSA_SIG_new();
	uint8_t *der = signature->der;
	int len = 0;

	if (big_r && big_s && pair && lower_s(big_s) && ECDSA_SIG_set0(pair, big_r, big_s)) {
		len = i2d_ECDSA_SIG(pair, &der);
	} else {
		BN_free(big_r);
		BN_free(big_s);
	}
	ECDSA_SIG_free(pair);
	signature->len = MAX(len, 0);
	return signature->len;
}

static bool is_canonical(const struct p256_signature *signature)
{
	const uint8_t *der = signature->der;
	ECDSA_SIG *pair = d2i_ECDSA_SIG(NULL, &der, (long)signature->len);
	uint8_t r[P256_NUMBER_SIZE], s[P256_NUMBER_SIZE];
	struct p256_signature again;
	bool same;

	same = pair && BN_bn2binpad(ECDSA_SIG_get0_r(pair), r, sizeof(r)) > 0 &&
	       BN_bn2binpad(ECDSA_SIG_get0_s(pair), s, sizeof(s)) > 0 && p256_encode(r, s, &again) &&
	       again.len == signature->len && !memcmp(again.der, signature->der, again.len);
	ECDSA_SIG_free(pair);
	return same;
}

/* NULL unless it is a point of the curve. */
static EVP_PKEY *make_key(const uint8_t public[P256_PUBLIC_SIZE])
{
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new_from_name(NULL, "EC", NULL);
	char curve[] = SN_X9_62_prime256v1;
	OSSL_PARAM params[] = {
		OSSL_PARAM_utf8_string(OSSL_PKEY_PARAM_GROUP_NAME, curve, sizeof(curve) - 1),
		OSSL_PARAM_octet_string(OSSL_PKEY_PARAM_PUB_KEY, (void *)public, P256_PUBLIC_SIZE),
		OSSL_PARAM_END
	};
	EVP_PKEY *key = NULL;

	if (ctx && EVP_PKEY_fromdata_init(ctx) == 1)
		EVP_PKEY_fromdata(ctx, &key, EVP_PKEY_PUBLIC_KEY, params);
	EVP_PKEY_CTX_free(ctx);
	return key;
}

bool p256_verify(const uint8_t public[P256_PUBLIC_SIZE], const void *data, size_t len,
		 const struct p256_signature *signature)
{
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();
	EVP_PKEY *key = make_key(public);
	bool valid;

	valid = ctx && key && is_canonical(signature) &&
		EVP_DigestVerifyInit(ctx, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestVerify(ctx, signature->der, signature->len, data, len) == 1;
	EVP_MD_CTX_free(ctx);
	EVP_PKEY_free(key);
	return valid;
}

int p256_print_pem(FILE *out, const uint8_t public[P256_PUBLIC_SIZE], struct pb_error *err)
{
	EVP_PKEY *key = make_key(public);
	bool done = key && PEM_write_PUBKEY(out, key);

	EVP_PKEY_free(key);
	return done ? 0 : pb_fail(err, EIO, "cannot write the public key");
}
