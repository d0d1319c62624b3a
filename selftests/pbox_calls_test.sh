#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A Harness's calls of tools, and .wasm tools, in containers.  PBOX_SLOW=1 adds the real Wasmer,
# which host_wasmer.sh installs.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"
# shellcheck source=lib/wasi.sh
. "$(dirname "$0")/lib/wasi.sh"

# An image with no C library.
make_box() {
	make_root root
	cp "$HERE/call_tool" root/bin
	empty_module root/t.wasm
	import_root box root
}

delays() {
	events "$1" 'select(.jitter_usec) | "\(.command):\(.jitter_usec)"' | xargs
}

test_the_harness_alone_calls_and_a_replay_is_the_same() {
	local look='ls /dev/tools /dev/.wasi 2>/dev/null; echo ${TOOL_SOCKET:-none}'

	make_box
	use_standin bin
	create s --image box --net off --tool-dir /tmp --tool-pids 100
	inside 0 --role harness --user ann --env "LOOK=$look" '
		call_tool "{\"argv\":[\"sh\"],\"stdin_length\":${#LOOK}}" "$LOOK" | tail -n +2
		call_tool "{\"argv\":[\"t.wasm\",\"x\"]}" | tail -n +2 | grep -v ^env
		call_tool "{\"argv\":[\"sh\"],\"pids\":101}" | grep -o "session.s --tool-pids"
		call_tool "{\"argv\":[\"sh\"],\"net\":true}" | grep -o "session.s --tool-net"
		eval "$LOOK"'
	expect_eq "none
cache n
dir /tmp as /tmp
module /t.wasm
argument x
own folder read-only
session's --tool-pids
session's --tool-net
/dev/tools
/dev/tools" "$(<stdout)"
	inside 0 "$look"
	expect_eq none "$(<stdout)"
	pbox stop s
	expect_eq '[false,false,true]' \
		"$(document s session.json '[.probing_detected, .tampering_detected, .replayable]')"

	expect_status 0 pbox replay "$PBOX_STATE"/evidence/s-* --execute --name again --max-pause 0
	expect_match '^2:[0-9]+ 3:[0-9]+$' "$(delays s)"
	expect_eq "$(delays s)" "$(delays again)"
	expect_nothing_left
}

test_tier_1_has_the_socket_and_checks_a_module() {
	mkdir work
	cp "$HERE/call_tool" work
	empty_module work/t.wasm
	use_standin bin
	expect_status 0 pbox run --share work:/work --cwd /work --net off --tool-net --role harness \
		-- sh -c './call_tool "{\"argv\":[\"none.wasm\"]}"; ./call_tool "{\"argv\":[\"t.wasm\"]}"'
	expect_match '"status":127.*"status":0.*inherit-network y' "$(<stdout)"
}

if [ -n "${PBOX_SLOW:-}" ]; then
	test_wasmer_runs_in_an_image_without_a_c_library() {
		make_box
		use_wasmer
		mkdir -p work/{in,out}
		echo first | tee work/in/f >work/out/f
		build_module work/t.wasm
		expect_status 7 pbox run --name s --image box --net off --share work:/work:rw \
			--role tool --tool-dir /work/in --env A=b --user ann -- \
			/work/t.wasm /work/out/f /etc/passwd <<<input
		expect_eq 'no no b input' "$(<stdout)"
		expect_status 7 pbox run --image box --net off --share work:/work:rw --role tool \
			--tool-dir /work/in --env A=b -- /work/t.wasm /work/{in,out}/f </dev/null
		expect_eq 'yes no b ' "$(<stdout)"
		expect_eq 'first more first' "$(cat work/{in,out}/f | xargs)"
		expect_eq '[false,false]' \
			"$(document s session.json '[.probing_detected, .tampering_detected]')"
	}
fi

run_tests "$@"
