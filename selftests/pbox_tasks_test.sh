#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What each task of a session used.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

# next_task NAME: ends the one before, if there is one.
next_task() {
	{
		[ -z "${task:-}" ] || echo '{"type":"task_end"}'
		echo '{"type":"task_begin","task":"'"$1"'"}'
	} | pbox note s
	task=$1
}

test_each_has_its_own_figures() {
	start_site_with 'location /tokens { default_type application/json;
		return 200 "{\"usage\": {\"prompt_tokens\": 11, \"completion_tokens\": 7}}"; }'
	head -c 100K /dev/zero >www/big
	mkdir disk
	pbox create --name s --net record --allow www.example.test --share disk:/disk:rw
	defer pbox rm --force s
	next_task memory
	pbox exec s -- dd if=/dev/zero of=/dev/null bs=48M count=1
	next_task traffic
	pbox exec s -- sh -c 'dd if=/dev/zero of=/disk/file bs=1M count=1 conv=fsync &&
		busybox wget -qO /dev/null http://www.example.test/big http://www.example.test/tokens'
	wait_for logged s '"tokens"'
	pbox note s <<<'{"type":"tokens","input":12}'
	next_task idle
	pbox stop s
	expect_sealed s

	document s resource.json '.cpu_usec as $all | .tasks as [$memory, $traffic, $idle] | {
		cpu: ($idle.cpu_usec < $memory.cpu_usec and $memory.cpu_usec + $traffic.cpu_usec < $all),
		memory: ($memory.memory_peak_bytes >= 48 * 1048576 and
			 $idle.memory_peak_bytes > 0 and $idle.memory_peak_bytes < 40 * 1048576),
		disk: ($traffic.io_written_bytes >= 1048576 and $memory.io_written_bytes < 1048576),
		network: ($traffic.network_received_bytes > 102400 and $idle.network_received_bytes < 4096),
		tokens: ($traffic | .tokens.input == 11 and .tokens_source == "proxy" and
			 .harness_tokens.input == 12),
		no_tokens: ($memory.tokens | has("unavailable"))
	} | with_entries(select(.value != true))' >wrong
	[ "$(<wrong)" = '{}' ] || fail "$(<wrong): $(document s resource.json .tasks)"
}

run_tests "$@"
