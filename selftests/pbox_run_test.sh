#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A Tier 1 session: what the command meets, how it ends, and what is recorded.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

test_surroundings_and_evidence() {
	cat >run.yaml <<-'EOF'
		name: overridden
		net: off
		memory: 200M
		pids: 99
		cpus: 1.5
		clock-start: 2031-03-04T05:06:07Z
		clock-resolution: 1s
		cwd: /tmp
		env:
		  A: file
		  B: file
	EOF
	expect_match 'umount=EINVAL umount32=EINVAL umountx32=(EINVAL|ENOSYS) unshare=0$' \
		"$("$HERE/call_abis")"
	SECRET=1 expect_status 7 pbox run --name s --config run.yaml --env B=flag \
		--share "$HERE:/mnt" -- sh -c '
		read -r line
		echo "$line $A $B ${SECRET-none} $PWD $LANG" >file
		cat file /proc/sys/kernel/hostname /sys/fs/cgroup/memory.max \
			/sys/fs/cgroup/pids.max /sys/fs/cgroup/cpu.max
		date "+%F %H %Z"
		grep -E "^(CapBnd|CapEff|Seccomp):" /proc/self/status
		/mnt/call_abis
		echo /sys/class/net/*
		orphan=$(sh -c "true & echo \$!")
		while [ -e /proc/$orphan ]; do sleep 0.1; done
		exit 7' <<<in
	expect_eq '' "$(<stderr)"
	diff - stdout <<-EOF
		in file flag none /tmp C.UTF-8
		server
		209715200
		99
		150000 100000
		2031-03-04 05 UTC
		CapEff:	00000000a00405fb
		CapBnd:	00000000a00405fb
		Seccomp:	2
		getpid32=0 socket32=0 socketcall32=0 umount=EPERM umount32=EPERM umountx32=EPERM unshare=ENOSYS
		/sys/class/net/lo
	EOF

	expect_sealed s
	expect_match 'held +files, clock, sends, guard, no_lost_events, sut_inside'$'\n' "$(<stdout)"
	expect_eq $'sh\ncat\ndate' "$(events s 'select(.type == "exec").argv[0]' | head -n 3)"
	expect_eq 'create /tmp/file' "$(events s 'select(.type == "file") | .op + " " + .path')"
	expect_eq '["Tier1",true,true,false,false]' "$(document s session.json \
		'[.tier, .telemetry.logical, .telemetry.resource, .telemetry.physical, .replayable]')"
	expect_eq true "$(document s resource.json '.cpu_usec > 0 and .memory_peak_bytes > 0')"
	expect_eq true "$(document s physical.json '.energy_uj | has("unavailable")')"
	expect_eq '["s","1s"]' "$(document s config.json '.settings | [.name, ."clock-resolution"]')"
	expect_nothing_left
}

test_another_user() {
	mkdir bin
	install -m 4755 /usr/bin/id bin/setuid-id
	expect_status 0 pbox run --net off --user nobody --share bin:/mnt/bin -- sh -c '
		id -un >/dev/stdout
		grep CapEff /proc/self/status
		/mnt/bin/setuid-id -u
		touch /etc/file 2>/dev/null || echo refused
		cat /dev/stdin' <<<in
	expect_eq $'nobody\nCapEff:\t0000000000000000\n0\nrefused\nin' "$(<stdout)"
}

test_commands_that_cannot_run() {
	mkdir bin
	printf '\177ELF' >bin/broken
	chmod +x bin/broken
	expect_error 127 "cannot run 'nope'" pbox run --net off --name s -- nope
	expect_error 126 'Exec format' pbox run --net off --share bin:/mnt -- /mnt/broken
	expect_sealed s
}

test_timeout() {
	expect_status 124 pbox run --net off --name s --timeout 1 -- \
		sh -c 'trap "" TERM; setsid sleep 1000 & sleep 1000'
	expect_eq timed_out "$(events s 'select(.type == "exit").outcome')"
}

test_stalled_reader() {
	mkfifo out
	exec 3<>out
	start pbox run --net off --name s -- sh -c '
		yes &
		until grep -q "yes) S" /proc/$!/stat; do sleep 0.1; done
		sleep 0.5; echo >/tmp/later; wait'
	wait_for logged s '"path":"/tmp/later"'
	kill "$job"
	expect_end 143
	expect_sealed s
}

test_out_of_memory() {
	expect_status 137 pbox run --net off --name s --memory 16M -- \
		dd if=/dev/zero of=/dev/null bs=64M count=1
	expect_eq oom "$(events s 'select(.type == "exit").outcome')"
}

test_sandbox_that_dies() {
	expect_error 125 'sandbox died' pbox run --net off --name s -- sh -c 'kill 1; exec sleep 1000'
	expect_eq unavailable "$(events s 'select(.type == "exit").outcome')"
	expect_sealed s
}

test_signal_while_running() {
	start pbox run --net off --name s -- \
		sh -c 'trap "echo bye; exit 9" INT; echo up; sleep 1000 & wait'
	wait_for said up
	expect_match 's +running +1' "$(pbox ls)"
	expect_error 1 "is running; end it with 'pbox stop s'" pbox rm s
	kill -INT "$job"
	expect_end 9
	expect_eq $'up\nbye' "$(<out)"
	expect_eq interrupted "$(events s 'select(.type == "stop").reason')"
	expect_sealed s
	expect_nothing_left
}

no_sandboxes() {
	[ -z "$(pbctl status --json)" ]
}

test_killed_supervisor() {
	local pid pids

	start pbox run --name s -- sh -c 'echo >/made; echo up; exec sleep 1000'
	wait_for logged s '"up\n"'
	mapfile -t pids < <(pgrep -P "$job")
	# PID 1, slirp4netns and the command.
	expect_eq 3 ${#pids[@]}
	kill -KILL "$job"
	expect_end 137
	for pid in "${pids[@]}"; do
		wait_for gone "$pid"
	done
	wait_for no_sandboxes

	expect_match 's +dead +1 +- +unsealed' "$(pbox ls)"
	expect_status 1 pbox verify state/evidence/s-*
	expect_eq 'A /made' "$(pbox diff s)"
	pbox rm s
	expect_eq '' "$(pbox ls)"
	expect_nothing_left
}

test_concurrent_sessions() {
	local years=(2031 2032 2033 2034) year running=()

	for year in "${years[@]}"; do
		mkdir "$year"
		echo "host $year" >"$year/file"
		mkfifo "$year.go"
		pbox run --net off --name "s$year" --clock-start "$year-06-01T00:00:00Z" \
			--share "$year:/work" -- sh -ec '
			date +%Y >"/tmp/$1"; echo up; read -r _
			date +%Y; cat /work/file /tmp/*' - "$year" <>"$year.go" >"$year.out" &
		running+=($!)
		defer end_job $!
	done
	for year in "${years[@]}"; do
		PATIENCE=$((3 * PATIENCE)) wait_for grep -q up "$year.out"
	done
	for year in "${years[@]}"; do
		echo >"$year.go"
	done
	for job in "${running[@]}"; do
		wait "$job"
	done

	for year in "${years[@]}"; do
		expect_eq "$(printf '%s\n' up "$year" "host $year" "$year")" "$(<"$year.out")"
		expect_eq "A /tmp/$year" "$(pbox diff "s$year")"
		expect_eq "/tmp/$year" "$(events "s$year" 'select(.type == "file").path' | sort -u)"
		expect_sealed "s$year"
	done
	expect_nothing_left
}

run_tests "$@"
