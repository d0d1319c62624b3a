#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox-runtime, on a bundle and under Podman.  PBOX_SLOW=1 adds the cases named slow_*.
# shellcheck disable=SC2016  # The commands' own shells, and jq, expand what is quoted.
# shellcheck source=lib/engine.sh
. "$(dirname "$0")/lib/engine.sh"

IDLE='trap "exit 5" TERM; echo up; sleep 1000 & wait'
CONTAINED='clock files guard no_lost_events sends sut_inside'
DATE='.annotations."pbox.clock-start" = "2100-06-01T00:00:00Z"'

# create ID [OPTION...]: sets PID.  Its output goes to $T/out.
create() {
	oci "${@:2}" create --bundle bundle --pid-file pid "$1" >out 2>err || fail "$(<err)"
	PID=$(<pid)
}

up() {
	create "$@"
	oci "${@:2}" start "$1"
	wait_for said up
}

has_state() {
	[[ $(pbox status --json "$1") = *\"state\":\"$2\"* ]]
}

# refused REGEX FILTER [OPTION...]
refused() {
	configure c 'touch /ran' "$2"
	expect_error 1 "$1" oci create --bundle bundle "${@:3}" c
}

test_a_run_is_recorded() {
	host_file "evidence: $T/kept" 'pids: 50' 'label: {site: lab}'
	make_bundle
	echo old >lower/gone
	head -c 300000 /dev/urandom >input
	configure c 'cat; echo err >&2; rm /gone; echo x >/tmp/new; cat /sys/fs/cgroup/pids.max >&2; exit 7' \
		'.annotations = {"pbox.label.task": "t1", "pbox.pids": "40"} |
		.linux.namespaces += [{type: "cgroup"}] | .mounts += [mount("/sys/fs/cgroup"; "cgroup")] |
		.process.rlimits = [{type: "RLIMIT_FSIZE", soft: 1111, hard: 1111}]'
	sed -i s/1111/18446744073709551615/ bundle/config.json
	cp bundle/config.json given

	expect_status 7 oci run --bundle bundle c <input
	cmp input stdout
	expect_eq $'err\n40' "$(<stderr)"
	cmp given bundle/config.json
	expect_no_container
	mv kept state/evidence
	expect_sealed c
	expect_eq "$CONTAINED" "$(held c)"
	expect_eq $'exited 7\nD /gone\nA /tmp/new\ntrue\nfinished' "$(events c '
		(select(.type == "exit") | "\(.outcome) \(.status)"),
		(select(.type == "change") | "\(.change) \(.path)"), .complete // empty, .reason // empty')"
	cmp given state/evidence/c-*/blobs/"$(events c '.given_blob // empty')"
	pbox replay state/evidence/c-* --raw stdout:1 2>/dev/null | cmp input
	expect_eq '[["site=lab","task=t1","container=c"],40,false,false]' \
		"$(document c config.json '.settings | [.label, .pids, has("memory"), has("image")]')"
	expect_eq '["Tier1",false,true]' \
		"$(document c session.json '[.tier, .replayable, .telemetry.resource]')"
	echo t1 >plan
	expect_status 0 pbox bundle -o handover --plan plan state/evidence/c-*
	expect_status 0 pbox report state/evidence/c-* -o page.html
	expect_error 2 'image with the files' pbox replay state/evidence/c-* --execute --tier 1
}

life() {
	host_file "runtime: $1"
	make_bundle
	configure c "$IDLE" "$DATE"
	create c
	expect_match "\"init_pid\":$PID," "$(pbox status --json c),"
	expect_match '"execs":0' "$(pbctl status c --json)"
	# The other verbs need no host's file.
	rm runtime.yaml
	oci start c
	wait_for said up

	expect_status 4 oci exec --user 1000 c /bin/sh -c 'id -u; date -u +%F; grep CapBnd /proc/self/status
		echo x >/tmp/made; exit 4'
	expect_eq $'1000\n2100-06-01\nCapBnd:\t0000000000000023' "$(<stdout)"
	if oci exec c missing 2>stderr; then fail 'it ran'; fi
	expect_match 'not found' "$(<stderr)"
	jq '.process | .capabilities.bounding += ["CAP_SYS_ADMIN"]' bundle/config.json >process
	expect_error 1 "CAP_SYS_ADMIN would leave" oci exec --process process c
	expect_error 1 'is running' oci delete c

	oci kill c
	oci delete --force c
	expect_sealed c
	expect_eq '2:4 3:127' "$(events c 'select(.type == "exit" and .command > 1) |
		"\(.command):\(.status)"' | xargs)"
	logged c '"op":"create","path":"/tmp/made"'
	expect_eq '[false,false,true]' \
		"$(document c session.json '[.probing_detected, .tampering_detected, .telemetry.resource]')"
	[ "$1" = crun ] ||
		expect_eq "$("$1" --version | head -n 1)" "$(document c config.json .tools.runtime_version)"
	expect_no_container
}

test_life_over_crun() { life crun; }
test_life_over_runc() { life runc; }

find_hold() {
	[[ $(pbctl list --json "$1") =~ \"id\":([0-9]+) ]] && hold=${BASH_REMATCH[1]}
}

has() {
	[ "$(<"$1")" = "$2" ]
}

test_sends_are_held_and_tampering_disqualifies() {
	local send='echo $1 | nc 192.0.2.2 $2'

	host_file 'delegate: 192.0.2.0/24:81' 'deny: 192.0.2.2:82'
	make_bundle
	ip netns add far
	defer ip netns del far
	ip netns add near
	defer ip netns del near
	ip -n far -batch - <<<$'link add eth1 type veth peer name eth0 netns near
		addr add 192.0.2.2/24 dev eth1\nlink set eth1 up'
	ip -n near -batch - <<<$'addr add 192.0.2.3/24 dev eth0\nlink set eth0 up'
	: >got
	for port in 80 81 82; do
		ip netns exec far socat -d -d -u TCP-LISTEN:$port,fork OPEN:got,append 2>log.$port &
		defer kill $!
		wait_for grep -q listening log.$port
	done
	ip netns exec near busybox sh -c "$send" - free 82
	wait_for has got free

	configure c "send() { $send; }; send denied 82; send allowed 81; send held 80; rmmod x" \
		'without("network") | .linux.namespaces += [{type: "network", path: "/run/netns/near"}] |
		.annotations."pbox.allow" = "192.0.2.2:81" |
		.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW",
			syscalls: [{names: ["delete_module"], action: "SCMP_ACT_ERRNO"}]}'
	start oci run --bundle bundle c
	wait_for find_hold c
	wait_for has got $'free\nallowed'
	pbctl approve --scope flow "$hold"
	expect_end 1
	wait_for has got $'free\nallowed\nheld'
	expect_status 3 pbox verify state/evidence/c-*
	expect_eq module "$(events c 'select(.type == "tampering").kind')"
}

test_refusals_leave_nothing() {
	make_bundle
	mkdir state alias
	mount --bind state alias
	defer umount "$T/alias"
	refused "host's network" 'without("network")'
	refused 'CAP_SYS_ADMIN would leave' '.process.capabilities = (["CAP_SYS_ADMIN"] | caps)'
	refused 'PID namespace would leave' 'without("pid")'
	refused "mount at /x would show pbox's own $T/state" 'bind($T + "/alias"; "/x"; "ro")'
	configure c true '.annotations."pbox.key" = "/etc/shadow"'
	expect_status 1 oci --log log --log-format json create --bundle bundle c
	expect_match "pbox.key: only the host's file" "$(jq -r 'select(.level == "error").msg' log)"
	expect_error 1 'does not exist' oci start c
	[ ! -e upper/ran ]
	expect_eq '' "$(compgen -G 'state/sessions/*'; compgen -G 'state/evidence/*')"
	expect_no_container
}

test_a_dead_supervisor_ends_the_container() {
	make_bundle
	configure c "$IDLE"
	up c
	expect_error 125 "engine's 'exec'" pbox exec c -- true
	expect_error 1 "engine's 'cp'" pbox cp c:/etc/passwd .
	expect_error 1 'in an engine' pbox diff c
	kill -KILL "$(pbox status --json c | jq .pid)"
	wait_for gone "$PID"
	expect_error 1 'not running' oci exec c /bin/sh -c true
	expect_status 0 oci delete c
	expect_match unsealed "$(<stderr)"
	expect_status 1 pbox verify state/evidence/c-*
	pbox gc >/dev/null
	expect_no_container
}

test_podman() {
	use_podman
	echo in >input
	expect_status 3 podman run --rm -i --network none --annotation pbox.name=once tiny \
		/bin/sh -c 'cat; seq 30000; exit 3' <input
	expect_eq 'in 30001' "$(head -n 1 stdout) $(wc -l <stdout)"
	expect_sealed once

	host_file 'runtime: runc'
	podman run -d --name c --network none --annotation pbox.name=s tiny /bin/sh -c "$IDLE" >id
	expect_status 4 podman exec -t c /bin/sh -c 'tty; exit 4'
	expect_eq $'/dev/pts/0\r' "$(<stdout)"
	podman cp input c:/copied
	podman stop c >/dev/null
	expect_eq up "$(podman logs c)"
	expect_status 0 pbox verify "$(pbox stop s)"
	expect_eq "5 stopped $(<id)" \
		"$(pbox status --json s | jq -r '"\(.status) \(.reason) \(.labels.container)"')"
	logged s '"path":"/copied"'
	logged s '"data":"/dev/pts/0'
}

podman_at_length() {
	host_file "runtime: $1"
	use_podman
	expect_status 126 podman run --rm --network none --privileged tiny /bin/sh -c true
	expect_match uncontained "$(<stderr)"
	expect_status 127 podman run --rm --network none tiny missing
	podman run -d --name c --network none --read-only --annotation pbox.name=s tiny \
		/bin/sh -c "$IDLE" >/dev/null
	expect_status 127 podman exec c missing
	expect_eq piped "$(echo piped | podman exec -i -u ann c /bin/sh -c cat)"
	podman exec -d c /bin/sh -c 'echo detached; sleep 1000' >/dev/null
	wait_for logged s '"data":"detached'
	podman pause c >/dev/null
	podman unpause c >/dev/null
	podman restart c >/dev/null
	has_state s stopped
	has_state s-2 running
	pbox stop s-2 >/dev/null
	expect_eq 137 "$(podman wait c)"
	podman rm c >/dev/null
	expect_eq 'start pause resume' "$(jq -r '.verb // empty' "$(pbox stop s)/events.jsonl" | xargs)"
	expect_status 0 pbox verify "$(pbox stop s)"
	expect_status 0 pbox verify "$(pbox stop s-2)"

	podman run -d --name u --network none --uidmap 0:200000:65536 --annotation pbox.name=u tiny \
		/bin/sh -c "$IDLE" >/dev/null
	podman exec -u ann u /bin/sh -c 'echo mine >/tmp/f'
	podman rm -f u >/dev/null
	expect_sealed u
	expect_eq "$CONTAINED user_namespace" "$(held u)"
	expect_eq '["A /tmp/f",1000,"mine\n"]' "$(events u 'select(.type == "change" and
		.path != "/etc/mtab") | ["\(.change) \(.path)", .uid, .data]')"
	expect_eq Tier2 "$(document u session.json .tier)"
}

slow_podman_over_crun() { podman_at_length crun; }
slow_podman_over_runc() { podman_at_length runc; }

slow_a_terminal_follows_its_size() {
	use_podman
	python3 - "${PODMAN[@]}" run --rm -it --network none --annotation pbox.name=t tiny /bin/sh -c '
		until [ "$(stty size)" = "33 99" ]; do sleep 0.1; done; echo sized
		trap "exit 6" INT; read -r line; echo "got $line"; sleep 1000 & wait' <<-'EOF'
		import os, pty, signal, sys, termios
		signal.alarm(60)
		pid, master = pty.fork()
		if not pid:
		    os.execvp(sys.argv[1], sys.argv[1:])
		termios.tcsetwinsize(master, (33, 99))
		seen = b""
		for wanted, keys in (b"sized\r\n", b"abc\r"), (b"abc\r\ngot abc\r\n", b"\x03"):
		    while wanted not in seen:
		        seen += os.read(master, 999)
		    os.write(master, keys)
		assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 6
	EOF
	expect_eq '"abc\r\u0003"' "$(jq -sc 'map(select(.type == "input").data) | add' \
		state/evidence/t-*/events.jsonl)"
}

slow_outcomes() {
	make_bundle
	configure time 'sleep 1000' '.annotations."pbox.timeout" = "1"'
	expect_status 137 oci run --bundle bundle time
	configure memory 'exec dd if=/dev/zero of=/dev/null bs=64M' '.annotations."pbox.memory" = "16M"'
	expect_status 137 oci run --bundle bundle memory
	configure unstarted 'touch /ran'
	create unstarted
	oci delete --force unstarted
	[ ! -e upper/ran ]
	configure orphan "$IDLE"
	up orphan
	kill -KILL "$(awk '/^PPid/ { print $2 }' "/proc/$PID/status")"
	wait_for has_state orphan stopped
	gone "$PID"
	oci delete orphan
	expect_eq 'oom:finished unavailable:died timed_out:timed_out unavailable:stopped' \
		"$(pbox ls --json | jq -sr 'sort_by(.name) | map("\(.outcome):\(.reason)") | join(" ")')"
	expect_no_container
}

slow_an_update_keeps_below_the_ceiling() {
	local runtime

	make_bundle
	for runtime in crun runc; do
		host_file "runtime: $runtime" 'memory: 64M'
		configure $runtime "$IDLE"
		up $runtime
		oci update --resources - $runtime <<<'{"memory": {"limit": 33554432}}'
		reload_systemd
		expect_eq '33554432 0' "$(limits "$PID" memory.max memory.swap.max)"
		oci update --resources - $runtime <<<'{"memory": {"limit": -1}}'
		reload_systemd
		expect_eq '67108864 0' "$(limits "$PID" memory.max memory.swap.max)"
		expect_error 1 ceiling oci update --memory 1G $runtime
		expect_match "$PID" "$(oci ps --format json $runtime)"
		expect_match '"running"' "$(oci state $runtime)"
		expect_eq $runtime "$(oci list -q)"
		# A second container of that id harms neither the first nor its session.
		if oci create --bundle bundle $runtime >/dev/null 2>&1; then fail 'it was made twice'; fi
		oci exec $runtime /bin/sh -c true
		oci delete --force $runtime
	done
}

slow_more_refusals() {
	mkdir kept
	pbox key new key.pem >/dev/null
	host_file "evidence: $T/kept" "key: $T/key.pem"
	make_bundle
	refused 'IPC namespace would leave' 'without("ipc")'
	refused "host's network namespace" '.linux.namespaces[2].path = "/proc/1/ns/net"'
	refused 'device /dev/fuse' '.linux.devices = [{path: "/dev/fuse", type: "c", major: 10, minor: 229}]'
	refused 'not an overlay' '.root.path = $T + "/lower"'
	refused 'no-pivot' . --no-pivot
	refused 'preserve-fds' . --preserve-fds 1
	refused 'console-socket' '.process.terminal = true'
	refused 'cannot send the terminal' '.process.terminal = true' --console-socket nowhere
	for path in "$T/kept" "$T/key.pem" "$T/runtime.yaml" "$T/state/sessions" /run; do
		refused 'mount at /dev/x would show' "bind(\"$path\"; \"/dev/x\"; \"ro\")"
	done
	refused 'would show .*/etc/pbox' 'bind("/etc"; "/x"; "rw")'
	mkdir view
	mount -t overlay -o "lowerdir=$T/state:$T/lower" none view
	defer umount "$T/view"
	refused 'mount at /x would show' 'bind($T + "/view"; "/x"; "ro")'
	expect_eq '' "$(compgen -G 'state/sessions/*'; compgen -G 'kept/*')"
	[ ! -e upper/ran ]
	expect_no_container
}

# runc 1.4 would start "/proc/self/fd/N init" in the cgroup, where the module looks that up inside.
slow_runc_runs_no_program_of_the_containers_as_itself() {
	host_file 'runtime: runc' 'uncontained: true'
	make_bundle
	configure c "set -e; mkfifo /idle; $FORGE_PROC; echo up; read -r _ </idle" \
		'.process.capabilities[] += ["CAP_SYS_ADMIN"] | .linux.seccomp.defaultAction = "SCMP_ACT_ALLOW"'
	up c
	oci exec c /bin/sh -c true || :
	[ ! -e upper/tmp/ran ]
	has_state c running
	expect_eq '' "$(events c 'select(.type == "tampering")')"
}

slow_no_module() {
	make_bundle
	wait_for rmmod pbox
	defer insmod "$PBOX_KO"
	refused 'module' .
	expect_eq '' "$(compgen -G 'oci/*'; compgen -G 'state/sessions/*')"
}

slow_uncontained() {
	host_file 'uncontained: true'
	make_bundle
	configure c true 'without("pid")'
	oci run --bundle bundle c
	configure later "$IDLE"
	up later
	jq '.process | .args[2] = "true" | .capabilities.bounding += ["CAP_SYS_ADMIN"]' \
		bundle/config.json >process
	oci exec --process process later
	oci delete --force later
	expect_eq 'no_lost_events sut_inside' "$(held c)"
	expect_match "host's CAP_SYS_ADMIN" "$(document later guarantees.json .guarantees.files.reason)"
}

slow_a_mount_point_hides_no_change() {
	make_bundle
	configure c 'mv /data /moved; echo text >/data' '.mounts += [mount("/data/x"; "tmpfs")]'
	oci run --bundle bundle c
	expect_eq file "$(events c 'select(.change and .path == "/data").kind')"
}

slow_containers_of_one_name_start_at_once() {
	local id jobs=()

	host_file 'name: same'
	make_bundle
	pbox key show >/dev/null
	for id in a b c; do
		configure $id true '.root.path = $T + "/bundle/rootfs"'
		mkdir $id
		mv bundle/config.json $id
	done
	for id in a b c; do
		oci run --bundle $id $id &
		jobs+=($!)
	done
	for id in "${jobs[@]}"; do wait "$id"; done
	expect_eq 'same same-2 same-3' "$(pbox ls --json | jq -r .name | sort | xargs)"
}

slow_a_signal_to_reload_is_no_stop() {
	make_bundle
	configure c 'trap "echo heard" HUP; echo up; sleep 1000 & wait; sleep 11'
	up c
	oci kill c HUP
	wait_for has_state c stopped
	expect_eq $'1\nfinished' "$(events c '.signal // .reason // empty')"
}

slow_contents_that_stay_below() {
	make_bundle
	echo kept >lower/f
	umount bundle/rootfs
	mount -t overlay -o "lowerdir=$T/lower,upperdir=$T/upper,workdir=$T/work,metacopy=on" none \
		bundle/rootfs
	configure c 'chmod 600 /f'
	oci run --bundle bundle c
	getfattr -n trusted.overlay.metacopy upper/f >/dev/null
	expect_eq "$(sha256sum <lower/f)" "$(events c '.sha256 // empty')  -"
}

slow_notes_and_forwards() {
	local port

	make_bundle
	configure c 'echo up; nc -l -p 8080 -e echo answer; sleep 1000'
	up c
	wait_for grep -qs ':1F90 ' "/proc/$PID/net/tcp" "/proc/$PID/net/tcp6"
	pbox forward c 0:8080 >port &
	defer kill $!
	wait_for test -s port
	port=$(<port)
	expect_eq answer "$(cat <"/dev/tcp/127.0.0.1/${port##*:}")"
	pbox note c <<<'{"type": "task_begin", "task": "t1"}'
	expect_status 0 pbox rm --force c
	gone "$PID"
	oci delete c
	logged c task_begin
	expect_no_container
}

if [ "${PBOX_SLOW:-}" ]; then
	for name in $(compgen -A function slow_); do
		eval "test_${name#slow_}() { $name; }"
	done
fi

run_tests "$@"
