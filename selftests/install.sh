#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "make install" and "make uninstall", from the checkout at $PBOX_TREE.  This
# changes the machine that it runs on, so it is not in the suite's list: run it
# in a throw-away VM where the module is not loaded.
# shellcheck source=lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"

test_install_run_and_uninstall() {
	local installed

	export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	expect_status 1 modprobe pbox

	make -s -C "$PBOX_TREE" install
	expect_match "^pbox/[0-9.]+, $(uname -r | sed 's/+/\\+/'), x86_64: installed$" "$(dkms status pbox)"
	[ ! -e /sys/module/pbox ] || fail "make install loaded the module"
	installed=$(modinfo -n pbox)
	expect_match /updates/dkms/ "$installed"

	modprobe pbox
	expect_eq /usr/local/bin/pbox "$(command -v pbox)"
	expect_eq "pbox $(cat /sys/module/pbox/version)" "$(pbox --version)"
	expect_eq inside "$(pbox run --name one --evidence evidence -- sh -c 'echo inside | tee /etc/new')"
	expect_eq 'A /etc/new' "$(pbox diff one)"
	[ ! -e /etc/new ]
	pbox verify evidence
	pbctl status
	rmmod pbox

	make -s -C "$PBOX_TREE" uninstall
	expect_eq '' "$(dkms status pbox)"
	expect_eq '' "$(compgen -G '/usr/src/pbox-*'; compgen -G '/usr/local/bin/pb[oc]*'; compgen -G "$installed")"
	expect_status 1 modprobe pbox
	[ -e evidence/session.json ] && [ -d /var/lib/pbox/keys ]
}

run_tests "$@"
