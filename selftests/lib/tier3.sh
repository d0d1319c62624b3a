# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of Tier 3.  A guest takes long to boot under nested emulation, so most share one.
# PBOX_VMM names a VMM other than QEMU.

# shellcheck source=record.sh
. "$(dirname "${BASH_SOURCE[0]}")/record.sh"

PATIENCE=300
# shellcheck disable=SC2034
TIER3=(--tier 3 --memory 256M ${PBOX_VMM:+--vmm "$PBOX_VMM"})

# import_box: the image "box", of busybox.
import_box() {
	make_root root
	import_root box root
}

# vmm_pid NAME
vmm_pid() {
	local pid

	while read -r pid; do
		[ -z "$(find "/proc/$pid/fd" -lname '*kvm-vm' 2>/dev/null)" ] || echo "$pid"
	done < <(find /sys/fs/cgroup/pbox-"$1"-* -name cgroup.procs -exec cat {} +)
}

expect_no_guest_left() {
	expect_nothing_left
	expect_eq '' "$(pgrep -r R,S,D 'qemu|firec|cloud')"
	expect_eq '' "$(compgen -G "$PBOX_STATE/sessions/*/vm")"
}
