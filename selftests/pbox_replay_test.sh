#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The final changes, what makes a record complete, and sessions that run again with their
# servers gone.  tools/tests/replay*_test.c have what needs no module.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/life.sh
. "$(dirname "$0")/lib/life.sh"
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

YEAR=$((366 * 86400))
OTHER_SEED=$(printf %064d 1)

# add_host_programs FOLDER PROGRAM...: with their libraries.
add_host_programs() {
	# shellcheck disable=SC2046
	cp -L --parents "${@:2}" $(ldd "${@:2}" | grep -oP '/\S+(?= \(0x)' | sort -u) "$1"
}

step_clock() {
	date -s "@$((EPOCHSECONDS + $1))" >/dev/null
}

# differences FILTER: of the replay whose JSON is in ./stdout, on one line.
differences() {
	jq -r "[.first[] | $1] | join(\"; \")" stdout
}

test_records_the_final_changes() {
	make_root root
	echo old | tee root/etc/gone >root/etc/motd
	import_root box root
	expect_status 0 pbox run --name s --image box --net off --evidence ev -- sh -ec '
		rm /etc/gone
		echo new >>/etc/motd
		cp /bin/sh "$(printf "/tmp/\033\377")"
		chmod 4711 /tmp/?*
		ln -s /etc/motd /tmp/link
		mkfifo /tmp/pipe
		chown 1000:50 /tmp/pipe'
	expect_eq "$(pbox diff s --json | jq -c '[.change, .type, .path, .path_base64]')" \
		"$(jq -c 'select(.type == "change") | [.change, .kind, .path, .path_base64]' \
			ev/events.jsonl)"
	pbox rm s

	cp "$(command -v pbox)" .
	chmod -R a+rX ev
	PBOX_STATE=/nowhere expect_status 0 setpriv --reuid 65534 --regid 65534 --clear-groups \
		./pbox replay ev
	expect_eq "D /etc/gone (file)
M /etc/motd (file, mode 0644, owner 0:0, 8 bytes)
A /tmp/\\x1b\\xff (file, mode 4711, owner 0:0, $(stat -c %s /bin/busybox) bytes)
A /tmp/link (symlink to /etc/motd, mode 0777, owner 0:0)
A /tmp/pipe (fifo, mode 0644, owner 1000:50)" "$(grep -oP '^ +[0-9.]+  \K[ADM] .*' stdout)"
	expect_match '\| old'$'\n'' +\| new.*replayable: the record is complete$' "$(<stdout)"
	expect_eq true "$(jq .replayable ev/session.json)"
	pbox replay ev --raw $'file:/tmp/\033\377' | cmp - /bin/busybox
}

test_seals_and_says_what_a_record_lacks() {
	mkdir shared
	expect_status 0 pbox run --name s --net hold --hold-timeout 0 --share shared:/w --cwd /w -- \
		perl -e '
		for (["huge", 1 << 40], ["holes", 1 << 29], ["small", 3]) {
			open F, ">$$_[0]" and truncate F, $$_[1] or die;
		}
		mkdir "d" x 250 and chdir "d" x 250 or die for 1 .. 70'
	expect_eq "its holes are too large
it is too large
$(head -c 3 /dev/zero | sha256sum | cut -d ' ' -f 1)
false" "$(events s '(select(.type == "change" and .size) | .omitted // .blob // .sha256),
		select(.type == "changes").complete')"
	expect_eq false "$(document s session.json .replayable)"
	expect_status 0 pbox replay state/evidence/s-*
	for reason in 'some lie too deep' "not an image's" 'from no seed' 'its shares' 'Tier 1 does'; do
		expect_match "not replayable: [^"$'\n'"]*$reason" "$(<stdout)"
	done
	expect_error 2 'give --tier 1 .*, --share FOLDER:/w$' pbox replay state/evidence/s-* --execute
}

test_a_year_later_with_the_server_gone() {
	start_site
	make_root root
	add_host_programs root /usr/bin/{make,curl}
	mkdir root/src
	echo source >root/src/old.in
	cat >root/src/Makefile <<-'EOF'
		all: old.out new.out
		%.out: %.in
	EOF
	printf '\t%s\n' '{ cat $<; date +%F; head -c 9 /dev/urandom | base64; } >$@' >>root/src/Makefile
	import_root box root '{"WorkingDir":"/src"}'
	head -c 200K /dev/urandom >www/large
	echo copied >new.in
	echo sk-real-value >key

	create s --image box --evidence ev --upstream-ca site.pem --secret KEY=key@api.example.test \
		--allow www.example.test --deny other.example.test
	pbox cp new.in s:/src
	inside 0 'make && make -q && cat *.out' </dev/null
	start pbox exec s -- sh -ec '
		curl -sS -H "Authorization: Bearer $KEY" -F file=@new.out -F note=@- \
			https://api.example.test/echo \
			--next -o large https://www.example.test/large \
			--next -o /dev/null -w "%{http_code}\n" https://other.example.test/
		echo "$KEY"' <<<typed
	wait_for find_hold s
	pbctl approve "$hold" >/dev/null
	expect_end 0
	expect_match 'copied.*typed.*403' "$(<out)"
	pbox cp s:/src/large fetched
	cmp fetched www/large
	pbox stop s >/dev/null
	expect_status 0 pbox replay ev
	expect_match 'request 1: POST https://api.example.test/echo.*request 1 hold [0-9]+ approved' \
		"$(<stdout)"
	expect_match 'replayable: the record is complete$' "$(<stdout)"
	pbox replay ev --raw response:2 | cmp - www/large

	end_job "$site"
	rm key new.in site.pem
	ip netns exec outside socat -d -d -u TCP-LISTEN:443,reuseaddr CREATE:arrived 2>listener.log &
	defer end_job $!
	wait_for grep -q listening listener.log
	step_clock $YEAR
	defer step_clock -$YEAR
	pbox replay ev --execute --name again --max-pause 0 >verdict || fail "$(<verdict)"
	expect_match '^same: commands 2, copies 2, requests 3, changes 4' "$(<verdict)"
	[ ! -e arrived ] || fail "the replay connected"
	expect_eq "$(jq -r .session_id ev/session.json) recorded" \
		"$(events again 'select(.type == "replay") | "\(.of) \(.answers)"')"
	[ $(($(document again session.json .measured_unix) - $(jq .measured_unix ev/session.json))) \
		-ge $YEAR ] || fail "the replay is not a year later"
	expect_nothing_left
}

test_shows_a_difference_of_each_kind() {
	start_site
	make_root root
	import_root box root
	expect_status 0 pbox run --image box --evidence ev --allow www.example.test \
		--seed "$(printf %064d 0)" --clock-start 2031-01-01T10:00:00Z -- sh -c '
		token=$(head -c 8 /dev/urandom | od -An -tx8)
		wget -qO /tmp/page http://www.example.test/ &
		wget -qO /dev/null --post-data "drawn=$token" http://www.example.test/echo
		wait
		date +%Y
		echo "$token" >/tmp/token
		test "$(date +%Y)" = 2031'
	end_job "$site"
	expect_status 1 pbox replay ev --execute --json --seed "$OTHER_SEED" \
		--clock-start 2032-01-01T10:00:00Z
	expect_eq 'request; output; exit; file' "$(differences .kind)"
	expect_match '^body of request [12], POST http://www.example.test/echo; .*; file /tmp/token$' \
		"$(differences .where)"
	expect_match '^drawn= [0-9a-f]{16}; 2031\\n; exited, status 0;' "$(differences .recorded)"
	expect_match '^drawn= [0-9a-f]{16}; 2032\\n; exited, status 1;' "$(differences .replayed)"
}

run_tests "$@"
