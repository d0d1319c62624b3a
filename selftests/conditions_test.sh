#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The host's counters during a session.  The VM has software counters and no PMU, so the memory
# controller and pcm-memory are stand-ins.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"

PMUS=/sys/bus/event_source/devices
PAGES=10000

# The descriptors of BPF maps that a process has, by id.
maps_of() {
	awk '$1 == "map_id:" { print $2 }' "/proc/$1"/fdinfo/* 2>/dev/null | sort -n | xargs
}

programs_loaded() {
	grep -q 'bpf_prog_.*_on_switch' /proc/kallsyms
}

pretend_to_be_a_server() {
	mkdir -p bin pmus/uncore_imc_0
	mount --bind pmus $PMUS
	defer umount $PMUS
	cat >bin/pcm-memory <<-EOF
		#!/bin/sh
		echo 'Date,Time,Read,Write,Memory'
		echo '2026-01-02,03:04:05.678,   1500.25,    500.00,   2000.25'
		echo \$\$ >>$T/pcm-pids
		exec sleep 1000
	EOF
	chmod +x bin/pcm-memory
	PATH=$T/bin:$PATH
}

# As on a host with systemd, where nothing that works is in the root cgroup.
move_to() {
	mkdir "/sys/fs/cgroup/$1"
	defer wait_for rmdir "/sys/fs/cgroup/$1"
	defer sh -c "echo $BASHPID >/sys/fs/cgroup/cgroup.procs"
	echo "$BASHPID" >"/sys/fs/cgroup/$1/cgroup.procs"
}

pcm_started() {
	[ "$(wc -l <pcm-pids)" = "$1" ]
}

# Two sessions and a neighbour work at once, and the one that set the counters up is killed.
test_sessions_share_the_counters_and_outlive_each_other() {
	local first perf options=(--net off --idle 1ms --share "$HERE:/tests")

	pretend_to_be_a_server
	wait_for not programs_loaded
	move_to supervisors
	create first "${options[@]}"
	first=$supervisor
	create s "${options[@]}"
	move_to neighbours
	programs_loaded
	expect_match '^[0-9]+ [0-9]+$' "$(maps_of "$first")"
	expect_eq "$(maps_of "$first")" "$(maps_of "$supervisor")"
	wait_for pcm_started 1

	start pbox exec first -- /tests/touch_pages $PAGES
	"$HERE/touch_pages" $PAGES
	expect_end 0
	pcm_started 1
	kill -KILL "$first"
	wait_for gone "$(head -n 1 pcm-pids)"
	wait_for pcm_started 2
	inside 0 "/tests/touch_pages $PAGES; sleep 0.1"
	pbox stop s
	gone "$(tail -n 1 pcm-pids)"
	wait_for not programs_loaded

	perf=$(document s physical.json .perf)
	echo "$perf"
	jq -e --argjson pages $PAGES '.counters as $c |
		.multiplexed == false and
		$c.page_faults >= $pages and $c.page_faults < 2 * $pages and
		$c.context_switches > 0 and $c.cpu_migrations >= 0 and
		$c.cpu_clock_usec > .cgroup_cpu_usec / 2 and
		([$c.cycles, $c.instructions, $c.cache_references, $c.cache_misses] |
		 all(.unavailable | test("PMU")))' <<<"$perf"
	expect_eq '[1500250000,500000000,2000250000]' "$(document s physical.json '.memory_bandwidth |
		[.read_bytes_per_second, .written_bytes_per_second, .peak_bytes_per_second]')"
	expect_eq false "$(document s session.json .tampering_detected)"
	expect_sealed s
}

test_a_plain_session_loads_nothing() {
	pretend_to_be_a_server
	create s --net off
	expect_eq '' "$(maps_of "$supervisor")"
	pbox stop s
	[ ! -e pcm-pids ]
	expect_eq true "$(document s physical.json '[.perf, .memory_bandwidth, .voltage] |
		all(.unavailable | test("--level or --idle"))')"
	expect_eq '["QEMU",3221225472,"ext4","vda"]' "$(document s hardware.json \
		'[(.memory.modules[0] | .vendor, .bytes), (.file_system | .type, .device)]')"
}

run_tests "$@"
