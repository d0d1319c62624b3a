# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
#
# For tests of long-lived sandboxes.  Each check_* uses the running session "s",
# at any tier, and may write in its working folder.

# shellcheck source=pbox.sh
. "$(dirname "${BASH_SOURCE[0]}")/pbox.sh"

# adopt NAME: the session is removed when the test ends.  Its Supervisor is $supervisor.
adopt() {
	defer pbox rm --force "$1"
	[[ $(<"$PBOX_STATE/sessions/$1/state.json") =~ \"pid\":([0-9]+) ]]
	# shellcheck disable=SC2034
	supervisor=${BASH_REMATCH[1]}
}

# create NAME OPTION...
create() {
	expect_status 0 pbox create --name "$@"
	adopt "$1"
	expect_eq "$1" "$(<stdout)"
}

# inside STATUS [OPTION...] SCRIPT: leaves the outcome in ./outcome.
inside() {
	expect_status "$1" pbox exec s --status-fd 3 "${@:2:$#-2}" -- sh -c "${*: -1}" 3>outcome
}

# running WORDS: some process has that command line.
running() {
	pgrep -fx "$1" >/dev/null
}

not() {
	! "$@"
}

check_background_child() {
	inside 0 'mkfifo go; { read -r _ <go; echo late; exec sleep 1001; } & echo early'
	expect_eq early "$(<stdout)"
	inside 0 'echo >go'
	wait_for running 'sleep 1001'
	wait_for logged s '"data":"late\n"'
	expect_match '^\{"background":true' "$(grep -hF '"late\n"' "$PBOX_STATE"/evidence/s-*/events.jsonl)"
}

# After that: the time-out spares what the earlier command left.
check_timeout() {
	local status=0

	pbox exec s --timeout 1 --status-fd 3 -- \
		sh -c 'trap "" TERM; setsid sleep 1002 & sleep 1002' 3>outcome || status=$?
	expect_eq 124 $status
	expect_match '"outcome":"timed_out"' "$(<outcome)"
	wait_for not running 'sleep 1002'
	running 'sleep 1001'
}

check_killed_client() {
	local signal

	for signal in KILL TERM; do
		start pbox exec s -- sh -c 'setsid sleep 1003 & exec sleep 1004'
		wait_for running 'sleep 1003'
		kill -$signal "$job"
		expect_end $((128 + $(kill -l $signal)))
		wait_for not running 'sleep 100[34]'
	done
	running 'sleep 1001'
}

# The command waits for its window to change, then for a Ctrl-C that only raw mode passes on.
check_terminal() {
	cat >session <<-'EOF'
		stty rows 30 cols 90
		stty -g >before
		tty >outer
		pbox "$@" --tty -- sh -c '
			trap "stty size" WINCH
			trap "echo interrupted >/dev/tty; exit 5" INT
			echo "$(stty size) $TERM" >/dev/stderr
			while :; do sleep 1000 & wait; done'
		echo "status $?"
		stty -g >after
	EOF
	rm -f keys
	mkfifo keys
	exec 4<>keys
	start script -qec "sh session ${*:-exec s}" /dev/null <keys
	wait_for said '30 90 xterm'
	stty -F "$(<outer)" rows 31
	wait_for said '31 90'
	expect_match ' -isig ' "$(stty -F "$(<outer)" -a | xargs)"
	printf '\3' >&4
	expect_end 0
	# The kernel signals first and echoes after, so the command may come between.
	expect_match $'(\\^Cinterrupted\r\n|interrupted\r\n\\^C)(pbox: session [^\r]*\r\n)?status 5' "$(<out)"
	cmp before after
	logged s '"data":"\u0003"'
}
