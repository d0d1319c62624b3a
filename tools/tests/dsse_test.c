// SPDX-License-Identifier: GPL-2.0
/* The envelope, with OpenSSL in the place of a TPM.  selftests/host_tpm.sh has swtpm. */
#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <string.h>

#include "evidence/digest.h"
#include "evidence/dsse.h"
#include "evidence/key_provider.h"
#include "evidence_fixture.h"

#define ENVELOPE	"ev/" EVIDENCE_ENVELOPE
#define SAMPLE		"tools/tests/samples/envelope-1"
#define SAMPLE_TPM_HEX	"049a67f977c05913f244a87280256331874c73e68a6609fab901111161d0517df0" \
			"95e9a42ab0b0d8262e2c182d4bfa8d3294b52ba6ce1d00fbd0f97a6b0367aedb"

static struct pb_error err;
static EVP_PKEY *tpm;

static int sign_as_tpm(struct signing_key *key, const void *data, size_t len,
		       struct p256_signature *signature, struct pb_error *error)
{
	uint8_t r[P256_NUMBER_SIZE], s[P256_NUMBER_SIZE], der[P256_DER_MAX];
	EVP_MD_CTX *ctx = EVP_MD_CTX_new();
	size_t size = sizeof(der);
	const uint8_t *at = der;
	ECDSA_SIG *pair;

	assert_int_equal(EVP_DigestSignInit(ctx, NULL, EVP_sha256(), NULL, tpm), 1);
	assert_int_equal(EVP_DigestSign(ctx, der, &size, data, len), 1);
	pair = d2i_ECDSA_SIG(NULL, &at, (long)size);
	BN_bn2binpad(ECDSA_SIG_get0_r(pair), r, sizeof(r));
	BN_bn2binpad(ECDSA_SIG_get0_s(pair), s, sizeof(s));
	assert_true(p256_encode(r, s, signature));
	ECDSA_SIG_free(pair);
	EVP_MD_CTX_free(ctx);
	return 0;
}

static int enter(void **state)
{
	if (folder_enter(state))
		return -1;
	tpm = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	folder_key->kind = KEY_TPM;
	folder_key->tpm_sign = sign_as_tpm;
	assert_true(EVP_PKEY_get_octet_string_param(tpm, OSSL_PKEY_PARAM_PUB_KEY,
						    folder_key->tpm_public, P256_PUBLIC_SIZE, NULL));
	folder_make_evidence("ev");
	return folder_verify("ev", &err);
}

static int leave(void **state)
{
	EVP_PKEY_free(tpm);
	return folder_leave(state);
}

#define tpm_test(fn)	cmocka_unit_test_setup_teardown(fn, enter, leave)

static void expect_caught(const char *why)
{
	expect_error(folder_verify("ev", &err), &err, EBADMSG, why);
	assert_memory_equal(err.text, EVIDENCE_ENVELOPE ": ", strlen(EVIDENCE_ENVELOPE ": "));
}

static json_t *load(void)
{
	return json_load_file(ENVELOPE, 0, NULL);
}

/* Consumes @doc. */
static void store(json_t *doc)
{
	struct jcs_text text __cleanup(jcs_text_release) = {};

	expect_ok(jcs_encode(doc, &text, &err), &err);
	folder_put(ENVELOPE, text.data, text.len);
	json_decref(doc);
}

static json_t *signatures(const json_t *doc)
{
	return json_object_get(doc, "signatures");
}

/* Returns its length. */
static int decode(const json_t *value, uint8_t *bytes)
{
	const char *text = json_string_value(value);
	int len = (int)strlen(text);

	return EVP_DecodeBlock(bytes, (const uint8_t *)text, len) - (len - (int)strcspn(text, "="));
}

static void the_statement_names_the_session_and_the_manifest(void **state)
{
	json_t *session __autojson = json_load_file("ev/session.json", 0, NULL);
	json_t *doc __autojson = load(), *statement __autojson = NULL;
	char payload[4096], hash[SHA256_HEX_SIZE], path[64];
	const char *type, *names[2], *hashes[2];
	json_t *predicate;

	statement = json_loadb(payload, decode(json_object_get(doc, "payload"), (uint8_t *)payload),
			       0, NULL);
	assert_int_equal(json_unpack(statement, "{ss, so, s[{ss, s{ss}}, {ss, s{ss}}!]}",
				     "_type", &type, "predicate", &predicate, "subject",
				     "name", &names[0], "digest", "sha256", &hashes[0],
				     "name", &names[1], "digest", "sha256", &hashes[1]), 0);
	assert_string_equal(type, "https://in-toto.io/Statement/v1");
	assert_true(json_equal(predicate, session));
	for (int i = 0; i < 2; i++) {
		char *data __autofree = NULL;

		assert_string_equal(names[i], i ? "manifest.json" : "session.json");
		snprintf(path, sizeof(path), "ev/%s", names[i]);
		data = folder_get(path, NULL);
		expect_ok(digest_of(data, strlen(data), hash, &err), &err);
		assert_string_equal(hashes[i], hash);
	}
}

/* Straight at the check, which spares the rest of the folder for each try. */
static void any_changed_added_or_removed_byte_is_caught(void **state)
{
	struct verified ok __cleanup(verified_release) = {};
	size_t len;
	char *good __autofree = folder_get(ENVELOPE, &len);
	char *data __autofree = malloc(len + 1);
	uint64_t seed = 6;

	expect_ok(evidence_verify("ev", NULL, &ok, &err), &err);
	for (size_t at = 0; at < len; at++) {
		/* The payload is most of it, and all alike. */
		if (at > 32 && at + 320 < len && seeded_next(&seed) % 16)
			continue;
		for (size_t removed = 0; removed < 2; removed++) {
			for (size_t added = !removed; added < 2; added++) {
				struct jcs_text bad = { .data = data, .len = len + added - removed };

				memcpy(data, good, at);
				data[at] = (char)(good[at] ^ 1 << seeded_next(&seed) % 7);
				memcpy(data + at + added, good + at + removed, len - at - removed);
				assert_int_equal(dsse_check(&bad, ok.document, &ok.guarantees,
							    ok.signer, &err), -EBADMSG);
			}
		}
	}
	expect_ok(dsse_check(&(struct jcs_text){ .data = good, .len = len }, ok.document,
			     &ok.guarantees, ok.signer, &err), &err);
}

static void what_other_readers_would_accept_is_caught(void **state)
{
	json_t *good __autojson = load(), *doc;
	char *text __autofree = folder_get(ENVELOPE, NULL);

	assert_int_equal(json_dump_file(good, ENVELOPE, JSON_INDENT(1)), 0);
	expect_caught("canonical");

	doc = json_deep_copy(good);
	json_object_set_new(json_array_get(signatures(doc), 0), "keyid", json_string(""));
	store(doc);
	expect_caught("canonical");

	doc = json_deep_copy(good);
	json_array_append(signatures(doc), json_array_get(signatures(doc), 0));
	store(json_incref(doc));
	expect_caught("canonical");
	json_array_remove(signatures(doc), 0);
	store(doc);
	expect_caught("signature does not match");

	/* The last digit of 64 bytes in base64 has four bits that say nothing. */
	strstr(strstr(text, "\"sig\""), "==")[-1]++;
	folder_put_text(ENVELOPE, text);
	expect_caught("canonical");

	store(json_incref(good));
	expect_ok(folder_verify("ev", &err), &err);
}

static void the_twin_of_an_ecdsa_signature_is_caught(void **state)
{
	EC_GROUP *group = EC_GROUP_new_by_curve_name(NID_X9_62_prime256v1);
	json_t *doc = load(), *entry = json_array_get(signatures(doc), 1);
	uint8_t der[2 * P256_DER_MAX], *end = der;
	const uint8_t *at = der;
	BIGNUM *s = BN_new();
	ECDSA_SIG *pair;

	pair = d2i_ECDSA_SIG(NULL, &at, decode(json_object_get(entry, "sig"), der));
	assert_true(BN_sub(s, EC_GROUP_get0_order(group), ECDSA_SIG_get0_s(pair)));
	assert_true(ECDSA_SIG_set0(pair, BN_dup(ECDSA_SIG_get0_r(pair)), s));
	json_object_set_new(entry, "sig", evidence_base64(der, i2d_ECDSA_SIG(pair, &end)));
	store(doc);
	expect_caught("no good signature by the TPM");
	ECDSA_SIG_free(pair);
	EC_GROUP_free(group);
}

/* Half of what a TPM gives is the twin. */
static void every_signature_of_a_tpm_is_made_acceptable(void **state)
{
	struct p256_signature signature;

	for (int i = 0; i < 32; i++) {
		expect_ok(key_tpm_sign(folder_key, &i, sizeof(i), &signature, &err), &err);
		assert_true(p256_verify(key_tpm_public(folder_key), &i, sizeof(i), &signature));
		assert_false(p256_verify(key_tpm_public(folder_key), "", 0, &signature));
	}
}

static void it_cannot_be_removed_or_swapped(void **state)
{
	struct evidence *ev;

	expect_ok(evidence_create("other", &ev, &err) ?: folder_seal(ev, &err), &err);
	evidence_close(ev);
	assert_int_equal(unlink(ENVELOPE), 0);
	expect_caught("missing");
	assert_int_equal(rename("other/" EVIDENCE_ENVELOPE, ENVELOPE), 0);
	expect_caught("signature does not match");
}

static void the_kind_tpm_needs_that_tpms_signature(void **state)
{
	struct verified ok __cleanup(verified_release) = {};
	struct guarantees all;
	enum key_kind kind;
	json_t *doc;

	expect_ok(evidence_verify("ev", NULL, &ok, &err), &err);
	ok.guarantees.seal.has_envelope = false;
	expect_error(dsse_check(NULL, ok.document, &ok.guarantees, ok.signer, &err), &err, EBADMSG,
		     "missing");
	for (int has_tpm = 0; has_tpm < 2; has_tpm++) {
		ok.guarantees.seal.has_tpm = has_tpm;
		doc = guarantees_to_json(&ok.guarantees, has_tpm ? KEY_TOKEN : KEY_TPM);
		expect_error(guarantees_from_json(doc, &all, &kind, &err), &err, EBADMSG,
			     "tpm_public_key_hex");
		json_decref(doc);
	}

	EVP_PKEY_free(tpm);
	tpm = EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256");
	folder_remove("ev");
	folder_make_evidence("ev");
	expect_caught("no good signature by the TPM");
}

/* It was sealed with swtpm, beside the samples' key. */
static void the_sample_verifies(void **state)
{
	struct verified result __cleanup(verified_release) = {};
	const struct seal_terms *seal = &result.guarantees.seal;
	char hex[2 * P256_PUBLIC_SIZE + 1];
	uint8_t trusted[KEY_PUBLIC_SIZE];
	const struct signers signers = { trusted, 1 };
	struct jcs_text none = {};

	expect_ok(key_read_public("tools/tests/samples/test-key.pem", trusted, &err), &err);
	expect_ok(evidence_verify(SAMPLE, &signers, &result, &err), &err);
	assert_int_equal(result.key_kind, KEY_TPM);
	assert_string_equal(hex_encode(hex, seal->tpm_public, P256_PUBLIC_SIZE), SAMPLE_TPM_HEX);
	assert_string_equal(seal->device, "IBM SW TPM");

	verified_release(&result);
	expect_ok(evidence_verify("tools/tests/samples/evidence-1", &signers, &result, &err), &err);
	expect_error(dsse_check(&none, result.document, &result.guarantees, trusted, &err), &err,
		     EBADMSG, "sealed without it");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tpm_test(the_statement_names_the_session_and_the_manifest),
		tpm_test(any_changed_added_or_removed_byte_is_caught),
		tpm_test(what_other_readers_would_accept_is_caught),
		tpm_test(the_twin_of_an_ecdsa_signature_is_caught),
		tpm_test(every_signature_of_a_tpm_is_made_acceptable),
		tpm_test(it_cannot_be_removed_or_swapped),
		tpm_test(the_kind_tpm_needs_that_tpms_signature),
		cmocka_unit_test(the_sample_verifies),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
