#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "pbox gc" removes, and what it must not.  pbox_crash_test has the ways of dying.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"
# shellcheck source=lib/container.sh
. "$HERE/lib/container.sh"

DIGITS=0123456789abcdef

start_session() {
	mkfifo out
	start pbox run --net off --name "$1" -- sh -c 'echo >/made; echo up; exec sleep 1000'
	exec 3<out
	read -r <&3
}

kill_session() {
	kill -KILL "$job"
	expect_end 137
}

no_sandboxes() {
	[ -z "$(pbctl status --json)" ]
}

test_a_session_while_it_lives_and_after() {
	local id

	start_session s
	id=$(cd state/evidence && echo s-*)
	expect_eq '' "$(pbox gc)"
	expect_eq '' "$(PBOX_STATE=another pbox gc)"
	expect_match 'populated 1' "$(<"/sys/fs/cgroup/pbox-$id/cgroup.events")"
	[ -d "state/runtime/$id" ]
	[ ! -e another ]

	kill_session
	wait_for no_sandboxes
	cp -r state/evidence before
	expect_status 0 pbox gc --json
	diff - stdout <<-EOF
		{"kind":"cgroup","removed":true,"name":"/sys/fs/cgroup/pbox-$id"}
		{"kind":"runtime","removed":true,"name":"$T/state/runtime/$id"}
	EOF
	expect_nothing_left
	diff -r before state/evidence
	expect_eq 'A /made' "$(pbox diff s)"
	expect_eq '' "$(pbox gc)"
}

test_a_session_whose_state_folder_is_gone() {
	start_session s
	mv state moved
	expect_eq '' "$(pbox gc)"
	kill_session
	expect_match "^removed cgroup /sys/fs/cgroup/pbox-s-[$DIGITS]{16}" "$(pbox gc)"
	expect_nothing_left
}

test_what_only_looks_left_over() {
	local cgroup=/sys/fs/cgroup/pbox-other-$DIGITS

	mkdir -p "$cgroup" state/runtime/{.cache,notes,"newer-$DIGITS"} \
		state/sessions/{.notes,newer,".draft-$DIGITS"}
	defer rmdir "$cgroup"
	echo '{"format":99}' >state/sessions/newer/state.json
	# As a Supervisor does while it claims its name.
	expect_eq '' "$(flock -s state/sessions pbox gc)"
	expect_eq "removed draft $T/state/sessions/.draft-$DIGITS" "$(pbox gc)"
	ls -d "$cgroup" state/runtime/{.cache,notes,"newer-$DIGITS"} state/sessions/{.notes,newer}
}

test_a_failure_keeps_back_nothing_else() {
	mkdir -p "state/runtime/stuck-$DIGITS" "state/sessions/.draft-$DIGITS"
	mount -t tmpfs none "state/runtime/stuck-$DIGITS"
	defer umount "state/runtime/stuck-$DIGITS"
	expect_status 1 pbox gc
	expect_match "^pbox: cannot remove .*/stuck-$DIGITS: .*busy$" "$(<stderr)"
	expect_match '^removed draft ' "$(<stdout)"
}

test_an_attached_sandbox_stays_until_its_cgroup_goes() {
	start_container c
	expect_status 0 pbctl attach c --pid "$PID"
	stop_container c
	expect_eq '' "$(pbox gc)"
	rmdir "$CGROUPS/c"
	expect_eq 'removed sandbox c' "$(pbox gc)"
	no_sandboxes
}

run_tests "$@"
