#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Commands in a long-lived Tier 1 sandbox, and what goes wrong where many are run.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"

# What would grow with the number of commands.
belongings() {
	local files=("/proc/$supervisor/fd"/* "/proc/$supervisor/root$T/state/sessions/s/stage"/*)

	echo ${#files[@]} /sys/fs/cgroup/pbox-s-*/sut/*/
}

has_belongings() {
	[ "$(belongings)" = "$1" ]
}

test_commands() {
	local before fd=0

	mkdir bin
	install -m 4755 /usr/bin/id bin/setuid-id
	create s --net off --share bin:/mnt --cwd /tmp --env A=session --env B=session
	# Its link to "pbox create" can outlive that.
	wait_for test ! -L "/proc/$supervisor/fd/3"
	before=$(belongings)
	inside 0 --user nobody --env B=command --cwd .. '
		echo $A $B $PWD; /mnt/setuid-id -u
		orphan=$(true & echo $!)
		while [ -e /proc/$orphan ]; do sleep 0.1; done'
	expect_eq $'session command /\n0' "$(<stdout)"
	check_terminal exec s --user nobody
	wait_for has_belongings "$before /sys/fs/cgroup/$(cd /sys/fs/cgroup && echo pbox-s-*)/sut/session-1.scope/"
	expect_eq '' "$(pbox diff s)"

	# A Supervisor that cannot open the command's cgroup ends the sandbox instead.
	start pbox exec s -- sh -c 'setsid sleep 1008 & echo up; exec sleep 1008'
	wait_for said up
	while [ -L "/proc/$supervisor/fd/$fd" ]; do
		fd=$((fd + 1))
	done
	prlimit --pid "$supervisor" --nofile=$fd
	kill -KILL "$job"
	wait_for not running 'sleep 1008'
	wait_for gone "$supervisor"
}

test_what_ends_a_command() {
	create s --net off --cwd /tmp
	check_background_child
	check_timeout
	check_killed_client

	inside 0 '
		set -e
		echo "nobody ALL=(ALL) NOPASSWD: ALL" >/etc/sudoers
		[ "$(setpriv --reuid nobody sudo -n id -u)" = 0 ]
		nproc
		apt-get -o Dir::State::lists=/none -o Dir::State::status=/dev/null check
		find / -xdev
		sh -c "kill -SEGV \$\$" || [ $? = 139 ]'

	start pbox exec s -- sleep 1005
	wait_for running 'sleep 1005'
	expect_status 0 pbox stop s
	expect_end 125
	expect_match "session 's' was stopped" "$(<err)"
	not running 'sleep 100[15]'
	expect_sealed s
	expect_nothing_left
}

test_four_failures_four_reports() {
	mkdir state
	mount -t tmpfs -o size=4m none state
	defer umount state
	create s --net off --memory 32M --cwd /tmp --evidence evidence

	inside 3 'exit 3'
	expect_match '^\{"outcome":"exited","status":3,"command":1,"id":"s-[0-9a-f]+"\}$' "$(<outcome)"

	# One command is killed by another while a third runs out of memory.
	start pbox exec s --status-fd 3 -- sh -c 'echo $$ >victim; echo up; exec sleep 1000' 3>killed
	wait_for said up
	inside 137 'read -r pid <victim; dd if=/dev/zero of=/dev/null bs=64M count=1
		status=$?; kill -9 $pid; exit $status'
	expect_match '"outcome":"oom".*"oom_kills":1' "$(<outcome)"
	expect_end 137
	expect_match '^\{"outcome":"signalled","status":137,"command":2,"signal":9,"id"' "$(<killed)"

	inside 1 'cat /dev/zero >full'
	expect_match '"outcome":"exited".*"disk_full":true' "$(<outcome)"

	inside 125 'kill 1; exec sleep 1000'
	expect_match '"outcome":"unavailable".*"errno":3,"error":"the sandbox died' "$(<outcome)"
	expect_status 0 pbox stop s --json
	expect_match '"reason":"died"' "$(<stdout)"
	expect_error 125 'has stopped: its sandbox died' pbox exec s -- true
}

holds_one() {
	[[ $(pbox status s --json) = *'"holds_waiting":1'* ]]
}

host_pools() {
	echo /sys/class/net/* /sys/block/*
	cat /proc/net/route
}

test_among_many() {
	local inotify=/proc/sys/fs/inotify/max_user_instances pools

	echo 'nameserver 127.0.0.53' >resolv.conf
	mount --bind resolv.conf /etc/resolv.conf
	defer umount /etc/resolv.conf
	"$HERE/tiny_dns" 127.0.0.53 192.0.2.7 >queries &
	defer kill $!
	defer sh -c "echo $(<$inotify) >$inotify"
	echo 0 >$inotify
	pools=$(host_pools)

	# From a thread that ends, and on CPUs that do not count from 0.
	start taskset -c 1 "$HERE/from_thread" pbox create --name s
	wait_for said 'thread ended'
	adopt s
	expect_eq $'s\nthread ended: 0' "$(<out)"
	expect_eq "$pools" "$(host_pools)"
	inside 0 'grep Cpus_allowed_list /proc/self/status'
	expect_match $'\t1$' "$(<stdout)"

	start pbox exec s -- getent ahostsv4 secret.example
	wait_for holds_one
	expect_status 0 pbox stop s
	expect_end 125
	logged s '"outcome":"cancelled"'
	expect_eq ready "$(<queries)"
	expect_nothing_left
}

run_tests "$@"
