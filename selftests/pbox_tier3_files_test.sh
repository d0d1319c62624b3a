#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A guest's disks, and how its changes come back.  Without PBOX_SLOW, one guest is booted.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/tier3.sh
. "$(dirname "$0")/lib/tier3.sh"
# shellcheck source=lib/wasi.sh
. "$(dirname "$0")/lib/wasi.sh"

create() {
	defer pbox rm --force s
	pbox create --name s "${TIER3[@]}" --image box --net off "$@" >/dev/null
}

inside() {
	expect_status "$1" pbox exec s "${@:3}" -- sh -ec "$2"
}

# Of two layers, with a hard link and a deletion.
import_stack() {
	make_root root
	mkdir root/srv
	echo one >root/srv/first
	ln root/srv/first root/home/second
	touch root/srv/dropped
	tar -C root -cf lower.tar .
	mkdir -p top/srv
	touch top/srv/.wh.dropped
	tar -C top -cf top.tar srv
	import_layers box '{}' lower.tar top.tar
}

# Each text that starts with "unseen" is one that no sandbox may have.
make_shares() {
	mkdir -p ro/{old/deep,swap,mounted} rw agent
	PBOX_STATE=$T/ro/state
	mkdir "$PBOX_STATE"
	echo unseen-state >"$PBOX_STATE/unseen-name"
	echo unseen-covered >ro/mounted/covered
	mount -t tmpfs tmpfs ro/mounted
	defer umount ro/mounted
	echo shown-text | tee ro/old/deep/a ro/swap/b ro/mounted/c ro/owned >rw/both
	chown 1000:50 ro/owned
	setfattr -n user.key -v value ro/owned
	echo 'Be brief.' >agent/prompt.txt
}

test_disks_and_changes() {
	local listed='M /home/second M /srv/first A /mnt/ro/new A /mnt/ro/new/deep'

	listed+=' A /mnt/ro/new/deep/a D /mnt/ro/old D /mnt/ro/old/deep D /mnt/ro/old/deep/a'
	listed+=' D /mnt/ro/swap/b M /mnt/rw/both A /mnt/rw/made'
	make_shares
	import_stack
	create --share ro:/mnt/ro --share rw:/mnt/rw:rw --harness agent --evidence ro/proof --disk 16M
	expect_eq shown-text \
		"$(grep -aohE '(unseen|shown)-[a-z]+' "$PBOX_STATE/sessions/s/vm/data.img" | sort -u)"
	expect_eq 2 "$(stat -c %h "$PBOX_STATE"/images/disks/*)"

	inside 0 'cd /mnt/ro; ls . mounted /srv; stat -c %u:%g owned; cat /etc/agent/prompt.txt
		echo two >>/srv/first; mv old new; rm -r swap; mkdir swap; touch owned
		echo guest | tee /mnt/rw/both >/mnt/rw/made
		echo more >>/etc/agent/prompt.txt || echo refused
		cat /dev/zero >/tmp/large || rm /tmp/large'
	expect_eq '.: mounted old owned swap /srv: first mounted: c 1000:50 Be brief. refused' \
		"$(xargs <stdout)"
	expect_match 'No space left' "$(<stderr)"
	expect_eq "$listed" "$(pbox diff s | xargs)"
	expect_eq '' "$(compgen -G "$PBOX_STATE/sessions/s/changes-*")"

	echo host >rw/both
	expect_status 0 pbox stop s
	expect_match "not applied, and are kept for 'pbox commit s': /mnt/rw/both" "$(<stderr)"
	expect_no_guest_left
	expect_eq 'host both' "$(<rw/both) $(ls rw)"
	expect_eq "$listed" "$(pbox diff s | xargs)"
	expect_eq '11 true' "$(jq -r 'select(.type == "changes") | "\(.count) \(.complete)"' \
		ro/proof/events.jsonl)"
	expect_eq true "$(jq .tampering_detected ro/proof/session.json)"
	pbox export s layer.tar
	expect_match 'srv/first link to home/second' "$(tar -tvf layer.tar)"
	expect_status 0 pbox commit s --force
	expect_eq 'guest guest shown-text' "$(cat rw/{both,made} ro/new/deep/a | xargs)"

	pbox rm s
	pbox image rm box
	expect_eq '' "$(ls "$PBOX_STATE/images/disks")"
}

test_only_writable_shares_are_applied() {
	local disk

	import_box
	mkdir ro rw
	echo old >rw/old
	expect_status 0 pbox run --name s "${TIER3[@]}" --image box --net off --share ro:/a/share \
		--share rw:/b/share:rw -- sh -ec '
		touch /a/share/kept /b/share/made; rm /b/share/old; mv /b /c; mv /a /b'
	expect_eq '/made' "$(ls ro)/$(ls rw)"
	expect_eq '{"applied":2,"complete":true,"left":0}' "$(document s vm.json .writable_shares)"

	disk=$(stat -c '%i %Y' state/images/disks/*)
	expect_status 0 pbox run "${TIER3[@]}" --image box --net off -- sh -c :
	pbox gc
	expect_eq "$disk" "$(stat -c '%i %Y' state/images/disks/*)"
}

test_other_roles_have_their_roots() {
	import_box
	mkdir work
	empty_module work/t.wasm
	use_standin bin
	create --share work:/work
	inside 0 'touch /own /work/made' --role harness
	inside 0 'touch /own; ls /work' --role tool
	expect_eq 'made t.wasm' "$(xargs <stdout)"
	expect_status 0 pbox exec s --role tool -- /work/t.wasm
	expect_match 'module /work/t.wasm' "$(<stdout)"
	expect_eq 'A /work/made' "$(pbox diff s)"
}

test_lost_changes_are_said_to_be() {
	import_box
	create
	inside 0 'touch /made'
	expect_eq 'A /made' "$(pbox diff s)"
	kill -9 "$(vmm_pid s)"
	expect_status 0 pbox stop s
	expect_error 1 "the changes of 's' were lost with its guest" pbox diff s
	expect_error 1 'were lost' pbox export s layer.tar
	expect_error 1 'were lost' pbox commit s
	expect_eq false "$(events s 'select(.type == "changes").complete')"
	expect_eq false "$(document s session.json .replayable)"
	expect_no_guest_left
}

[ $# -gt 0 ] || [ -n "${PBOX_SLOW:-}" ] || set -- disks_and_changes
run_tests "$@"
