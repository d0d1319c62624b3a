#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbctl review, from a pipe and on a terminal.

# shellcheck source=selftests/lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"
# shellcheck source=selftests/lib/container.sh
. "$HERE/lib/container.sh"

test_keys_from_a_pipe() {
	local port ids

	sandbox box
	for port in 1 2 3 4 5 6; do
		hold_datagram box "text$port" "$port"
	done
	ids=("${IDS[@]}")
	expect_status 0 pbctl review </dev/null
	expect_status 2 pbctl review <<<deny
	expect_match "'d' is not a key" "$(<"$T/stderr")"
	expect_holds "${ids[@]}"

	expect_status 0 pbctl review box --json <<<'a r s F E X'
	expect_json "map([.id, .event, .scope]) == [
		[${ids[0]}, \"approved\", \"once\"], [${ids[1]}, \"rejected\", \"once\"],
		[${ids[3]}, \"approved\", \"flow\"], [${ids[4]}, \"approved\", \"destination\"],
		[${ids[5]}, \"rejected\", \"destination\"]]"
	expect_match '\| text5.a: approve once.*all that box sends to udp 192.0.2.2:5' "$(<"$T/stderr")"
	expect_status 0 pbctl review <<<qa
	expect_holds "${ids[2]}"
}

review_with() {
	pbctl review box <<<"$1"
}

test_a_pipe_waits_for_holds() {
	sandbox box
	serve UDP-RECV:9
	background review_with ny >shown
	inside box bash -c 'printf no >/dev/udp/192.0.2.2/9; printf yes >/dev/udp/192.0.2.2/9'
	wait_for has_received yes
	wait_for has_ended $!
}

test_a_long_payload() {
	sandbox box
	hold box "printf '%01000dtail' 0 >/dev/udp/192.0.2.2/9"
	expect_match '0.  \.\.\. and 236 bytes that are not shown' "$(review_with q)"
	expect_match '0tail' "$(review_with v)"
}

run_terminal() {
	SHELL=/bin/sh exec script -qefc "stty -g >before; sh -c 'echo \$\$ >pid; exec $1'
		echo \$? >status; stty -g >after" /dev/null <keys >screen
}

# on_terminal COMMAND: press types to it, and $T/screen is what it shows.
on_terminal() {
	rm -f keys after
	: >screen
	mkfifo keys
	exec 5<>keys
	background run_terminal "$1"
}

press() {
	printf %s "$1" >&5
}

has_unread_key() {
	read -r -t 0 <"/proc/$(<pid)/fd/0"
}

# press_early KEY: stops the command, and leaves the key for it to find.
press_early() {
	kill -STOP "$(<pid)"
	press "$1"
	wait_for has_unread_key
}

shows() {
	wait_for grep -qF "$1" screen
}

expect_restored() {
	wait_for test -s after
	expect_eq "$1" "$(<status)"
	expect_eq "$(<before)" "$(<after)"
}

test_keys_typed_ahead_are_dropped() {
	local first second

	sandbox box
	hold_datagram box one
	first=$ID
	hold_datagram box two
	second=$ID
	echo 'until read -t 0; do sleep 0.1; done; exec pbctl review >verdicts' >late
	on_terminal 'bash late'
	press $'a\n'
	shows "Verdict on hold $first?"
	shows '| one'

	# The key was meant for a hold that ends before the key is read.
	press_early a
	pbctl reject "$first"
	kill -CONT "$(<pid)"
	shows "Verdict on hold $second?"
	expect_holds "$second"
	press r

	shows 'Waiting for a hold'
	press_early a
	hold_datagram box three
	kill -CONT "$(<pid)"
	shows "Verdict on hold $ID?"
	press aaa
	shows 'not one of the keys'
	expect_holds "$ID"
	press q
	wait_for test -s after
	expect_eq "rejected $second (once)" "$(<verdicts)"
}

test_a_hold_that_ends_on_the_screen() {
	sandbox box
	hold_datagram box $'\e[2J'
	on_terminal 'pbctl review box'
	shows "Verdict on hold $ID?"
	shows '| \x1b[2J'
	pbctl reject "$ID"
	shows "Hold $ID has ended meanwhile"

	hold_datagram box two
	shows "Verdict on hold $ID?"
	press a
	shows "approved $ID (once)"
	press q
	expect_restored 0
}

test_the_terminal_is_restored_after_a_signal() {
	on_terminal 'pbctl review'
	shows 'Waiting for a hold'
	[ "$(stty -g <"/proc/$(<pid)/fd/0")" != "$(<before)" ]
	kill -TERM "$(<pid)"
	expect_restored 143
}

run_tests "$@"
