#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# cosign accepts the envelope, with no network.  Debian 12 has no cosign.

# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"

VERSION=3.0.4
PREFIX=$PBOX_TREE/build/cosign-$VERSION

if [ ! -x "$PREFIX/bin/cosign" ] && ! command -v micromamba >/dev/null; then
	printf '1..1\nok 1 cosign # SKIP micromamba, which installs it, is missing\n'
	exit
fi
[ -x "$PREFIX/bin/cosign" ] ||
	micromamba create -qy -p "$PREFIX" -c conda-forge --no-deps cosign=$VERSION >&2 || exit

# cosign KEY FOLDER [SUBJECT]
cosign() {
	HOME=$T unshare --net "$PREFIX/bin/cosign" verify-blob-attestation --key "$1" \
		--insecure-ignore-tlog --type urn:pbox:session:v1 \
		--signature "$2/attestation.dsse.json" "$2/${3:-session.json}"
}

test_with_a_software_key() {
	pbox run --tier 0 --evidence ev -- true
	pbox key show --pem >key.pem
	expect_status 0 cosign key.pem ev
	expect_status 0 cosign key.pem ev manifest.json
	expect_status 1 cosign key.pem ev events.jsonl

	pbox bundle -o all ev >/dev/null
	expect_status 0 cosign key.pem all

	pbox key new other --pem >other.pem
	expect_status 1 cosign other.pem ev
	echo >>ev/session.json
	expect_status 1 cosign key.pem ev
}

test_with_a_token() {
	make_token
	pbox run --tier 0 --key "$TOKEN" --evidence ev -- true
	expect_status 0 cosign token.pem ev
}

test_with_either_key_of_a_tpm() {
	make_tpm
	pbox run --tier 0 --key tpm:$HANDLE --evidence ev -- true
	pbox key show --pem >key.pem
	expect_status 0 cosign tpm.pem ev
	expect_status 0 cosign key.pem ev
	pbox key new tpm:0x81000101 --tpm --pem >other.pem
	expect_status 1 cosign other.pem ev
}

run_tests "$@"
