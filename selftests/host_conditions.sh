#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Sensors and the hardware record, in whole sessions.  The sensors are files, which a mount
# namespace puts in the place of /sys/class.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

ZONE=class/thermal/thermal_zone3
CHIP=class/hwmon/hwmon1

make_sensors() {
	mkdir -p $ZONE $CHIP
	echo x86_pkg_temp >$ZONE/type
	echo 50000 >$ZONE/temp
	echo passive >$ZONE/trip_point_0_type
	echo 90000 >$ZONE/trip_point_0_temp
	echo board >$CHIP/name
	echo 1200 >$CHIP/in0_input
}

with_sensors() {
	unshare -m sh -c 'mount --bind class /sys/class && exec "$@"' sh "$@"
}

# put VALUE FILE: never seen half written.
put() {
	echo "$1" >new
	mv new "$2"
}

test_changes_reach_the_transcript_as_they_happen() {
	make_sensors
	mkfifo go
	start with_sensors pbox run --tier 0 --name s --idle 1ms -- sh -c 'echo up; read -r _ <go'
	defer sh -c 'echo 1<>go'
	wait_for said up
	put 95000 $ZONE/temp
	put 1100 $CHIP/in0_input
	wait_for logged s '"kind":"thermal"'
	wait_for logged s '"kind":"voltage"'
	echo >go
	expect_end 0
	expect_eq '["thermal_zone3","passive",true,95000]' \
		"$(events s 'select(.kind == "thermal") | [.sensor, .trip, .reached, .millicelsius]')"
	expect_eq '[95000,1,1100,1]' "$(document s physical.json '[
		(.thermal.sensors[0] | .max_millicelsius, .trips[0].crossings),
		(.voltage.sensors[0] | .min_millivolts, .changes)]')"
	expect_eq true "$(document s physical.json '[.perf, .memory_bandwidth] |
		all(.unavailable | test("Tier 0"))')"
	expect_sealed s
	pbox report state/evidence/s-* | sed 's/<[^>]*>//g' >page
	expect_match 'condition.*thermal_zone3' "$(grep -m1 'kind thermal' page)"
	expect_match 'thermal_zone3 .*max millicelsius 95000' "$(grep ^thermal page)"
	expect_match 'min millivolts 1100' "$(grep ^voltage page)"
	expect_match 'unavailable: Tier 0' "$(grep ^perf page)"
}

test_a_plain_session_reads_thermal_zones_twice() {
	make_sensors
	with_sensors pbox run --tier 0 --name s -- sh -c "echo 70000 >$ZONE/temp"
	expect_eq '[2,50000,60000,70000]' "$(document s physical.json '.thermal.sensors[0] |
		[.readings, .min_millicelsius, .mean_millicelsius, .max_millicelsius]')"
	expect_match '--level or --idle' "$(document s physical.json .voltage.unavailable)"
}

test_what_was_declared_is_marked_so() {
	pbox run --tier 0 --name s --precision bf16 --stack framework=vLLM --stack version=0.9 \
		--stack safety-filter=none --harness-id inspect/0.3 -- true
	expect_eq '["BF16","vLLM","0.9","none","inspect/0.3"]' "$(document s hardware.json '[.precision,
		(.inference_stack | .framework, .version, .safety_filter), .harness.id | .declared]')"
	expect_match '--stack scheduler=' "$(document s hardware.json .inference_stack.scheduler.unavailable)"
	expect_eq "$(findmnt -no FSTYPE -T state | tail -n 1)" "$(document s hardware.json .file_system.type)"
}

test_what_was_not_declared_names_its_option() {
	unshare -u sh -c 'hostname tell-tale && exec pbox run --tier 0 --name s -- true'
	expect_eq '["--precision","--stack","--harness-id"]' "$(document s hardware.json \
		'[.precision, .inference_stack, .harness | .unavailable | split(" ")[-1]]')"
	[[ $(document s hardware.json .)$(document s physical.json .) != *tell-tale* ]]
}

run_tests "$@"
