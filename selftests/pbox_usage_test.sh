#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Help, doctor, and bad input: one line that names the cause, and nothing left behind.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

test_help() {
	local command

	for command in '' run create exec shell stop status ls diff rm gc doctor note audit bundle report; do
		expect_match "Usage: pbox $command.*Example:.*pbox $command" "$(pbox $command --help)"
		expect_match '^pbox [0-9]+\.[0-9]+' "$(pbox $command --version)"
	done
}

test_bad_command_lines() {
	local status cause words

	while IFS='|' read -r status cause words; do
		read -ra words <<<"$words"
		expect_error "$status" "$cause" pbox "${words[@]}"
	done <<-'EOF'
		2|no command given|
		2|unknown command 'frob'|frob
		2|unknown option '--all'|ls --all
		2|too few arguments|diff
		2|\.\./x|rm ../x
		1|no session 'x'|rm x
		1|"errno":2|diff x --json
		125|no command to run|run --
		125|unknown option '--net'|exec x --net off -- true
		125|'tools' is not a role|exec x --role tools -- true
		125|9 is not open for writing|exec x --status-fd 9 -- true
		2|unknown option '--tty'|create --tty
		125|unexpected 'true'|run true
		125|unknown option '--mem'|run --mem=1G -- true
		125|--name needs a value|run --name -- true
		125|'0.9' is not a PUE|run --pue 0.9 -- true
		125|Tier 2 needs an image|run --tier 2 -- true
		125|Tier 0 isolates nothing; drop --net|run --net off --tier 0 -- true
		125|--secret is for the proxy; give --net record|run --secret K=key@a.test -- true
		125|only the proxy knows that a send is for a.test|run --allow a.test -- true
		125|--pause-on-hold takes no value|run --pause-on-hold=true -- true
		125|cannot share missing: No such|run --share missing:/x -- true
		125|missing.yaml: No such|run --config missing.yaml -- true
		125|missing.pem|run --key missing.pem -- true
	EOF
	printf 'net: off\nmemroy: 1G\n' >bad.yaml
	expect_error 125 "bad.yaml: line 2: unknown key 'memroy'" pbox run --config bad.yaml -- true
	[ ! -e state ] || fail "a refused run made a state folder"
}

test_failed_starts_leave_nothing() {
	mkdir full folder
	touch full/file
	expect_error 125 'full' pbox run --evidence full -- true
	expect_error 125 'no sandbox may see' pbox run --share state/keys:/keys -- true
	expect_error 125 'symlink or a file' pbox run --share folder:/etc/hosts/x -- true
	expect_error 125 "no 'nemo' in /etc/passwd" pbox run --user nemo -- true
	expect_error 125 'cannot start in /none' pbox run --net off --cwd /none --evidence new -- true

	expect_eq 'full/file' "$(find full state/sessions state/evidence -mindepth 1)"
	[ ! -e new ] || fail "the evidence of a session that never ran is left"
	expect_nothing_left
}

test_state_folder_without_an_upper() {
	mkdir ram
	mount -t ramfs none ram
	defer umount ram
	PBOX_STATE=ram/state expect_error 125 'cannot hold an overlay.*PBOX_STATE' pbox run -- true
	PBOX_STATE=ram/state expect_status 1 pbox doctor --json
	expect_eq $'state\nuserns' \
		"$(jq -r 'select(.needed_for == ("Tier 1", "Tier 2") and (.ok | not)).check' stdout)"
	expect_eq '' "$(ls ram)"
}

test_not_root() {
	cp "$(command -v pbox)" .
	expect_error 125 'needs root' as_nobody ./pbox run -- true
	expect_status 1 as_nobody ./pbox doctor
	expect_match 'FAIL +root' "$(<stdout)"
}

test_doctor() {
	expect_status 0 pbox doctor
	expect_match 'ok +module.*ok +gateway.*ok +userns.*can run Tiers 0, 1 and 2' "$(<stdout)"
	cp "$(command -v pbox)" .
	expect_status 0 ./pbox doctor
	expect_match "FAIL +pbox-proxy .*make install.*For --net record, mend" "$(<stdout)"
}

test_tun_is_loaded_on_demand() {
	[ ! -e /sys/module/tun ] || wait_for rmmod tun
	[ ! -e /dev/net/tun ] || fail "the device is there without its driver"
	expect_status 0 pbox doctor
	expect_match 'ok +tun +not loaded' "$(<stdout)"
	ln -s /bin/false modprobe
	PATH=$T:$PATH expect_error 125 '/dev/net/tun is missing' pbox run -- true
	expect_status 0 pbox run -- test -e /sys/class/net/eth0
}

test_configuration_limits() {
	head -c 200000 /dev/zero | tr '\0' '[' >deep.yaml
	expect_error 125 'line 1: nested more than 16' pbox run --config deep.yaml -- true
	seq -f '- &a%g x' 2000 >anchors.yaml
	expect_error 125 'line 1025: more than 1024 anchors' pbox run --config anchors.yaml -- true
}

run_tests "$@"
