#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox report: its verdicts, where it writes, and its page in a browser.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

SAMPLES=$PBOX_TREE/tools/tests/samples
KEY=$SAMPLES/test-key.pem

headline() {
	sed -n 's|.*<h1>\(.*\)</h1>.*|\1|p' "$1"
}

test_the_verdict_comes_first() {
	cp -r "$SAMPLES/record-1" ev
	expect_status 0 pbox report ev --key "$KEY"
	expect_eq Valid "$(headline stdout)"
	expect_eq '' "$(<stderr)"

	expect_status 0 pbox report ev -o page.html --json
	expect_eq 'Intact, but the signer was not checked' "$(headline page.html)"
	expect_eq "[\"valid\",false,\"page.html\",$(stat -c %s page.html)]" \
		"$(jq -c '[.status, .signer_checked, .file, .bytes]' stdout)"
	expect_eq 600 "$(stat -c %a page.html)"

	expect_status 3 pbox report ev -o page.html --key "$KEY" --level 5
	expect_eq 'Disqualified: does not support ARL&nbsp;5' "$(headline page.html)"
	expect_eq "$(pbox verify ev --key "$KEY" --level 5 --json | jq -r '.failed_gates[].gate')" \
		"$(sed -n '/<h2/q; s|^<tr><td><b class="bad">\([^<]*\).*|\1|p' page.html)"
}

test_many_tasks_cannot_hide_how_a_session_ended() {
	pbox create --tier 0 --name s --evidence ev >/dev/null
	defer pbox rm --force s
	jq -nc 'range(2001) | {type: "task_begin", task: .}, {type: "task_end"}' | pbox note s
	pbox stop s >/dev/null
	pbox report ev -o page.html
	expect_match '<bdi>stop</bdi>.*stopped' "$(grep -A1 'left out here' page.html)"
}

test_an_invalid_folder_shows_nothing_of_itself() {
	cp -r "$SAMPLES/record-1" ev
	pbox report ev -o page.html 2>/dev/null
	grep -q api.example.test page.html

	expect_error 1 'signed by another key' pbox report ev -o page.html --key "$(pbox key show)"
	expect_eq Invalid "$(headline page.html)"
	echo >>ev/resource.json
	expect_error 1 'invalid.*resource.json' pbox report ev -o page.html
	grep -q resource.json page.html
	! grep -q 'example.test\|sample-\|<h2' page.html || fail "it shows the folder's contents"

	rm page.html
	expect_error 2 'No such file' pbox report absent -o page.html
	expect_error 2 'needs --key' pbox report ev -o page.html --level 4
	expect_error 2 '--json needs' pbox report ev --json
	expect_eq '' "$(compgen -G 'page*')"
}

test_it_never_writes_into_evidence() {
	local file

	cp -r "$SAMPLES/record-1" ev
	cp -r "$SAMPLES/evidence-1" other
	ln -s ev/blobs folder
	ln -s ev/config.json link
	for file in ev/page.html ev/session.json other/../ev/x folder/x link other/x; do
		expect_error 2 'in an evidence folder' pbox report ev -o "$file"
	done
	expect_error 2 'in an evidence folder' pbox report ev -o /dev/fd/3 3<ev/config.json
	expect_error 2 'standard output' sh -c 'pbox report ev >>ev/config.json'
	ln ev/config.json twin
	expect_status 0 pbox report ev -o twin
	diff -r "$SAMPLES/record-1" ev
	diff -r "$SAMPLES/evidence-1" other
	expect_error 2 'No space' pbox report ev -o /dev/full
}

test_it_needs_no_root() {
	cp -r "$SAMPLES/record-1" ev
	cp "$(command -v pbox)" .
	chmod -R a+rX ev pbox
	ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0 expect_status 0 \
		setpriv --reuid 65534 --regid 65534 --clear-groups ./pbox report ev
	grep -q '</html>' stdout
}

# browse PAGE: in the network of $job.  Leaves the DOM in ./stdout, and the console in ./stderr.
browse() {
	local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update --enable-logging=stderr)

	[ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
	HOME=$T expect_status 0 nsenter -t "$job" -n chromium "${flags[@]}" \
		--user-data-dir="$T/profile" --dump-dom "file://$T/$1"
}

# bait NAME: markup that fetches /NAME from the test's server.
bait() {
	local url=http://127.0.0.1:8000/$1

	echo "</title></pre></code></svg>\"'><img src=$url><script>new Image().src='$url'</script>"
}

test_hostile_text_makes_no_element_and_no_request() {
	local text

	text=$(bait text)$'\e[2J\xe2\x80\xae'
	pbox create --tier 0 --name s --evidence "<img src=x>" --sut "$(bait text)" >/dev/null
	defer pbox rm --force s
	pbox exec s -- echo "$text"$'\xff' >/dev/null
	jq -nc --arg t "$text" '{type: ("task_begin", "output", "task_end"), task: $t, ($t): $t}' |
		pbox note s
	pbox stop s >/dev/null
	expect_status 0 pbox report "<img src=x>" -o page.html

	mkdir empty
	start unshare -n sh -c 'ip link set lo up &&
		exec python3 -um http.server -d empty -b 127.0.0.1'
	wait_for said Serving
	browse page.html
	grep -q '&lt;img src=http://127.0.0.1:8000/text&gt;.*\\x1b\[2J\\xe2\\x80\\xae\\xff' stdout
	expect_eq '' "$(sed 's/="[^"]*"//g' stdout | grep -Eio '<(img|script)|<[^>]* src')"
	expect_eq '' "$(grep 'CONSOLE.*page.html' stderr)"

	# Were markup to get in, the policy would stop it.  Without that, the server does hear it.
	{ cat page.html; bait guarded; } >guarded.html
	{ grep -v Content-Security-Policy page.html; bait open; } >open.html
	echo '<iframe src=guarded.html></iframe><iframe src=open.html></iframe>' >both.html
	browse both.html
	grep -q 'CONSOLE.*Content Security Policy.*guarded.html' stderr
	expect_eq 'GET /open' "$(grep -o 'GET /[a-z]*' err | sort -u)"
}

run_tests "$@"
