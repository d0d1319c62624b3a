#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading and unloading.  $PBOX_KO is the module's file, if it is not installed.
# shellcheck source=lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"

KO=${PBOX_KO:-$(modinfo -n pbox)}

unload() {
	defer insmod "$KO"
	rmmod pbox
}

is_running() {
	pbctl status "$1" --json 2>/dev/null | grep -q '"execs":[1-9]'
}

test_unload_is_refused_while_a_sandbox_lives() {
	local pid

	export PBOX_STATE=$T/state
	mkfifo input
	pbox run --name live --net off -- cat <>input &
	pid=$!
	defer kill "$pid"
	wait_for is_running live

	expect_status 1 rmmod pbox
	expect_match 'in use' "$(cat stderr)"
	kill "$pid"
	wait "$pid" || true
	unload
}

expect_shortcuts_right() {
	expect_status 0 "$HERE/hook_test" -t shortcuts_answer_as_their_checks_do
	expect_match 'PASSED: 1 / 1' "$(<stdout)"
}

# ftrace then reaches a shortcut by way of its own trampoline.
test_shortcuts_work_under_a_tracer() {
	mkdir tracing
	mount -t tracefs tracefs tracing
	defer umount tracing
	defer eval 'echo nop >tracing/current_tracer; echo >tracing/set_ftrace_filter'
	echo security_{file_open,file_permission,socket_sendmsg} touch_atime ktime_get_coarse_real_ts64 \
		>tracing/set_ftrace_filter
	echo function >tracing/current_tracer
	expect_eq 5 "$(grep -c 'direct-->pbox_stub_' tracing/enabled_functions)"
	expect_shortcuts_right
	grep -qm 1 touch_atime tracing/trace

	# These two replace a function's return address, as a stub replaces its own.
	# The debug kernel is built without them.
	[ -e tracing/kprobe_events ] || return 0
	echo function_graph >tracing/current_tracer
	expect_shortcuts_right
	echo nop >tracing/current_tracer
	echo 'r:opened security_file_open' >>tracing/kprobe_events
	defer eval 'echo 0 >tracing/events/kprobes/opened/enable; echo -:opened >>tracing/kprobe_events'
	echo 1 >tracing/events/kprobes/opened/enable
	expect_shortcuts_right
	grep -qm 1 opened tracing/trace
}

test_it_unloads_and_loads_while_the_host_works() {
	local pid shortcuts

	while :; do
		date >file
		sleep 0.001
	done &
	pid=$!
	defer kill "$pid"

	for shortcuts in 1 0 1; do
		rmmod pbox
		insmod "$KO" shortcuts=$shortcuts
		[ $shortcuts = 1 ] || expect_shortcuts_right
	done
	kill -0 "$pid"
	expect_status 0 pbctl status
}

test_without_it_the_tools_say_so() {
	export PBOX_STATE=$T/state
	unload
	expect_error 1 'modprobe pbox' pbctl list
	expect_error 125 'modprobe pbox' pbox run -- true
	expect_eq '' "$(pbox ls --json)"
}

test_a_function_that_is_missing_fails_the_load_by_name() {
	unload
	LC_ALL=C sed 's/touch_atime/touch_etime/g' "$KO" >pbox.ko
	expect_status 1 insmod pbox.ko
	expect_match 'cannot hook touch_etime' "$(dmesg | tail -n 3)"
	[ ! -e /sys/module/pbox ]
}

test_ftrace_cannot_be_turned_off_under_it() {
	local switch=/proc/sys/kernel/ftrace_enabled

	defer eval "echo 1 >$switch"
	expect_status 1 tee $switch <<<0
	unload
	expect_status 0 tee $switch <<<0
	expect_status 1 insmod "$KO"
	echo 1 >$switch
}

run_tests "$@"
