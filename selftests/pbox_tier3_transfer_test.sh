#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox cp and pbox forward with a guest.  tools/tests/vm_transfer_test.c has one that lies.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job.
# shellcheck source=lib/tier3.sh
. "$(dirname "$0")/lib/tier3.sh"

peer=$HERE/forward_peer

# refused ERRNO ARGUMENT...
refused() {
	expect_error 1 "\"errno\":$1}\$" pbox cp --json "${@:2}"
}

check_copies() {
	mkdir -p tree/sub
	head -c 1M /dev/urandom >tree/sub/data
	truncate -s 1G tree/hole
	ln -s sub/data tree/link
	echo new >file
	pbox cp --parents --user ann tree s:a/b/
	pbox cp s:/tmp/a/b/tree back
	cmp tree/sub/data back/link
	expect_eq "$((1 << 30)) 0" "$(stat -c '%s %b' back/hole)"
	expect_eq 1000:1000 "$(pbox exec s -- sh -c 'stat -c %u:%g a/b/tree')"
	refused 13 --user ann file s:/new
	refused 2 --user nobody file s:/new
	refused 2 s:missing -
	refused 27 --max-size 2M s:a .
	# The receiver's refusal does not wait for a sender that has no end.
	refused 21 - s:. </dev/zero
	# Nor does the guest's worker outlive its reader.
	{ pbox cp s:a/b/tree/sub/data - 2>/dev/null || :; } | head -c 1 >/dev/null
	pbox cp - s:file <file
	expect_eq new "$(pbox cp s:file -)"
}

check_forwards() {
	local port6 closed

	pbox exec s -- forward_peer serve 80 86
	port=$(pbox forward s 0:80)
	port6=$(pbox forward s 0:86)
	closed=$(pbox forward s "0:$port")
	"$peer" talk "$port" 2000000
	"$peer" talk "$port6" 5
	"$peer" reset "$closed"
	start "$peer" reset "$port6"
	wait_for said '<'
	pbox forward --remove s "$port6:86"
	expect_end 0

	# A server's reset comes after what it has said.
	pbox exec s -- forward_peer refuse 90
	expect_eq '<' "$("$peer" reset "$(pbox forward s 0:90)")"
}

test_copies_and_forwards() {
	local port

	make_root root
	add_programs root forward_peer
	import_root box root
	pbox create --name s "${TIER3[@]}" --image box --net off --cwd /tmp >/dev/null
	defer pbox rm --force s
	check_copies
	check_forwards

	# A guest that goes has not sent everything.
	rm out
	start "$peer" reset "$port"
	wait_for said '<'
	kill -KILL "$(vmm_pid s)"
	expect_end 0
	wait_for logged s '"type":"stop"'
	expect_eq 'in /tmp/a/b/ ann 1000 copied' \
		"$(events s 'select(.copy == 1 and (.type | IN("copy", "copy_end"))) |
			.direction, .path, .user, .uid, .outcome | values' | xargs)"
	expect_eq '[1,"closed","127.0.0.1",2000000,2000002,null]
[2,"closed","::1",5,7,null]
[3,"refused",null,0,0,111]
[4,"cancelled","::1",0,1,null]
[5,"reset","127.0.0.1",0,1,104]' \
		"$(events s 'select(.type == "connection_end" and .connection < 6) |
			[.connection, .outcome, .addr, .bytes_in, .bytes_out, .errno]' | sort -V)"
}

run_tests "$@"
