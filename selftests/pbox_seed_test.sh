#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --seed, and the seed that a session has by itself from Tier 2.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

SEED=000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f

# recompute SEED COMMAND: the first 16 bytes of that command's stream, as the manual has it.
recompute() {
	derive() {
		printf "%s\\x$(printf %02x "$3")\\0\\0\\0\\0\\0\\0\\0" "$2" |
			openssl mac -macopt "hexkey:$1" BLAKE2SMAC
	}
	head -c 16 /dev/zero |
		openssl enc -chacha20 -K "$(derive "$(derive "$1" command "$2")" bytes 0)" \
			-iv 00000000000000000000000000000000 | od -An -tx1 | tr -d ' '
}

# OpenSSL's bytes depend on its addresses too, which do not move in the VM unless it is told.
test_real_programs_repeat_at_tier_1() {
	local knob=/proc/sys/kernel/randomize_va_space

	defer sh -c "echo $(<$knob) >$knob"
	echo 2 >$knob
	cat >script <<-'EOF'
		/usr/bin/python3 -S -c 'import os; print(os.urandom(16).hex(), hash("a"), id([]), sep="\n")'
		openssl rand -hex 16
		mktemp -u
		cat /proc/sys/kernel/random/uuid /proc/sys/kernel/random/boot_id /etc/machine-id
	EOF
	pbox run --name a --net off --seed $SEED -- sh <script >a.out
	pbox run --name b --net off --seed $SEED -- sh <script >b.out
	pbox run --name c --net off -- sh <script >c.out
	expect_eq 8 "$(wc -l <a.out)"
	expect_eq "$(<a.out)" "$(<b.out)"
	expect_eq '' "$(grep -Fxf a.out c.out)"
	expect_eq "$SEED null" "$(document a config.json .settings.seed) $(document c config.json .settings.seed)"
}

test_a_command_has_the_key_of_its_number() {
	local runtime seed seeds=() number one two

	make_root root
	add_programs root draw
	import_root box root
	for runtime in crun runc; do
		pbox create --name $runtime --image box --net off --runtime $runtime >/dev/null
		defer pbox stop $runtime
		seed=$(document $runtime config.json .settings.seed)
		seeds+=("$seed")
		expect_status 127 pbox exec $runtime -- missing
		pbox cp root/etc/passwd $runtime:/tmp/copy

		pbox exec $runtime --status-fd 3 -- draw b >one 3>one.json &
		one=$!
		pbox exec $runtime --status-fd 3 -- draw b >two 3>two.json &
		two=$!
		wait $one
		wait $two
		for number in one two; do
			expect_eq "$(recompute "$seed" "$(jq .command $number.json)")" "$(<$number)"
		done
	done
	[ "${seeds[0]}" != "${seeds[1]}" ] || fail "two sessions have one seed"
}

run_tests "$@"
