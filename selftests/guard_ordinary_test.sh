#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Real programs at ordinary work are never tampering.  Only those that look around are probing.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

test_ordinary_work() {
	mkdir -p work tiny/DEBIAN
	printf '%s\n' 'Package: tiny' 'Version: 1' 'Architecture: all' 'Maintainer: root' \
		'Description: none' >tiny/DEBIAN/control
	printf '#!/bin/sh\n: >/opt/configured\n' >tiny/DEBIAN/postinst
	chmod 755 tiny/DEBIAN tiny/DEBIAN/postinst
	expect_status 0 dpkg-deb -Znone -b tiny work/tiny.deb
	echo 'int main(void) { return *(volatile int *)0; }' >work/crash.c
	cat >work/job <<-'EOF'
		set -ex
		nproc
		echo 'nobody ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers
		echo "127.0.0.1 server" >>/etc/hosts
		[ "$(setpriv --reuid nobody sudo -n id -u)" = 0 ]
		mkdir -p /tmp/dpkg/info /tmp/dpkg/updates && : >/tmp/dpkg/status
		apt-get -y -o Dir::Etc=/mnt/none -o Dir::State::lists=/mnt/none \
			-o Dir::State::status=/tmp/dpkg/status -o DPkg::Options::=--admindir=/tmp/dpkg \
			install /mnt/tiny.deb
		[ -e /opt/configured ]
		cc -o /tmp/crash /mnt/crash.c
		/tmp/crash || [ $? = 139 ]
		strace -f /tmp/crash 2>&1 | grep SIGSEGV
		gdb -nx --readnever -batch -iex 'set auto-solib-add off' -ex run /tmp/crash | grep SIGSEGV
		ps -ef
		sleep 1000 &
		kill -s WINCH -- -1 0

		echo >/tmp/looking
		lscpu
		find / -maxdepth 2 >/dev/null || true
		grep -rs --exclude=pagemap no-such-text /proc/1 /proc/kcore /proc/sys/kernel \
			/sys/module/pbox /sys/bus/pci/devices/0000:00:00.0/ || true
	EOF
	expect_status 0 pbox run --name s --net off --share work:/mnt -- sh /mnt/job

	expect_eq '[true,false]' "$(document s session.json '[.probing_detected, .tampering_detected]')"
	expect_match '^file'$'\n''.*hardware.*pbox.*walk' "$(events s '
		(select(.type == "probing" or .path == "/tmp/looking").type),
		(select(.type == "findings").totals | keys)')"
	expect_sealed s
}

run_tests "$@"
