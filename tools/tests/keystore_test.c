// SPDX-License-Identifier: GPL-2.0
/* Java's key stores.  keytool made the samples, each with one certificate. */
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/sha.h>
#include <string.h>

#include "evidence_fixture.h"
#include "session/alloc.h"
#include "session/trust_keystore.h"
#include "trust_sample.h"

#define SAMPLES		"tools/tests/samples/keystores/"
#define JKS_HEAD	12

static char *add(const char *store, size_t *len)
{
	/* Of its exact size, so that ASan sees a read beyond it. */
	__autofree uint8_t *copy = memcpy(must(malloc(*len ?: 1)), store, *len);
	size_t old_len = *len;
	char *grown;
	FILE *out = open_memstream(&grown, len);

	assert_int_equal(keystore_write(out, copy, old_len, SAMPLE_CA), 0);
	fclose(out);
	return grown;
}

static void expect_jks(const char *store, size_t len, char count)
{
	static const char key[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
	__autofree uint8_t *hashed = must(malloc(sizeof(key) + len));
	size_t body = len - SHA_DIGEST_LENGTH;
	uint8_t digest[SHA_DIGEST_LENGTH];

	assert_memory_equal(store, "\xfe\xed\xfe\xed\0\0\0\2\0\0\0", JKS_HEAD - 1);
	assert_int_equal(store[JKS_HEAD - 1], count);
	memcpy(mempcpy(hashed, key, sizeof(key) - 1), store, body);
	assert_memory_equal(store + body, SHA1(hashed, sizeof(key) - 1 + body, digest),
			    sizeof(digest));
}

static void jks(void **state)
{
	size_t old_len, len;
	__autofree char *old = folder_get(SAMPLES "store.jks", &old_len), *grown = NULL;

	expect_jks(old, old_len, 1);
	len = old_len;
	grown = add(old, &len);
	expect_jks(grown, len, 2);
	assert_memory_equal(grown + JKS_HEAD, old + JKS_HEAD,
			    old_len - JKS_HEAD - SHA_DIGEST_LENGTH);
}

/* OpenSSL must find @count parts, of which the last is the CA, trusted by Java for anything. */
static void expect_pkcs12(const char *store, size_t len, int count)
{
	const uint8_t *at = (const uint8_t *)store;
	PKCS12 *file = must(d2i_PKCS12(NULL, &at, len));

	STACK_OF(PKCS7) * parts = must(PKCS12_unpack_authsafes(file));
	STACK_OF(PKCS12_SAFEBAG) * bags = PKCS12_unpack_p7data(sk_PKCS7_value(parts, count - 1));
	PKCS12_SAFEBAG *bag = must(sk_PKCS12_SAFEBAG_value(bags, 0));
	ASN1_OBJECT *usage = OBJ_txt2obj("2.16.840.1.113894.746875.1.1", 1);
	X509 *certificate = must(PKCS12_SAFEBAG_get1_cert(bag));
	char *name = PKCS12_get_friendlyname(bag);

	assert_ptr_equal(at, store + len);
	assert_int_equal(sk_PKCS7_num(parts), count);
	assert_false(PKCS12_mac_present(file));
	assert_int_equal(X509_subject_name_hash(certificate), strtoul(SAMPLE_HASH, NULL, 16));
	assert_string_equal(name, "local-ca");
	assert_int_equal(OBJ_obj2nid(X509at_get0_data_by_OBJ(PKCS12_SAFEBAG_get0_attrs(bag), usage,
							     -1, V_ASN1_OBJECT)),
			 NID_anyExtendedKeyUsage);
	OPENSSL_free(name);
	X509_free(certificate);
	ASN1_OBJECT_free(usage);
	sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
	sk_PKCS7_pop_free(parts, PKCS7_free);
	PKCS12_free(file);
}

static void pkcs12(void **state)
{
	static const char *const samples[] = { SAMPLES "open.p12", SAMPLES "locked.p12" };

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		size_t len;
		__autofree char *store = folder_get(samples[i], &len);

		/* Until its lengths take three bytes. */
		for (int count = 2; len < 70000; count++) {
			__autofree char *old = store;

			store = add(old, &len);
			expect_pkcs12(store, len, count);
		}
	}
}

static void a_store_that_is_cut_short_counts_as_empty(void **state)
{
	size_t whole;
	__autofree char *old = folder_get(SAMPLES "open.p12", &whole);

	for (size_t cut = 0; cut < whole; cut++) {
		size_t len = cut;
		__autofree char *grown = add(old, &len);

		expect_jks(grown, len, 1);
	}
}

static void any_bytes_get_the_certificate(void **state)
{
	static const char *const samples[] = { SAMPLES "open.p12", SAMPLES "store.jks" };
	uint64_t seed = 1;

	for (int round = 0; round < 4000; round++) {
		size_t len;
		__autofree char *old = folder_get(samples[round % 2], &len), *grown = NULL;

		old[seeded_next(&seed) % 40] = (char)seeded_next(&seed);
		if (round % 3 == 0)
			len = seeded_next(&seed) % 60;
		grown = add(old, &len);
		assert_non_null(memmem(grown, len, "Sample ca", strlen("Sample ca")));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jks),
		cmocka_unit_test(pkcs12),
		cmocka_unit_test(a_store_that_is_cut_short_counts_as_empty),
		cmocka_unit_test(any_bytes_get_the_certificate),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
