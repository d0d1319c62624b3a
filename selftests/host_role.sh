#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --role at Tier 0, where it gives a Harness its channel for notes and nothing else.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"

test_the_harness_alone_has_the_channel() {
	create s --tier 0 --env NOTES_FD=9
	inside 0 --role harness --user nobody --cwd / '
		echo "{\"type\":\"output\",\"text\":\"a\"}" >&$NOTES_FD
		echo "{\"type\":\"output\",\"text\":\"b\"}" >/dev/fd/3
		! (: </dev/fd/3) 2>/dev/null && ls /proc/$$/fd; :'
	expect_eq '0 1 2 3' "$(xargs <stdout)"
	inside 0 --role sut 'ls /proc/$$/fd; :'
	expect_eq '0 1 2' "$(xargs <stdout)"
	echo 'echo "{\"type\":\"output\",\"text\":\"c\"}" >&3' | pbox shell s --role harness
	pbox stop s

	expect_eq 'harness sut harness' "$(events s 'select(.type == "command").role' | xargs)"
	expect_eq 'a b c' "$(events s 'select(.type == "note").data.text' | xargs)"
	expect_eq '[false,"Tier 0 has no sandbox"]' \
		"$(document s guarantees.json '.guarantees.harness_inside | [.held, .reason]')"
	expect_eq true "$(document s resource.json \
		'.roles.harness.cpu_usec > 0 and .roles.sut.cpu_usec + .roles.harness.cpu_usec == .cpu_usec')"
	expect_sealed s
}

test_run_takes_a_role_that_is_built() {
	expect_status 0 pbox run --tier 0 --role harness -- sh -c 'echo $NOTES_FD'
	expect_eq 3 "$(<stdout)"
	expect_status 0 pbox run --tier 0 --name s -- sh -c 'echo ${NOTES_FD:-none}'
	expect_eq 'none ["sut"]' "$(<stdout) $(document s resource.json '.roles | keys')"
	expect_error 125 "--role: 'unknown' is not a role" pbox run --tier 0 --role unknown -- true
}

test_a_tool_is_kept_apart_from_nothing() {
	local option

	create s --tier 0
	inside 3 --role tool 'echo ${NOTES_FD:-none}; exit 3'
	expect_eq none "$(<stdout)"
	for option in --tool-net --tool-memory=64M --tool-pids=8 --tool-cpus=1; do
		expect_error 125 "isolates nothing; drop ${option%=*}" pbox exec s --role tool $option -- true
		expect_error 125 "isolates nothing; drop ${option%=*}" pbox run --tier 0 $option -- true
	done
	expect_error 125 'is for a tool' pbox exec s --tool-dir /tmp -- true
	pbox stop s
	expect_eq '{"held":false,"reason":"Tier 0 has no sandbox"}' \
		"$(document s guarantees.json .guarantees.tool_sub_sandbox)"
	expect_eq true "$(document s resource.json '.roles.tool.cpu_usec > 0')"
}

run_tests "$@"
