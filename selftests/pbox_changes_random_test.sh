#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The same random file operations in a sandbox and in a plain copy.  A patch, a layer in
# Podman, and a commit in parts and with kills must each give the plain copy's files.
# PBOX_SEED chooses the first seed, and PBOX_SECONDS asks for more until that time is over.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/changes.sh
. "$(dirname "$0")/lib/changes.sh"

TREES=(whole1 whole2 parts killed1 killed2)

# expect_same LISTER FOLDER: as the plain copy.
expect_same() {
	diff <(churn "$1" plain) <(churn "$1" "$2") || fail "$2 differs"
}

check_patch() {
	expect_status 0 pbox diff s --patch --relative /work
	! LC_ALL=C grep -aq $'[\x01-\x08\x0b\x0c\x0e-\x1f\xff]' stdout || fail "the patch is not plain"
	# git knows nothing of these, and would find them in its way.
	find patched -mindepth 1 -depth \( -type p -o -type d -empty \) -delete
	GIT_CEILING_DIRECTORIES=$T git -C patched apply --whitespace=nowarn <stdout
	expect_same list-git patched
}

check_layer() {
	local mounted

	expect_status 0 pbox export s layer.tar
	podman_mount base.tar layer.tar
	expect_same list "$mounted/work"
}

commit_in_parts() {
	local paths

	mapfile -t paths < <(pbox diff s | sed -n 's|^. \(/work/parts/\)|\1|p')
	for _ in 1 2 3; do
		[ ${#paths[@]} = 0 ] ||
			expect_status 0 pbox commit s "$(printf %b "${paths[RANDOM % ${#paths[@]}]}")"
	done
}

# The calls are in the order of the phases that make them.
commit_with_kills() {
	local point status kills=0

	for point in any:200 fremovexattr:2 any:400 renameat2:6 any:90 fsync:4; do
		status=0
		kill_at "${point%:*}" $((RANDOM % ${point#*:} + 1)) pbox commit s >stdout 2>stderr ||
			status=$?
		[ $status = 0 ] || [ $status = 137 ] || fail "at $point, status $status: $(<stderr)"
		[ $status = 0 ] || kills=$((kills + 1))
	done
	[ $kills -gt 0 ] || fail "no commit was killed"
	expect_status 0 pbox commit s
}

round() {
	local seed=$1 mounted

	echo "seed $seed"
	RANDOM=$seed
	mkdir -p bin "${TREES[@]/#/work/}"
	cp "$HERE/churn" bin
	churn fill "$seed" 40 "${TREES[@]/#/work/}"
	cp -a work plain
	cp -a work patched
	tar cf base.tar --format=pax --pax-option=hdrcharset=BINARY --xattrs --numeric-owner work

	expect_status 0 pbox run --net off --name s --share work:/work --share bin:/mnt -- sh -c '
		/mnt/churn change "$@" && /mnt/churn list /work' - "$seed" 25 "${TREES[@]/#//work/}"
	churn change "$seed" 25 "${TREES[@]/#/plain/}"
	churn list plain | diff - stdout

	check_patch
	check_layer
	expect_status 0 pbox diff s
	grep ' /work/whole' stdout >wanted
	expect_status 0 pbox commit s /work/whole1 /work/whole2
	diff wanted stdout
	commit_in_parts
	commit_with_kills
	expect_same list work

	expect_status 0 pbox commit s
	expect_eq '' "$(cat stdout stderr; pbox diff s)"
	expect_same list work
}

test_operations() {
	local seed=${PBOX_SEED:-1} end=$((SECONDS + ${PBOX_SECONDS:-0}))

	while true; do
		(
			# shellcheck disable=SC2034  # lib.sh reads it.
			T=$T/$seed deferred=()
			trap run_deferred EXIT
			mkdir "$T"
			cd "$T" || exit
			round "$seed"
		)
		rm -rf "$seed"
		[ $SECONDS -lt $end ] || break
		seed=$((seed + 1))
	done
}

run_tests "$@"
