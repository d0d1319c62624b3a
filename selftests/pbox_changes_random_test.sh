#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The same random file operations in a sandbox and in a plain copy.  A patch, a layer in
# Podman, and a commit in parts and with kills must each give the plain copy's files.
# An odd seed runs at Tier 2, with --disk, and an even one at Tier 1.
# PBOX_SEED chooses the first seed, and PBOX_SECONDS asks for more until that time is over.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/changes.sh
. "$(dirname "$0")/lib/changes.sh"

TREES=(work/{whole,parts,killed1,killed2})

# expect_same LISTER WANTED GOT
expect_same() {
	diff <(churn "$1" "$2") <(churn "$1" "$3") || fail "$3 differs"
}

check_patch() {
	expect_status 0 pbox diff s --patch --relative /top
	! LC_ALL=C grep -aq $'[\x01-\x08\x0b\x0c\x0e-\x1f\xff]' stdout || fail "the patch is not plain"
	# git knows nothing of these, and would find them in its way.
	find patched -mindepth 1 -depth \( -type p -o -type d -empty \) -delete
	GIT_CEILING_DIRECTORIES=$T git -C patched apply --whitespace=nowarn <stdout
	expect_same list-git plain patched
}

check_layer() {
	local mounted

	expect_status 0 pbox export s layer.tar
	expect_eq '' "$(tar tf layer.tar 2>/dev/null | grep -av ^top/)"
	podman_mount base.tar layer.tar
	expect_same list plain "$mounted/top"
}

commit_in_parts() {
	local paths

	mapfile -t paths < <(sed -n 's|^. \(/top/work/parts/\)|\1|p' listed)
	for _ in 1 2 3; do
		[ ${#paths[@]} = 0 ] ||
			expect_status 0 pbox commit s "$(printf %b "${paths[RANDOM % ${#paths[@]}]}")"
	done
}

# The calls are in the order of the phases that make them.
commit_with_kills() {
	local point status kills=0

	for point in renameat:8 fremovexattr:2 any:300 renameat2:6 any:40 fsync:4; do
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
	local seed=$1 trees=("${TREES[@]}") options=(--share programs/bin:/mnt)

	echo "seed $seed"
	RANDOM=$seed
	((seed % 2 == 0)) || trees+=(image1 image2)
	mkdir -p programs/bin "${trees[@]/#/top/}"
	add_programs programs churn
	churn fill "$seed" 40 "${trees[@]/#/top/}"
	cp -a top plain
	cp -a top patched
	tar cf base.tar --format=pax --pax-option=hdrcharset=BINARY --xattrs --numeric-owner top
	if ((seed % 2)); then
		make_root root
		tar cf root.tar -C root . -C ../programs lib lib64
		import_layers box '{}' root.tar base.tar
		options+=(--image box --disk 64M)
	fi

	expect_status 0 pbox run --net off --name s --share top/work:/top/work "${options[@]}" -- \
		sh -c '/mnt/churn change "$@" && /mnt/churn list /top' - "$seed" 25 "${trees[@]/#//top/}"
	churn change "$seed" 25 "${trees[@]/#/plain/}"
	churn list plain | diff - stdout

	check_patch
	check_layer
	expect_status 0 pbox diff s
	mv stdout listed
	expect_status 0 pbox commit s /top/work/whole
	grep ' /top/work/whole' listed | diff - stdout
	commit_in_parts
	commit_with_kills
	expect_same list plain/work top/work

	expect_status 0 pbox commit s
	expect_eq '' "$(<stdout)"
	expect_eq "$(grep -v ' /top/work' listed)" "$(pbox diff s)"
	expect_same list plain/work top/work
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
