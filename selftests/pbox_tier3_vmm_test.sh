#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The VMMs: KVM or its lack, the host's vsock listeners, and guests that fail.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job.
# shellcheck source=lib/tier3.sh
. "$(dirname "$0")/lib/tier3.sh"

CASES=(without_kvm_there_is_no_session a_listener_refuses_the_session
	a_listener_that_appears_ends_the_session)
[ -z "${PBOX_SLOW:-}" ] || CASES+=(a_vmm_that_fails_says_why a_panic_at_boot
	a_vmm_that_is_killed emulation_does_not_qualify
	through_firecrackers_api through_cloud_hypervisors_api)

GUEST=(--tier 3 --image box --memory 256M --net off)

listens() {
	"$@" ss --vsock -l | grep -q 5005
}

stopped() {
	[ "$(pbox status s --json | jq -r .state)" = stopped ]
}

# listen [COMMAND...]: as $job, below that command.
listen() {
	start "$@" socat VSOCK-LISTEN:5005 /dev/null
	wait_for listens nsenter -n -t "$job"
}

# wrap_qemu LINE: ./qemu runs that line of bash first, unless it is asked for its version.
wrap_qemu() {
	printf '#!/bin/bash\n[ "$1" = --version ] || { %s; }\nexec qemu-system-x86_64 "$@"\n' \
		"$1" >qemu
	chmod 755 qemu
}

test_without_kvm_there_is_no_session() {
	import_box
	modprobe kvm_amd
	mount --bind /dev/null /dev/kvm
	defer umount /dev/kvm
	expect_error 125 'Tier 3 needs KVM: /dev/kvm does not answer.*--emulate' \
		pbox run "${GUEST[@]}" -- sh -c true
	expect_no_guest_left
	expect_status 0 pbox doctor
	expect_match 'no +kvm +Tier 3 needs KVM.*ok +qemu +QEMU emulator version' "$(<stdout)"
	[[ $(<stdout) != *'Tier 3 too'* ]] || fail "doctor promises Tier 3"
}

test_a_listener_refuses_the_session() {
	local where

	import_box
	modprobe vhost_vsock
	for where in env 'unshare -n'; do
		# shellcheck disable=SC2086
		listen $where
		expect_error 125 'listens on vsock port 5005' pbox run "${GUEST[@]}" -- sh -c true
		end_job "$job" || :
	done
	expect_no_guest_left
	"$HERE/standins/vmm.py" make firecracker firecracker
	PATH=$T:$PATH expect_status 0 pbox doctor
	expect_match 'ok +vsock.*ok +firecracker [^/]*/[^;]*; not yet run.*Tier 3 too' "$(<stdout)"
}

test_a_vmm_that_fails_says_why() {
	import_box
	wrap_qemu 'set -- "$@" -no-such-option'
	expect_error 125 'QEMU failed with status 1; it last said: .*-no-such-option' \
		pbox run "${GUEST[@]}" --vmm ./qemu -- sh -c true
	expect_no_guest_left
}

test_a_listener_that_appears_ends_the_session() {
	local qemu

	import_box
	pbox create "${GUEST[@]}" --name s >/dev/null
	listen env
	wait_for stopped
	expect_match 'listens on vsock port 5005' "$(pbox status s)"
	expect_match '^false .*port 5005' \
		"$(document s guarantees.json '.guarantees.sends | "\(.held) \(.reason)"')"
	expect_eq true "$(document s guarantees.json .guarantees.kvm.held)"
	qemu=$(sha256sum <"$(command -v qemu-system-x86_64)")
	expect_eq "qemu kvm ${qemu%% *}" \
		"$(document s vm.json '.vmm | "\(.name) \(.accelerator) \(.sha256)"')"
	expect_no_guest_left
}

test_a_panic_at_boot() {
	import_box
	wrap_qemu 'set -- "${@/console=ttyS0/console=ttyS0 rdinit=/none}"'
	expect_error 125 "the guest's kernel panicked: .*(root fs|init)" \
		pbox run "${GUEST[@]}" --vmm ./qemu -- sh -c true
	expect_no_guest_left
}

test_a_vmm_that_is_killed() {
	import_box
	pbox create "${GUEST[@]}" --name s >/dev/null
	start pbox exec s -- sh -c 'echo up; sleep 1000'
	wait_for said up
	kill -9 "$(vmm_pid s)"
	expect_end 125
	expect_match 'QEMU was killed by signal 9' "$(<err)"
	wait_for stopped
	test -f "$PBOX_STATE"/evidence/s-*/blobs/"$(document s vm.json .console.blob)"
	expect_no_guest_left
}

test_emulation_does_not_qualify() {
	import_box
	expect_status 3 pbox run "${GUEST[@]}" --name s --emulate -- sh -c 'exit 3'
	expect_eq emulation "$(document s vm.json .vmm.accelerator)"
	expect_eq false "$(document s guarantees.json .guarantees.kvm.held)"
}

# run_through KIND LAST-REQUEST
run_through() {
	import_box
	modprobe vhost_vsock
	"$HERE/standins/vmm.py" make "$1" standin boot=1
	start "$HERE/standins/vmm.py" guest "$PBOX_STATE"
	expect_status 3 pbox run "${GUEST[@]}" --name s --vmm ./standin -- \
		sh -c 'cat >/tmp/file; cat /tmp/file; exit 3' <<<through
	expect_eq through "$(<stdout)"
	expect_eq 'A /tmp/file' "$(pbox diff s)"
	expect_eq "$1 $2" "$(document s vm.json '.vmm | "\(.name) \(.requests[-1].path)"')"
	expect_sealed s
	expect_end 0
	expect_no_guest_left
}

test_through_firecrackers_api() {
	run_through firecracker /actions
}

test_through_cloud_hypervisors_api() {
	run_through cloud-hypervisor /api/v1/vm.boot
}

[ $# -gt 0 ] || set -- "${CASES[@]}"
run_tests "$@"
