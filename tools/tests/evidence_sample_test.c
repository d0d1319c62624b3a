// SPDX-License-Identifier: GPL-2.0
/*
 * Evidence outlives the pbox that wrote it, so these samples are never changed.
 * A new format gets a new one.  evidence-1 is from "pbox run --tier 0", and
 * microvm-1 from "--tier 3".
 */
#include "evidence/digest.h"
#include "evidence_fixture.h"

#define SAMPLES		"tools/tests/samples/"
#define TEST_KEY_HEX	"6f1ece949aa4b80c965d7a4f1b2d1cf81ebdfa6cf347ee6533ffb7ef4067adf7"

static struct pb_error err;

static void format_1_verifies(void **state)
{
	struct verified result __cleanup(verified_release) = {};
	const struct evidence_session *session = &result.attested.session;
	uint8_t trusted[KEY_PUBLIC_SIZE];
	const struct signers signers = { trusted, 1 };

	assert_true(hex_decode(trusted, sizeof(trusted), TEST_KEY_HEX));
	expect_ok(evidence_verify(SAMPLES "evidence-1", &signers, &result, &err), &err);
	assert_int_equal(result.files, 6);
	assert_int_equal(result.events, 7);
	assert_int_equal(result.key_kind, KEY_SOFTWARE);
	assert_int_equal(session->tier, 0);
	assert_int_equal(session->measured_unix, 1798191758);
	assert_true(session->logical && session->resource && !session->physical);
	assert_true(result.guarantees.of[GUARANTEE_NO_LOST_EVENTS].held);
	assert_string_equal(result.guarantees.of[GUARANTEE_CLOCK].reason,
			    "Tier 0 has the host's clock");
}

static void a_microvms_verifies(void **state)
{
	struct verified result __cleanup(verified_release) = {};
	uint8_t trusted[KEY_PUBLIC_SIZE];
	const struct signers signers = { trusted, 1 };

	assert_true(hex_decode(trusted, sizeof(trusted), TEST_KEY_HEX));
	expect_ok(evidence_verify(SAMPLES "microvm-1", &signers, &result, &err), &err);
	assert_int_equal(result.attested.session.tier, 3);
	assert_true(result.attested.session.replayable);
	assert_true(result.guarantees.of[GUARANTEE_KVM].held);
	assert_true(result.guarantees.of[GUARANTEE_EXCLUSIVE_CORES].held);
}

/* Ed25519 is deterministic. */
static void the_stored_key_signs_as_it_did(void **state)
{
	char *stored __autofree = folder_get(SAMPLES "evidence-1/attestation.json", NULL);
	struct jcs_text attestation __cleanup(jcs_text_release) = {};
	struct jcs_text session __cleanup(jcs_text_release) = {};
	struct signing_key *key;

	session.data = folder_get(SAMPLES "evidence-1/session.json", &session.len);
	expect_ok(key_open(SAMPLES "test-key.pem", &key, &err), &err);
	expect_ok(attestation_sign(&session, key, &attestation, &err), &err);
	key_close(key);
	expect_json(json_loadb(attestation.data, attestation.len, 0, NULL), stored);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(format_1_verifies),
		cmocka_unit_test(a_microvms_verifies),
		cmocka_unit_test(the_stored_key_signs_as_it_did),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
