#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --pause-on-hold, with real clients.  PBOX_SLOW=1 adds approvals that take 30 seconds.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

exec {report}>&1

is_paused() {
	[[ $(events "$1" 'select(.type == "pause" or .type == "resume").type') = *pause ]]
}

hold_or_end() {
	hold=''
	find_hold s 2>/dev/null || gone "$job"
}

# approve_after SECONDS: the first hold of "s", and with it all to that destination.
approve_after() {
	wait_for hold_or_end
	[ -n "$hold" ] || fail "nothing was held: $(<err)"
	sleep "$1"
	pbctl approve "$hold" --scope destination
}

# check_curl SECONDS URL OPTION...: its limit is 2 s, and the approval takes SECONDS.
check_curl() {
	start pbox run --name s --pause-on-hold "${@:3}" -- \
		curl -sS -m 2 -w '%{time_total}\n' "$2"
	approve_after "$1"
	expect_end 0
	expect_match $'^hello\n[01]\\.[0-9]+$' "$(<out)"
	expect_eq 'pause resume' "$(events s 'select(.type == "pause" or .type == "resume").type' | xargs)"
	expect_eq true "$(events s "select(.type == \"resume\").length_usec > ($1 - 1) * 1e6")"
	expect_sealed s
	expect_nothing_left
	echo "# curl read $(tail -n 1 out) s for $2, across an approval of $1 s" >&"$report"
}

test_curl_under_hold() {
	start_site
	check_curl 3 http://192.0.2.2/ --net hold
}

test_curl_under_record() {
	start_site
	check_curl 3 http://www.example.test/ --net record
}

test_curl_times_out_without_it() {
	start_site
	expect_status 28 pbox run --name s --net record -- curl -sS -m 2 http://www.example.test/
	expect_eq hold "$(events s 'select(.type == "hold" or .type == "pause").type')"
}

# The sender sleeps in the module, and neither time-out counts the wait.
test_commands_while_paused() {
	local sender length=6

	# Longer than a runtime may take to start a command.
	[ -z "${PBOX_SLOW:-}" ] || length=130
	start_site
	create s --pause-on-hold
	pbox exec s --timeout 5 -- bash -c 'exec 3<>/dev/tcp/192.0.2.2/80' &
	sender=$!
	defer end_job "$sender"
	wait_for is_paused s

	start pbox exec s --timeout 5 -- sh -c 'cat /tmp/in; exec sleep 1001'
	echo copied | pbox cp - s:/tmp/in
	wait_for logged s 'sleep 1001'
	sleep $length
	expect_eq true "$(pbox status s --json | jq .paused)"
	expect_eq '' "$(<out)"

	find_hold s
	pbctl approve "$hold"
	wait "$sender"
	expect_end 124
	expect_eq copied "$(<out)"

	start pbox exec s -- bash -c 'exec 3<>/dev/tcp/192.0.2.2/80'
	wait_for is_paused s
	pbox exec s -- echo never >late 2>/dev/null &
	sender=$!
	defer end_job "$sender"
	wait_for logged s never
	pbox stop s
	expect_end 125
	expect_status 125 wait "$sender"
	expect_eq '' "$(<late)"
	expect_eq 'pause resume pause resume' \
		"$(events s 'select(.type == "pause" or .type == "resume").type' | xargs)"
	expect_sealed s
	expect_nothing_left
}

test_a_signalled_command_can_tidy_up() {
	make_outside
	start pbox run --name s --pause-on-hold -- bash -c '
		trap "echo tidied; exit 3" TERM
		(trap "" TERM; exec 3<>/dev/tcp/192.0.2.2/80) & wait'
	wait_for is_paused s
	kill "$job"
	expect_end 3
	expect_eq tidied "$(<out)"
	expect_sealed s
	expect_nothing_left
}

test_holds_expire_in_real_time() {
	local timeout

	make_outside
	for timeout in 0 2; do
		expect_status 1 pbox run --name "s$timeout" --pause-on-hold --hold-timeout $timeout -- \
			bash -c 'exec 3<>/dev/tcp/192.0.2.2/80'
		expect_eq expired "$(events "s$timeout" 'select(.type == "verdict").outcome')"
	done
	expect_eq '' "$(events s0 'select(.type == "pause")')"
	expect_eq resume "$(events s2 'select(.type == "resume").type')"
}

no_sandbox() {
	[ -z "$(pbctl status --json)" ]
}

test_the_supervisor_dies_meanwhile() {
	make_outside
	start pbox run --name s --pause-on-hold -- bash -c 'sleep 1002 & exec 3<>/dev/tcp/192.0.2.2/80'
	defer pbox gc
	wait_for is_paused s
	kill -KILL "$job"
	expect_end 137
	wait_for no_sandbox
	not pgrep -f 'sleep 100[2]'
}

slow_curl() {
	start_site
	check_curl 30 https://www.example.test/ --net record --upstream-ca site.pem
}

make_wheel() {
	mkdir -p www/simple/tiny tiny-1.0.dist-info
	echo 'print("tiny runs")' >tiny.py
	printf '%s\n' 'Metadata-Version: 2.1' 'Name: tiny' 'Version: 1.0' >tiny-1.0.dist-info/METADATA
	printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' \
		>tiny-1.0.dist-info/WHEEL
	: >tiny-1.0.dist-info/RECORD
	/usr/bin/python3 -m zipfile -c "www/simple/tiny/$1" tiny.py tiny-1.0.dist-info
	echo "<!DOCTYPE html><a href=\"$1\">$1</a>" >www/simple/tiny/index.html
}

# pip gives up on an answer after 15 s.
slow_pip() {
	start_site
	make_wheel tiny-1.0-py3-none-any.whl
	start pbox run --name s --net record --upstream-ca site.pem --pause-on-hold -- sh -ec '
		python3 -m pip install -q --isolated --retries 0 --disable-pip-version-check \
			--target /tmp/site --index-url https://www.example.test/simple tiny
		python3 /tmp/site/tiny.py'
	PATIENCE=300 approve_after 30
	expect_end 0
	expect_eq 'tiny runs' "$(<out)"
	expect_eq true "$(events s 'select(.type == "resume").length_usec > 29e6')"
	expect_sealed s
}

if [ "${PBOX_SLOW:-}" ]; then
	test_curl_across_30_seconds() { slow_curl; }
	test_pip_across_30_seconds() { slow_pip; }
fi

run_tests "$@"
