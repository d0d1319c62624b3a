#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The kernel's own selftests, run outside a sandbox and inside, and compared case
# by case.  PBOX_SLOW=1 adds those that take minutes or put a bound on latency.
# The counts of cases are appended to the file $PBOX_REPORT, if that is set.
# shellcheck source=lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"
# shellcheck source=lib/container.sh
. "$HERE/lib/container.sh"

# PROGRAM, CASE, OUTSIDE, INSIDE: regular expressions.  A case of that name and
# result outside must have that result inside, and every other the same as outside.
DIFFERENCES='
# The getrandom of the stock vDSO reads the page that holds the fine time.
vdso_test_getrandom	^exit$		^0$	^4$
vdso_test_getrandom	.		pass	skip|absent
# Alarm timers run on the fine clock of the host, and are refused.
nanosleep|nsleep-lat	_ALARM		pass	skip
set-timer-lat		_ALARM		pass	skip|absent
'

# These test what one of the kernels lacks.  Every other must succeed outside.
MAY_FAIL='load_address.static|posix_timers'

# Several give a new thread 10 ms to block.  On one CPU under SCHED_FIFO it always has.
IN_TURN='chrt -f 1 taskset -c 0'

# run_each FOLDER COMMAND...: this is what runs on either side.
run_each() {
	local command

	cd "$1" || return
	for command in "${@:2}"; do
		echo "=== $command"
		PATH=$PWD:$HERE/upstream:/usr/bin:/bin $command 2>&1
		printf '\n=== exit %d\n' $?
	done
}

# The container keeps all its capabilities and has no seccomp filter, so that only the module differs.
prepare() {
	mkdir -p outside box/upper/work
	start_container box "
		mount -t proc proc proc
		mknod -m 666 dev/urandom c 1 9
		ln -s /proc/self/fd dev/fd
		mkdir -p ./${HERE@Q}
		mount -o bind,ro ${HERE@Q} ./${HERE@Q}"
	expect_status 0 pbctl attach box --pid "$PID" --clock-start 2041-02-03T04:05:06Z
	lanes=0 running=()
}

# on_side SIDE COMMAND...
on_side() {
	local code

	code="HERE=${HERE@Q}; $(declare -f run_each); run_each \"\$@\""
	if [ "$1" = inside ]; then
		inside box bash -c "$code" - /work "${@:2}"
	else
		bash -c "$code" - outside "${@:2}" | cat
	fi >"$1.$lanes.log"
}

# together COMMAND...: in order, on both sides at once, beside whatever else runs.
together() {
	local side

	lanes=$((lanes + 1))
	for side in outside inside; do
		on_side $side "$@" &
		running+=($!)
	done
}

# alone COMMAND...: for those that need a CPU to themselves.
alone() {
	lanes=$((lanes + 1))
	on_side outside "$@"
	on_side inside "$@"
}

compare() {
	[ ${#running[@]} = 0 ] || wait "${running[@]}"
	DIFFERENCES=$DIFFERENCES awk -v may_fail="$MAY_FAIL" -f "$HERE/lib/upstream.awk" \
		outside.*.log inside.*.log |
		tee -a "${PBOX_REPORT:-/dev/null}"
	return "${PIPESTATUS[0]}"
}

test_timers() {
	prepare
	together 'timeout 300 nanosleep'
	together 'inconsistency-check -t 1' 'threadtest -t 2 -n 4' 'threadtest -t 2 -n 4 -i'
	compare
}

test_futex() {
	local options requeues=()

	for options in '' -b '-b -l' '-b -o' -l -o {'-b -l',-l,-b,'','-b -o'}' -t '{5000,500000} \
		{'-b -l',-l}' -t 2000000000'; do
		requeues+=("futex_requeue_pi $options")
	done
	prepare
	together "$IN_TURN futex_"{wait,waitv,requeue,requeue_pi_{mismatched_ops,signal_restart}}
	wait "${running[@]}"
	running=()
	together futex_wait_uninitialized_heap
	together "$IN_TURN futex_wait_private_mapped_file"
	together futex_wait_timeout futex_wait_wouldblock "${requeues[@]}"
	compare
}

test_vdso() {
	prepare
	together vdso_standalone_test_x86 \
		vdso_test_{abi,clock_getres,correctness,getcpu,getrandom,gettimeofday}
	compare
}

test_exec() {
	local folder

	prepare
	for folder in outside "/proc/$PID/root/work"; do
		mkdir "$folder/subdir"
		install "$HERE"/upstream/{execveat,null-argv} "$folder/"
		install -m 644 "$HERE/upstream/execveat" "$folder/execveat.denatured"
		ln -s execveat "$folder/execveat.symlink"
		printf '#!/bin/bash\nexit $*\n' | install /dev/stdin "$folder/script"
		: >"$folder/Makefile"
	done
	# Linux 6.1 does not align a static PIE, so a random address would pass by chance.
	together execveat non-regular ./null-argv recursion-depth \
		{load_address,'setarch -R load_address.static'}.{0x1000,0x200000,0x1000000}
	compare
}

if [ "${PBOX_SLOW:-}" ]; then
	test_exec_scripts() {
		prepare
		together binfmt_script.py
		compare
	}

	test_timers_latency() {
		prepare
		together nsleep-lat
		together set-timer-lat
		together raw_skew mqueue-lat
		compare
	}

	test_timers_posix() {
		prepare
		alone posix_timers
		compare
	}
fi

run_tests "$@"
