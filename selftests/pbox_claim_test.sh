#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# From 100 tasks to one folder that supports ARL 4, for somebody with no root.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"
# shellcheck source=lib/meters.sh
. "$(dirname "$0")/lib/meters.sh"

# With no root, network or state folder.
stranger() {
	unshare -n setpriv --reuid 65534 --regid 65534 --clear-groups env PBOX_STATE=/none ./pbox "$@"
}

# The two talk through FIFOs in the share.
SUT='while read -r question; do echo $((question * 2)); done <questions >answers'
HARNESS='exec 4>questions 5<answers
	read -r factor </etc/agent/factor
	for task in {1..100}; do
		echo "{\"type\":\"task_begin\",\"task\":$task}" >&3
		echo $task >&4
		read -r answer <&5
		[ $answer = $((task * factor)) ] && ((task % 10)) && outcome=success || outcome=failure
		echo "{\"type\":\"output\",\"text\":\"$answer\"}" >&3
		echo "{\"type\":\"task_end\",\"outcome\":\"$outcome\"}" >&3
	done'

test_a_stranger_checks_a_claim() {
	local arl4=(--level 4 --idle 100ms --claim claim.json --sut doubler --harness prompts)

	mkdir prompts work
	echo 2 >prompts/factor
	echo '{"level":4}' >claim.json
	make_token
	expect_error 1 'level 4: .*needs energy' pbox create "${arl4[@]}" --key "$TOKEN"
	load_meters amd=0
	expect_error 1 'level 4: .*key in hardware' pbox create "${arl4[@]}"
	expect_error 1 'level 4: .*uncontained' pbox create "${arl4[@]}" --cap-add SYS_ADMIN

	pbox create --name s "${arl4[@]}" --key "$TOKEN" --share work:/work --cwd /work --evidence run
	defer pbox rm --force s
	pbox exec s -- mkfifo questions answers
	start pbox exec s -- bash -c "$SUT"
	pbox exec s --role harness -- bash -c "$HARNESS"
	expect_end 0
	pbox stop s

	seq 100 >plan
	pbox bundle -o handover --plan plan --key "$TOKEN" run
	seq 101 >plan
	pbox bundle -o short --plan plan --key "$TOKEN" run
	cp "$(command -v pbox)" .
	chmod -R a+rX handover short token.pem
	expect_status 0 stranger verify handover --key token.pem --level 4
	expect_eq '[100,90,10,100,true]' "$(jq -c '[.counts.run, .counts.succeeded, .counts.failed,
		.energy.count, .energy.total_uj > 0]' handover/bundle.json)"
	expect_eq inside "$(jq -r .harness.from handover/sessions/run/identity.json)"
	expect_status 3 stranger verify handover --key token.pem --level 5
	expect_status 3 stranger verify short --key token.pem --level 4
	expect_status 0 stranger report handover --key token.pem --level 4
	grep -q 'ARL 4' stdout
}

test_a_harness_alone_is_no_sut() {
	pbox run --name s --net off --role harness -- true
	expect_eq 'true false' "$(document s guarantees.json \
		'.guarantees | "\(.harness_inside.held) \(.sut_inside.held)"')"
}

run_tests "$@"
