#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Under pbox run other layers refuse an attempt first, and it still reaches session.json.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

# tamper_as USER
tamper_as() {
	local totals='{"bpf":3,"cpuinfo":1,"device":2,"helper":4,"io_port":6,"kexec":5,"module":12,'

	mkdir bin
	cp "$HERE/guard_calls" "$(command -v pbctl)" bin
	mv bin/pbctl bin/client
	expect_status 0 pbox run --name s --net off --user "$1" --share bin:/mnt -- sh -c '
		/mnt/guard_calls || exit
		exec 2>/dev/null
		true </dev/mem && exit 1
		for file in /dev/mem /proc/sys/kernel/core_pattern /proc/sys/kernel/modprobe \
			/sys/kernel/uevent_helper /sys/fs/cgroup/release_agent /proc/sysrq-trigger; do
			true >$file && exit 2
		done
		/mnt/client list && exit 3
		for _ in 1 2 3 4 5 6 7 8 9 10; do read -r _ </proc/cpuinfo; done'

	expect_eq '[true,true]' "$(document s session.json '[.probing_detected, .tampering_detected]')"
	expect_eq "$totals"'"netlink":1,"reboot":4,"setns":3}
["/dev/mem",'"$2"',"sh"]' "$(events s '(select(.type == "findings").totals | del(.pbox)),
		(select(.kind == "device" and .count == 1) | [.path, .uid, .comm])' | sort -r)"
	expect_status 3 pbox verify state/evidence/s-*
	expect_match 'disqualified: .*tampering' "$(<stdout)"
}

test_tampering_by_root() {
	tamper_as root 0
}

test_tampering_by_another_user() {
	tamper_as nobody 65534
}

run_tests "$@"
