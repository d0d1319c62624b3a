# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of the networks of an engine's containers.

# shellcheck source=record.sh
. "$(dirname "${BASH_SOURCE[0]}")/record.sh"
# shellcheck source=engine.sh
. "$(dirname "${BASH_SOURCE[0]}")/engine.sh"

# make_pod_network: the namespace "pod", at 192.0.2.3, with a link to the outside.
make_pod_network() {
	make_outside
	ip netns add pod
	defer ip netns del pod
	ip -n outside -batch - <<-EOF
		link add to-pod type veth peer name eth0 netns pod
		link set to-pod up
	EOF
	ip -n pod -batch - <<-EOF
		addr add 192.0.2.3/24 dev eth0
		link set eth0 up
		link set lo up
	EOF
	ip -n outside route add 192.0.2.3 dev to-pod
}

# listens NAMESPACE PORT
listens() {
	[ "$(ss -N "$1" -Hltn "sport = $2")" ]
}

# serve_outside PORT FILE: appends to FILE what arrives.
serve_outside() {
	ip netns exec outside socat -u "TCP-LISTEN:$1,fork" "OPEN:$2,creat,append" &
	defer end_job $!
	wait_for listens outside "$1"
}

has() {
	[ -e "$1" ] && [ "$(<"$1")" = "$2" ]
}

is_sealed() {
	compgen -G "$PBOX_STATE/evidence/$1-*/attestation.json" >/dev/null
}

# guarantee NAME WHICH: whether it held, and the reason.
guarantee() {
	document "$1" guarantees.json ".guarantees.$2"' | "\(.held) \(.reason)"'
}

# With PBOX_SLOW, each function slow_NAME is a test.
add_slow_tests() {
	local name

	for name in ${PBOX_SLOW:+$(compgen -A function slow_)}; do
		eval "test_${name#slow_}() { $name; }"
	done
}
