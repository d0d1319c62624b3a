#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# pbox-runtime under containerd and Docker, in the VM: scripts/test engines.
# shellcheck disable=SC2119  # The default settings will do.

PATIENCE=${PATIENCE:-120}
# shellcheck source=lib/containerd.sh
. "$(dirname "$0")/lib/containerd.sh"

skip_without dockerd "run scripts/test-engines containerd docker"

IDLE='trap "exit 7" TERM; echo up; while :; do sleep 1000 & wait; done'

# expect_sessions COUNT: so many there have been, and all are sealed, with their figures, and gone.
expect_sessions() {
	local folder folders=("$PBOX_STATE"/evidence/*)

	expect_eq "$1" ${#folders[@]}
	for folder in "${folders[@]}"; do
		expect_status 0 pbox verify "$folder"
		expect_eq true "$(jq .telemetry.resource "$folder/session.json")"
	done
	expect_eq '' "$(pbctl status --json)"
}

# start_task: the container "job", with its output in a file.
start_task() {
	rm -f job.out
	ctr task start --detach --log-uri "file://$T/job.out" job
	wait_for grep -qs up job.out
}

has_stopped() {
	[[ $(ctr task ls) = *STOPPED* ]]
}

test_containerd() {
	use_host_file
	start_plain_containerd
	ctr_run job --detach --log-uri "file://$T/job.out" -- /bin/sh -c "$IDLE"
	defer ctr task rm --force job
	wait_for grep -qs up job.out
	expect_status 4 ctr task exec --exec-id one job /bin/sh -c 'echo kept | tee /made; exit 4'
	expect_eq kept "$(<stdout)"
	ctr task kill job
	wait_for has_stopped
	expect_match "exit code 7" "$(ctr task rm job 2>&1)"

	start_task
	expect_eq kept "$(ctr task exec --exec-id two job /bin/sh -c 'cat /made')"
	ctr task rm --force job || true
	expect_sessions 2
	expect_eq 'job job-2' "$(pbox ls --json | jq -r .name | sort | xargs)"

	expect_status 1 ctr_run open --rm --net-host -- /bin/sh
	expect_match "pbox-runtime: the container has the host's network" "$(<stderr)"
}

start_docker() {
	modprobe -a bridge veth
	cat >daemon.json <<-EOF
		{"runtimes": {"pbox": {"path": "$(command -v pbox-runtime)"},
			"pbox-off": {"path": "$(command -v pbox-runtime)",
				"runtimeArgs": ["--host-file", "$T/off.yaml"]}},
		 "data-root": "$T/docker", "bip": "198.51.100.1/24", "iptables": false,
		 "default-address-pools": [{"base": "203.0.113.0/24", "size": 25}],
		 "storage-driver": "overlay2", "containerd": "/run/containerd/containerd.sock"}
	EOF
	export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=$T/client
	echo 'disabled_plugins = ["cri"]' >containerd.toml
	start_containerd containerd.toml
	daemon dockerd --config-file daemon.json
	wait_for grep -qs 'API listen' dockerd.log
	expect_eq "$DRIVER" "$(docker info -f '{{.CgroupDriver}}')"
	make_root tiny
	save_image tiny:1 tiny '{}' | docker load -q
}

find_hold() {
	[[ $(pbctl list --json) =~ \"id\":([0-9]+) ]] && hold=${BASH_REMATCH[1]}
}

use_docker() {
	local get='wget -qO- http://192.0.2.2/page'

	expect_eq outside "$(docker run --rm tiny:1 /bin/sh -c "$get")"
	docker run -d --name job --runtime pbox tiny:1 /bin/sh -c "$IDLE"
	defer docker rm -f job
	reload_systemd
	expect_eq '134217728 0' "$(limits "$(docker inspect -f '{{.State.Pid}}' job)" memory{,.swap}.max)"

	start docker exec job /bin/sh -c "$get"
	wait_for find_hold
	pbctl approve "$hold" --scope flow
	expect_end 0
	expect_eq outside "$(<out)"

	docker cp www/page job:/in
	expect_status 4 docker exec -t job /bin/sh -c 'tr a-z A-Z </in >/made; exit 4'
	docker cp job:/made made
	expect_eq OUTSIDE "$(<made)"
	docker restart -t 60 job
	expect_eq OUTSIDE "$(docker exec job /bin/sh -c 'cat /made')"
	docker stop -t 60 job
	expect_eq '7 up up' "$({ docker wait job && docker logs job; } | xargs)"

	expect_status 1 docker run --rm --runtime pbox-off tiny:1 /bin/sh -c "$get"
	expect_match 'not permitted|unreachable' "$(<stderr)"
}

use_compose() {
	cat >compose.yaml <<-'EOF'
		name: pair
		services:
		  site:
		    image: tiny:1
		    runtime: pbox
		    command: [/bin/sh, -c, 'echo served >/tmp/page; exec httpd -f -h /tmp']
		  client:
		    image: tiny:1
		    runtime: pbox
		    depends_on: [site]
		    command: [/bin/sh, -c, 'until wget -qO- http://site/page; do sleep 1; done']
	EOF
	defer docker-compose down -t 0
	expect_status 0 timeout "$PATIENCE" docker-compose up --exit-code-from client --timeout 1
	expect_match served "$(<stdout)"
	docker-compose down
}

# In one case, since Docker is slow to start.
test_docker() {
	local sessions=3

	make_outside
	ip -n outside route add default via 192.0.2.1
	mkdir www
	echo outside >www/page
	daemon ip netns exec outside busybox httpd -f -h www
	host_file 'net: off'
	mv runtime.yaml off.yaml
	use_host_file 'memory: 128M'
	start_docker
	use_docker
	if command -v docker-compose >/dev/null; then
		use_compose
		sessions=5
	fi
	expect_sessions $sessions
}

run_tests "$@"
