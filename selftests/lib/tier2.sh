# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of sessions from an image.

# shellcheck source=pbox.sh
. "$(dirname "${BASH_SOURCE[0]}")/pbox.sh"

# make_root FOLDER: busybox, whose shell finds its other commands by itself, and the user ann.
make_root() {
	mkdir -p "$1"/{bin,etc,home/ann}
	mkdir -m 1777 "$1/tmp"
	cp /bin/busybox "$1/bin/sh"
	printf '%s\n' root:x:0:0::/:/bin/sh ann:x:1000:1000::/home/ann:/bin/sh >"$1/etc/passwd"
	printf '%s\n' root:x:0: ann:x:1000: staff:x:50:ann >"$1/etc/group"
	chown 1000:1000 "$1/home/ann"
}

# For a sandbox's shell: covers /proc, and makes each path there by which runc may run itself a
# program that leaves /tmp/ran.
# shellcheck disable=SC2016,SC2034
FORGE_PROC='mount -t tmpfs none /proc; mkdir -p /proc/self/fd; cd /proc/self
	printf "#!/bin/sh\necho >/tmp/ran\n" >exe; chmod +x exe
	for fd in $(seq 3 40); do ln exe fd/$fd; done'

# add_programs FOLDER PROGRAM...: of the tests' own, with the C library.
add_programs() {
	cp -L --parents /lib64/ld-linux-x86-64.so.2 /lib/x86_64-linux-gnu/libc.so.6 "$1"
	(cd "$HERE" && cp "${@:2}" "$T/$1/bin")
}

# import_layers NAME CONFIG TAR...: the lowest first.  CONFIG is the image's "config", in JSON.
import_layers() {
	local ids='' files='' sum file

	while read -r sum file; do
		ids+=",\"sha256:$sum\""
		files+=",\"$file\""
	done < <(sha256sum "${@:3}")
	printf '{"architecture":"amd64","os":"linux","config":%s,%s}' "$2" \
		"\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[${ids#,}]}" >config.json
	read -r sum _ < <(sha256sum config.json)
	mv config.json "$sum.json"
	echo "[{\"Config\":\"$sum.json\",\"Layers\":[${files#,}]}]" >manifest.json
	tar -cf image.tar manifest.json "$sum.json" "${@:3}"
	pbox image import image.tar "$1" >/dev/null
}

# import_root NAME FOLDER [CONFIG]
import_root() {
	tar --xattrs --xattrs-include='*' -C "$2" -cf root.tar .
	import_layers "$1" "${3:-"{}"}" root.tar
}

# held NAME: the guarantees that held, on one line.  Under PBOX_TIER=3, less that tier's own.
held() {
	document "$1" guarantees.json '[.guarantees | to_entries[] | select(.value.held).key] -
		if env.PBOX_TIER then ["exclusive_cores", "kvm"] else [] end | join(" ")'
}
