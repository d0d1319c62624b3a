#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox kit, with an installed kernel.  tools/tests/kit_test.c has the cache and the bad inputs.

# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

# The kernels that the tree has a module for.
releases() {
	local module release

	for module in "$PBOX_TREE"/build/*/pbox.ko; do
		release=$(basename "${module%/*}")
		[ ! -e "/boot/vmlinuz-$release" ] || echo "$release"
	done
}

# checkout FOLDER RELEASE: another copy of the tree's programs, as far as pbox looks.
checkout() {
	local programs

	programs=$(dirname "$(command -v pbox)")
	mkdir -p "$1"/{kmod,tools/pbox,"build/$2"}
	touch "$1/kmod/hook.c"
	cp "$programs"/pbox{,-guest} "$1/tools/pbox/"
	cp "$PBOX_TREE/build/$2/pbox.ko" "$1/build/$2/"
}

test_builds_to_the_same_bytes_twice() {
	local release count=0

	for release in $(releases); do
		rm -rf one two else root
		pbox kit --kernel "$release" -o one >hashes
		(
			umask 077
			checkout else/where "$release"
			cp /usr/bin/{crun,catatonit} else/
			find else -exec touch -d 2001-01-01 {} +
			TZ=Asia/Tokyo PATH=$T/else:$PATH else/where/tools/pbox/pbox kit \
				--kernel "$release" -o two
		) | cmp hashes -
		cmp one/initramfs two/initramfs
		cmp one/vmlinux two/vmlinux

		# Other programs agree with each hash.
		mkdir root
		cpio -i --quiet -D root <one/initramfs
		sed -n '3,$ { s,  /,  root/,; s,  \(vm\|init\),  one/\1,; p }' hashes |
			sha256sum --quiet -c
		expect_eq "$(grep -c '  /' hashes)" "$(find root -type f | wc -l)"
		expect_eq pbox "$(modinfo -F name root/modules/pbox.ko)"
		# Each program finds its libraries.
		expect_status 0 chroot root /lib64/ld-linux-x86-64.so.2 --list /usr/bin/crun
		expect_status 0 chroot root /usr/bin/catatonit --version
		expect_error 2 'first process' chroot root /init
		count=$((count + 1))
	done
	[ $count -gt 0 ]
	[ ! -e state ] || fail "it wrote to the state folder"
}

test_names_what_differs() {
	local release

	release=$(releases | tail -n 1)
	mkdir ev
	pbox kit --kernel "$release" --runtime runc --json | jq '.format = 1' >ev/vm.json
	expect_status 0 pbox kit --compare ev
	jq '.initramfs.files |= (.["/init"] = "0" | .["/\u001b"] = "1" |
		del(.["/usr/bin/catatonit"]))' ev/vm.json >edited
	mv edited ev/vm.json
	expect_status 1 pbox kit --compare ev
	expect_eq '/init /\x1b /usr/bin/catatonit' \
		"$(sed -n 's/^differs: //p' stdout | paste -sd ' ')"
	expect_status 1 pbox kit --compare ev --runtime crun --json
	expect_eq 'false initramfs null' \
		"$(jq -r '"\(.same) \(.differences[0].name) \(.differences[] |
		select(.name == "/usr/bin/runc").built)"' stdout)"
}

test_refusals() {
	local release

	release=$(releases | tail -n 1)
	mkdir ev
	expect_error 2 'has no vm.json' pbox kit --compare ev
	echo '{"format":2}' >ev/vm.json
	expect_error 2 'newer pbox' pbox kit --compare ev
	echo '{"format":1,"kernel":{"release":"../x"},"initramfs":{"files":{}}}' >ev/vm.json
	expect_error 2 'not a release' pbox kit --compare ev
	expect_error 2 'cannot read /boot/vmlinuz-0.0' pbox kit --kernel 0.0
	expect_error 2 'is neither' pbox kit --kernel "$release" --runtime /bin/cat
	touch ev/vmlinux
	expect_error 2 'cannot make vmlinux: File exists' pbox kit --kernel "$release" -o ev
}

run_tests "$@"
