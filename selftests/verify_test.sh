#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# pbox verify and pbox key, with openssl, sha256sum and jq as a second opinion.

# shellcheck source=selftests/lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"

KEY=state/keys/default.pem

# Evidence in ./ev, signed by $KEY.
record() {
	export PBOX_STATE=$T/state
	pbox run --tier 0 --evidence ev -- echo hello >/dev/null
}

sha() {
	sha256sum | cut -c1-64
}

hex() {
	basenc --base16 -w0 | tr A-F a-f
}

public_hex() {
	openssl pkey -in "$1" -pubout -outform DER | tail -c32 | hex
}

sign() {
	openssl pkeyutl -sign -inkey $KEY -rawin -in "$1" | hex
}

# edit FILE FILTER: keeps the canonical form.
edit() {
	jq -cjS "$2" "ev/$1" >edited
	mv edited "ev/$1"
}

# Seals ./ev again after an edit, without pbox.
reseal() {
	rm -f ev/attestation.dsse.json
	edit guarantees.json '.envelope = false'
	sed -Ei "s/(guarantees.json\":\")[0-9a-f]+/\1$(sha <ev/guarantees.json)/" ev/manifest.json
	sed -Ei "s/(\+sha256:)[0-9a-f]+/\1$(sha <ev/manifest.json)/" ev/session.json
	sed -Ei "s/(content_sha256_hex\":\")[0-9a-f]+/\1$(sha <ev/session.json)/
		s/(signature_hex\":\")[0-9a-f]+/\1$(sign ev/session.json)/" ev/attestation.json
}

test_other_tools_agree() {
	local line prev seq=0 wanted=

	record
	expect_eq "$(sha <ev/session.json) $(public_hex $KEY)" \
		"$(jq -r '.content_sha256_hex + " " + .public_key_hex' ev/attestation.json)"
	jq -cjS . ev/session.json | cmp - ev/session.json
	expect_eq 12 "$(jq length ev/session.json)"

	printf -v prev %064d 0
	while IFS= read -r line; do
		wanted+="$((seq++)) $prev,"
		prev=$(printf %s "$line" | sha)
	done <ev/events.jsonl
	[ "$seq" -gt 1 ]
	expect_eq "$wanted" "$(jq -j '"\(.seq) \(.prev),"' ev/events.jsonl)"

	echo >>ev/config.json
	expect_status 1 pbox verify ev
	expect_match '^invalid: ev: config.json: ' "$(<stdout)"
}

test_the_signer_is_checked_only_on_request() {
	local key

	record
	expect_status 0 pbox verify ev
	expect_match '^valid: ev.*signer +not checked' "$(<stdout)"

	pbox key show >public.hex
	openssl pkey -in $KEY -pubout -out public.pem
	for key in "$(<public.hex)" public.hex public.pem $KEY; do
		expect_status 0 pbox verify --json --key "$key" ev
		expect_match '"status":"valid".*"signer_checked":true' "$(<stdout)"
	done

	expect_status 1 pbox verify ev --json --key "$(pbox key new other.pem)"
	expect_match '"status":"invalid".*signed by another key' "$(<stdout)"
	expect_error 2 'cannot read the key' pbox verify ev --key ''
	expect_status 0 pbox verify ev --key other.pem --key $KEY
	expect_status 0 pbox verify ev --key $KEY --key other.pem
	expect_error 2 'only once' pbox verify ev --key $KEY --level 1 --level 2
}

test_unsealed_is_invalid_and_unreadable_is_not() {
	record
	expect_error 2 'absent.*No such file' pbox verify absent
	expect_error 2 '"errno":2}' pbox verify absent --json
	expect_error 2 'holds no evidence' pbox verify state

	edit manifest.json '.format = 2'
	expect_status 1 pbox verify ev
	reseal
	expect_error 2 'format 2 is newer' pbox verify ev

	rm ev/attestation.json
	expect_status 1 pbox verify ev
	expect_match unsealed "$(<stdout)"
}

test_needs_no_root() {
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

	record
	cp "$(command -v pbox)" .
	expect_error 2 'Permission denied' "${nobody[@]}" ./pbox verify ev
	chmod -R a+rX ev
	expect_status 0 "${nobody[@]}" ./pbox verify ev --key "$(pbox key show)"
	chmod 600 ev/config.json
	expect_error 2 'config.json.*Permission denied' "${nobody[@]}" ./pbox verify ev
}

test_levels() {
	record
	expect_error 2 'needs --key' pbox verify ev --level 1
	expect_error 2 'from 1 to 9' pbox verify ev --key $KEY --level 0
	expect_error 2 'from 1 to 9' pbox verify ev --key $KEY --level 10
	expect_status 3 pbox verify ev --key $KEY --level 3 --json
	expect_eq 'disqualified claim' "$(jq -j '.status, " ", .failed_gates[].gate' stdout)"
	expect_status 3 pbox verify ev --key $KEY --level 4
	expect_match 'tier: .*claim: .*telemetry.physical: .*key: .*guarantee.files: ' "$(<stdout)"

	edit guarantees.json '.guarantees[].held = true | .key_kind = "token"'
	edit session.json '.tier = "Tier3" | .telemetry[] = true | .replayable = true |
		.probing_detected = true | .arl_claim_sha256_hex = "a" * 64'
	reseal
	expect_status 0 pbox verify ev --key $KEY --level 9
	expect_match "probing .*token, by the signer's own assertion.*ARL 9 +supported" "$(<stdout)"

	edit session.json '.tampering_detected = true'
	reseal
	expect_status 3 pbox verify ev
	expect_match '^disqualified: .*tampering' "$(<stdout)"
}

test_hostile_text_stays_text() {
	record
	edit session.json '.session_id |= "\u001b[2J\nvalid\u202e" + .'
	edit guarantees.json '.guarantees.files.reason = "\u001b]0;title\u0007\u009b"'
	reseal
	expect_status 3 pbox verify ev --key $KEY --level 4
	expect_match '\\x1b\[2J\\nvalid\\xe2\\x80\\xae.*\\x1b]0;title\\x07\\xc2\\x9b' "$(<stdout)"

	touch ev/$'\e[2J\xff\n'
	expect_status 1 pbox verify ev
	expect_eq 'invalid: ev: \x1b[2J\xff\n: not in the manifest' "$(<stdout)"
	expect_status 1 pbox verify ev --json
	expect_eq $'\e[2J\xff\n: not in the manifest' "$(jq -r .reason_base64 stdout | base64 -d)"
}

test_keys() {
	local made

	export PBOX_STATE=$T/state
	made=$(pbox key new)
	expect_eq "$(public_hex $KEY)" "$made"
	expect_eq 600 "$(stat -c %a $KEY)"
	expect_error 1 'never overwritten' pbox key new
	expect_error 1 'never overwritten' pbox key new $KEY
	expect_eq "$made" "$(pbox key show)"
	expect_eq "$made software $T/$KEY" "$(pbox key show --json | jq -r 'join(" ")')"

	openssl genpkey -algorithm ed25519 -out theirs.pem
	pbox key show theirs.pem --pem >theirs.pub
	openssl pkey -in theirs.pem -pubout | cmp - theirs.pub
	expect_eq "$(public_hex theirs.pem)" "$(pbox key show theirs.pub)"
	pbox run --tier 0 --key theirs.pem --evidence ev -- true
	expect_status 0 pbox verify ev --key theirs.pub

	expect_error 1 'absent.pem' pbox key show absent.pem
	expect_error 2 "unknown command" pbox key old
	expect_error 2 'not both' pbox key show --pem --json
	expect_error 125 'not a persistent handle' \
		pbox run --tier 0 --key tpm:1 --evidence no -- true
	[ ! -e no ]
}

run_tests "$@"
