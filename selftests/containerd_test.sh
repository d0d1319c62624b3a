#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox-runtime under containerd's shim.  engines.sh has the longer cases.

# shellcheck source=lib/containerd.sh
. "$(dirname "$0")/lib/containerd.sh"

skip_without containerd "run scripts/test-engines containerd"

test_a_container_ends_in_evidence() {
	use_host_file 'net: off'
	start_plain_containerd
	expect_status 3 ctr_run job --rm -- /bin/sh -c 'echo hello | tee /made; exit 3'
	expect_eq hello "$(<stdout)"
	expect_sealed job
	expect_match '/made' "$(events job 'select(.type == "change").path')"
	expect_eq '' "$(pbctl status --json)"
}

run_tests "$@"
