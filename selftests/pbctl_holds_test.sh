#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbctl list, show, approve, reject and rule, on real holds.

# shellcheck source=selftests/lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"
# shellcheck source=selftests/lib/container.sh
. "$HERE/lib/container.sh"

test_a_request_with_curl() {
	sandbox box
	serve TCP-LISTEN:80 SYSTEM:"head -c 4 >$T/received; echo HTTP/1.0 200 OK; echo; echo hello"
	hold box 'exec curl -qsS --noproxy "*" http://192.0.2.2/secret'
	expect_match "^ID .*"$'\n'"$ID +box +connect +tcp +192.0.2.2:80 +0 +[0-9]+ +/usr/bin/curl$" \
		"$(pbctl list box)"
	expect_eq "approved $ID (once)" "$(pbctl approve "$ID")"

	next_hold
	expect_match "^hold $ID of box: tcp send to 192.0.2.2:80.*  \| GET /secret HTTP/1.1\\\\r\\\\n" \
		"$(pbctl show "$ID")"
	has_received ''
	pbctl approve "$ID"
	wait "$JOB"
	expect_eq hello "$(<sender)"
	has_received 'GET '
	expect_error 1 "cannot approve hold $ID: it is gone" pbctl approve "$ID"
	expect_error 1 "cannot show hold $ID: it is gone" pbctl show "$ID"
	expect_eq '' "$(pbctl list)"
}

test_list_in_json() {
	local first

	sandbox box
	sandbox other
	hold box 'printf four >/dev/udp/2001:db8::2/53'
	first=$ID
	hold box ': >/dev/tcp/192.0.2.2/443'
	expect_status 0 pbctl list --json
	expect_json "map([.id, .sandbox, .kind, .proto, .addr, .port, .length, .exe]) == [
		[$first, \"box\", \"send\", \"udp\", \"2001:db8::2\", 53, 4, \"/usr/bin/bash\"],
		[$ID, \"box\", \"connect\", \"tcp\", \"192.0.2.2\", 443, 0, \"/usr/bin/bash\"]]
		and all(.pid > 1 and .deadline > .time)"
	expect_eq '' "$(pbctl list other --json)"
}

test_reject() {
	local first

	sandbox box
	serve UDP-RECV:9
	hold_datagram box secret
	first=$ID
	expect_error 2 "not a hold's id" pbctl reject "$ID" x
	expect_holds "$ID"
	expect_eq "{\"id\":$ID,\"event\":\"rejected\",\"scope\":\"once\"}" "$(pbctl reject "$ID" --json)"
	expect_status 1 wait "$JOB"
	expect_match 'not permitted' "$(<sender)"

	hold_datagram box public
	expect_status 1 pbctl approve "$first" "$ID"
	expect_match "^pbctl: cannot approve hold $first: it is gone" "$(<"$T/stderr")"
	wait_for has_received public
}

test_scopes() {
	sandbox box
	serve UDP-RECV:9
	hold box 'exec 3>/dev/udp/192.0.2.2/9; printf a >&3; printf b >&3; printf c >&3'
	pbctl approve "$ID"
	next_hold
	pbctl approve --scope flow "$ID"
	wait_for has_received abc

	hold_datagram box d
	hold_datagram box d
	expect_status 0 pbctl approve "${IDS[@]}" --scope destination
	inside box bash -c 'printf e >/dev/udp/192.0.2.2/9'
	wait_for has_received abcdde

	hold_datagram box f 10
	pbctl reject "$ID" --scope destination
	expect_status 1 inside box bash -c 'printf g >/dev/udp/192.0.2.2/10'
	expect_status 0 pbctl rule ls --json
	expect_json 'map([.action, .proto, .dest]) | sort ==
		[["allow", "udp", "192.0.2.2:9"], ["deny", "udp", "192.0.2.2:10"]]'
	expect_status 0 pbctl rule rm box 192.0.2.2:9
	hold_datagram box h
}

test_hostile_text() {
	local name=$'/c\e]0;x\a\n"\xff' text=$'\e[2J\r\xc2\x9b\xe2\x80\xae\\"\nhold 1 of box'

	sandbox box
	inside box cp /bin/dd "$name"
	hold box "${name@Q} bs=99 <<<${text@Q} >/dev/udp/192.0.2.2/9"
	expect_status 0 pbctl list
	expect_harmless "$T/stdout"
	expect_match ' /c\\x1b]0;x\\x07\\n"\\xff$' "$(<"$T/stdout")"
	expect_status 0 pbctl show "$ID"
	expect_harmless "$T/stdout"
	expect_eq '  | \x1b[2J\r\xc2\x9b\xe2\x80\xae\\"\n
  | hold 1 of box\n' "$(tail -n 2 "$T/stdout")"

	expect_status 0 pbctl show "$ID" --json
	expect_harmless "$T/stdout"
	expect_json '.[0] | .exe == "/c\u001b]0;x\u0007\n\"\ufffd"
		and .exe_hex == "2f631b5d303b78070a22ff" and (.payload_hex | startswith("1b5b324a0d"))
		and .payload == "\u001b[2J\r\u009b\u202e\\\"\nhold 1 of box\n"'
	expect_eq "$text" "$(pbctl show --raw "$ID")"
	expect_status 1 script -qec "pbctl show --raw $ID" /dev/null
	expect_match '^pbctl: hold [0-9]+ has bytes that a terminal may obey' "$(<"$T/stdout")"
}

test_a_binary_payload_in_several_chunks() {
	sandbox box
	serve UDP-RECV:9
	head -c 60000 /bin/busybox >sent
	hold box 'dd if=/bin/busybox bs=60000 count=1 >/dev/udp/192.0.2.2/9'
	pbctl show "$ID" --raw | cmp - sent
	expect_status 0 pbctl show "$ID"
	expect_harmless "$T/stdout"
	expect_match '60000 bytes.  00000  7f 45 4c 46 .*  \.ELF' "$(head -n 7 "$T/stdout")"
	expect_match '^  0ea50 ' "$(tail -n 1 "$T/stdout")"
	expect_status 0 pbctl show "$ID" --json
	expect_json '.[0] | (.payload_hex | length) == 120000 and (has("payload") | not)'
	pbctl approve "$ID"
	wait_for cmp -s sent received
}

test_rules() {
	local id

	sandbox box
	serve UDP-RECV:9
	hold_datagram box a
	expect_status 0 pbctl rule add box allow 192.0.2.77/24 --json
	expect_json 'map(del(.id)) ==
		[{sandbox: "box", action: "allow", proto: "any", dest: "192.0.2.0/24"}]'
	wait_for has_received a

	pbctl rule add box hold 192.0.2.2:9
	hold_datagram box b
	pbctl rule add box deny 192.0.2.2:9
	expect_status 1 wait "$JOB"
	pbctl rule add box allow 192.0.2.2:9
	expect_status 1 inside box bash -c 'printf c >/dev/udp/192.0.2.2/9'

	expect_status 0 pbctl rule rm box hold 192.0.2.2:9 --json
	expect_json 'map(.action) == ["hold"]'
	expect_status 0 pbctl rule rm box 192.0.2.2:9 --json
	expect_json 'map(.action) == ["allow", "deny"]'
	expect_error 1 'no such rule' pbctl rule rm box 192.0.2.2:9
	inside box bash -c 'printf d >/dev/udp/192.0.2.2/9'
	wait_for has_received ad

	pbctl rule add box deny '[2001:db8::]/32:53'
	expect_status 1 inside box bash -c 'printf e >/dev/udp/2001:db8::2/53'
	expect_match 'not permitted' "$(<"$T/stdout")"
	id=$(pbctl rule ls box | awk '$5 == "[2001:db8::]/32:53" { print $1 }')
	pbctl rule rm box "$id"
	expect_error 1 'no such rule' pbctl rule rm box "$id"
	expect_match '^ID [^0-9]*[0-9]+ +box +allow +any +192.0.2.0/24$' "$(pbctl rule ls)"
}

run_tests "$@"
