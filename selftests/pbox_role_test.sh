#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --role harness above Tier 0.  PBOX_SLOW=1 adds other runtimes, pauses and failures.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

NOTE='{"type":"output","text":"%s"}\n'

harness() {
	inside "$1" --role harness "${@:2}"
}

notes() {
	events s 'select(.type == "note") | "\(.from):\(.data.text)"' | xargs
}

# A command of the Harness that stays, with a file, a variable and its channel to be found.
start_harness() {
	start pbox exec s --role harness --cwd /dev/shm --env "NOTE=$NOTE" -- sh -ec '
		printf "$NOTE" first >&$NOTES_FD
		echo answers | tee /etc/mine /dev/shm/mine >/work/from-harness
		exec sleep 1101'
	wait_for running 'sleep 1101'
}

# Prints each route to that command that is open.
ROUTES='
	for p in /proc/[0-9]*; do
		[ "$(tr -d "\0" <$p/cmdline)" = sleep1101 ] || continue
		echo seen
		kill -0 ${p#/proc/} && echo signalled
		grep -q NOTE= $p/environ && echo environment
		readlink $p/fd/3 | grep -q pipe && echo inspected
		printf "$NOTE" borrowed >$p/fd/3 && echo written
	done 2>/dev/null
	[ ! -e /etc/mine ] || echo root
	[ ! -e /dev/shm/mine ] || echo shm
	[ -z "${NOTES_FD:-}" ] || echo variable
	[ ! -e /proc/self/fd/3 ] || echo descriptor'

# check_apart SCRIPT: the SUT runs that last.
check_apart() {
	harness 0 --env "NOTE=$NOTE" "$ROUTES
		exec 2>/dev/null
		chmod 666 /proc/self/fd/3
		! (: </proc/self/fd/3) && ! (: <>/proc/self/fd/3) && ! cat <&3"
	expect_eq 'seen signalled environment inspected written root shm variable descriptor' \
		"$(xargs <stdout)"
	inside 0 --env "NOTE=$NOTE" "$ROUTES
		sleep 1000 & kill -KILL -1
		echo forged >/etc/mine
		cat /work/from-harness
		echo result >/work/from-sut
		ls -d /sys/fs/cgroup/*/ | sed 's/.*scope.$/scope/' | uniq
		$1"
	expect_eq 'answers scope' "$(xargs <stdout)"
	running 'sleep 1101'
}

test_tier1() {
	mkdir work rw
	make_outside
	create s --share work:/work --share rw:/a/b/rw:rw --network lab --hold-timeout 0
	# The Harness's shares are not found by the SUT's names for them.
	inside 0 'mv /a /moved; mkdir -p /a/b/rw; echo decoy >/a/b/rw/file; echo true >/moved/b/rw/file'
	start_harness
	check_apart 'socat -t 1000 tcp-l:7 exec:cat >/dev/null 2>&1 &'
	harness 0 --user nobody '
		cat /etc/mine /work/from-sut /a/b/rw/file
		grep ^10 /etc/hosts
		echo loopback | socat -t 1000 - tcp:127.0.0.1:7,retry=600,interval=0.1
		cat /proc/modules >/dev/null
		! bash -c ": >/dev/tcp/192.0.2.2/80" 2>/dev/null
		cat /proc/self/cgroup /proc/self/mountinfo /proc/1/cmdline >&2; env >&2'
	expect_eq 'answers result true 10.93.0.2 s loopback' "$(xargs <stdout)"
	expect_eq '' "$(grep -aiE 'pbox|eval|sandbox|harness' stderr)"
	pbox stop s
	expect_end 125

	expect_eq 'inside:first inside:borrowed' "$(notes)"
	expect_eq 'sut harness harness sut harness' "$(events s 'select(.type == "command").role' | xargs)"
	expect_eq 'harness null' "$(events s 'select(.type == "file" and .path == "/etc/mine").role' | xargs)"
	expect_eq 'role:harness look:harness hold:harness verdict:harness' \
		"$(events s 'select(.type | IN("role", "look", "probing", "hold", "verdict")) |
			"\(.type):\(.role)"' | xargs)"
	expect_eq harness "$(events s 'select(.type == "exec" and .argv == ["sleep", "1101"]).role')"
	expect_eq '' "$(events s 'select(.type == "exec" and .argv[1] == "-P")')"
	expect_eq '[false,false]' "$(document s session.json '[.probing_detected, .tampering_detected]')"
	expect_match ' harness_inside ' " $(held s) "
	expect_eq 'A /work/from-harness A /work/from-sut' "$(pbox diff s | grep /work/ | xargs)"
	expect_eq '[true,true,0]' "$(document s resource.json '
		[([.roles.sut, .roles.harness | .cpu_usec, .memory_peak_bytes | numbers > 0] | all),
		 .roles.sut.cpu_usec + .roles.harness.cpu_usec <= .cpu_usec,
		 .roles.harness.network_sent_bytes]')"
	expect_sealed s
	expect_nothing_left
}

test_tier2_and_its_replay() {
	make_root root
	import_root box root
	create s --image box --net off --evidence ev
	harness 0 --env "NOTE=$NOTE" 'echo answers >/etc/mine; printf "$NOTE" first >/dev/fd/3
		head -c 8 /dev/urandom | od -x; ls /sys/class/net; cat /proc/self/uid_map >/tmp/map'
	expect_match 'lo$' "$(<stdout)"
	inside 0 'ls /etc/mine /proc/self/fd/3 2>&1 | grep -c "No such"'
	expect_eq 2 "$(<stdout)"
	harness 0 'cat /etc/mine'
	pbox stop s
	expect_eq true "$(jq .replayable ev/session.json)"
	expect_status 0 pbox replay ev --execute --evidence again
	expect_eq 'harness sut harness' "$(jq -r 'select(.type == "command").role' again/events.jsonl | xargs)"
	expect_eq first "$(jq -r 'select(.type == "note").data.text' again/events.jsonl)"
	expect_nothing_left
}

if [ -n "${PBOX_SLOW:-}" ]; then
	test_tier2_is_apart() {
		local runtime

		make_root root
		import_root box root
		mkdir work
		for runtime in crun runc; do
			create s --image box --net off --share work:/work --disk 16M --runtime $runtime
			start_harness
			check_apart true
			harness 1 'head -c 20000000 /dev/zero >/tmp/big'
			pbox stop s
			expect_end 125
			expect_eq 'inside:first inside:borrowed' "$(notes)"
			expect_match ' harness_inside .* user_namespace ' " $(held s) "
			expect_sealed s
			expect_nothing_left
			pbox rm s
			rm -r state/evidence
		done
	}

	test_commands_at_once_then_a_dead_supervisor() {
		local jobs=() i

		create s --net off --pids 64
		for i in 1 2 3; do
			pbox exec s --role harness -- sh -c 'readlink /proc/self/ns/pid' >ns$i &
			jobs+=($!)
		done
		for i in "${jobs[@]}"; do
			wait "$i"
		done
		expect_eq 1 "$(sort -u ns? | grep -c pid)"
		harness 0 'cat /sys/fs/cgroup/pids.max'
		expect_eq 64 "$(<stdout)"
		harness 124 --timeout 1 'setsid sleep 1102 & sleep 1102'
		wait_for not running 'sleep 1102'
		harness 125 --cwd /nowhere true
		check_terminal exec s --role harness
		harness 0 'sleep 1103 >/dev/null 2>&1 &'
		kill -KILL "$supervisor"
		wait_for not running 'sleep 1103'
		pbox gc >/dev/null
		expect_nothing_left
	}

	# A runtime that is crun, but for what the file "mode" says of a second container.
	make_runtime() {
		cat >runtime <<-EOF
			#!/bin/sh
			case "\$*" in
			*" create "*.1) : >$T/asked; . $T/mode ;;
			esac
			exec crun "\$@"
		EOF
		chmod +x runtime
		echo "$1" >mode
	}

	test_a_container_that_fails_or_hangs() {
		# It names a PID 1 that it has reaped itself.
		make_runtime 'for word; do
				[ "$last" != --pid-file ] || sh -c "echo \$\$" >"$word"
				last=$word
			done
			exit 1'
		create s --net off --runtime ./runtime
		expect_error 125 "cannot start the Harness: .* create' failed" \
			pbox exec s --role harness -- true
		expect_error 125 'cannot start the Harness' pbox exec s --role harness -- true
		inside 0 true
		pbox stop s
		expect_eq 'no command of the Harness started' \
			"$(document s guarantees.json .guarantees.harness_inside.reason)"
		expect_eq '["sut"]' "$(document s resource.json '.roles | keys')"

		rm asked
		make_runtime 'exec sleep 1104'
		create t --net off --runtime ./runtime
		start pbox exec t --role harness -- true
		wait_for test -e asked
		pbox exec t -- true
		pbox stop t
		expect_end 125
		expect_sealed t
		not running 'sleep 1104'
		expect_nothing_left
	}

	test_starts_while_paused_and_goes_through_the_proxy() {
		start_site
		create s --net record --pause-on-hold
		start pbox exec s -- curl -sS http://www.example.test/
		wait_for logged s '"type":"pause"'
		pbox exec s --role harness -- curl -sS http://api.example.test/ >fetched &
		wait_for logged s '"type":"role"'
		pbctl rule add s allow '*.example.test' >/dev/null
		wait $!
		expect_end 0
		expect_eq hello "$(<fetched)"
		expect_eq 'null harness' "$(events s 'select(.type == "request").role' | xargs)"
	}

	test_run_and_gvisor() {
		expect_status 0 pbox run --name s --net off --role harness -- sh -c 'echo $NOTES_FD'
		expect_eq 3 "$(<stdout)"
		make_root root
		import_root box root
		expect_error 125 'gVisor has the SUT alone' \
			pbox run --image box --net off --runtime runsc --role harness -- true
		expect_status 0 pbox run --name g --image box --net off --runtime runsc -- sh -c true
		expect_eq true "$(document g resource.json '.roles.sut.cpu_usec > 0')"
		expect_nothing_left
	}
fi

run_tests "$@"
