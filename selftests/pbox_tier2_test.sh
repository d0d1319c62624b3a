#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What Tier 2 asks of the kernel: users of its own, and the module's guarantees among them.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

find_hold() {
	hold=$(pbctl list --json s) && [ -n "$hold" ]
}

test_root_inside_is_unprivileged() {
	local id pid uid

	make_root root
	add_programs root tier2_probe
	cp root/bin/tier2_probe root/bin/setuid
	cp root/bin/tier2_probe root/bin/capable
	chmod u+s root/bin/setuid
	root/bin/tier2_probe setcap root/bin/capable
	tar -C root -cf lower.tar etc home tmp lib lib64
	tar -C root --xattrs --xattrs-include='*' -cf upper.tar bin
	import_layers box '{}' lower.tar upper.tar
	mkdir -p ro/sub rw
	echo old | tee ro/file >ro/sub/file
	chown -R 1000:50 ro rw
	make_outside
	ip netns exec outside socat -d -d -u TCP-LISTEN:80 CREATE:arrived 2>server.log &
	defer kill $!
	wait_for grep -q listening server.log

	start pbox run --name s --image box --share ro:/mnt/ro --share rw:/mnt/rw:rw --disk 16M \
		--net hold --clock-start 2031-01-01T00:00:00Z --clock-resolution 1s -- sh -ec '
		stat -c "%n %u:%g" / /etc/hosts /home/ann /mnt/ro /mnt/ro/file /mnt/rw
		cp /bin/tier2_probe /tmp/new
		tier2_probe setcap /tmp/new
		su ann -c "tier2_probe; setuid; capable; /tmp/new; echo new | tee /mnt/ro/file >/mnt/rw/file"
		mv /mnt/ro/sub /mnt/ro/moved
		chown 65535:7 /mnt/ro/moved/file
		tier2_probe bind
		tier2_probe clock >/dev/stdout
		date +%Y
		ls /sys/class/net
		echo sent | nc 192.0.2.2 80'
	wait_for find_hold
	read -r id pid < <(jq -r '"\(.id) \(.pid)"' <<<"$hold")
	uid=$(stat -c %u "/proc/$pid")
	expect_eq "$(stat -Lc %i /proc/self/ns/user)" "$(lsns -nr -t net -o ONS -p "$pid")"
	[ ! -e arrived ] || fail "a send was not held"
	pbctl approve --scope flow "$id"
	expect_end 0
	diff - out <<-EOF
		/ 0:0
		/etc/hosts 0:0
		/home/ann 1000:1000
		/mnt/ro 1000:50
		/mnt/ro/file 1000:50
		/mnt/rw 1000:50
		uid 1000 euid 1000 caps 0
		uid 1000 euid 0 caps a00405fb
		uid 1000 euid 1000 caps 1
		uid 1000 euid 1000 caps 1
		bound
		nanoseconds 0 0
		2031
		eth0
		lo
	EOF
	wait_for grep -qs sent arrived
	expect_eq $'old\nnew\n1000' "$(cat ro/file rw/file; stat -c %u rw/file)"
	expect_status 0 pbox diff s
	diff - stdout <<-EOF
		A /tmp/new
		M /mnt/ro/file
		A /mnt/ro/moved
		A /mnt/ro/moved/file
		D /mnt/ro/sub
		D /mnt/ro/sub/file
	EOF

	expect_eq "$uid [1000,0] passthrough redirected" "$(events s '
		(select(.type == "sandbox").first_host_id),
		(select(.exe == "/bin/setuid") | [.uid, .euid]),
		(select(.path | IN("/mnt/ro/file", "/mnt/rw/file")).class // empty),
		(select(.type | IN("probing", "tampering")))' | LC_ALL=C sort | xargs)"
	[ "$uid" -ge $((0x70000000)) ]
	expect_eq 'clock files guard no_lost_events sends sut_inside user_namespace' "$(held s)"
	expect_sealed s
	expect_nothing_left
}

# With every capability, only the module and the user namespace are in the way.
test_guard_and_mounts() {
	local totals='{"bpf":3,"device":1,"helper":1,"io_port":6,"kexec":5,"module":12,"reboot":3,'

	make_root root
	add_programs root guard_calls
	import_root box root
	mkdir share
	expect_status 0 pbox run --name s --image box --net off --cap-add all --share share:/mnt -- sh -c '
		mount -t tmpfs none /tmp && echo scratch >/tmp/file && unshare -m cat /tmp/file || exit 1
		guard_calls || exit 2
		exec 2>/dev/null
		umount /proc/sys && exit 3
		umount /mnt && exit 4
		mount -o remount,rw /sys && exit 5
		ip link set lo down && exit 6
		true </dev/mem && exit 7
		true >/proc/sys/kernel/core_pattern && exit 8
		echo changed >/mnt/file'
	expect_eq scratch "$(<stdout)"
	[ ! -e share/file ]
	expect_eq "$totals"'"setns":3}' "$(events s 'select(.type == "findings").totals')"
	expect_eq 'clock files guard no_lost_events sends sut_inside user_namespace' "$(held s)"
	expect_status 3 pbox verify state/evidence/s-*
}

run_tests "$@"
