#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A Harness's calls of tools, their record and their replay, at Tier 0.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"

# harness NAME [OPTION...] <PYTHON: in a session of its own, with call() as the manual has it.
harness() {
	sed -n '/^    import json, os, socket/,/^$/s/^    //p' "$PBOX_TREE/Documentation/calls.rst" \
		>"$1.py"
	cat >>"$1.py" <<-'EOF'
		def dial(data=b""):
		    s = socket.socket(socket.AF_UNIX)
		    s.connect(os.environ["TOOL_SOCKET"])
		    s.sendall(data)
		    return s
		def answer(s):
		    return json.loads(s.makefile("rb").readline())
	EOF
	cat >>"$1.py"
	expect_status 0 pbox run --tier 0 --role harness --cwd . --name "$@" -- python3 -IS "$1.py" \
		</dev/null
}

delays() {
	events "$1" 'select(.jitter_usec) | "\(.command):\(.jitter_usec)"' | sort -n | xargs
}

test_a_call_passes_bytes_and_is_on_the_record() {
	mkdir sub
	harness s --env A=session --env B=session <<'EOF'
data = bytes(range(256)) * 16384
head, out, err = call(["sh", "-c", "cat; echo $A $B ${PWD##*/} ${TOOL_SOCKET:-none} >&2; exit 3"],
                      data, env={"A": "own"}, cwd="sub")
assert (out, err) == (data, b"own session sub none\n"), err
assert (head["outcome"], head["status"], head["command"]) == ("exited", 3, 2), head
assert "jitter_usec" not in head and "stdout_dropped" not in head, head
head, out, err = call(["head", "-c", "4194309", "/dev/zero"])
assert (len(out), head["stdout_dropped"], head["status"]) == (4194304, 5, 0), head
assert call(["sleep", "1000"], timeout=0.01)[0]["outcome"] == "timed_out"
assert call(["no-such-program"])[0]["status"] == 127
os.write(3, b'{"type":"tool_call","name":"claimed"}\n')
EOF
	expect_eq 'harness:null tool:harness tool:harness tool:harness tool:harness' \
		"$(events s 'select(.type == "command") | "\(.role):\(.caller)"' | xargs)"
	expect_eq 4194309 "$(pbox replay "$PBOX_STATE"/evidence/s-* --raw stdout:3 2>stderr | wc -c)"
	pbox replay "$PBOX_STATE"/evidence/s-* --max-bytes 64 >shown 2>stderr
	grep -q 'command 2, a tool call by the harness, as uid' shown
	grep -qE 'command 2 exited, status 3, told after [0-9]+ us' shown
	grep -q 'note from inside: tool_call' shown
	pbox report "$PBOX_STATE"/evidence/s-* -o page.html 2>stderr
	grep -q 'caller.*harness.*jitter.* ms' page.html
	pbox bundle -o all "$PBOX_STATE"/evidence/s-* >stdout 2>stderr
	grep -q '"outcome":"success"' all/bundle.json
	expect_sealed s
}

test_the_manuals_socat_line_works() {
	sed -n '/^    echo .{"argv"/,/^$/p' "$PBOX_TREE/Documentation/calls.rst" >script
	expect_status 0 pbox run --tier 0 --role harness -- sh script
	expect_match $'"status":0.*\nLinux$' "$(<stdout)"
}

# Each call is timed from outside it, so a slow machine only makes this easier to pass.
test_nothing_comes_before_the_jitter_has_passed() {
	local key number took usec

	harness s <<'EOF'
import time
for number in range(2, 10):
    began = time.monotonic_ns()
    s = dial(b'{"argv":["sh","-c","echo early; exec >&- 2>&-"]}\n')
    s.recv(1, socket.MSG_PEEK)
    print(number, (time.monotonic_ns() - began) // 1000)
EOF
	key=$(events s 'select(.type == "jitter" and .bound_usec == 100000).key_hex')
	while read -r number took; do
		usec=$((0x$(printf %s "$key:$number" | sha256sum | cut -c -12) % 100000 + 1))
		expect_match " $number:$usec " " $(delays s) "
		[ "$took" -ge $usec ] || fail "command $number came after $took us, not $usec"
	done <stdout
	expect_eq 8 "$(wc -l <stdout)"

	took=${EPOCHREALTIME/./}
	pbox run --tier 0 --name t --role tool -- true
	took=$((${EPOCHREALTIME/./} - took))
	[ $took -ge "$(events t 'select(.caller == "operator").jitter_usec // empty')" ]
	[ "$(events t 'select(.type == "jitter").key_hex')" != "$key" ]
}

test_bad_requests_are_refused_and_recorded() {
	harness s --timeout 10m --tool-dir /usr <<'EOF'
def refused(data, text):
    head = answer(dial(data))
    assert head["outcome"] == "unavailable" and text in head["error"], head
refused(b"\xff\x1b[2J\n", "not a JSON object")
refused(b"x" * 1000000, "longer than 131072 bytes")
refused(b'{"argv":["true"],"stdin_length":5000000}\n' + bytes(5000000), "more than 4194304")
refused(b'{"argv":["true"]}\nforgotten', "more bytes follow")
refused(b'{"argv":["true"],"user":"0"}\n', "no field 'user'")
refused(b'{"argv":["true"],"cwd":"/none"}\n', "cannot start in /none")
refused(b'{"argv":["true"],"net":true}\n', "more than the session's --tool-net")
refused(b'{"argv":["true"],"timeout":0}\n', "more than the session's --timeout")
refused(b'{"argv":["true"],"dirs":["/"]}\n', "more than the session's --tool-dir")
s = dial(b'{"argv":["true"],"stdin_length":2}\nx')
s.shutdown(socket.SHUT_WR)
assert "within the request" in answer(s)["error"]
for _ in range(130):
    refused(b"\n", "not a JSON object")
del s
idle = [dial() for _ in range(32)]
assert "32 calls are open" in answer(dial())["error"]
EOF
	expect_eq 1 "$(events s 'select(.type == "command").command')"
	expect_eq "$(seq 64; echo 128)" "$(events s 'select(.type == "call_refused").count')"
	pbox replay "$PBOX_STATE"/evidence/s-* >shown 2>stderr
	grep -q "a tool call by the harness is refused: a request has no field 'user'" shown
}

test_a_tool_ends_with_its_connection_or_its_session() {
	local call=(pbox exec s --role harness -- "$HERE/call_tool")

	create s --tier 0
	start "${call[@]}" '{"argv":["sh","-c","setsid sleep 1201 & exec sleep 1202"]}'
	wait_for running 'sleep 1201'
	kill "$job"
	wait_for not running 'sleep 120[12]'
	wait_for logged s 'closed the connection, or its half, before the result'

	expect_error 125 "have the session's --tool-dir" pbox exec s --role harness --tool-dir / -- true
	inside 0 'echo ${TOOL_SOCKET:-none}'
	expect_eq none "$(<stdout)"
	inside 0 --role harness "$HERE/call_tool '{\"argv\":[\"sleep\",\"1203\"]}' >/dev/null &"
	wait_for running 'sleep 1203'
	pbox stop s
	not running 'sleep 1203'
	expect_match 'was stopped' "$(events s 'select(.caller and .type == "exit").error' | tail -1)"
	expect_sealed s
}

# The two calls race, and the order of their numbers is the other way round the second time.
test_a_replay_runs_each_call_once_with_its_number_and_jitter() {
	harness s --env A=recorded <<'EOF'
import time
again = os.path.exists("ran")
calls = {}
for word in "ba" if again else "ab":
    argv = ["sh", "-c", f"echo {word} >>ran; echo {word} $A"]
    calls[word] = dial(json.dumps({"argv": argv}).encode() + b"\n")
    while not again and word not in (os.path.exists("ran") and open("ran").read() or ""):
        time.sleep(0.01)
print([calls[word].makefile("rb").read() for word in "ab"])
if os.path.exists("extra"):
    call(["true"])
EOF
	expect_status 0 pbox replay "$PBOX_STATE"/evidence/s-* --execute --tier 0 --name again
	expect_eq 'a a b b' "$(sort ran | xargs)"
	expect_match '^2:[0-9]+ 3:[0-9]+$' "$(delays s)"
	expect_eq "$(delays s)" "$(delays again)"

	touch extra
	expect_status 1 pbox replay "$PBOX_STATE"/evidence/s-* --execute --tier 0 --json
	expect_eq 'command 4' "$(jq -r '.first[].where' stdout)"
	rm extra
	sed -i 's/echo {word} $A/echo other/' s.py
	expect_status 1 pbox replay "$PBOX_STATE"/evidence/s-* --execute --tier 0 --patience 0 --json
	expect_eq 'command 2' "$(jq -r '.first[0].where' stdout)"
	: >s.py
	expect_status 1 pbox replay "$PBOX_STATE"/evidence/s-* --execute --tier 0 --json
	expect_match 'did not call that tool again' "$(jq -r .stopped_early stdout)"
}

run_tests "$@"
