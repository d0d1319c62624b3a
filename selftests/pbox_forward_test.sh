#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox forward.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

peer=$HERE/forward_peer

# The addresses that listen on a port of the host.
listeners() {
	ss -Hltn "sport = $1" | awk '{ print $4 }'
}

test_reaches_the_loopback_with_the_network_off() {
	local port port6 closed

	pbox create --name s --net off --share "$HERE:/tests" >/dev/null
	defer pbox stop s
	pbox exec s -- /tests/forward_peer serve 80 86
	port=$(pbox forward s 0:80)
	port6=$(pbox forward s 0:86)
	# Only the host has a listener on that port.
	closed=$(pbox forward s "0:$port")
	expect_eq "127.0.0.1:$port" "$(listeners "$port")"
	expect_error 1 '"errno":98}' pbox forward --json s "$port:81"

	"$peer" talk "$port" 20000000
	"$peer" talk "$port6" 5
	"$peer" reset "$closed"

	start "$peer" reset "$port6"
	wait_for said '<'
	pbox forward --remove s "$port6:86"
	expect_end 0
	expect_eq '' "$(listeners "$port6")"
	expect_error 1 'has no forward' pbox forward --remove s "$port6:86"

	"$peer" crowd "$port" 256
	rm out
	start "$peer" reset "$port"
	wait_for said '<'
	pbox stop s
	expect_end 0
	expect_eq '' "$(listeners "$port")"
	expect_error 1 '"errno":108}' pbox forward --json s 0:80

	expect_sealed s
	expect_match '^true .*forward' \
		"$(document s guarantees.json '.guarantees.sends | "\(.held) \(.reason)"')"
	expect_eq '[1,"closed","127.0.0.1",20000000,20000002,null]
[2,"closed","::1",5,7,null]
[3,"refused",null,0,0,111]
[4,"cancelled","::1",0,1,null]
[262,"cancelled","127.0.0.1",0,1,null]' \
		"$(events s 'select(.type == "connection_end" and (.connection < 5 or .connection > 261)) |
			[.connection, .outcome, .addr, .bytes_in, .bytes_out, .errno]' | sort -V)"
	expect_eq 262 "$(grep -c '"type":"connection_end"' state/evidence/s-*/events.jsonl)"
	expect_status 1 logged s '"type":"hold"'
	expect_nothing_left
}

test_usage() {
	local ports

	for ports in 80 80:0 65536:80 0.0.0.0:80:80; do
		expect_error 2 'is not HOSTPORT:PORT' pbox forward s "$ports"
	done
}

run_tests "$@"
