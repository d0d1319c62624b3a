#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The checks of the build and of the VM find the faults of canary/.  This runs on
# the build machine, in the checkout at $PBOX_TREE.
# shellcheck source=lib/lib.sh
. "$(dirname "$0")/lib/lib.sh"
# shellcheck source=../scripts/common.sh
. "$PBOX_TREE/scripts/common.sh"

# kbuild KERNEL MAKE-ARGUMENT...: of the sources in this folder.
kbuild() {
	local kernel release

	find_kernel "$1"
	make -s -C "$kernel/lib/modules/$release/build" M="$T" "${@:2}"
}

# plant KERNEL CANARY
plant() {
	cp "$PBOX_TREE"/selftests/canary/* .
	kbuild "$1" CANARY="$2" modules
}

test_an_untested_series_is_refused_by_name() {
	cp -r "$PBOX_TREE"/{Kbuild,dkms.conf,kmod,uapi} .
	expect_status 2 kbuild 6.12 PATCHLEVEL=13 kmod/main.o
	expect_match 'not 6\.13; PBOX_UNTESTED=6\.13' "$(<stderr)"
	PBOX_UNTESTED=6.14 expect_status 2 kbuild 6.12 PATCHLEVEL=13 kmod/main.o
	PBOX_UNTESTED=6.13 expect_status 0 kbuild 6.12 PATCHLEVEL=13 kmod/main.o
	[ -s kmod/main.o ]
}

test_a_hook_with_the_wrong_signature_does_not_compile() {
	expect_status 2 plant 6.12 signature
	expect_match 'conflicting types for .+touch_atime' "$(<stderr)"
}

# "scripts/lint module" fails on any such warning.
test_objtool_checks_indirect_branches() {
	plant 6.12 landing 2>stderr
	expect_match 'objtool.*!ENDBR: no_landing' "$(<stderr)"
}

test_a_report_of_the_debug_kernel_fails_the_run() {
	local report

	plant debug faults
	expect_status 125 "$TOP/scripts/vm" -n -k debug \
		"insmod faults.ko; ${TOP@Q}/scripts/guest/leaks || echo leaked"
	for report in 'BUG: KASAN' 'UBSAN: shift' 'circular locking' 'BUG: sleeping function' \
		'unreferenced object'; do
		expect_match "$report" "$(<stderr)"
	done
	expect_eq leaked "$(<stdout)"
}

test_a_report_of_a_sanitizer_fails_the_run() {
	local flags

	read -ra flags < <(make -s -C "$TOP" print-sanitize)
	cc "${flags[@]}" -o sanitized "$TOP/selftests/canary/sanitized.c"
	expect_status 125 "$TOP/scripts/vm" -n '{ ./sanitized; ./sanitized shift; } 2>/dev/null; true'
	expect_match 'heap-buffer-overflow.*shift exponent' "$(<stderr)"
}

run_tests "$@"
