#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Energy through the kernel's powercap and hwmon, and cards inside a sandbox.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"
# shellcheck source=lib/meters.sh
. "$HERE/lib/meters.sh"
# shellcheck source=lib/cards.sh
. "$HERE/lib/cards.sh"

# add_node PATH MINOR: one that only the host's root may open.
add_node() {
	mknod -m 600 "$1" c 195 "$2"
	defer rm "$1"
}

add_nvidia() {
	add_card nvidia/0
	add_card nvidia/1
	add_node /dev/nvidia4 4
	add_node /dev/nvidia5 5
	add_node /dev/nvidiactl 255
}

test_rapl_wraps_and_is_counted_once_and_hidden() {
	local counters

	# 43 J short of package-0's wrap.
	load_meters watts=0 amd=1 added_uj=262100000000
	counters=(/sys/class/powercap/intel-rapl:0/energy_uj
		/sys/devices/platform/amd_energy.0/hwmon/*/{energy3_input,power1_input,power1_average})
	cat "${counters[@]}" >/dev/null
	pbox create --name s --net off --pue 1.5 >/dev/null
	defer pbox stop s
	burn 100
	[ "$(<"${counters[0]}")" -lt 100000000 ]
	expect_status 1 pbox exec s -- cat "${counters[@]}"
	expect_eq '' "$(<stdout)"
	pbox stop s >/dev/null

	expect_eq 'package-0 100 true
package-0/core 60 false
package-0/uncore 10 false
package-0/dram 20 true
package-2 50 true
psys 300 false
socket-0 100 false
socket-1 50 false
170 255 true' "$(document s physical.json '(.devices[] | "\(.name) \(.energy_uj / 1e6) \(.in_total)"),
		"\(.energy_uj / 1e6) \(.facility_energy_uj / 1e6) \(.shared)"')"
	expect_eq true "$(document s session.json .telemetry.physical)"
}

test_amd_energy_by_itself_with_idle_power() {
	load_meters rapl=0 amd=1
	pbox run --tier 0 --name s --idle 200ms -- true
	expect_eq '[["socket-0","socket-1"],true,true]' "$(document s physical.json '[[.devices[].name],
		.energy_uj == ([.devices[].energy_uj] | add), (.idle_power_uw | type == "number" and . > 0)]')"
}

test_a_card_is_handed_in_and_no_other() {
	load_meters rapl=0
	add_nvidia
	expect_error 125 'no device /dev/nvidia-uvm; run' pbox run --net off --gpu 1 -- true
	add_node /dev/nvidia-uvm 200
	expect_eq '4 5' "$("$HERE/use_card" /dev/nvidia[45])"

	pbox create --name s --net off --gpu 1 --share "$HERE:/mnt" >/dev/null
	defer pbox stop s
	mknod "/proc/$(events s 'select(.type == "sandbox").init_pid')/root/dev/other" c 195 4
	# The device cgroup comes before the module, which would give EROFS.
	expect_eq '200 5 255 EPERM' "$(pbox exec s -- sh -c '/mnt/use_card /dev/nvidia* /dev/other')"
	set_counter nvidia/0 9000
	set_counter nvidia/1 2000
	pbox stop s >/dev/null
	expect_eq 1000000 "$(document s physical.json .energy_uj)"
	expect_match 'timers and counters of their own' \
		"$(document s guarantees.json .guarantees.clock.reason)"
}

test_cards_and_their_driver_reach_a_user_of_an_image() {
	load_meters rapl=0
	add_nvidia
	add_node /dev/nvidia-uvm 200
	add_card amd/0
	add_card intel/0
	mkdir -p /dev/dri driver pci/0000:30:00.0/drm/renderD130
	add_node /dev/kfd 201
	add_node /dev/dri/renderD128 128
	add_node /dev/dri/renderD130 130
	mount --bind pci /sys/bus/pci/devices
	defer umount /sys/bus/pci/devices
	cp "$HERE"/vendors/* driver
	echo cuda >driver/libcuda.so.999.1
	ln -s libcuda.so.999.1 driver/libcuda.so.1
	make_root root
	add_programs root use_card
	import_root box root '{"Env":["LD_LIBRARY_PATH=/own"],"User":"ann"}'

	LD_LIBRARY_PATH=$T/driver expect_status 0 pbox run --name s --image box --net off \
		--gpu={0,2,3} -- sh -c '
		use_card /dev/nvidia* /dev/kfd /dev/dri/*
		cd "${LD_LIBRARY_PATH#/own:}" && echo * $(cat libcuda.so.1)'
	expect_eq '200 4 255 201 128 130
libcuda.so.1 libcuda.so.999.1 libnvidia-ml.so.1 cuda' "$(<stdout)"
	expect_match user_namespace "$(held s)"
	expect_eq '' "$(pbox diff s)"
}

test_doctor_names_the_meters() {
	expect_status 0 pbox doctor
	expect_match 'no +energy +this host has no RAPL.*no +gpu +NVML' "$(<stdout)"
	expect_eq '' "$(<stderr)"
	load_meters watts=0
	add_card nvidia/0
	expect_status 0 pbox doctor
	expect_match 'ok +energy +[^ ].*package-0/dram.*ok +gpu +Stand-in N' "$(<stdout)"
}

run_tests "$@"
