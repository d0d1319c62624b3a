# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of the Supervisor.  Each test has a state folder of its own, ./state.

# shellcheck source=lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

export PBOX_STATE=state

# With PBOX_TIER=3, the sessions of a test are in microVMs.
if [ "${PBOX_TIER:-}" = 3 ]; then
	PATH=$HERE/lib/tier3:${PATH#"$HERE/lib/tier3:"}
	PATIENCE=${PBOX_PATIENCE:-300}
fi

# events NAME FILTER: jq's raw output for each event of that session.
events() {
	jq -rc "$2" "$PBOX_STATE/evidence/$1"-*/events.jsonl
}

# document NAME FILE FILTER
document() {
	jq -rc "$3" "$PBOX_STATE/evidence/$1"-*/"$2"
}

# logged NAME TEXT: an event with that text has been written.
logged() {
	grep -qsF -- "$2" "$PBOX_STATE/evidence/$1"-*/events.jsonl
}

expect_sealed() {
	expect_status 0 pbox verify "$PBOX_STATE/evidence/$1"-*
}

# start COMMAND...: in the background, as $job, with its output in $T/out and $T/err.
start() {
	"$@" >"$T/out" 2>"$T/err" <&0 &
	job=$!
	defer end_job "$job"
}

# A job that has been waited for is no longer the shell's, and its id may be another's.
end_job() {
	[[ $'\n'$(jobs -p)$'\n' = *$'\n'$1$'\n'* ]] || return 0
	kill "$1"
	wait "$1"
}

# expect_end STATUS: of $job.
expect_end() {
	local status=0

	wait "$job" || status=$?
	[ "$status" = "$1" ] || fail "line ${BASH_LINENO[0]}: status $status, not $1: $(<"$T/err")"
}

said() {
	grep -qsF -- "$1" "$T/out"
}

# gone PID: it has ended, though nobody may have reaped it yet.
gone() {
	local stat

	! { read -r stat <"/proc/$1/stat"; } 2>/dev/null || [[ ${stat##*) } = Z* ]]
}

# For the programs that start after it.  A huge page is 2 MiB at one touch, or at none when
# khugepaged comes by; and ASan keeps what is freed.
count_memory_exactly() {
	local huge=/sys/kernel/mm/transparent_hugepage/enabled

	export ASAN_OPTIONS=${ASAN_OPTIONS:-}:quarantine_size_mb=0
	[ -e $huge ] || return 0
	defer sh -c "echo $(sed 's/.*\[\(.*\)\].*/\1/' $huge) >$huge"
	echo never >$huge
}

# peak_kb PID
peak_kb() {
	awk '/VmHWM/ { print $2 }' "/proc/$1/status"
}

# expect_no_growth PID PEAK-BEFORE
expect_no_growth() {
	local now

	now=$(peak_kb "$1")
	[ $((now - $2)) -lt 2048 ] || fail "line ${BASH_LINENO[0]}: it grew from $2 to $now kB"
}

# No mount, cgroup, sandbox or process.
expect_nothing_left() {
	expect_eq '' "$(compgen -G '/sys/fs/cgroup/pbox-*')"
	expect_eq '' "$(compgen -G "$PBOX_STATE/runtime/*")"
	expect_eq '' "$(pbctl status --json)"
	expect_eq '' "$(pgrep -r R,S,D -x 'slirp4netns|crun|pbox|pbox-proxy' 2>/dev/null)"
	[[ $(</proc/self/mountinfo) != *"$PBOX_STATE/sessions"* ]] || fail "a mount is left"
}
