#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Tier 0, and the streams and signals that every tier shares.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

run0() {
	pbox run --tier 0 "$@"
}

test_needs_no_root_and_claims_little() {
	cp "$(command -v pbox)" .
	install -d -o 65534 home
	unset PBOX_STATE XDG_STATE_HOME
	HOME=$T/home SECRET=1 expect_status 3 setpriv --reuid 65534 --regid 65534 --clear-groups \
		./pbox run --tier 0 --name s --env A=b -- \
		sh -c 'read -r line; echo "$line $A ${SECRET-none} $PWD"; echo oops >&2; exit 3' <<<in
	expect_eq "in b none $T" "$(<stdout)"
	expect_eq oops "$(<stderr)"

	PBOX_STATE=home/.local/state/pbox
	expect_sealed s
	expect_eq '["Tier0",true,true,false,false]' "$(document s session.json \
		'[.tier, .telemetry.logical, .telemetry.resource, .telemetry.physical, .replayable]')"
	expect_match 'held +no_lost_events'$'\n' "$(<stdout)"
	expect_eq '[true,true]' "$(document s resource.json \
		'[.cpu_usec > 0, (.network_sent_bytes | has("unavailable"))]')"
	expect_eq $'stderr oops\nstdin in\nstdout in b none '"$T" \
		"$(events s 'select(.data) | .stream + " " + .data[:-1]' | sort)"
}

test_exit_statuses() {
	expect_status 143 run0 --name signal -- sh -c 'kill $$'
	expect_status 125 run0 --name own -- sh -c 'exit 125'
	expect_error 127 "cannot run 'nope'" run0 --name absent -- nope
	expect_error 126 'Permission denied' run0 --name denied -- /etc/passwd
	expect_eq $'signal signalled 143\nown exited 125\nabsent exited 127\ndenied exited 126' \
		"$(pbox ls --json | jq -r '"\(.name) \(.outcome) \(.status)"')"

	expect_error 125 "session 'own' exists" run0 --name own -- true
	expect_error 1 'Tier 0' pbox diff own
	echo '{' >state/sessions/denied/state.json
	expect_match 'denied +damaged' "$(pbox ls)"
	pbox rm own signal absent denied
	expect_eq '' "$(pbox ls)"
	expect_sealed own
}

test_timeout_kills_the_tree() {
	start pbox run --tier 0 --name s --timeout 3 -- sh -c 'setsid sleep 1000 & echo $!; sleep 1000'
	wait_for gone "$job"
	expect_end 124
	expect_match '^[0-9]+$' "$(<out)"
	gone "$(<out)"
	expect_eq timed_out "$(events s 'select(.type == "exit").outcome')"
}

test_returns_though_a_child_keeps_stdout() {
	expect_status 0 run0 -- sh -c 'sleep 1000 & echo $!'
	gone "$(<stdout)"
}

test_large_binary_streams() {
	local stream

	head -c 400K /dev/urandom >data
	run0 --name s -- cat <data >copy
	cmp data copy
	for stream in stdin stdout; do
		events s "select(.stream == \"$stream\") |
			if .blob then \"cat \(.blob)\"
			else \"echo \(.data_base64 // (.data | @base64))\" end" |
			while read -r how what; do
				if [ "$how" = cat ]; then
					cat state/evidence/s-*/blobs/"$what"
				else
					base64 -d <<<"$what"
				fi
			done | cmp - data
	done
}

test_output_costs_no_memory() {
	local before

	count_memory_exactly
	mkfifo hold
	exec 3<>hold
	start pbox run --tier 0 -- sh -c '
		for size in 512K 8M; do head -c $size /dev/zero; echo $size >&2; read -r _; done' <hold
	wait_for grep -q 512K err
	before=$(peak_kb "$job")
	echo >&3
	wait_for grep -q 8M err
	expect_no_growth "$job" "$before"
	echo >&3
	expect_end 0
	expect_eq $((8704 << 10)) "$(stat -c %s out)"
}

test_closed_and_failing_stdout() {
	run0 --name closed -- yes | head -n 1 >first
	expect_eq 141 "${PIPESTATUS[0]}"
	expect_eq y "$(<first)"
	expect_sealed closed
	expect_error 125 'standard output: No space' sh -c 'pbox run --tier 0 -- echo x >/dev/full'
}

test_signals_end_in_sealed_evidence() {
	local signal

	for signal in INT TERM HUP; do
		start pbox run --tier 0 --name $signal -- sh -c 'echo up; exec sleep 1000'
		wait_for logged $signal '"up\n"'
		kill -$signal "$job"
		expect_end $((128 + $(kill -l $signal)))
		expect_sealed $signal
	done
}

test_second_signal_kills() {
	start pbox run --tier 0 --name s -- \
		sh -c 'trap "echo no" TERM; echo up; while :; do sleep 1000 & wait; done'
	wait_for said up
	kill "$job"
	wait_for said no
	kill "$job" || true
	expect_end 137
	expect_eq '[9,137]' "$(events s 'select(.type == "exit") | [.signal, .status]')"
}

test_killed_supervisor() {
	start pbox run --tier 0 --name s -- sh -c 'echo $$ up; exec sleep 1000'
	wait_for said up
	kill -KILL "$job"
	expect_end 137
	wait_for gone "$(cut -d ' ' -f 1 out)"
	expect_match 's +dead +0 +- +unsealed' "$(pbox ls)"
}

test_full_disk_signs_nothing() {
	mkdir small
	mount -t tmpfs -o size=1m none small
	defer umount small
	PBOX_STATE=small
	expect_error 125 'No space' sh -c \
		'pbox run --tier 0 --name s --evidence small/e -- cat /dev/zero >/dev/null'
	expect_status 1 pbox verify small/e
	expect_match 'error +.*No space' "$(pbox status s)"
}

test_what_is_remembered_as_hidden() {
	local link

	pbox key new key.pem >/dev/null
	expect_eq "$T/key.pem" "$(readlink state/hidden/*)"
	link=$(stat -c '%i %z' state/hidden/*)
	mkdir unused
	expect_error 125 'cannot start in' run0 --key key.pem --evidence unused --cwd none -- true
	expect_eq "$link" "$(stat -c '%i %z' state/hidden/*)"

	mv key.pem moved.pem
	run0 --key moved.pem --evidence used -- true
	expect_eq "$T/moved.pem"$'\n'"$T/used" "$(readlink state/hidden/* | sort)"
}

test_new_key_without_a_state_folder() {
	cp "$(command -v pbox)" .
	install -d -o 65534 home
	expect_status 0 setpriv --reuid 65534 --regid 65534 --clear-groups ./pbox key new home/key.pem
	expect_eq '' "$(<stderr)"
	PBOX_STATE=pbox/state expect_status 0 pbox key new key.pem
	expect_match 'not yet hidden' "$(<stderr)"
}

test_evidence_is_kept_out_of_sessions() {
	local path

	ln -s state/sessions link
	for path in state/sessions/s/ev link/s/ev state/sessions/other; do
		expect_error 125 "'pbox rm' deletes" run0 --name s --evidence $path -- true
		expect_eq '' "$(ls -A state/sessions)"
	done
}

# Descriptor 3 is a pipe that is full, and that nobody reads.
make_full_pipe() {
	mkfifo full
	exec 3<>full
	expect_status 1 dd if=/dev/zero of=full bs=4096 oflag=nonblock
}

test_timeout_bounds_unread_output() {
	make_full_pipe
	start sh -c 'exec pbox run --tier 0 --name s --timeout 3 -- echo unread >&3'
	wait_for gone "$job"
	expect_end 124
	expect_sealed s
}

ended_by_a_signal() {
	gone "$job" || { kill "$job" && false; }
}

test_last_error_can_be_interrupted() {
	make_full_pipe
	start sh -c 'exec pbox run --tier 0 --name s -- nope 2>&3'
	defer kill_job
	wait_for logged s '"stop"'
	wait_for ended_by_a_signal
	expect_end 143
}

kill_job() {
	[ -z "$(jobs -pr)" ] || kill -KILL "$job"
}

test_ctrl_z_is_ignored() {
	# In a process group that is not orphaned, or the kernel would drop the signal.
	set -m
	start pbox run --tier 0 -- sh -c 'echo up; exec sleep 1000'
	set +m
	defer kill -CONT "$job"
	wait_for said up
	kill -TSTP "$job"
	kill "$job"
	wait_for gone "$job"
	expect_end 143
}

test_lost_output_is_a_failure() {
	touch file
	expect_error 125 'output: Bad file' sh -c 'pbox run --tier 0 -- echo x 1<file'
	expect_error 125 'output: Bad file' sh -c ': | pbox run --tier 0 -- echo x 1<&0'
	expect_status 125 sh -c 'pbox run --tier 0 -- sh -c "echo x >&2" 2<file'
	expect_status 0 sh -c 'pbox run --tier 0 -- true 1<file 2<file'
}

test_killed_keeper_leaves_nothing() {
	local pid

	defer sh -c 'kill "$(cat bystander)"'
	expect_status 125 bash -c 'sleep 1000 & echo $! >bystander; exec "$@"' - \
		pbox run --tier 0 -- sh -c '
		setsid sleep 1000 & echo $! $$ >pids; kill -9 $PPID; exec sleep 1000'
	! gone "$(<bystander)" || fail "a process that was not the command's is killed"
	for pid in $(<pids); do
		gone "$pid"
	done
}

run_tests "$@"
