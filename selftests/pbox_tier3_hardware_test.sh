#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A guest's own cores and devices, on the machine of "scripts/vm -m".  The cases share a state
# folder, and with it the guest's kernel.  Most do not wait for the guest to boot.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job.
# shellcheck source=lib/tier3.sh
. "$(dirname "$0")/lib/tier3.sh"
# shellcheck source=lib/cards.sh
. "$HERE/lib/cards.sh"
# shellcheck source=lib/meters.sh
. "$HERE/lib/meters.sh"

CGROUP=/sys/fs/cgroup CPU=/sys/devices/system/cpu PCI=/sys/bus/pci
EDU=0000:00:10.0 TWIN=0000:00:11.0 OTHER_TWIN=0000:00:11.1 BRIDGE=0000:00:12.0
BEHIND=0000:01:01.0 NIC=0000:00:13.0 DISPLAY=0000:00:14.0 CARD=0000:00:15.0
GUEST=("${TIER3[@]}" --image box --net off)

# drivers DEVICE...: the driver and the override of each.
drivers() {
	local device driver

	for device; do
		driver=$(readlink "$PCI/devices/$device/driver") || driver=none
		echo -n "${driver##*/}:$(<"$PCI/devices/$device/driver_override") "
	done
}

hardware() {
	echo "$(<$CGROUP/cpuset.cpus.effective) $(drivers $EDU $TWIN $OTHER_TWIN $BEHIND $CARD)"
	compgen -G '/run/pbox/loans/*' || true
}

is_as_before() {
	[ "$(hardware)" = "$BEFORE" ]
}

expect_all_back() {
	expect_eq "$BEFORE" "$(hardware)"
	expect_no_guest_left
	wait_for no_warden
}

no_warden() {
	! pgrep -r R,S,D -x pbox-warden >/dev/null
}

# cpus_of PID: where its threads may run.
cpus_of() {
	awk '/^Cpus_allowed_list/ { print $2 }' "/proc/$1"/task/*/status | sort -u
}

refused() {
	expect_error 125 "$1" pbox run "${GUEST[@]}" "${@:2}" -- sh
}

has_vmm() {
	! gone "$job" || fail "it has ended"
	[ -n "$(vmm_pid "$1" 2>/dev/null)" ]
}

# launch NAME OPTION...: a session that has its hardware, and whose VMM stands still.
launch() {
	start pbox run --name "$1" "${GUEST[@]}" "${@:2}" -- sh -c 'exec sleep 1000'
	wait_for has_vmm "$1"
	kill -STOP "$(vmm_pid "$1")"
}

# expect_loss NAME REASON
expect_loss() {
	wait_for logged "$1" cores_lost
	expect_match "^$2" "$(events "$1" 'select(.type == "cores_lost").reason')"
}

# Leaves gaps in the CPUs' numbers, and cores that are alike on 6.1 and 6.12.
without_threads() {
	local cpu

	for cpu in 1 3 5; do
		echo 0 >$CPU/cpu$cpu/online
		defer sh -c "echo 1 >$CPU/cpu$cpu/online"
	done
	BEFORE=$(hardware)
}

overlap() {
	mkdir $CGROUP/other
	defer rmdir $CGROUP/other
	echo "$1" >$CGROUP/other/cpuset.cpus
}

test_too_few_cores_are_refused() {
	refused 'too few cores: the guest needs 6 CPUs' --name few --cpus 5.5
	refused 'too few cores: .* would leave the host none' --cores 0-5
	refused 'too few cores: --cpus needs 3' --cores 5 --cpus 3
	echo +cpuset >$CGROUP/cgroup.subtree_control
	overlap 1-5
	refused 'too few cores: .* such as other, have CPUs 1-5'
	[ ! -e "$PBOX_STATE/sessions/few" ]
}

test_devices_that_cannot_be_lent_are_refused() {
	refused 'there is no PCI device 0000:00:17.0' --gpu 00:17.0
	refused "$BRIDGE is a bridge" --device $BRIDGE
	refused "$TWIN shares IOMMU group [0-9]+ with $OTHER_TWIN" --device $TWIN
	mkdir bare
	echo 0x00ff00 >bare/class
	mount --bind bare $PCI/devices/$EDU
	defer umount $PCI/devices/$EDU
	refused "$EDU is behind no IOMMU" --device $EDU
}

test_devices_in_use_are_refused() {
	local node

	refused 'in use: it is the boot display' --device $DISPLAY
	refused 'in use: its disk /dev/vda is mounted' \
		--device "$(basename "$(realpath /sys/block/vda/device/..)")"
	node=/dev/$(ls $PCI/devices/$EDU/uio)
	refused "in use: process [0-9]+ .* has $node open" --device $EDU 9<"$node"
	modprobe e1000
	defer rmmod e1000
	ip link set eth0 up
	refused 'in use: its interface eth0 is up' --device $NIC
	ip netns add far
	defer ip netns del far
	ip link set eth0 netns far
	refused 'in use: its interface is in another network namespace' --device $NIC
	expect_all_back
}

test_each_vendors_library_names_the_address() {
	local vendor

	for vendor in nvidia amd intel; do
		add_card $vendor/0
		echo 26 171 31 5 >cards/$vendor/0/pci
		refused 'there is no PCI device 001a:ab:1f.5' --gpu 0
		rm -r cards
	done
}

test_a_killed_supervisor_gives_all_back() {
	launch killed --cores 5 --device $TWIN --device $OTHER_TWIN --device $BEHIND
	expect_eq "$(<$CPU/cpu5/topology/thread_siblings_list)" "$(cpus_of "$(vmm_pid killed)")"
	# A session of a lower tier keeps off them, and lists no CPU that the next guest may want.
	pbox create --name low --image box --net off >/dev/null
	defer pbox rm --force low
	expect_eq "$(<$CGROUP/cpuset.cpus.effective)" "$(cat $CGROUP/pbox-low-*/cpuset.cpus{,.effective} | xargs)"
	pbox rm --force low
	expect_eq 'vfio-pci:vfio-pci vfio-pci:vfio-pci ' "$(drivers $OTHER_TWIN $BEHIND)"
	echo 0 >$CPU/cpu1/online
	echo 1 >$CPU/cpu1/online
	expect_loss killed 'CPU 1 went offline'
	kill -9 "$job"
	wait_for is_as_before
	# It gets past the check of its cores.
	refused 'there is no PCI device' --cores 5 --device 00:17.0
	pbox gc >/dev/null
	pbox rm killed
	expect_all_back
}

test_gc_stands_in_for_the_wardens() {
	local wardens

	launch orphan --cores 5 --device $EDU
	overlap 5
	expect_loss orphan "the partition's state became 'root invalid"
	mapfile -t wardens < <(pgrep -P "$job" -x pbox-warden)
	kill -9 "${wardens[@]}" "$job"
	expect_end 137
	expect_eq 'vfio-pci:vfio-pci ' "$(drivers $EDU)"
	expect_match 'removed loan' "$(pbox gc)"
	pbox rm orphan
	expect_all_back
}

test_a_guest_has_its_cores_and_devices() {
	without_threads
	# shellcheck disable=SC2119
	load_meters
	add_card nvidia/0
	echo 0 0 21 0 >cards/nvidia/0/pci
	pbox create --name s "${GUEST[@]}" --gpu GPU-abcdef00-1111-2222-3333-000000000000 \
		--device $EDU >/dev/null
	defer pbox rm --force s
	expect_eq '4 2' "$(cpus_of "$(vmm_pid s)") $(nproc)"
	refused "$EDU is in use: session 's' has" --device $EDU

	expect_status 0 pbox exec s -- sh -c 'nproc; cat /sys/bus/pci/devices/*/device; : <>/dev/dri/card0'
	expect_eq 1 "$(head -n 1 stdout)"
	expect_eq '0x1111 0x11e8' "$(grep -x '0x1111\|0x11e8' stdout | sort | xargs)"
	pbox stop s
	expect_all_back

	expect_sealed s
	expect_match 'exclusive_cores' "$(held s)"
	expect_eq '4 2 4 true' "$(document s vm.json \
		'.partition | "\(.cpus) \(.cores[0].package) \(.cores[0].siblings[-1]) \(.exclusive)"')"
	expect_eq "$CARD null $EDU uio_pci_generic" \
		"$(document s vm.json '.devices[] | .address, .host_driver' | xargs)"
	expect_match "false the guest had device $EDU, which is no card" \
		"$(document s guarantees.json '.guarantees.sends | "\(.held) \(.reason)"')"
	expect_eq '0x1111 null 0x11e8 uio_pci_generic' \
		"$(document s hardware.json '.passed_through[] | .device_id, (.driver | strings // null)' | xargs)"
	expect_eq false "$(document s session.json .telemetry.physical)"
	expect_match "^gpu-$CARD: it is bound to vfio-pci" \
		"$(document s physical.json .energy_uj.unavailable)"
	expect_eq 'Stand-in N' "$(document s physical.json '.devices[] | select(.kind == "gpu").model')"
	expect_match "^true true CPUs outside the guest's partition" "$(document s physical.json \
		'.devices[] | select(.name == "package-0") | "\(.energy_uj > 0) \(.shared) \(.shared_basis)"')"
}

slow_two_guests_start_at_once() {
	local name packages=''

	# shellcheck disable=SC2119
	load_meters
	for name in a b; do
		pbox create --name $name "${GUEST[@]}" --cpus 2 >/dev/null &
		defer pbox rm --force $name
	done
	wait
	expect_eq '0-1 root root' "$(cat $CGROUP/cpuset.cpus.effective \
		$CGROUP/pbox-[ab]-*/cpuset.cpus.partition | xargs)"
	expect_eq 2 "$(pbox exec a -- sh -c nproc)"
	refused 'too few cores' --cpus 2
	# What was broken for a moment did not hold throughout.
	for name in a b; do
		[ "$(cat $CGROUP/pbox-$name-*/cpuset.cpus)" = 2-3 ] || continue
		echo member >"$(echo $CGROUP/pbox-$name-*)/cpuset.cpus.partition"
		echo root >"$(echo $CGROUP/pbox-$name-*)/cpuset.cpus.partition"
	done
	for name in a b; do
		pbox stop $name
		packages+="$(document $name vm.json .partition.cpus) $(document $name guarantees.json \
			.guarantees.exclusive_cores.held) $(events $name .type | grep -c cores_lost || true)"$'\n'
		document $name physical.json '.devices[] | select(.name == "package-2").shared_basis' >>bases
	done
	expect_eq '2-3 false 1 4-5 true 0' "$(sort <<<"$packages" | xargs)"
	expect_eq 1 "$(grep -c "^all its CPUs were the guest's own throughout" bases)"
	expect_all_back
}

if [ "${PBOX_SLOW:-}" ]; then
	test_two_guests_start_at_once() { slow_two_guests_start_at_once; }
fi

SHARED=$(mktemp -d /scratch/hardware.XXXXXX) T=$SHARED
export PBOX_STATE=$SHARED/state
trap 'rm -rf --one-file-system "$SHARED"' EXIT
(
	set -e
	cd "$SHARED"
	import_box
	modprobe -a uio_pci_generic pci-stub
	echo pci-stub >$PCI/devices/$OTHER_TWIN/driver_override
	echo $OTHER_TWIN >$PCI/drivers/pci-stub/bind
	echo 1234 11e8 >$PCI/drivers/uio_pci_generic/new_id
) 2>&1 | sed 's/^/# /'
BEFORE=$(hardware)

run_tests "$@"
