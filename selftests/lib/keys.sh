# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2034  # The tests use these.
#
# A SoftHSM token and a software TPM, both in the test's own folder.

# shellcheck source=pbox.sh
. "$(dirname "${BASH_SOURCE[0]}")/pbox.sh"

PIN=tops3cret
SOFTHSM=/usr/lib/softhsm/libsofthsm2.so
ASKING='pkcs11:token=lab;object=k?module-name=softhsm2'
TOKEN="$ASKING&pin-source=pin"
HANDLE=0x81000100

add_token() {
	softhsm2-util --init-token --free --label "$1" --pin $PIN --so-pin officer >/dev/null
}

# With the key $TOKEN, whose public half is in token.pem.
make_token() {
	mkdir tokens
	export SOFTHSM2_CONF=$T/softhsm.conf
	echo "directories.tokendir = $T/tokens" >"$SOFTHSM2_CONF"
	add_token lab
	echo $PIN >pin
	pbox key new "$TOKEN" --pem >token.pem
}

start_tpm() {
	mkdir -p tpm
	rm -f tpm/socket*
	export TPM2TOOLS_TCTI=swtpm:path=$T/tpm/socket
	swtpm socket --tpm2 --tpmstate dir=tpm --flags not-need-init,startup-clear \
		--server "type=unixio,path=$T/tpm/socket" \
		--ctrl "type=unixio,path=$T/tpm/socket.ctrl" >/dev/null 2>&1 &
	tpm=$!
	defer end_job $tpm
	wait_for tpm2_getrandom -o /dev/null 1 2>/dev/null
}

stop_tpm() {
	end_job "$tpm" || true
}

# With the key tpm:$HANDLE, whose public half is in tpm.pem.
make_tpm() {
	start_tpm
	pbox key new tpm:$HANDLE --tpm --pem >tpm.pem
}

# create_with KEY: the session s, at Tier 0.
create_with() {
	pbox create --tier 0 --name s --key "$1" >/dev/null
	defer pbox rm --force s
}

# refused REGEX KEY: no command runs, no evidence is left, and the PIN is not repeated.
refused() {
	expect_error 125 "$1" setsid -w pbox run --tier 0 --key "$2" --evidence refused -- touch ran
	if [ -e ran ] || [ -e refused ] || grep -q $PIN "$T/stderr"; then
		fail "line ${BASH_LINENO[0]}: it ran, or told the PIN"
	fi
}

expect_unsealed() {
	expect_status 1 pbox verify "$PBOX_STATE/evidence/$1"-*
	expect_match unsealed "$(<"$T/stdout")"
	logged "$1" '"type":"stop"'
}
