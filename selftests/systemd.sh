#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What systemd does to cgroups, and to the processes of a unit: scripts/test systemd.
# shellcheck disable=SC2016  # The containers' own shells expand what is quoted.
# shellcheck disable=SC2154  # find_hold sets $hold.
# shellcheck source=lib/pod.sh
. "$(dirname "$0")/lib/pod.sh"

[ "$DRIVER" = systemd ] || skip_all 'systemd is not running'

IDLE='trap "exit 5" TERM; echo up; sleep 1000 & wait'
LIMITS=(memory.max memory.swap.max pids.max cpu.max)

# service NAME [OPTION...] COMMAND...: with this test's folder and programs.
service() {
	defer systemctl stop "$1"
	systemd-run -q --collect --same-dir -E PATH -E PBOX_STATE -p "StandardError=append:$T/err" \
		--unit "$@"
}

is_up() {
	logged "$1" '"data":"up\n"'
}

# expect_ending NAME 'OUTCOME REASON': it is sealed, with its figures.
expect_ending() {
	wait_for is_sealed "$1"
	expect_status 0 pbox verify "$(pbox stop "$1")"
	expect_eq "$1 $2" "$1 $(pbox status --json "$1" | jq -r '"\(.outcome) \(.reason)"')"
	expect_eq "$1 true" "$1 $(document "$1" session.json .telemetry.resource)"
}

podman_over() {
	local id pid

	make_pod_network
	serve_outside 80 received
	host_file "runtime: $1" 'memory: 1G'
	use_podman
	id=$(podman run -d --name c --network ns:/run/netns/pod --annotation=pbox.{name=s,memory=64M} \
		--annotation=pbox.{pids=40,cpus=0.5} tiny /bin/sh -c "$IDLE")
	pid=$(pbox status --json s | jq .init_pid)
	expect_match "/machine.slice/libpod-$id.scope" "$(<"/proc/$pid/cgroup")"
	expect_match '^containers-default' "$(<"/proc/$pid/attr/apparmor/current")"
	podman pause c >/dev/null
	reload_systemd
	podman unpause c >/dev/null
	expect_eq '67108864 0 40 50000 100000' "$(limits "$pid" "${LIMITS[@]}")"

	start podman exec c /bin/sh -c 'echo approved | nc 192.0.2.2 80'
	wait_for find_hold s
	pbctl approve --scope flow "$hold"
	expect_end 0
	wait_for has received approved

	# As at a shutdown.
	systemctl stop "libpod-$id.scope"
	expect_eq 5 "$(podman wait c)"
	expect_ending s 'exited finished'
	podman rm c >/dev/null
	wait_for podman_is_idle
	expect_no_container
}

test_podman_over_crun() { podman_over crun; }
test_podman_over_runc() { podman_over runc; }

# In a service, Podman leaves conmon in the service's cgroup.
test_podmans_service_is_stopped_or_killed() {
	local signal

	use_podman
	for signal in TERM KILL; do
		service engine-$signal -p Type=oneshot --remain-after-exit -p KillSignal=$signal \
			"${PODMAN[@]}" run -d --network none --annotation pbox.name=$signal tiny /bin/sh -c "$IDLE"
		wait_for is_up $signal
		systemctl stop engine-$signal
	done
	expect_ending TERM 'exited finished'
	expect_ending KILL 'unavailable died'
	podman rm -af -t 0 >/dev/null
	wait_for podman_is_idle
	# Podman 4.3 deletes no container from any runtime once its conmon has been killed.
	pbox-runtime --systemd-cgroup delete "$(pbox status --json KILL | jq -r .labels.container)"
	expect_no_container
}

# systemd removes a cgroup as soon as it is empty.
test_figures_outlast_the_end_of_all_processes() {
	local runtime

	make_bundle
	for runtime in crun runc; do
		host_file "runtime: $runtime"
		configure all-$runtime "$IDLE"
		start oci run --bundle bundle all-$runtime
		wait_for is_up all-$runtime
		oci kill --all all-$runtime KILL
		expect_end 137
		expect_ending all-$runtime 'signalled stopped'

		# The kubelet asks for this.
		configure oom-$runtime 'exec dd if=/dev/zero of=/dev/null bs=64M' \
			'.annotations."pbox.memory" = "32M" | .linux.resources.unified."memory.oom.group" = "1"'
		expect_status 137 oci run --bundle bundle oom-$runtime
		expect_ending oom-$runtime 'oom finished'
	done
	expect_no_container
}

# session_limits NAME FILE...
session_limits() {
	(cd /sys/fs/cgroup/pbox-"$1"-* && cat "${@:2}" | xargs)
}

test_a_sessions_limits_outlast_a_reload() {
	local runtime control=/sys/fs/cgroup/cgroup.subtree_control

	make_root root
	import_root box root
	for runtime in crun runsc; do
		rmdir /sys/fs/cgroup/pbox.controllers 2>/dev/null || :
		echo '+cpu +cpuset +io' >$control
		reload_systemd
		expect_status 1 grep -E 'cpu|io' $control

		taskset -c 1 pbox create --name $runtime --image box --runtime $runtime --net off \
			--memory 512M --pids 200 --cpus 0.9 >/dev/null
		defer pbox rm --force $runtime
		reload_systemd
		expect_eq '536870912 0 200 90000 100000 1' \
			"$(session_limits $runtime "${LIMITS[@]}" cpuset.cpus)"
		session_limits $runtime io.stat
		expect_eq 1 "$(pbox exec $runtime -- sh -c nproc)"
		pbox stop $runtime >/dev/null
		expect_ending $runtime 'null stopped'
	done
	expect_nothing_left
}

# systemd signals the Supervisor's helpers too.
test_a_service_that_is_stopped_seals() {
	local net

	make_root root
	import_root box root
	for net in hold record; do
		service run-$net pbox run --name run-$net --image box --net $net -- sh -c "$IDLE"
		service create-$net -p Type=oneshot --remain-after-exit \
			pbox create --name create-$net --image box --net $net
		wait_for is_up run-$net
		reload_systemd
		expect_eq here "$(pbox exec create-$net -- sh -c 'echo here')"
		systemctl stop run-$net create-$net
		expect_ending run-$net 'exited interrupted'
		expect_ending create-$net 'null interrupted'
	done
	expect_nothing_left
}

test_a_microvm_keeps_its_cores() {
	export PATIENCE=300

	make_root root
	import_root box root
	service vm pbox run --name vm --tier 3 --memory 256M --image box --net off -- sh -c "$IDLE"
	wait_for is_up vm
	reload_systemd
	expect_eq root "$(session_limits vm cpuset.cpus.partition)"
	session_limits vm io.stat
	systemctl stop vm
	expect_ending vm 'exited interrupted'
	expect_match '^true ' "$(guarantee vm exclusive_cores)"
	expect_nothing_left
}

has_no_session_cgroup() {
	! compgen -G '/sys/fs/cgroup/pbox-*' >/dev/null
}

# The calendar is as it is shipped, so it is the clock that moves.
test_the_timer_clears_what_a_killed_supervisor_left() {
	local unit bin

	bin=$(dirname "$(command -v pbox)")
	for unit in pbox-gc.{service,timer}; do
		sed "s|@BINDIR@|$bin|" "${PBOX_KO%/*/*/*}/packaging/$unit" >"/run/systemd/system/$unit"
		defer rm "/run/systemd/system/$unit"
	done
	# systemd draws the delay afresh when the clock is set.
	install -D -m 644 /dev/stdin /run/systemd/system/pbox-gc.timer.d/test.conf <<<$'[Timer]\nRandomizedDelaySec=0'
	defer rm -r /run/systemd/system/pbox-gc.timer.d
	systemctl daemon-reload
	PBOX_STATE=/var/lib/pbox
	service job pbox run --name killed --net off -- sh -c "$IDLE"
	defer pbox rm killed
	wait_for is_up killed
	systemctl kill -s KILL job
	systemctl start pbox-gc.timer
	defer systemctl stop pbox-gc.timer
	ls -d /sys/fs/cgroup/pbox-killed-* $PBOX_STATE/runtime/killed-*

	date -s '62 minutes'
	defer date -s '62 minutes ago'
	wait_for has_no_session_cgroup
	wait_for eval '[ "$(systemctl is-active pbox-gc.service)" = inactive ]'
	journalctl --sync
	expect_match 'removed cgroup /sys/fs/cgroup/pbox-killed-' "$(journalctl -t pbox)"
	expect_nothing_left
}

run_tests "$@"
