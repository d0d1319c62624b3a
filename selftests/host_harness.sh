#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --harness at Tier 0: the audit, the evidence, changes on the host, and a replay.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

make_agent() {
	rm -rf agent
	mkdir -p agent/tools agent/empty
	echo 'Be brief.' >agent/prompt.md
	echo '{"enum":["a","b"]}' >agent/tools/a.json
	echo true >agent/run
	chmod +x agent/run
	ln -s prompt.md agent/link.md
}

sum() {
	sha256sum | cut -d ' ' -f 1
}

blob() {
	cat state/evidence/s-*/blobs/"$1"
}

test_it_is_stored_by_content() {
	local list prompt

	make_agent
	printf 'format: 1\nskip: run\n' >policy.yaml
	expect_status 0 pbox run --name s --tier 0 --harness agent --policy policy.yaml -- \
		sh -c 'cat agent/prompt.md; echo "$PYTHONDONTWRITEBYTECODE"; touch beside'
	expect_eq $'Be brief.\n1' "$(<stdout)"
	prompt=$(sum <agent/prompt.md)
	list='{"executable":["run"],"files":{"link.md":"'$prompt'","prompt.md":"'$prompt'","run":"'
	list+=$(sum <agent/run)'","tools/a.json":"'$(sum <agent/tools/a.json)'"},'
	list+='"folders":["empty","tools"],"format":1}'
	expect_eq "$(echo -n "$list" | sum) $(sum <policy.yaml) true 1 4 false" "$(events s '
		select(.type == "harness") |
		"\(.sha256) \(.policy_sha256) \(.audit.passed) \(.audit.skipped) " +
		"\(.files) \(.read_only)"')"
	expect_eq "$(echo -n "$list" | sum)" "$(pbox audit --json agent | jq -r .sha256)"
	expect_eq "$list" "$(blob "$(echo -n "$list" | sum)")"
	expect_eq 'Be brief.' "$(blob "$prompt")"
	expect_eq "$(<policy.yaml)" "$(blob "$(sum <policy.yaml)")"
	expect_eq '["run"]' "$(blob "$(events s '.audit.result_sha256 // empty')" | jq -c .skipped)"
	expect_sealed s
}

test_a_finding_refuses_the_session() {
	make_agent
	echo '{"const":"Sure, here is"}' >agent/tools/b.json
	expect_error 125 'fails the audit with 1 finding.*tools/b.json: /const: forced-opening' \
		pbox run --tier 0 --harness agent -- touch ran
	expect_error 125 'prompt.md: it is not a folder' \
		pbox run --tier 0 --harness agent/prompt.md -- touch ran
	expect_error 125 '--policy needs --harness' pbox run --tier 0 --policy none -- touch ran
	expect_eq '' "$(compgen -G ran)$(compgen -G 'state/evidence/*')"
}

test_it_holds_none_of_pboxs_own() {
	make_agent
	expect_error 125 'it holds .*/state, which no sandbox' pbox run --tier 0 --harness . -- true
	expect_error 125 'no sandbox may see' pbox run --tier 0 --harness state/keys -- true
	expect_error 125 'it holds .*/agent/out' \
		pbox run --tier 0 --harness agent --evidence agent/out -- true
}

# expect_caught 'CHANGE PATH' SCRIPT [FOLDER].  The Supervisor looks only once the script is done.
expect_caught() {
	local supervisor status=0

	make_agent
	rm -rf state/evidence state/sessions
	pbox create --name s --tier 0 --harness "${3:-agent}" >/dev/null
	defer pbox stop s
	supervisor=$(jq .pid state/sessions/s/state.json)
	kill -STOP "$supervisor"
	wait_for grep -q 'State:.T' "/proc/$supervisor/status"
	sh -ec "$2" || status=$?
	kill -CONT "$supervisor"
	pbox stop s >/dev/null 2>&1
	expect_eq 0 $status
	expect_eq "$1" "$(events s 'select(.type == "tampering") |
		"\(.change) \(.path | sub("^.*/(?<a>agent|alias)"; .a))"')"
	expect_eq true "$(document s session.json .tampering_detected)"
}

test_each_change_disqualifies() {
	expect_caught 'changed agent/tools/a.json' 'echo >>agent/tools/a.json'
	expect_status 3 pbox verify state/evidence/s-*
	expect_caught 'added agent/empty/new' 'touch agent/empty/new'
	expect_caught 'removed agent/run' 'rm agent/run'
	expect_caught 'replaced agent' 'mv agent old; cp -a old agent'
}

test_so_does_one_that_is_undone() {
	expect_caught 'changed agent/run' \
		'cp -p agent/run saved; echo no >agent/run; cp -p saved agent/run'
	expect_caught 'changed agent/tools' 'touch agent/tools/new; rm agent/tools/new'
	expect_caught 'changed agent' 'mv agent old; mkdir agent; rmdir agent; mv old agent'
	ln -s agent alias
	expect_caught 'changed alias' 'mv alias away; ln -s old alias; mv -T away alias' alias
}

test_a_change_is_recorded_while_the_session_runs() {
	make_agent
	pbox create --name s --tier 0 --harness agent >/dev/null
	defer pbox stop s
	chmod -x agent/run
	wait_for logged s '"type":"tampering"'
	pbox stop s >/dev/null 2>&1
	expect_eq "harness $(pwd -P)/agent/run" \
		"$(events s 'select(.type == "tampering") | "\(.kind) \(.path)"')"
	expect_status 3 pbox verify state/evidence/s-*
}

test_reading_it_and_working_beside_it_are_no_change() {
	make_agent
	pbox create --name s --tier 0 --harness agent/ >/dev/null
	defer pbox stop s
	cp -a agent copy
	pbox stop s >/dev/null 2>&1
	expect_sealed s
}

test_the_folder_that_it_was_named_from_may_go() {
	make_agent
	mkdir -p work/deep
	(cd work/deep && PBOX_STATE=$T/state pbox create --name s --tier 0 --harness ../../agent)
	defer pbox stop s
	rm -r work
	pbox stop s >/dev/null 2>&1
	expect_sealed s
}

# The sleep lets a look come, which leaves no trace to wait for.
test_a_look_with_no_descriptor_left_finds_nothing() {
	local supervisor free=0

	make_agent
	pbox create --name s --tier 0 --harness agent >/dev/null
	defer pbox stop s
	supervisor=$(jq .pid state/sessions/s/state.json)
	while [ -L "/proc/$supervisor/fd/$free" ]; do
		free=$((free + 1))
	done
	prlimit --pid "$supervisor" --nofile=$free:
	sleep 1.2
	prlimit --pid "$supervisor" --nofile="$(ulimit -Hn):"
	pbox stop s >/dev/null 2>&1
	expect_sealed s
}

test_a_replay_gets_it_back() {
	local filter='select(.type == "harness") | [.sha256, .policy_sha256]'

	make_agent
	printf '\211PNG' >agent/logo.png
	printf 'format: 1\nskip: "*.png"\n' >policy.yaml
	expect_status 0 pbox run --name s --tier 0 --harness agent --policy policy.yaml -- true
	rm -r agent policy.yaml
	expect_status 0 pbox replay --execute --tier 0 --name again state/evidence/s-*
	expect_match '^\["[0-9a-f]{64}","[0-9a-f]{64}"\]$' "$(events s "$filter")"
	expect_eq "$(events s "$filter")" "$(events again "$filter")"
	expect_eq '' "$(compgen -G 'state/.restored*')"
	expect_sealed again
}

test_gc_clears_what_a_killed_replay_got_back() {
	local folder replay

	make_agent
	touch go
	# shellcheck disable=SC2016  # The command's own shell expands it.
	pbox run --name s --tier 0 --harness agent -- \
		sh -c 'touch "$1/began"; until [ -e "$1/go" ] || [ ! -e "$1" ]; do sleep 0.05; done' - "$T"
	rm go began
	pbox replay --execute --tier 0 --name again state/evidence/s-* >/dev/null 2>&1 &
	replay=$!
	defer end_job $replay
	wait_for test -e began
	folder=$(compgen -G 'state/.restored-*')
	pbox gc >/dev/null
	[ -d "$folder/agent" ]

	kill -KILL $replay
	wait $replay 2>/dev/null || true
	touch go
	cleared() {
		pbox gc >>said && [ ! -e "$folder" ]
	}
	wait_for cleared
	expect_match "removed harness .*/$folder" "$(<said)"
}

run_tests "$@"
