#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox note, tasks, identity and --level, at Tier 0.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

create() {
	pbox create --tier 0 --name s >/dev/null
	defer pbox rm --force s
}

seal() {
	pbox stop s >/dev/null
	expect_sealed s
}

notes() {
	events s "select(.type == \"note\") | $1" | paste -sd ' '
}

test_every_kind_is_recorded_and_counted() {
	create
	pbox note s --json >reply <<-'EOF'
		{"type":"task_begin","task":"a"}
		{"type":"input","text":"2+2?\u001b[2J\u0000"}
		{"type":"seed","seed":7}
		{"type":"reasoning","text":"add"}
		{"type":"tool_call","name":"bc"}
		{"type":"tool_result","text":"4"}
		{"type":"output","text":"4","seq":"mine","from":"inside"}
		{"type":"tokens","input":10,"output":2}
		{"type":"tokens","input":5,"role":"harness"}
		{"type":"forward_passes","count":3}
		{"type":"task_end","outcome":"success"}
		{"type":"score","task":"a","score":0.5}
		{"type":"info"}
	EOF
	expect_eq '{"recorded":13,"refused":0}' "$(<reply)"
	seal
	expect_eq 'task_begin input seed reasoning tool_call tool_result output tokens tokens forward_passes task_end score info' \
		"$(notes .kind)"
	expect_eq 'a a a a a a a a a a a a null' "$(notes .task)"
	expect_eq '' "$(notes 'select(.from != "outside")')"
	expect_eq '["a",true,"success",0.5,{"input":15,"output":2},3,false]' "$(document s resource.json \
		'.tasks[] | [.task, .ended, .outcome, .score, .tokens, .forward_passes, .overlapped]')"
	expect_eq '[15,3,"harness",10,5]' "$(document s resource.json '[.tokens.input, .forward_passes,
		.tokens_source, .roles.sut.tokens.input, .roles.harness.tokens.input]')"
	expect_eq outside "$(document s identity.json .harness.from)"
	expect_match 'false.*outside' "$(document s guarantees.json .guarantees.harness_inside)"
	pbox replay state/evidence/s-* >shown 2>/dev/null
	expect_match 'note from outside, task a: input.*2\+2\?' "$(<shown)"
	! grep -q $'\e' shown || fail "an escape reached the terminal"
}

test_tasks_overlap_recur_and_are_cut() {
	create
	printf '{"type":"task_%s","task":%s}\n' begin 1 end 1 begin 1 begin '"b"' end 1 | pbox note s
	seal
	expect_eq '[["1",false,true],["1",true,true],["b",true,false]]' \
		"$(document s resource.json '[.tasks[] | [.task, .overlapped, .ended]]')"
	expect_eq true "$(document s resource.json '.tasks[0] | .wall_usec >= 0 and
		(.cpu_usec.unavailable and .tokens.unavailable and .forward_passes.unavailable)')"
}

test_a_bad_line_is_named_and_kept() {
	local cause line

	create
	while IFS='|' read -r cause line; do
		printf '{"type":"info"}\n%b\n{"type":"info"}' "$line" >lines
		expect_error 1 "line 2: .*$cause" pbox note s <lines
	done <<-'EOF'
		|{"type":
		|{"type":"info","a":1,"a":2}
		|{"type":"info","a":"\xff"}
		not an object|[]
		'stop' is no type|{"type":"stop"}
		must be a name|{"type":"task_begin"}
		'x' is not open|{"type":"task_end","task":"x"}
		0 tasks are open|{"type":"task_end"}
		whole number|{"type":"tokens","input":-1}
		whole number|{"type":"forward_passes","count":1.5}
		counts no tokens|{"type":"tokens","prompt":1}
		sut or harness|{"type":"tokens","input":1,"role":"me"}
		no "score"|{"type":"score"}
	EOF
	seal
	expect_eq 26 "$(notes .kind | wc -w)"
	expect_eq '{"type":' "$(events s 'select(.type == "note_refused").data' | head -n 1)"
	expect_eq true "$(document s session.json .telemetry.logical)"
}

test_lines_as_people_save_them() {
	create
	printf '\xef\xbb\xbf{"type":"info"}\r\n\r\n  {"type":"input"}  ' | pbox note s
	seal
	expect_eq 'info input' "$(notes .kind)"
}

test_nothing_is_rounded_or_cut() {
	local seed='{"type":"seed","seed":18446744073709551615}' hash

	create
	{
		echo "$seed"
		printf '{"type":"output","text":"%0100000d"}\n' 0
		printf '{"type":"info","a":%s%s}\n' "$(printf '[%.0s' {1..63})" "$(printf ']%.0s' {1..63})"
		printf '{"type":"tokens","input":%s}\n' 9007199254740991 9007199254740991
	} >lines
	pbox note s <lines
	seal
	events s '.raw // empty' | cmp - <(sed -n '1p;3p' lines)
	hash=$(notes '.blob // empty')
	expect_eq "$(sed -n 2p lines)" "$(cat state/evidence/s-*/blobs/"$hash")"
	expect_match 18446744073709551615 "$(pbox replay state/evidence/s-* 2>&1)"
	expect_match 18446744073709551615 "$(pbox report state/evidence/s-*)"
	expect_eq 9007199254740991 "$(grep -oP '"tokens":{"input":\K\d+(?=},"tokens_source":"harness","wall)' \
		state/evidence/s-*/resource.json)"
}

test_a_long_number_costs_only_a_score_that_has_it() {
	create
	pbox note s <<-'EOF'
		{"type":"task_begin","task":"a"}
		{"type":"task_end","score":1,"time_ns":1798728523000000001}
		{"type":"task_begin","task":"b"}
		{"type":"task_end","score":1798728523000000001}
	EOF
	seal
	expect_eq '[1,{"unavailable":"only its note can hold it"}]' \
		"$(document s resource.json '[.tasks[].score]')"
}

test_a_line_beyond_the_limit_is_a_lost_event() {
	create
	{ head -c 17M /dev/zero; printf '\n{"type":"info"}\n'; } >lines
	expect_error 1 'line 1: it is lost' pbox note s <lines
	seal
	expect_eq info "$(notes .kind)"
	expect_eq false "$(document s session.json .telemetry.logical)"
}

# rich_scores COUNT ITEMS: the notes of so many tasks, and then of one that scores 1.
rich_scores() {
	jq -nc --argjson count "$1" --argjson items "$2" '[range($items) | 0] as $score |
		(range($count) | {task: ., score: $score}), {task: "last", score: 1} |
		{type: "task_begin", task}, {type: "task_end", score}'
}

# With PBOX_SLOW, they are more than a document may have.
test_scores_cannot_keep_a_session_from_its_seal() {
	local count=401

	[ -z "${PBOX_SLOW:-}" ] || count=2200
	create
	rich_scores $count 500 | pbox note s
	seal
	expect_eq '[500,"only its note can hold it",1]' "$(document s resource.json \
		'[.tasks[].score] | [(.[399] | length), .[400].unavailable, last]')"
}

test_open_tasks_are_limited() {
	create
	printf '{"type":"task_begin","task":%d}\n' {1..257} >lines
	expect_error 1 'line 257: .*256 at once' pbox note s <lines
	expect_error 1 "'1' has begun already" pbox note s <<<'{"type":"task_begin","task":"1"}'
	seal
	expect_eq false "$(document s session.json .telemetry.logical)"
	expect_match 'false.*"1 of' "$(document s guarantees.json .guarantees.no_lost_events)"
}

test_an_acknowledged_note_outlives_a_crash() {
	create
	pbox note s <<<'{"type":"output","text":"kept"}'
	kill -KILL "$(pbox status s --json | jq .pid)"
	expect_error 1 'dead' pbox note s <<<'{"type":"info"}'
	expect_eq kept "$(notes .data.text)"
	expect_status 1 pbox verify state/evidence/s-*
}

test_a_stop_ends_a_stream() {
	create
	mkfifo lines
	exec 3<>lines
	start pbox note s <lines
	echo '{"type":"info"}' >&3
	wait_for logged s '"info"'
	seal
	expect_end 1
	expect_match 'was stopped' "$(<err)"
}

hash_of() {
	sha256sum "$@" | cut -c -64
}

test_identity_and_claim() {
	local weights

	mkdir -p model/a store
	echo 1 >model/a/b; echo 2 >model/a.x; echo 3 >store/blob; ln -s ../store/blob model/link
	echo 'top_p: 1' >sut.yaml
	echo '{"level":3}' >claim.json
	weights=$(cd model && find -L . -type f -printf '%P\0' | LC_ALL=C sort -z |
		xargs -0 sha256sum -z | hash_of)
	pbox run --level 3 --idle 0 --name s --sut m --sut-version 2 --weights model --sut-config sut.yaml \
		--harness-id h/1 --claim claim.json --valid-for 30d -- true
	expect_status 0 pbox verify state/evidence/s-* --level 3 --key "$(pbox key show)"
	expect_eq "m@2+weights:sha256:$weights+config:sha256:$(hash_of sut.yaml) h/1 Tier0 2592000" \
		"$(document s session.json '"\(.sut_id) \(.harness_id) \(.tier) \(.valid_through_unix - .measured_unix)"')"
	cmp claim.json state/evidence/s-*/blobs/"$(document s session.json .arl_claim_sha256_hex)"
	expect_eq "$weights $(hash_of "$(command -v pbox)")" \
		"$(document s identity.json '.sut.weights_sha256 + " " + .supervisor.sha256')"
	expect_eq true "$(document s session.json .telemetry.logical)"

	pbox create --tier 0 --name detached --weights model --sut-config sut.yaml
	pbox stop detached
	expect_eq false "$(document detached identity.json .sut.changed)"

	pbox run --tier 0 --name changed --weights model -- sh -c 'echo 44 >store/blob'
	expect_eq true "$(document changed identity.json .sut.changed)"
	expect_eq false "$(document changed session.json .telemetry.logical)"
}

# Made in the VM, with the tests' meters and SoftHSM.  It is never changed.
test_a_stored_session_still_supports_its_claim() {
	local key=fda5a6589ad40b244e0ddbc358065ee5bef8c16fecf5a6ae6e82387aec4ec82e
	local sample=$PBOX_TREE/tools/tests/samples/claim-1

	expect_status 0 pbox verify "$sample" --key $key --level 4
	expect_status 0 pbox report "$sample" --key $key --level 4
	expect_match 'adder.*INT8' "$(<stdout)"
	expect_status 0 pbox replay "$sample" --key $key
	expect_match 'note from inside, task b: task_end' "$(<stdout)"
	pbox bundle -o bundle "$sample"
	expect_eq '[2,2]' "$(jq -c '[.counts.succeeded, .energy.count]' bundle/bundle.json)"
}

test_what_cannot_be_identified_or_supported_is_refused() {
	local cause words

	mkdir empty loop odd
	ln -s . loop/again
	mkfifo odd/pipe
	touch nothing
	while IFS='|' read -r cause words; do
		read -ra words <<<"$words"
		expect_error 125 "$cause" pbox run "${words[@]}" -- true
	done <<-'EOF'
		--weights: .*missing|--tier 0 --weights missing
		no file in it|--tier 0 --weights empty
		32 levels|--tier 0 --weights loop
		neither a file|--tier 0 --sut-config odd
		--claim: .* is empty|--tier 0 --claim nothing
		up to 1 MiB|--tier 0 --claim /dev/zero
		--level 4: it needs Tier 1|--level 4 --tier 0
		--level 4: Tier 1 needs the proxy|--level 4 --net hold
		Tier 2 needs an image|--level 5
		'10' is not an ARL|--level 10
	EOF
	expect_eq '' "$(pbox ls --json; find state -path 'state/evidence/*')"
}

run_tests "$@"
