#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbctl's command line.

# shellcheck source=selftests/lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"

test_help() {
	local command overview

	overview=$(pbctl --help)
	for command in list watch show approve reject review 'rule add' 'rule ls' 'rule rm' status \
		attach detach; do
		expect_match $'\n'"  $command " "$overview"
		# shellcheck disable=SC2086
		expect_match "^Usage: pbctl $command .*Example:.  pbctl $command " \
			"$(pbctl $command --help)"
	done
	expect_match 'rule add.*rule ls.*rule rm' "$(pbctl -h rule)"
	expect_match '^pbctl [0-9]+\.[0-9]+' "$(pbctl --version)"
}

test_usage_errors() {
	local reason words

	while IFS='|' read -r reason words; do
		# shellcheck disable=SC2086
		expect_error 2 "^pbctl: .*$reason" pbctl $words
	done <<-'EOF'
		no command|
		unknown command 'lst'|lst
		unknown option '--j'|list --j
		unknown option '-1'|show -1
		takes no value|list --json=yes
		does not take --raw|list --raw
		too many|list a b
		not a sandbox's name|list -- --json
		not a sandbox's name|watch a/b
		not a sandbox's name|review .a
		too many|status a b
		too few|show
		not a hold's id|show 1x
		not a hold's id|show 18446744073709551616
		too few|approve --scope flow
		not a hold's id|approve 1 two
		needs a value|approve 1 --scope
		once, flow or destination|reject 1 --scope=always
		second word|rule
		unknown command 'rule del'|rule del a 1
		too few|rule add a allow
		allow, deny or hold|rule add a permit 192.0.2.1
		not a destination|rule add a allow https://example.com/
		in brackets|rule add a allow 2001:db8::1
		from 0 to 32|rule add a deny 192.0.2.0/33
		from 1 to 65535|rule add a hold 192.0.2.1:0
		too few|rule rm a
		not a destination|rule rm a 192.0.2
		allow, deny or hold|rule rm a 1 2
		needs --pid|attach a
		process id|attach a --pid 0
		process id|attach a --pid 4294967297
		not a sandbox's name|attach a:b --pid 1
		recording proxy|attach a --pid 1 --net record
		hold or off|attach a --pid 1 --net on
		not a duration|attach a --pid 1 --hold-timeout soon
		from 0s to 30d|attach a --pid 1 --hold-timeout 31d
		from 100us to 1s|attach a --pid 1 --clock-resolution 0
		from 100us to 1s|attach a --pid 1 --clock-resolution 2
		not a time|attach a --pid 1 --clock-start 2030-02-30T00:00:00Z
		before 2200|attach a --pid 1 --clock-start 2300-01-01T00:00:00Z
		too few|detach
	EOF
}

test_unknown_sandbox() {
	local words

	for words in 'list none' 'watch none' 'review none' 'status none' 'detach none' \
		'rule ls none' 'rule add none allow 192.0.2.1' 'rule rm none 1'; do
		# shellcheck disable=SC2086
		expect_error 1 "no sandbox is named 'none'" pbctl $words
	done
}

test_errors_are_escaped() {
	expect_error 2 "'a\\\\x1b\\[2J\\\\nb'" pbctl list $'a\e[2J\nb'
}

test_errors_in_json() {
	expect_error 1 '"errno":2}$' pbctl --json status none
	expect_eq "no sandbox is named 'none'; see 'pbctl status'" "$(jq -r .error "$T/stderr")"
	expect_error 2 '^\{"error":"unknown option.*"errno":22}$' pbctl list --bad --json
	expect_error 2 '^\{"error":"--raw and --json' pbctl show 1 --raw --json
}

test_output_that_fails() {
	expect_error 1 'standard output: No space' sh -c 'pbctl --help >/dev/full'
	expect_error 1 'standard output: Bad file' sh -c 'pbctl --help >&-'
}

test_needs_root_on_the_host() {
	expect_status 0 pbctl list
	cp "$(command -v pbctl)" .
	expect_error 1 'only root' setpriv --reuid 65534 ./pbctl list
	expect_error 1 'only root' setpriv --bounding-set -sys_admin ./pbctl list
	expect_error 1 "host's network namespace" unshare --net pbctl list
}

run_tests "$@"
