#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Keys in a PKCS#11 token: SoftHSM, and token_shim for what only a card does.
# shellcheck disable=SC2016  # The command's own shell expands what is quoted.
# shellcheck disable=SC2154  # start sets $job.

# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"

CARD="pkcs11:token=lab;object=k?module-path=$HERE/token_shim.so&pin-source=pin"

tool() {
	pkcs11-tool --module $SOFTHSM --token-label lab --login --pin $PIN "$@" 2>&1
}

make_card() {
	make_token
	mkdir card
	export SHIM=$T/card
}

# type_pin TEXT COMMAND: runs it on a terminal, whose screen is in $T/out.
type_pin() {
	rm -f keyboard out
	mkfifo keyboard
	exec 7<>keyboard
	start script -qec "$2" /dev/null <keyboard
	wait_for said 'PIN of the token:'
	printf '%b' "$1" >&7
}

test_a_token_signs_with_a_key_that_stays_inside() {
	make_token
	expect_match 'Access: +sensitive, always sensitive, never extractable, local' \
		"$(tool --list-objects --type privkey)"
	tool --read-object --type pubkey --label k -o theirs.pem
	expect_eq "$(pbox key show theirs.pem)" "$(pbox key show token.pem)"
	expect_eq "$(pbox key show token.pem)" "$(setsid -w pbox key show "$ASKING")"
	expect_eq 'token SoftHSM project SoftHSM v2' \
		"$(pbox key show "$TOKEN" --json | jq -j '.kind, " ", .device')"
	expect_error 1 'never overwritten' pbox key new "$TOKEN"
	expect_error 2 'needs a label' pbox key new "${TOKEN/;object=k/}"

	pbox run --tier 0 --key "$TOKEN" --evidence ev -- true
	expect_status 0 pbox verify ev --key "$ASKING" --json
	expect_eq 'token SoftHSM project SoftHSM v2' "$(jq -j '.key_kind, " ", .key_device' stdout)"
	jq -j '.signature_hex | ascii_upcase' ev/attestation.json | basenc -d --base16 >signature
	openssl pkeyutl -verify -pubin -inkey theirs.pem -rawin -in ev/session.json -sigfile signature
	readlink state/hidden/* | grep -xF "$T/pin"
	expect_status 1 grep -r $PIN ev state

	pbox bundle -o all --key "$TOKEN" ev >/dev/null
	expect_status 0 pbox verify all --key token.pem
}

# With SoftHSM as the only module, so that no real card is touched.
test_a_registered_module_need_not_be_named() {
	make_token
	mkdir modules
	echo "module: $SOFTHSM" >modules/any.module
	expect_eq "$(pbox key show token.pem)" "$(unshare --mount sh -ec '
		for folder in /usr/share/p11-kit/modules /etc/pkcs11; do
			[ ! -d $folder ] || mount --bind modules $folder
		done
		HOME=$PWD pbox key show "PKCS11:object=k?pin-source=pin"')"
}

test_keys_that_others_may_have_are_refused() {
	local make=(tool --keypairgen --key-type EC:edwards25519)

	make_token
	"${make[@]}" --id 01 --label loose --extractable
	refused 'can be extracted' "${TOKEN/=k/=loose}"
	expect_error 1 'can be extracted' pbox key show "${TOKEN/=k/=loose}"

	openssl genpkey -algorithm ed25519 -out outside.pem
	softhsm2-util --import outside.pem --token lab --label brought --id 02 --pin $PIN
	refused 'made outside it' "${TOKEN/=k/=brought}"

	tool --keypairgen --key-type EC:prime256v1 --id 03 --label nist
	refused 'not Ed25519' "${TOKEN/=k/=nist}"
	tool --keypairgen --key-type EC:edwards25519 --id 04 --label theirs --always-auth
	expect_status 0 pbox run --tier 0 --key "${TOKEN/object=k/id=%04}" -- true

	tool --delete-object --type pubkey --id 04
	refused 'no one public key' "${TOKEN/=k/=theirs}"
	tool --set-id 04 --type pubkey --id 01
	refused "public key is not its private key's" "${TOKEN/=k/=theirs}"
}

test_a_pin_in_the_wrong_place_is_refused_and_not_repeated() {
	make_token
	refused 'pin-value shows the PIN' "$ASKING&pin-value=$PIN"
	refused 'pin-value shows the PIN' "pkcs:token=lab;PIN-VALUE=$PIN"
	refused 'attribute 5 of the URI is unknown' "$TOKEN&pin=$PIN"
	refused 'cannot read the file that pin-source names' "$ASKING&pin-source=$PIN"
	refused 'no terminal' "$ASKING"

	echo "key: $ASKING&pin-value=$PIN" >run.yaml
	expect_error 2 'line 1: key: pin-value shows' pbox create --tier 0 --config run.yaml
	cp stderr said
	expect_error 2 'pin-value shows' pbox key show "$ASKING&pin-value=$PIN"
	cat stderr >>said
	expect_error 2 'pin-value shows' pbox verify . --key "$ASKING&pin-value=$PIN"
	expect_status 1 grep $PIN said stderr
}

# untold WORD...: whatever pbox makes of them, its errors do not have the PIN.
untold() {
	pbox "$@" </dev/null >/dev/null 2>said || true
	[[ $(<said) != *$PIN* ]] || fail "pbox $*: $(<said)"
}

test_no_error_of_any_command_repeats_a_pin() {
	local command option uri="$ASKING&pin-value=' $PIN"

	expect_error 2 "unexpected 'pkcs11:.*pin-value=\.\.\. .*a PIN" pbox key show a "$uri"
	untold "$uri"
	for command in $(pbox --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\).*/\1/p'); do
		untold "$command" "$uri"
		untold "$command" --json a b "$uri"
		untold "$command" "--key$uri"
	done
	for option in $(pbox run --help | sed -n 's/^  --\([a-z-]*\) [^ ].*/\1/p'); do
		untold run "--$option" "$uri" --tier none -- true
		printf '%s: "%s"\n' "$option" "$uri" >run.yaml
		untold run --config run.yaml --tier none -- true
	done
	[[ $command && $option ]]
	for uri in {pkcs11:,'pkcs11:id=1;','pkcs11:?',"$ASKING&"}{PIN-Value,pin,pin%2dvalue,pin-source}; do
		untold key show a "$uri=$PIN"
	done
	expect_error 2 "unexpected 'spin=1'; usage" pbox key show a spin=1
}

test_what_cannot_sign_starts_nothing() {
	make_card
	refused 'no such key' "${TOKEN/=k/=other}"
	refused 'no token matches' "${TOKEN/=lab/=other}"
	refused 'no module of that name' "${TOKEN/softhsm2/other}"
	refused 'module-path: ' "${CARD/token_shim/absent}"
	pbox key new "${TOKEN/=k/=second}" >/dev/null
	refused 'several keys match' "${TOKEN/;object=k/}"
	PBOX_KEY_WAIT=soon refused 'PBOX_KEY_WAIT' "$TOKEN"
	mkfifo pipe
	refused 'not a regular file' "$ASKING&pin-source=pipe"

	add_token spare
	refused '2 tokens match' "${CARD/token=lab;/}"
	touch card/final-try
	refused 'one more wrong PIN would lock' "$CARD"
	mv card/{final-try,locked}
	refused 'is locked' "$CARD"
	[ ! -e card/logins ]
	mv card/{locked,crash}
	refused 'library crashed' "$CARD"
	echo wrong >pin
	refused 'refused the PIN' "$CARD"
	expect_eq 2 "$(wc -l <card/logins)"
}

test_a_pin_file_lies_beside_its_configuration() {
	make_token
	mkdir 'my lab&co'
	printf '%s\r\n' $PIN | iconv -t UTF-16 >'my lab&co/pin'
	rm pin
	echo "key: ${TOKEN/=pin/=file:pin}" >'my lab&co/run.yaml'
	pbox run --tier 0 --config 'my lab&co/run.yaml' --evidence ev -- true
	expect_status 0 pbox verify ev --key token.pem
}

test_a_terminal_gives_the_pin_to_a_detached_supervisor() {
	local pid

	make_token
	defer pbox rm --force s
	type_pin "$PIN\n" "pbox create --tier 0 --name s --key '$ASKING'"
	expect_end 0
	pid=$(pbox status s --json | jq .pid)
	expect_status 1 grep -a $PIN out "/proc/$pid/"{cmdline,environ}
	expect_status 1 grep softhsm2.so "/proc/$pid/maps"
	pbox stop s
	expect_status 0 pbox verify state/evidence/s-* --key token.pem

	type_pin "$PIN\n" "pbox run --tier 0 --key '$ASKING' -- true"
	expect_end 0
	type_pin '\003' "exec pbox run --tier 0 --key '$ASKING' -- touch ran"
	expect_end 125
	said 'no PIN was given'
	[ ! -e ran ]
}

test_the_seal_waits_for_a_token_that_has_gone() {
	make_card
	create_with "$CARD"
	rm pin
	touch card/unplugged
	start pbox stop s
	wait_for test -e card/missed
	rm card/unplugged
	expect_end 0
	expect_status 0 pbox verify state/evidence/s-* --key token.pem
}

test_another_key_under_the_same_name_seals_nothing() {
	make_token
	PBOX_KEY_WAIT=0 create_with "$TOKEN"
	rm -r tokens
	make_token
	expect_error 1 'cannot sign: .*not the one that it had' pbox stop s
	expect_unsealed s
}

test_a_changed_pin_is_tried_once_and_then_read_again() {
	make_card
	create_with "$CARD"
	tool --change-pin --new-pin changed
	rm card/logins
	start pbox stop s
	wait_for test -e card/logins
	# Time for two more tries.
	sleep 1.2
	echo changed >new
	mv new pin
	expect_end 0
	expect_sealed s
	# The wrong one, and one for each of the two signatures.
	expect_eq 3 "$(wc -l <card/logins)"
}

test_many_sessions_share_a_token() {
	local count=8 i

	[ -z "${PBOX_SLOW:-}" ] || count=64
	make_token
	seq $count | PBOX_KEY_WAIT=0 xargs -P $count -I {} \
		pbox run --tier 0 --key "$TOKEN" --evidence ev{} -- true
	for i in $(seq $count); do
		expect_status 0 pbox verify "ev$i" --key token.pem
	done
}

run_tests "$@"
