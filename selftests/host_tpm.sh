#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Keys in a TPM: swtpm, with tpm2-tools and openssl as a second opinion.

# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"

CONFINED='fixedtpm|fixedparent|sensitivedataorigin|userwithauth'

# their_key HANDLE TPM2_CREATEPRIMARY-OPTION...
their_key() {
	tpm2_createprimary -Q -C o -P "${owner:-}" -c key.ctx "${@:2}"
	tpm2_evictcontrol -Q -C o -P "${owner:-}" -c key.ctx "$1"
	tpm2_flushcontext -t
}

test_a_tpm_signs_beside_the_software_key() {
	local type=application/vnd.in-toto+json

	make_tpm
	expect_match "value: ${CONFINED//|/\\|}" "$(tpm2_readpublic -c $HANDLE -f pem -o theirs.pem)"
	cmp theirs.pem tpm.pem
	expect_eq '' "$(tpm2_getcap handles-transient)"
	expect_eq "$(pbox key show)" "$(pbox key show tpm:$HANDLE)"
	expect_error 1 'never overwritten' pbox key new tpm:$HANDLE
	[ "$(pbox key new tpm:0x81000101 --tpm)" != "$(pbox key show tpm:$HANDLE --tpm)" ]

	pbox run --tier 0 --key tpm:$HANDLE --evidence ev -- true
	expect_status 0 pbox verify ev --key "$(pbox key show)" --json
	expect_eq "tpm $(pbox key show tpm:$HANDLE --tpm)" \
		"$(jq -j '.key_kind, " ", .tpm_public_key_hex' stdout)"
	expect_error 2 'beside an Ed25519 key' pbox verify ev --key tpm:$HANDLE

	jq -r .payload ev/attestation.dsse.json | base64 -d >payload
	jq -r '.signatures[1].sig' ev/attestation.dsse.json | base64 -d >signature
	printf 'DSSEv1 %d %s %d ' ${#type} $type "$(wc -c <payload)" | cat - payload |
		openssl dgst -sha256 -verify theirs.pem -signature signature

	jq -cj 'del(.signatures[1])' ev/attestation.dsse.json >stripped
	mv stripped ev/attestation.dsse.json
	expect_status 1 pbox verify ev
	expect_match 'attestation.dsse.json: .*no good signature by the TPM' "$(<stdout)"
}

test_what_cannot_sign_starts_nothing() {
	start_tpm
	refused 'not a persistent handle' tpm:0x80000000
	refused 'has no key at 0x81000100' tpm:$HANDLE
	their_key 0x81000001 -G ecc256:ecdsa-sha256 -a 'sensitivedataorigin|userwithauth|sign'
	refused 'can leave it' tpm:0x81000001
	their_key 0x81000002 -G ecc384:ecdsa-sha384 -a "$CONFINED|sign"
	refused 'not on P-256' tpm:0x81000002
	their_key 0x81000003 -G ecc256
	refused 'not an unrestricted signing key' tpm:0x81000003
	their_key 0x81000004 -G ecc256:ecdsa-sha256 -a "$CONFINED|sign|noda" -p secret
	refused 'has a password' tpm:0x81000004

	tpm2_changeauth -c o owner
	expect_error 1 'owner has a password' pbox key new tpm:$HANDLE
	owner=owner their_key $HANDLE -G ecc256:ecdsa-sha256 -a "$CONFINED|sign"
	expect_status 0 pbox run --tier 0 --key tpm:$HANDLE -- true
	stop_tpm
	refused 'cannot reach a TPM' tpm:$HANDLE
}

test_the_seal_waits_for_a_tpm_that_restarts() {
	make_tpm
	create_with tpm:$HANDLE
	stop_tpm
	start pbox stop s
	wait_for test -e "$(echo state/evidence/s-*)/manifest.json"
	start_tpm
	expect_end 0
	expect_sealed s
}

test_a_signal_ends_the_wait() {
	make_tpm
	PBOX_KEY_WAIT=1d create_with tpm:$HANDLE
	stop_tpm
	start pbox stop s
	wait_for test -e "$(echo state/evidence/s-*)/manifest.json"
	kill "$(jq .pid state/sessions/s/state.json)"
	expect_end 1
	expect_match 'cannot sign: cannot reach a TPM' "$(<err)"
	expect_unsealed s
}

test_another_key_at_the_handle_seals_nothing() {
	make_tpm
	PBOX_KEY_WAIT=0 create_with tpm:$HANDLE
	tpm2_evictcontrol -Q -C o -c $HANDLE
	pbox key new tpm:$HANDLE >/dev/null
	expect_error 1 'cannot sign: .*not the one that it had' pbox stop s
	expect_unsealed s
}

if [ -n "${PBOX_SLOW:-}" ]; then
	test_a_tpm_that_hangs_is_given_up() {
		make_tpm
		kill -STOP "$tpm"
		defer kill -CONT "$tpm"
		refused 'did not answer in 60 seconds' tpm:$HANDLE
	}
fi

run_tests "$@"
