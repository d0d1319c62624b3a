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

run_tests "$@"
