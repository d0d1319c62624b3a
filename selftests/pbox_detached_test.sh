#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The life of a detached Supervisor, at Tier 0.  tools/tests/control_test.c has its socket.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"

test_commands() {
	create s --tier 0
	check_background_child
	check_timeout
	check_killed_client
	expect_status 4 pbox shell s --tty <<<'echo $((6 * 7)) on $(tty); (exit 4)'
	expect_match '42 on /dev/pts/' "$(<stdout)"
	pbox stop s
	not running 'sleep 1001'
}

test_the_caller_keeps_nothing_of_it() {
	local deep id

	# Too long for a socket's address.  The terminal hangs up, and the pipe must end.
	printf -v deep '%0120d' 0
	PBOX_STATE=$deep
	id=$(script -qec 'pbox create --tier 0 --name s --label task=a --json >&3' /dev/null 3>&1)
	adopt s
	[[ $id =~ \"id\":\"([^\"]+) ]] && id=${BASH_REMATCH[1]}
	expect_eq / "$(readlink "/proc/$supervisor/cwd")"
	expect_eq "$T" "$(pbox exec "$id" -- pwd)"
	expect_match "^NAME.*s +running" "$(pbox ls --label task=a)"
	expect_eq '' "$(pbox ls --label task=b)"
	expect_error 1 "session 's' exists" pbox create --tier 0 --name s
	expect_error 1 'No space' sh -c 'pbox create --tier 0 --name unsaid >/dev/full'
	expect_eq s "$(ls "$deep/sessions")"

	# Started again under its old name.
	pbox rm --force s
	gone "$supervisor"
	expect_sealed s
	create s --tier 0
	expect_error 125 "session $id was removed, and 's' is now" pbox exec "$id" -- true
	expect_error 1 'was removed' pbox rm --force "$id"

	start pbox exec s --status-fd 3 -- sleep 1006 3>outcome
	wait_for running 'sleep 1006'
	kill -KILL "$supervisor"
	expect_end 125
	expect_match '"outcome":"unavailable".*its Supervisor died' "$(<outcome)"
	wait_for not running 'sleep 1006'
	expect_error 1 'evidence unsealed: its Supervisor died' pbox stop s
	expect_match 'state +dead' "$(pbox status s)"
}

test_a_session_of_run_answers_too() {
	local evidence

	start pbox run --tier 0 --name s --status-fd 3 -- sleep 1007 3>first
	wait_for running 'sleep 1007'
	inside 0 'cat' <<<in
	expect_eq in "$(<stdout)"
	expect_match 'commands +2.*running +1: sleep 1007' "$(pbox status s)"
	evidence=$(pbox stop s)
	expect_end 125
	expect_match '"outcome":"unavailable".*was stopped' "$(<first)"
	expect_eq "$evidence" "$(pbox stop s)"
	expect_status 0 pbox verify "$evidence"
	pbox rm s
	check_terminal run --tier 0 --name s
}

test_large_streams_and_a_full_disk() {
	local before

	mkdir state
	mount -t tmpfs -o size=14m none state
	defer umount state
	head -c 5M /dev/urandom >data
	count_memory_exactly
	create s --tier 0
	head -c 400K data | inside 0 cat
	before=$(peak_kb "$supervisor")
	inside 0 cat <data
	cmp data stdout
	expect_no_growth "$supervisor" "$before"

	inside 125 'cat /dev/zero'
	expect_match '"outcome":"unavailable".*"disk_full":true,"errno":28' "$(<outcome)"
	expect_error 1 'unsealed: .*No space' pbox stop s
}

run_tests "$@"
