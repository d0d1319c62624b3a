#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# Private networks.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

names() {
	pbox exec "$1" -- sh -c 'grep ^10 /etc/hosts' | xargs
}

# Each reading is sent to the other side, so on two clocks some would be out of order.
check_one_clock() {
	cat >clock <<-'EOF'
		last=0 ticks=0
		[ $# = 0 ] || { exec <>/dev/tcp/$1/7 >&0; echo 0; }
		while [ $ticks -lt 20 ] && read -r theirs; do
			now=${EPOCHREALTIME/./}
			[ $now -ge $theirs ] || { echo "$now is before $theirs" >&2; echo 9999999999999999; exit 1; }
			[ $now = $last ] || [ $# = 0 ] || ticks=$((ticks + 1))
			last=$now
			echo $now
		done
		[ $ticks = 20 ]
	EOF
	pbox exec victim -- sh -c 'cat >/clock
		socat tcp-l:7,fork,reuseaddr "exec:bash /clock,nofork" >/dev/null 2>&1 &
		until grep -q ":0007 " /proc/net/tcp; do :; done' <clock
	pbox exec s -- sh -c 'cat >/clock; exec bash /clock web' <clock
}

test_an_attacker_and_a_victim() {
	local links

	links=$(ip -o link | wc -l)
	make_outside
	ip -n outside addr add 10.93.0.200/32 dev eth0
	ip route add 10.93.0.200 dev to-outside
	start ip netns exec outside socat -u udp-recv:9 -
	wait_for sh -c 'ip netns exec outside ss -Hlun | grep -q :9'
	echo from-the-host >/dev/udp/10.93.0.200/9
	wait_for said from-the-host

	create victim --network lab --alias Web --alias server --net off --clock-resolution 20ms
	create s --network lab --allow 192.0.2.2 --deny 10.0.0.0/8
	expect_eq '10.93.0.2 web 10.93.0.2 server 10.93.0.2 victim 10.93.0.3 s' "$(names victim)"
	expect_eq "$links" "$(($(ip -o link | wc -l) - 1))"
	expect_match '"private_network":"10.93.0.0/24"' "$(pbctl status --json s)"
	expect_match '"address":"10.93.0.3"' "$(pbox status --json s)"
	check_one_clock

	inside 0 'getent ahosts server | cut -d " " -f 1 | sort -u
		bash -c ": </dev/tcp/victim/81; exec <>/dev/udp/victim/82; echo >&0; read -r" 2>&1 |
			grep -o "[a-z]*: [0-9: ]*Connection refused"
		for to in 10.93.0.200:9,so-bindtodevice=eth0 192.0.2.2:9,so-bindtodevice=eth0; do
			echo $to | socat -u - udp-sendto:$to 2>&1 | grep -o "not permitted"
		done; :'
	expect_match $'^10.93.0.2\nconnect: Connection refused\n.*: Connection refused\nnot permitted$' \
		"$(<stdout)"
	wait_for said 192.0.2.2
	not said 10.93.0.200
	expect_error 1 'unreachable' pbox exec victim -- socat -u /etc/hostname udp-sendto:192.0.2.2:9

	pbox stop victim >/dev/null
	expect_eq '10.93.0.3 s' "$(names s)"
	pbox stop s >/dev/null
	expect_eq '' "$(pbox diff s | grep -v /clock)"
	expect_sealed s
	expect_eq '["lab","10.93.0.3",["10.93.0.2","10.93.0.3"]]
["tcp","10.93.0.2",7,"victim"]
["tcp","10.93.0.2",81,"victim"]
["udp","10.93.0.2",82,"victim"]
["udp","10.93.0.200",9,null]' \
		"$(events s 'select(.type == "network" or .type == "private" or .type == "hold") |
			if .name then [.name, .addr, [.members[].addr]]
			else [.proto, .addr, .port, .peer[:6]] end' | uniq)"
	logged victim '"peer":"s-'
	expect_eq "$(document victim config.json '.settings | [."clock-resolution", ."clock-start"]')" \
		"$(document s config.json '.settings | [."clock-resolution", ."clock-start"]')"
	expect_eq '' "$(ls state/networks)"
	expect_nothing_left
}

test_members_come_and_go() {
	local first now
	local tier2=(--image box --net off --clock-start 2199-01-01T00:00:00Z --share common:/common:rw)

	mkdir common
	make_root root
	import_root box root
	# At once, so that either may make the network.
	start pbox create --name first --network lab "${tier2[@]}"
	create s --network lab --alias db "${tier2[@]}"
	expect_end 0
	adopt first
	first=$supervisor
	inside 0 'nc -ll -p 80 -e echo hello >/dev/null 2>&1 &
		until netstat -ltn | grep -q :80; do :; done'
	expect_eq hello "$(pbox exec first -- sh -c 'nc db 80')"
	# Times that the clock skipped.
	now=$EPOCHSECONDS
	pbox exec first -- sh -c "touch -d @$((now + 20)) /common/a"
	inside 0 "touch -d @$((now + 21)) /common/b; stat -c %Y /common/a"
	expect_eq $((now + 20)) "$(<stdout)"

	expect_error 1 "has the name 'db'" pbox create --network lab --alias DB "${tier2[@]}"
	expect_error 1 'steps of 1ms' pbox create --network lab --clock-resolution 1s "${tier2[@]}"
	# It has one of their addresses, and is alone.
	expect_eq 'No route to host' "$(pbox run --network other "${tier2[@]}" -- \
		sh -c 'nc 10.93.0.3 80 2>&1 | grep -o "No route to host"')"

	kill -KILL "$first"
	wait_for gone "$first"
	expect_eq hello "$(pbox run --network lab --alias first "${tier2[@]}" -- sh -c 'nc db 80')"

	adopt s
	kill -KILL "$supervisor"
	wait_for gone "$supervisor"
	expect_match 'network.*lab' "$(pbox gc)"
	expect_eq '' "$(ls state/networks)"
	expect_nothing_left
}

run_tests "$@"
