#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox cp with a real Supervisor.  tools/tests/copy_test.c has the trees, links and races.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

# refused ERRNO ARGUMENT...
refused() {
	expect_error 1 "\"errno\":$1}\$" pbox cp --json "${@:2}"
}

# A copy to $1 whose stdin stays open as descriptor 8, once its first bytes have passed.
start_copy() {
	rm -f feed
	mkfifo feed
	exec 8<>feed
	start pbox cp --json - "$1" <feed 8>&-
	echo partial >&8
	wait_for compgen -G "$PBOX_STATE/evidence/s-*/blobs/partial-*" >/dev/null
}

test_in_a_sandbox() {
	local hash

	mkdir -p rw tree/bin
	echo host >secret
	echo new >file
	: >tree/bin/pbox
	PBOX_STATE=rw/state
	pbox create --name s --net off --share "$T/rw:/rw:rw" --cwd /tmp >/dev/null
	defer pbox stop s
	pbox exec s -- bash -ec 'echo old >private; echo old >open; echo old >/open; echo old >/dev/shm/f
		chmod 600 private; chmod 666 open /open; ln /dev/shm/f /dev/shm/twin
		ln -s "$0/secret" host; ln -s /proc/1/root/tmp/open magic; ln -s /dev/mem mem
		ln -s /proc/sysrq-trigger sysrq; mkdir out; mkfifo out/fifo; echo x >out/suid
		chown 7:7 out/suid; chmod 4755 out/suid' "$T"

	# As a user, and with the true reason.
	expect_eq '{"copy":1,"entries":1,"skipped":0,"bytes":4}' "$(pbox cp --json --user 9 file s:.)"
	refused 13 --user 9 s:private -
	refused 13 --user 9 file s:private
	refused 13 --user 9 file s:/new
	pbox cp --user 9 file s:open
	pbox cp --user 9 - s:/open <file
	pbox cp --parents tree s:/a/b/

	# Not where the sandbox could not, nor anything of the host's.
	refused 2 s:host -
	refused 13 s:magic -
	refused 22 file s:sysrq
	refused 2 s:mem -
	refused 22 s:/dev/zero -
	refused 30 file s:/dev/.initramfs/init
	refused 30 file s:/rw/state/keys
	refused 2 s:/rw/state/keys/default.pem -
	refused 13 rw/state/keys s:/
	truncate -s 65M big
	refused 28 big s:/dev/shm/f
	refused 27 --max-size 3 file s:private

	expect_status 0 pbox cp s:out .
	expect_match '^pbox: skipped s:out/fifo: ' "$(<stderr)"
	expect_eq '755 0:0' "$(stat -c '%a %u:%g' out/*)"
	expect_eq $'9:9 644\n0:0 666\n0:0 666\n0:0 644\nnew\nnew\nnew\nold\nold' \
		"$(pbox exec s -- sh -c 'stat -c "%u:%g %a" file open /open /a/b/tree/bin/pbox
			cat file open /open private /dev/shm/f')"

	pbox stop s
	refused 108 s:/open -
	expect_sealed s
	expect_eq '[false,false]' "$(document s session.json '[.probing_detected, .tampering_detected]')"
	read -r hash _ < <(sha256sum file)
	cmp file "$PBOX_STATE"/evidence/s-*/blobs/"$hash"
	expect_eq "in /tmp/. $T/file 9 . file 4 $hash copied out /tmp/private - 9 failed 13" \
		"$(events s 'select(.copy == (1, 2)) | .direction, .path, .host_path, .uid, .name, .size,
			.blob, .outcome, .errno | values' | paste -sd ' ')"
}

test_cut_short_at_tier_0() {
	mkdir dir
	echo old >dir/file
	pbox create --name s --tier 0 --cwd "$T/dir" >/dev/null
	defer pbox stop s

	# The key must not get into the evidence that it signs.
	refused 13 s:../state/keys/default.pem -

	start_copy s:file
	expect_eq old "$(pbox cp s:file -)"
	kill -KILL "$job"
	wait_for logged s '"errno":125'

	# The receiver's refusal does not wait for the end of stdin.
	refused 21 - s:. <feed
	# Nor can anything within a folder fail first.
	refused 21 --max-size 1 s:. -

	start_copy s:file
	pbox stop s
	expect_end 1
	expect_match '"errno":108}' "$(<err)"
	expect_eq 'file old' "$(ls -A dir) $(<dir/file)"
	expect_sealed s
	logged s '"truncated":true'
}

test_usage() {
	expect_error 2 'must be NAME:PATH' pbox cp a ./b:c
	expect_error 2 'must be NAME:PATH' pbox cp a:x b:y
	expect_error 2 'is empty' pbox cp a: x
	expect_error 2 'max-size' pbox cp --max-size 1T a:x -
	expect_error 1 "no session 'a'" pbox cp a:x -
}

run_tests "$@"
