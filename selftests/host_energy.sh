#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Energy at Tier 0, from stand-ins for the vendors' libraries and for sysfs.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.

# This machine's own counters, if it has any, stay out of sight.
[ -n "${OWN_MOUNTS:-}" ] || OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
mount -t tmpfs tmpfs /sys/class || exit

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"
# shellcheck source=lib/cards.sh
. "$HERE/lib/cards.sh"

ZONE=/sys/class/powercap/intel-rapl:0
UUID=GPU-abcdef00-1111-2222-3333-00000000000

# begin OPTION...: the session s.
begin() {
	pbox create --tier 0 --name s "$@" >/dev/null
	defer pbox stop s
}

# expect_physical WANTED FILTER: once it has stopped.
expect_physical() {
	pbox stop s >/dev/null
	expect_eq "$1" "$(document s physical.json "$2")"
}

measured() {
	document s session.json .telemetry.physical
}

set_package() {
	echo "$1" >$ZONE/next
	chmod 400 $ZONE/next
	mv $ZONE/next $ZONE/energy_uj
}

add_package() {
	mkdir -p $ZONE
	defer rm -r /sys/class/powercap
	echo package-0 >$ZONE/name
	echo 262143328850 >$ZONE/max_energy_range_uj
	set_package 1000
}

supervisor() {
	pbox status s --json | jq .pid
}

note() {
	printf '{"type":"%s","task":"%s"}\n' "$1" "$2" | pbox note s >/dev/null
}

test_with_no_meter_nothing_runs_and_nothing_is_zero() {
	begin --idle 10m --pue 1.5
	expect_eq '' "$(pgrep -P "$(supervisor)")"
	expect_physical '["this host has no RAPL or amd_energy counter"]' \
		'[.energy_uj, .facility_energy_uj, .power, .idle_power_uw | .unavailable] | unique'
	expect_physical '[0,1,true,[]]' '[.per_task.count, .per_task.unmeasured, .shared, .devices]'
	expect_eq false "$(measured)"
}

test_only_the_given_card_is_metered() {
	add_card nvidia/0
	add_card nvidia/1
	begin --gpu 1 --gpu "${UUID^^}1" --pue 1.25
	expect_eq "${UUID}1" "$(pbox exec s -- printenv CUDA_VISIBLE_DEVICES)"
	set_counter nvidia/0 900000
	set_counter nvidia/1 3000
	expect_physical '[2000000,1250,2500000,1,2000000,false]' \
		'[.energy_uj, .pue_milli, .facility_energy_uj, .per_task.count, .per_task.mean_uj, .shared]'
	expect_physical "gpu-1 nvml nvidia Stand-in N ${UUID}1 999.1" \
		'.devices[] | [.name, .source, .vendor, .model, .uuid, .driver_version] | join(" ")'
	expect_eq true "$(measured)"
	expect_sealed s
	[ ! -e cards/nvidia/0/reads ]
}

test_no_card_is_metered_unless_it_is_given() {
	add_card nvidia/0
	add_package
	begin
	set_counter nvidia/0 900000
	set_package 6000
	expect_physical '[5000,"package-0"]' '[.energy_uj, .devices[].name]'
	[ ! -e cards/nvidia/0/reads ]
}

test_each_vendor_has_its_unit_and_wraps() {
	add_card nvidia/0 18446744073709551615
	add_card amd/0 $((2 ** 32 - 100))
	add_card amd/1 $((2 ** 40))
	add_card intel/0 18446744073709551610
	add_card intel/1
	add_card intel/2
	add_package
	ZE_AFFINITY_MASK=9 begin --gpu={0..5}
	set_counter nvidia/0 6
	set_counter amd/0 300
	set_counter amd/1 $((2 ** 40 + 4))
	set_counter intel/0 4
	set_counter intel/1 1200
	set_counter intel/2 1030
	set_package 101000
	expect_physical '[100000,7000,6100,61,10,200,30]' '[.devices[].energy_uj]'
	# The last lies within the package.
	expect_physical 113371 .energy_uj
	expect_physical '["GPU-0000000000abc123","999.2","00010203-0405-0607-0809-0a0b0c0d0e0f","999.3"]' \
		'[.devices[2, 4] | .uuid, .driver_version]'
	expect_physical '[true,true]' '[.devices[3].uuid, .devices[5].driver_version | has("unavailable")]'
}

test_each_vendor_has_its_variable() {
	local show='echo "${CUDA_VISIBLE_DEVICES-no}" "${ROCR_VISIBLE_DEVICES-no}" "${ZE_AFFINITY_MASK-no}"'

	for card in {nvidia,amd,intel}/{0,1}; do
		add_card "$card"
	done
	expect_eq "${UUID}1,${UUID}0 GPU-0000000000abc123 1" \
		"$(pbox run --tier 0 --gpu={1,0,5} --gpu 0000000000ABC123 -- sh -c "$show")"
	expect_eq 'no no no' "$(pbox run --tier 0 --gpu={2,3} -- sh -c "$show")"
}

test_a_card_that_is_not_there_is_refused() {
	add_card nvidia/0
	add_card intel/0
	expect_error 125 '--gpu 2: no such card; .* 0 to 1' pbox run --tier 0 --gpu 2 -- true
	expect_error 125 'no such card' pbox run --tier 0 --gpu GPU-abcdef00 -- true
	expect_error 125 'whole card' pbox run --tier 0 --gpu MIG-abcdef00 -- true
	# The next vendor's card must not take the index.
	echo 18 >cards/nvidia/init
	expect_error 125 '--gpu 0: NVML: Driver/library' pbox run --tier 0 --gpu 0 -- true
	rm -r cards/*
	expect_error 125 'find no card' pbox run --tier 0 --gpu 0 -- true
	expect_eq '' "$(pbox ls --json)"
}

test_a_card_with_no_counter_spoils_the_total() {
	add_card nvidia/0 -3
	add_card nvidia/1
	add_card amd/0 -2
	add_card intel/0 -0x70000001
	add_package
	begin --gpu={0..3}
	set_package 6000
	expect_physical "5000
NVML: Not Supported
its counter did not move
ROCm SMI: RSMI_STATUS_NOT_SUPPORTED
Level Zero: the device is lost
gpu-0: NVML: Not Supported" '.devices[].energy_uj, .energy_uj | .unavailable? // .'
	expect_eq false "$(measured)"
}

test_it_polls_while_the_supervisor_stands_still() {
	local pid

	add_card amd/0 $((2 ** 32 - 100))
	begin --gpu 0
	pid=$(supervisor)
	kill -STOP "$pid"
	defer kill -CONT "$pid"
	set_counter amd/0 300
	wait_for was_read amd/0 300
	kill -CONT "$pid"
	expect_physical '[6100,500000,true]' \
		'[.energy_uj, .power.interval_usec, any(.power.devices."gpu-0"[]; type == "number")]'
}

test_tasks_have_their_own_figures() {
	add_card nvidia/0 0
	begin --gpu 0
	note task_begin a
	set_counter nvidia/0 1000
	note task_end a
	set_counter nvidia/0 1500
	note task_begin b
	set_counter nvidia/0 4500
	note task_end b
	note task_begin short
	note task_end short
	expect_physical '[["a",1000000],["b",3000000],["short",{"unavailable":"its counter did not move"}]]' \
		'[.tasks[] | [.task, .devices."gpu-0"]]'
	expect_physical '[4500000,2,1,2000000,1414214]' \
		'[.energy_uj, (.per_task | .count, .unmeasured, .mean_uj, .deviation_uj)]'
}

test_a_library_that_crashes_costs_only_the_energy() {
	local reader

	add_card nvidia/0
	begin --gpu 0
	reader=$(pgrep -P "$(supervisor)")
	set_counter nvidia/0 crash
	wait_for gone "$reader"
	expect_eq works "$(pbox exec s -- echo works)"
	expect_physical 'the process that read the energy meters died' .energy_uj.unavailable
	expect_eq false "$(measured)"
	expect_sealed s
}

test_a_stranger_on_a_card_makes_it_shared() {
	local own

	for card in {nvidia,amd,intel}/{0,1}; do
		add_card "$card"
	done
	begin --gpu={0..5}
	own=$(pbox exec s -- sh -c 'sleep 1000 >/dev/null 2>&1 & echo $!')
	echo "$own" | tee cards/{nvidia,amd,intel}/0/users >/dev/null
	echo "$own $$" | tee cards/{nvidia,amd,intel}/1/users >/dev/null
	# Each poll is followed by a look, so one lies between these two.
	for counter in 2000 3000; do
		set_counter intel/1 $counter
		wait_for was_read intel/1 $counter
	done
	rm cards/*/*/users
	expect_physical '[false,true,false,true,false,true,true]' '[.devices[].shared, .shared]'
	expect_match "listed process $$," "$(document s physical.json '.devices[1].shared_basis')"
}

test_a_user_is_told_that_counters_are_for_root() {
	add_package
	cp "$(command -v pbox)" .
	mkdir -m 777 home
	PBOX_STATE=home/state
	setpriv --reuid 65534 --regid 65534 --clear-groups ./pbox run --tier 0 --name s -- true
	expect_match '^only root may read' "$(document s physical.json .energy_uj.unavailable)"
}

run_tests "$@"
