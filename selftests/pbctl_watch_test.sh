#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbctl watch.

# shellcheck source=selftests/lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"
# shellcheck source=selftests/lib/container.sh
. "$HERE/lib/container.sh"

has_lines() {
	local lines

	mapfile -t lines <"$T/seen"
	[ ${#lines[@]} -ge "$1" ]
}

test_each_hold_and_each_end() {
	local watcher first second

	sandbox box
	hold_datagram box one
	first=$ID
	background pbctl watch box --json >seen 2>notes
	watcher=$!
	wait_for has_lines 1
	hold_datagram box two
	second=$ID
	pbctl approve "$first" --scope flow
	pbctl rule add box deny 192.0.2.2:9
	hold_datagram box three 10
	stop_container box
	pbctl detach box

	wait_for has_ended "$watcher"
	wait "$watcher"
	expect_eq "pbctl: the sandbox 'box' has ended" "pbctl: $(jq -r .note notes)"
	expect_json "map([.id, .event]) == [[$first, \"held\"], [$second, \"held\"],
		[$first, \"approved\"], [$second, \"rejected\"], [$ID, \"held\"], [$ID, \"cancelled\"]]
		and all(.sandbox == \"box\" and .addr == \"192.0.2.2\")
		and (.[2] | .scope == \"flow\" and .operator.comm == \"pbctl\" and .operator.uid == 0)
		and .[3].rule > 0 and (.[5] | has(\"operator\") | not)" seen
}

test_expiry_as_text() {
	local row='+[0-9]+ +box +send +udp +192.0.2.2:9 +1 +[0-9]+ +/usr/bin/bash'

	sandbox box --hold-timeout 100ms
	background pbctl watch >seen
	wait_for send_until_seen
	expect_match "held $row"$'\n'"expired $row" "$(<seen)"
}

send_until_seen() {
	expect_status 1 inside box bash -c 'printf x >/dev/udp/192.0.2.2/9'
	has_lines 3
}

test_it_ends_with_its_reader() {
	sandbox box
	hold_datagram box one
	expect_status 0 timeout "$PATIENCE" sh -c 'pbctl watch | head -n 1'
	expect_match "^held +$ID " "$(<"$T/stdout")"
}

# Holds are made and end all the while, so some are in both the dump and the events.
test_starting_amid_holds() {
	local n watchers=()

	sandbox box --hold-timeout 20ms
	background inside box bash -c 'for n in 1 2 3 4 5 6 7 8; do
		while :; do printf x; done >/dev/udp/192.0.2.2/9 2>/dev/null & done; wait'
	for n in 1 2 3; do
		background pbctl watch box --json >"seen$n"
		watchers+=($!)
		wait_for grep -q expired "seen$n"
	done
	stop_container box
	pbctl detach box
	for n in 1 2 3; do
		wait_for has_ended "${watchers[n - 1]}"
		# shellcheck disable=SC2016
		expect_json 'map(select(.event == "held").id) as $held
			| map(select(.event != "held").id) as $ended
			| ($held | length) == ($held | unique | length) and $held - $ended == []
			and ($ended | unique | length) == ($ended | length)
			and ($ended - $held | length) <= 8' "seen$n"
	done
}

queued_bytes() {
	awk '$2 == 16 { sum += $5 } END { print sum }' /proc/net/netlink
}

flood_until_full() {
	local before

	before=$(queued_bytes)
	inside flood bash -c 'for n in {1..1000}; do printf x; done >/dev/udp/192.0.2.2/9 2>&-; true'
	[ "$(queued_bytes)" = "$before" ]
}

test_lost_events() {
	local watcher first

	sandbox box
	start_container flood
	nsenter --target "$PID" --net sh -ec 'ip link set lo up; ip route add 192.0.2.0/24 dev lo'
	pbctl attach flood --pid "$PID" --hold-timeout 0 --clock-resolution 1s
	hold_datagram box one
	first=$ID
	background pbctl watch >seen 2>notes
	watcher=$!
	wait_for has_lines 1

	kill -STOP "$watcher"
	wait_for flood_until_full
	pbctl reject "$first"
	hold_datagram box two
	kill -CONT "$watcher"
	wait_for grep -q "hold $first has ended" notes
	expect_match '^pbctl: events were lost' "$(<notes)"
	pbctl approve "$ID"
	wait_for grep -q "^approved  *$ID " seen
	expect_eq "held $first,held $ID,approved $ID," \
		"$(awk '$3 == "box" { printf "%s %s,", $1, $2 }' seen)"
}

run_tests "$@"
