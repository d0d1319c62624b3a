#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What rm, gc and image rm do about evidence.  Sessions run at Tier 0, and are then edited to look
# like others: retention reads the folder, and does not verify it.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

edit() {
	jq -cjS "$2" "$1" >edited
	cat edited >"$1"
}

# aged NAME TIER WHEN [OPTION...]: a session that was sealed then, and good for a day, in $ev.
aged() {
	local sealed

	sealed=$(date -ud "$3" +%s)
	pbox run --tier 0 --name "$1" "${@:4}" -- true
	ev=$(pbox status "$1" --json | jq -r .evidence)
	edit "$ev/session.json" ".tier = \"Tier$2\" | .measured_unix = $sealed |
		.valid_through_unix = $sealed + 86400"
}

left() {
	(cd state/evidence && compgen -G '*' | sed 's/-[0-9a-f]*$//' | sort | paste -sd ' ')
}

test_rm_deletes_evidence_only_if_asked_and_past_retention() {
	aged two 2 '175 days ago'
	expect_error 1 'Tier 2 evidence, under retention until .*drop --evidence' \
		pbox rm --force --evidence two
	expect_status 0 pbox rm two
	aged three 3 '725 days ago'
	expect_error 1 'Tier 3 evidence' pbox rm --evidence three
	aged old-two 2 '190 days ago'
	aged old-three 3 '735 days ago'
	aged one 1 now
	expect_status 0 pbox rm --evidence old-two old-three one
	expect_eq 'three two' "$(left)"
	expect_eq three "$(pbox ls --json | jq -r .name)"
}

test_rm_deletes_nothing_but_that_evidence() {
	mkdir mine
	pbox run --tier 0 --name a --evidence mine -- seq 100000 >/dev/null
	echo notes >mine/notes
	pbox rm --evidence a
	expect_eq notes "$(ls mine)"

	pbox run --tier 0 --name first --evidence ev -- true
	mv ev moved
	pbox run --tier 0 --name second --evidence ev -- true
	expect_error 1 'now holds the evidence of second' pbox rm --evidence first
	expect_status 0 pbox verify ev
	pbox rm --evidence second first
	[ ! -e ev ]
	expect_status 0 pbox verify moved
}

test_evidence_inside_other_evidence_stays() {
	local outer below

	for below in inner deep/er/inner blobs/inner; do
		aged outer 0 '2 days ago'
		outer=$ev
		mkdir -p "$outer/$below"
		aged inner 2 now --evidence "$outer/$below"
		expect_error 1 "$outer/$below is other evidence" pbox rm --evidence outer
		pbox rm outer inner
		expect_status 1 pbox gc --evidence
		expect_match "$outer/$below is other evidence" "$(<stderr)"
		[[ -f $outer/session.json && -f $ev/session.json ]]
		rm -r "$ev"
		pbox gc --evidence >/dev/null
		[ ! -e "$outer" ]
	done

	aged outer 0 now --evidence named
	aged beside 0 now --evidence named/beside
	mkdir -p named/blobs
	aged inner 0 now --evidence named/blobs/inner
	expect_error 1 'blobs/inner is other evidence' pbox rm --evidence outer
	pbox rm --evidence inner outer
	expect_eq 'named/beside/session.json' "$(find named -name session.json)"
}

test_gc_deletes_only_what_nothing_needs() {
	aged retained 2 '175 days ago'
	aged listed 2 '190 days ago'
	aged good 0 now
	aged crashed 0 now
	rm "$ev/attestation.json"
	sed -i '1s/"tier":0/"tier":2/' "$ev/events.jsonl"
	aged elsewhere 2 '190 days ago' --evidence elsewhere
	aged spent 2 '190 days ago'
	pbox rm retained good crashed elsewhere spent
	pbox gc >/dev/null
	expect_eq 'crashed good listed retained spent' "$(left)"
	expect_status 0 pbox gc --evidence
	expect_match "removed evidence $ev" "$(<stdout)"
	expect_eq 'crashed good listed retained' "$(left)"
	[ -f elsewhere/session.json ]

	touch -d '190 days ago' state/evidence/crashed-*/events.jsonl
	truncate -s 9 state/evidence/retained-*/session.json
	expect_status 1 pbox gc --evidence
	expect_match 'cannot tell how long .*retained-' "$(<stderr)"
	expect_eq 'good listed retained' "$(left)"
}

test_the_date_is_shown() {
	local sample=$PBOX_TREE/tools/tests/samples

	aged a 2 '2030-08-31 12:00'
	expect_match 'retained_until +2031-03-03T12:00:00Z' "$(pbox status a)"
	edit "$ev/session.json" '.tier = "Tier3"'
	expect_eq 2032-08-31T12:00:00Z "$(pbox status a --json | jq -r .retained_until)"
	edit "$ev/session.json" '.tier = "Tier1"'
	expect_eq null "$(pbox status a --json | jq .retained_until)"

	expect_match 'measured +2026-12-31T12:22:07Z.*keep until +2027-07-01T12:22:07Z' \
		"$(pbox verify "$sample/record-1")"
	expect_eq 1814444527 "$(pbox verify "$sample/record-1" --json | jq .retained_until_unix)"
	expect_eq null "$(pbox verify "$sample/evidence-1" --json | jq .retained_until_unix)"
}

test_the_image_of_a_retained_claim_stays() {
	local digest

	mkdir root
	echo x >root/file
	tar -C root -cf root.tar .
	pbox image import root.tar box >/dev/null
	pbox image rm box
	expect_eq images "$(ls state)"
	digest=$(pbox image import root.tar box)
	echo '{}' >claim
	aged trial 2 now
	edit "$ev/config.json" ".settings.image = \"$digest\""
	aged claimed 2 '1 day ago' --claim claim --evidence claimed
	edit "$ev/config.json" ".settings.image = \"$digest\""
	pbox rm trial claimed

	expect_error 1 'claimed attests a claim, and needs image .*--force' pbox image rm box
	expect_error 0 'warning: .*claimed is retained until' pbox image rm --force box
	pbox image import root.tar box >/dev/null
	edit "$ev/session.json" '.measured_unix = 1'
	expect_error 0 'warning: .*trial-.* is retained until' pbox image rm box
	expect_eq '' "$(pbox image ls)"
	expect_error 2 "for 'image rm' alone" pbox image ls --force
}

run_tests "$@"
