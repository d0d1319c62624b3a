#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A session's network: holds, rules and DNS, against servers in a namespace outside.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

# serve SOCAT-ADDRESS FILE [PREFIX...]: appends to FILE what arrives.
serve() {
	: >"$2"
	"${@:3}" socat -d -d -u "$1" "OPEN:$2,append" 2>"$2.log" &
	defer kill $!
	wait_for grep -qE 'listening|starting data' "$2.log"
}

serve_outside() {
	serve "$1" "$2" ip netns exec outside
}

has() {
	[ -e "$1" ] && [ "$(<"$1")" = "$2" ]
}

find_hold() {
	[[ $(pbctl list --json "$1") =~ \"id\":([0-9]+) ]] && hold=${BASH_REMATCH[1]}
}

test_verdicts_and_rules() {
	make_outside
	serve_outside TCP6-LISTEN:80,fork tcp
	serve TCP4-LISTEN:81,bind=127.0.0.1,fork loopback
	echo host >/dev/tcp/127.0.0.1/81

	start pbox run --name s --allow '[2001:db8::2]:80' --allow 10.0.2.2 --deny 192.0.2.2:82 -- \
		bash -c '
		try() { { echo "$3" >"/dev/tcp/$1/$2"; } 2>/dev/null && echo "$3 sent" || echo "$3 failed"; }
		try 2001:db8::2 80 ruled
		try 192.0.2.2 82 denied
		try 10.0.2.2 81 gateway
		try 127.0.0.1 81 loopback
		try 192.0.2.2 80 rejected
		try 192.0.2.2 80 approved'
	wait_for find_hold s
	pbctl reject "$hold"
	wait_for find_hold s
	pbctl approve "$hold"
	wait_for find_hold s
	wait_for has tcp ruled
	pbctl approve "$hold"
	expect_end 0
	expect_eq 'ruled sent denied failed gateway failed loopback failed rejected failed approved sent' \
		"$(xargs <out)"
	expect_eq '' "$(<err)"
	wait_for has tcp $'ruled\napproved'
	expect_eq host "$(<loopback)"

	events s '(select(.type == "rule") | [.action, .dest]),
		(select(.type == "flow") | [.action, .addr, .port]),
		(select(.type == "hold") | [.kind, .addr, .port, .payload]),
		(select(.type == "verdict") | [.outcome, .by.comm, .by.uid])' | diff - <(
		cat <<-'EOF'
			["allow","[2001:db8::2]:80"]
			["allow","10.0.2.2"]
			["deny","192.0.2.2:82"]
			["allow","2001:db8::2",80]
			["deny","192.0.2.2",82]
			["allow","10.0.2.2",81]
			["connect","192.0.2.2",80,""]
			["rejected","pbctl",0]
			["connect","192.0.2.2",80,""]
			["approved","pbctl",0]
			["send","192.0.2.2",80,"approved\n"]
			["approved","pbctl",0]
		EOF
	)
	expect_eq true "$(document s resource.json '.network_sent_bytes > 0')"
	expect_sealed s
	expect_nothing_left
}

test_send_held_after_the_command_ends() {
	make_outside
	serve_outside UDP4-RECV:90 udp
	mkdir share
	head -c 100000 /dev/urandom >share/data
	serve_outside TCP4-LISTEN:80 tcp

	start pbox run --name s --share share:/mnt -- bash -ec '
		dd status=none oflag=nonblock <<<datagram >/dev/udp/192.0.2.2/90
		dd status=none oflag=nonblock if=/mnt/data bs=100000 >/dev/tcp/192.0.2.2/80'
	wait_for logged s '"kind":"connect"'
	pbctl approve "$(events s 'select(.kind == "connect").id')"
	wait_for logged s '"type":"exit"'
	expect_eq 00 "$(stat -c %s udp tcp | tr -d '\n')"
	gone "$job" && fail "the run ended with sends held"

	pbctl rule add s allow 192.0.2.2 >/dev/null
	expect_end 0
	wait_for has udp datagram
	wait_for cmp -s share/data tcp
	cmp share/data state/evidence/s-*/blobs/"$(events s '.payload_blob // empty')"
}

test_resolver_on_the_loopback() {
	echo 'nameserver 127.0.0.53' >resolv.conf
	mount --bind resolv.conf /etc/resolv.conf
	defer umount /etc/resolv.conf
	"$HERE/tiny_dns" 127.0.0.53 192.0.2.7 >queries &
	defer kill $!
	wait_for has queries ready

	start pbox run --name s -- getent ahostsv4 name.example
	wait_for find_hold s
	expect_eq ready "$(<queries)"
	pbctl approve "$hold"
	expect_end 0
	expect_match '^192\.0\.2\.7 ' "$(<out)"
	expect_eq '["udp",53,true]' \
		"$(events s 'select(.type == "hold") | [.proto, .port, (.payload | test("name.example"))]')"
}

test_terminal_and_unanswered_hold() {
	local line='pbox run --name s --hold-timeout 1s -- bash -c "echo >/dev/tcp/192.0.2.2/80"'

	expect_status 1 script -qec "$line" /dev/null
	expect_match "hold [0-9]+: /usr/bin/bash wants to connect to 192.0.2.2:80.*pbctl approve [0-9]+" \
		"$(<stdout)"
	expect_match "expired.*session s: signed evidence in $T/state/evidence/s-" "$(<stdout)"
}

test_signal_ends_the_wait_for_a_verdict() {
	start pbox run --name s -- bash -c 'dd oflag=nonblock <<<x >/dev/udp/192.0.2.2/90'
	wait_for logged s '"type":"exit"'
	kill -HUP "$job"
	expect_end 129
	expect_eq cancelled "$(events s 'select(.type == "verdict").outcome')"
	expect_sealed s
	expect_nothing_left
}

run_tests "$@"
