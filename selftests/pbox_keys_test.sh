#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a sandbox sees of a PIN and of a secret.  host_token.sh and host_tpm.sh have the rest.
# shellcheck disable=SC2016  # The command's own shell expands what is quoted.

# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"

test_a_pin_and_a_secret_saved_on_windows_work_unseen() {
	make_token
	mkdir top
	echo seen >top/other
	printf '\xef\xbb\xbf%s\r\n' $PIN >top/pin
	printf 'twelve-bytes\r\n' | iconv -t UTF-16 >top/secret
	expect_status 0 pbox run --name s --net record --key "$ASKING&pin-source=top/pin" \
		--secret KEY=top/secret@a.test --share top:/top -- sh -c 'echo /top/* ${#KEY}'
	expect_eq '/top/other 12' "$(<stdout)"
	expect_status 0 pbox verify state/evidence/s-* --key token.pem
	expect_nothing_left
}

test_doctor_names_the_token_and_the_tpm() {
	: >empty.conf
	SOFTHSM2_CONF=$T/empty.conf TPM2TOOLS_TCTI=device:$T/none expect_status 0 pbox doctor
	expect_match 'no +token +p11-kit finds no token.*no +tpm +cannot reach' "$(<stdout)"
	make_token
	start_tpm
	expect_status 0 pbox doctor
	expect_match 'ok +token +SoftHSM.*ok +tpm +IBM' "$(<stdout)"
	add_token other
	expect_status 0 pbox doctor
	expect_match 'ok +token +several' "$(<stdout)"
}

run_tests "$@"
