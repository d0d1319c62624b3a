#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A session in a microVM does what one at Tier 2 does.  The cases share it, and the last stops it.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job, and find_hold $hold.
# shellcheck source=lib/tier3.sh
. "$(dirname "$0")/lib/tier3.sh"

CASES=(streams_and_outcomes large_streams timeouts_and_signals a_terminal
	the_guests_clock_and_users files_and_shares requests_are_held_on_the_host
	the_vmm_is_in_a_sandbox roles evidence)

inside() {
	expect_status "$1" pbox exec s "${@:3}" -- sh -c "$2"
}

test_streams_and_outcomes() {
	inside 3 'cat; echo "$A $HOME $PWD"; echo err >&2; exit 3' --user ann --cwd /tmp --env A=b <<<in
	expect_eq $'in\nb /home/ann /tmp/err' "$(<stdout)/$(<stderr)"
	inside 0 '(sleep 1; echo late; exec sleep 1000) & echo early'
	expect_eq early "$(<stdout)"
	wait_for logged s '"data":"late\n"'
	expect_error 127 'command not found' pbox exec s -- missing
	expect_error 125 'cannot start in /none' pbox exec s --cwd /none -- sh
	expect_error 125 nobody pbox exec s --user nobody -- sh
	pbox exec s -- sh -c yes | head -n 1 >stdout
	expect_eq "141 y" "${PIPESTATUS[0]} $(<stdout)"
}

test_large_streams() {
	head -c 3M /dev/urandom >data
	pbox exec s -- sh -c cat <data | { sleep 1; cat; } >copy
	cmp data copy
}

test_timeouts_and_signals() {
	inside 124 'setsid sleep 1001 & sleep 1001' --timeout 2s
	start pbox exec s -- sh -c 'trap "exit 7" TERM; echo up; sleep 1002 & wait'
	wait_for said up
	kill "$job"
	expect_end 7
	inside 0 'cat /proc/[0-9]*/cmdline'
	[[ $(tr '\0' ' ' <stdout) != *100[12]* ]] || fail "a process of theirs is left"
}

test_a_terminal() {
	inside 0 'test -t 0 -a -t 2 && stty size && read -r a && echo "got $a" && cat' --tty <<<typed
	expect_match '24 80.*got typed' "$(<stdout)"
}

test_the_guests_clock_and_users() {
	inside 0 'date +%Y; tier2_probe clock; read -r _ first _ </proc/self/uid_map
		echo $((first > 0)); ls /sys/class/net; cat /proc/sys/kernel/random/boot_id >&2'
	expect_eq '2031 nanoseconds 0 0 1 eth0 lo' "$(xargs <stdout)"
	inside 1 'cat /proc/cmdline /proc/1/mountinfo /proc/1/cgroup | grep -i pbox'
}

test_files_and_shares() {
	echo copied >file
	pbox cp file s:/tmp/file
	inside 0 'cat /tmp/file /mnt/ro/old | tee /mnt/ro/old2 >/mnt/rw/new; rm /etc/group /mnt/ro/old'
	expect_eq $'copied\nold' "$(pbox cp s:/mnt/rw/new -)"
	expect_eq 'D /etc/group A /tmp/file D /mnt/ro/old A /mnt/ro/old2 A /mnt/rw/new' \
		"$(pbox diff s | xargs)"
	expect_eq old "$(ls "$SHARED/ro")"
}

test_requests_are_held_on_the_host() {
	start_site
	start pbox exec s -- sh -c 'wget -qO- --post-data asked http://api.example.test/echo'
	wait_for find_hold s
	expect_eq 'POST http://api.example.test/echo' \
		"$(pbctl list --json s | jq -r '"\(.method) \(.url)"')"
	[ ! -s access.log ] || fail "a request was not held"
	pbctl approve "$hold"
	expect_end 0
	expect_match 'POST /echo.*asked' "$(<out)"
	inside 1 'wget -qO- http://other.example.test/'
	expect_eq 1 "$(wc -l <access.log)"
}

test_the_vmm_is_in_a_sandbox() {
	local pid

	pid=$(vmm_pid s)
	[ "$(stat -c %u "/proc/$pid")" -ge $((0x70000000)) ]
	expect_eq '0000000000000000 1 2' \
		"$(awk '/^(CapEff|NoNewPrivs|Seccomp):/ { print $2 }' "/proc/$pid/status" | xargs)"
	expect_eq "$(</proc/self/timens_offsets)" "$(<"/proc/$pid/timens_offsets")"
	[ ! -e "/proc/$pid/root$PBOX_STATE" ]
	expect_eq 's true' "$(pbctl status --json | jq -r '"\(.sandbox) \(.real_clock)"')"
}

test_roles() {
	inside 0 'echo "{\"type\":\"task_begin\",\"task\":\"a\"}" >&$NOTES_FD' --role harness
	wait_for logged s '"task":"a"'
	start pbox exec s --role tool -- sh -ec 'ls /mnt/ro >/dev/null; ls /sys/class/net; echo up
		exec sleep 1003'
	wait_for said up
	kill "$job"
	expect_end 143
	expect_eq 'lo up' "$(xargs <out)"
	inside 0 true
}

test_evidence() {
	inside 0 'echo last >/mnt/rw/last'
	pbox stop s
	expect_sealed s
	expect_no_guest_left
	expect_eq last "$(<"$SHARED/rw/last")"
	expect_eq 'Tier3 true false false' "$(document s session.json \
		'"\(.tier) \(.telemetry.logical) \(.probing_detected) \(.tampering_detected)"')"
	expect_match '^clock exclusive_cores files guard (harness_inside )?kvm no_lost_events' "$(held s)"
	expect_match 'recording_proxy sends sut_inside (tool_sub_sandbox )?user_namespace$' "$(held s)"
	expect_eq 'command:null exec:guest exit:guest file:guest sandbox:guest start:null' "$(events s '
		select(.type | IN("start", "sandbox", "command", "exec", "file", "exit")) |
		"\(.type):\(.origin)"' | sort -u | xargs)"
	expect_eq '' "$(events s 'select(.type | IN("hold", "verdict", "request")).origin // empty')"
	expect_match '^([0-9a-f]{64} ?){4}$' \
		"$(document s vm.json '(.kernel, .initramfs, .module, .vmm).sha256' | xargs)"
	expect_eq true "$(document s resource.json '.cpu_usec > .guest.cpu_usec and .guest.cpu_usec > 0')"
	expect_status 0 pbox replay "$PBOX_STATE"/evidence/s-*
}

SHARED=$(mktemp -d /scratch/tier3.XXXXXX)
export T=$SHARED
export PBOX_STATE=$SHARED/state
trap 'pbox rm --force s >/dev/null 2>&1; rm -rf --one-file-system "$SHARED"' EXIT
(
	set -e
	cd "$SHARED"
	make_root root
	add_programs root tier2_probe
	import_root box root
	mkdir ro rw
	echo old >ro/old
	echo '192.0.2.2 api.example.test other.example.test' >>/etc/hosts
	pbox create --name s "${TIER3[@]}" --image box --share ro:/mnt/ro --share rw:/mnt/rw:rw \
		--clock-start 2031-01-01T00:00:00Z --clock-resolution 1s --deny other.example.test
) >"$SHARED/log" 2>&1
[ "$(<"$SHARED/log")" = s ] || ktap_exit_fail_msg "no session: $(<"$SHARED/log")"

[ $# -gt 0 ] || set -- "${CASES[@]}"
run_tests "$@"
