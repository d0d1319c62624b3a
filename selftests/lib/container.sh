# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Containers that pbox did not start, and sends from them, for the tests of
# pbctl.  Source it after lib.sh.

CGROUPS=/sys/fs/cgroup/pbctl-test

# background COMMAND...: $! is killed when the test ends.
background() {
	"$@" &
	defer reap $!
}

reap() {
	if [[ $'\n'$(jobs -pr)$'\n' == *$'\n'$1$'\n'* ]]; then
		kill -KILL "$1"
	fi
	wait "$1"
}

has_ended() {
	! kill -0 "$1" 2>/dev/null
}

is_empty() {
	! grep -qs 'populated 1' "$CGROUPS/$1/cgroup.events"
}

stop_container() {
	echo 1 >"$CGROUPS/$1/cgroup.kill"
	wait_for is_empty "$1"
}

make_cgroup() {
	mkdir -p "$CGROUPS/$1"
	defer rmdir "$CGROUPS/$1" "$CGROUPS"
	defer pbctl detach "$1"
	defer stop_container "$1"
}

# in_cgroup NAME COMMAND...: replaces this shell, so run it in another.
in_cgroup() {
	echo "$BASHPID" >"$CGROUPS/$1/cgroup.procs"
	exec "${@:2}"
}

is_asleep() {
	local comm

	read -r comm <"/proc/$1/comm" || fail "process $1 has ended"
	[ "$comm" = sleep ]
}

# start_sleeper COMMAND...: for one that ends by running sleep.  Sets PID.
start_sleeper() {
	background "$@"
	PID=$!
	wait_for is_asleep "$PID"
}

# start_container NAME [SETUP]: sets PID.  Its root is an overlay on the host's,
# with the changes in $T/NAME/upper.  SETUP is shell code that is run in that
# root, before the pivot.
start_container() {
	make_cgroup "$1"
	mkdir -p "$T/$1"/{upper,work,root}
	start_sleeper in_cgroup "$1" unshare --mount --net --uts --ipc busybox sh -ec "
		mount -t overlay -o lowerdir=/,upperdir=$T/$1/upper,workdir=$T/$1/work none $T/$1/root
		cd $T/$1/root
		mount -t tmpfs none dev
		mknod -m 666 dev/null c 1 3
		${2:-}
		pivot_root . mnt
		umount -l /mnt
		exec /bin/sleep 1000"
}

# inside NAME COMMAND...: with pipes for its output, as it may not write to the host's files.
inside() {
	in_cgroup "$@" 2>&1 | cat
	return "${PIPESTATUS[0]}"
}

# wire PID: gives its network a link to the namespace "far", at 192.0.2.2 and 2001:db8::2.
wire() {
	ip netns add far
	defer ip netns del far
	ip -n far -batch - <<-EOF
		link add eth0 type veth peer name eth0 netns $1
		addr add 192.0.2.2/24 dev eth0
		addr add 2001:db8::2/64 dev eth0 nodad
		link set eth0 up
	EOF
	nsenter --target "$1" --net ip -batch - <<-EOF
		addr add 192.0.2.3/24 dev eth0
		addr add 2001:db8::3/64 dev eth0 nodad
		link set eth0 up
	EOF
}

# sandbox NAME [OPTION...]: an attached container, wired if it is the first.
# Its clock is as coarse as can be, since ticks are costly under emulation.
sandbox() {
	start_container "$1"
	[ -e /run/netns/far ] || wire "$PID"
	expect_status 0 pbctl attach "$1" --pid "$PID" --clock-resolution 1s "${@:2}"
}

# serve ADDRESS [ADDRESS]: socat in "far"; with one address, what comes is added to $T/received.
serve() {
	local ends=("$@")

	: >"$T/received"
	[ $# = 2 ] || ends=(-u "$1" "OPEN:$T/received,append")
	background ip netns exec far socat -b 65536 "${ends[@]}"
	wait_for is_bound $!
}

is_bound() {
	! [ "/proc/$1/ns/net" -ef /proc/self/ns/net ] &&
		grep -qE '^ *[0-9]+: ' "/proc/$1/net/"{tcp,udp}{,6}
}

has_received() {
	[ "$(<"$T/received")" = "$1" ]
}

# Sets IDS to the ids of the holds that wait.
read_ids() {
	local id rest

	IDS=()
	pbctl list >"$T/list"
	while read -r id rest; do
		[ "$id" = ID ] || IDS+=("$id")
	done <"$T/list"
}

has_new_hold() {
	read_ids
	[ ${#IDS[@]} -gt 0 ] && [ "${IDS[-1]}" -gt "${ID:-0}" ]
}

# Waits for a hold later than $ID, and makes it $ID.
next_hold() {
	wait_for has_new_hold
	ID=${IDS[-1]}
}

# expect_holds ID...: exactly these wait.
expect_holds() {
	read_ids
	[ "${IDS[*]}" = "$*" ] || fail "line ${BASH_LINENO[0]}: holds '${IDS[*]}' wait, not '$*'"
}

# hold NAME CODE: runs bash code inside, until it is held.  Sets ID, and JOB to wait for.
hold() {
	background inside "$1" bash -c "$2" >"$T/sender"
	# shellcheck disable=SC2034
	JOB=$!
	next_hold
}

# hold_datagram NAME TEXT [PORT]
hold_datagram() {
	hold "$1" "printf %s ${2@Q} >/dev/udp/192.0.2.2/${3:-9}"
}

# expect_json FILTER [FILE]: FILTER is true of the objects, one a line, as an array.
expect_json() {
	local file=${2:-$T/stdout}

	jq -enR "[inputs | fromjson] | $1" <"$file" >/dev/null ||
		fail "line ${BASH_LINENO[0]}: not true: $1: $(head -c 4000 "$file")"
}

# expect_harmless FILE: it is printable ASCII, in lines.
expect_harmless() {
	! LC_ALL=C grep -qa '[^ -~]' "$1" || fail "line ${BASH_LINENO[0]}: unescaped: $(<"$1")"
}
