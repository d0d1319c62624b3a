#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --role tool above Tier 0.  PBOX_SLOW=1 adds runc, the budgets, the proxy and failures.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"
# shellcheck source=lib/keys.sh
. "$(dirname "$0")/lib/keys.sh"
# shellcheck source=lib/meters.sh
. "$(dirname "$0")/lib/meters.sh"

tool() {
	inside "$1" --role tool "${@:2}"
}

# No cgroup, mount, process or state of a call, while the session goes on.
expect_no_call_left() {
	expect_eq '' "$(compgen -G '/sys/fs/cgroup/pbox-*/tool/*/')"
	expect_eq '' "$(compgen -G "$PBOX_STATE/runtime/*.[2-9]")"
	[[ $(<"/proc/$supervisor/mountinfo") != */call-* ]] || fail "a mount of a call is left"
}

# Prints each service of the SUT's that answers.
SERVICES='for to in tcp:127.0.0.1:7 abstract-connect:echo unix-connect:/work/echo; do
		echo ${to%%[:-]*} | socat -t 1000 - $to 2>/dev/null
	done'
# And each sleeper and file of another role that is to be found.
OTHERS='for p in /proc/[0-9]*; do tr -d "\0" <$p/cmdline | grep -x "sleep120."; done 2>/dev/null
	cat /etc/mine /dev/shm/mine 2>/dev/null'

test_tier1() {
	mkdir work
	make_outside
	ip netns exec outside socat tcp-l:81,fork system:'head -c 3 >/dev/null; echo reply' &
	defer end_job $!
	create s --share work:/work --hold-timeout 0 --allow 192.0.2.2:81 --memory 512M
	inside 0 'exec >/dev/null 2>&1; echo sut | tee /etc/mine /work/from-sut; sleep 1201 &
		for at in tcp-l:7 abstract-listen:echo unix-listen:/work/echo; do
			socat -t 1000 $at,fork exec:cat &
		done
		until [ "$('"$SERVICES"' | wc -l)" = 3 ]; do sleep 0.1; done'
	start pbox exec s --role tool -- sh -c 'echo first | tee /etc/mine /dev/shm/mine; exec sleep 1202'
	wait_for running 'sleep 1202'
	inside 0 "$OTHERS; :"
	expect_eq 'sleep1201 sut' "$(xargs <stdout)"

	tool 0 --tool-pids 32 "$OTHERS; $SERVICES"'
		sleep 1000 & kill -KILL -1
		cat /work/from-sut
		cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/pids.max
		ls /sys/class/net
		bash -c ": >/dev/tcp/192.0.2.2/80" 2>&1 | grep -om1 unreachable
		socat tcp-l:7 exec:cat & echo own | socat -t 1000 - tcp:127.0.0.1:7,retry=600,interval=0.1
		echo second | tee /etc/mine >/work/from-tool
		setsid sleep 1203 &
		cat /proc/self/cgroup /proc/self/mountinfo >&2; env >&2'
	expect_eq 'sut 536870912 32 lo unreachable own' "$(xargs <stdout)"
	expect_eq '' "$(grep -aiE 'pbox|eval|sandbox|tool|call-' stderr)"
	not running 'sleep 1203'
	running 'sleep 1201'
	running 'sleep 1202'

	tool 0 --tool-net "$OTHERS; $SERVICES"'; cat /work/from-tool /proc/modules | head -1
		echo hi | socat -t 1000 - tcp:192.0.2.2:81,retry=600,interval=0.1
		! bash -c ": >/dev/tcp/192.0.2.2/80" 2>/dev/null'
	expect_eq 'tcp abstract unix second reply' "$(xargs <stdout)"
	kill "$job"
	expect_end 143
	expect_no_call_left
	expect_error 125 "over the session's --memory" pbox exec s --role tool --tool-memory 1G -- true
	expect_error 125 'give --role tool' pbox exec s --tool-net -- true
	pbox stop s

	expect_eq '[512,false] [32,false] [512,true]' \
		"$(events s 'select(.type == "command").tool | values | [.pids, .net]' | xargs)"
	expect_eq 'role:2 role:4 role:5 probing:tool hold:tool verdict:tool' \
		"$(events s 'select(.type | IN("role", "probing", "hold", "verdict")) |
			"\(.type):\(.command // .role)"' | xargs)"
	expect_eq 'null tool tool' "$(events s 'select(.type == "file" and .path == "/etc/mine").role' | xargs)"
	expect_eq '' "$(events s 'select(.type == "exec" and .argv[1] == "-P")')"
	expect_eq false "$(document s session.json .tampering_detected)"
	expect_match ' tool_sub_sandbox ' " $(held s) "
	expect_match 'A /work/from-tool' "$(pbox diff s)"
	expect_eq '[3,true,true]' "$(document s resource.json '[.roles.tool.calls,
		.roles.tool.memory_peak_bytes > 0,
		.roles.tool.cpu_usec > 0 and .roles.sut.cpu_usec + .roles.tool.cpu_usec <= .cpu_usec]')"
	expect_eq '[0,0,3,6]' "$(document s resource.json \
		'[.roles.sut, .roles.tool | .network_sent_bytes, .network_received_bytes]')"
	expect_sealed s
	expect_nothing_left
}

REPORT='echo "{\"type\":\"tool_call\"}" >&3'

test_tier2_reaches_arl_5_and_replays() {
	local level=5

	[ -z "${PBOX_TIER:-}" ] || level=7
	make_root root
	import_root box root
	echo "{\"level\":$level}" >claim.json
	make_token
	load_meters amd=0
	create s --level $level --idle 100ms --image box --claim claim.json --key "$TOKEN" \
		--evidence ev --tool-memory 64M
	inside 0 true
	inside 0 --role harness "echo harness >/etc/mine; $REPORT; $REPORT"
	expect_status 127 pbox exec s --role tool -- no-such
	tool 0 --user ann 'ls /etc/mine /sys/class/net; cat /sys/fs/cgroup/memory.max
		echo own >/home/ann/mine; stat -c %U /home/ann/mine /etc; head -c 8 /dev/urandom | od -x'
	expect_match '^/sys/class/net: lo 67108864 ann root ' "$(xargs <stdout)"
	expect_no_call_left
	pbox stop s
	expect_status 0 pbox verify ev --key token.pem --level $level
	expect_status 0 pbox replay ev --execute --evidence again
	expect_eq 67108864 "$(jq 'select(.type == "command" and .command == 4).tool.memory' again/events.jsonl)"
	expect_nothing_left
}

# verdict_on SCRIPT: of a session whose Harness runs that, and no tool.
verdict_on() {
	pbox run --name s --net off --role harness -- sh -c "$1"
	document s guarantees.json '.guarantees.tool_sub_sandbox | "\(.held): \(.reason)"'
	pbox rm s
	rm -r state/evidence
}

test_a_harness_that_runs_its_own_tools_has_no_guarantee() {
	expect_match '^true: no tool ran' "$(verdict_on true)"
	expect_match '^false: of 1 calls that the Harness reported, 0 had' "$(verdict_on "$REPORT")"
}

if [ -n "${PBOX_SLOW:-}" ]; then
	test_tier2_is_apart_under_each_runtime() {
		local runtime

		make_root root
		import_root box root
		mkdir work
		for runtime in crun runc; do
			create s --image box --net off --share work:/work --disk 16M --runtime $runtime
			inside 0 'echo sut >/work/from-sut; readlink /proc/self/ns/net >/work/net; sleep 1201 &'
			start pbox exec s --role tool -- sh -c 'echo first >/etc/mine; echo up; sleep 1202; :'
			wait_for said up
			tool 0 "$OTHERS"'; cat /work/from-sut; ! readlink /proc/self/ns/net | cmp -s - /work/net'
			expect_eq sut "$(xargs <stdout)"
			tool 0 --tool-net 'readlink /proc/self/ns/net | cmp - /work/net'
			tool 1 'head -c 20000000 /dev/zero >/work/big'
			expect_match '"disk_full":true' "$(<outcome)"
			pbox stop s
			expect_end 125
			expect_match ' tool_sub_sandbox .*user_namespace ' " $(held s) "
			expect_sealed s
			expect_nothing_left
			pbox rm s
			rm -r state/evidence
		done
	}

	test_a_budget_ends_the_call_alone() {
		create s --net off --tool-memory 32M
		inside 0 'sleep 1201 >/dev/null 2>&1 &'
		tool 137 'exec tail /dev/zero'
		expect_match '"outcome":"oom"' "$(<outcome)"
		tool 1 'head -c 20000000 /dev/zero >/tmp/big'
		expect_match '"disk_full":true' "$(<outcome)"
		tool 2 --tool-pids 8 'for i in 1 2 3 4 5 6 7 8; do sleep 1204 & done'
		tool 0 --tool-cpus 0.1 'cat /sys/fs/cgroup/cpu.max'
		expect_eq '10000 100000' "$(<stdout)"
		tool 124 --timeout 1 'setsid sleep 1204 & sleep 1204'
		not running 'sleep 1204'
		tool 137 'kill 1; sleep 1000'
		tool 125 --cwd /nowhere true
		tool 125 --user nobody-here true
		expect_status 127 pbox exec s --role tool -- no-such
		check_terminal exec s --role tool
		running 'sleep 1201'
		expect_no_call_left
		pbox stop s
		expect_eq true "$(document s resource.json '.roles.tool | .oom_kills > 0 and .cpu_throttled_usec > 0')"
	}

	test_calls_at_once_then_a_dead_supervisor() {
		local jobs=() i

		mkdir work prompts
		echo words >prompts/system
		create s --net off --share work:/work --harness prompts
		for i in 1 2 3 4; do
			pbox exec s --role tool -- sh -c 'readlink /proc/self/ns/pid; cat /etc/agent/system
				: >/work/$0; until [ $(ls /work | wc -l) = 4 ]; do sleep 0.1; done' $i >ns$i &
			jobs+=($!)
		done
		for i in "${jobs[@]}"; do
			wait "$i"
		done
		expect_eq '4 4' "$(sort -u ns? | grep -c pid) $(cat ns? | grep -c words)"
		expect_no_call_left
		start pbox exec s --role tool -- sleep 1205
		wait_for running 'sleep 1205'
		kill -KILL "$supervisor"
		wait_for not running 'sleep 1205'
		pbox gc >/dev/null
		expect_nothing_left
	}

	test_a_container_that_fails_or_hangs() {
		cat >runtime <<-EOF
			#!/bin/sh
			case "\$*" in
			*" create "*.2) : >$T/asked; . $T/mode ;;
			esac
			exec crun "\$@"
		EOF
		chmod +x runtime
		echo 'exit 1' >mode
		create s --net off --runtime ./runtime
		expect_error 125 "cannot start the tool: .* create' failed" pbox exec s --role tool -- true
		: >mode
		tool 0 true
		inside 0 --role harness "$REPORT; $REPORT"

		rm asked
		echo 'exec sleep 1206' >mode
		start pbox exec s --role tool -- true
		wait_for test -e asked
		pbox stop s
		expect_end 125
		expect_eq '[3,1]' "$(document s resource.json '.roles.tool | [.calls, .sub_sandboxes]')"
		expect_eq 'false: of 2 calls that the Harness reported, 1 had a sub-sandbox' "$(document s \
			guarantees.json '.guarantees.tool_sub_sandbox | "\(.held): \(.reason)"')"
		expect_sealed s
		not running 'sleep 1206'
		expect_nothing_left
	}

	test_only_a_granted_tool_has_names_and_the_proxy() {
		start_site
		create s --net record --pause-on-hold
		tool 6 'curl -sS http://www.example.test/'
		start pbox exec s --role tool --tool-net -- curl -sS http://api.example.test/
		wait_for logged s '"type":"pause"'
		pbctl rule add s allow '*.example.test' >/dev/null
		expect_end 0
		expect_eq hello "$(<out)"
		expect_eq tool "$(events s 'select(.type == "request").role')"
		not logged s '"name":"www.example.test'
	}

	test_run_and_gvisor() {
		expect_status 3 pbox run --name s --net off --role tool -- sh -c 'exit 3'
		expect_eq 'true false' "$(document s guarantees.json \
			'.guarantees | "\(.tool_sub_sandbox.held) \(.sut_inside.held)"')"
		make_root root
		import_root box root
		expect_error 125 'gVisor has the SUT alone' \
			pbox run --image box --net off --runtime runsc --role tool -- true
		expect_nothing_left
	}
fi

run_tests "$@"
