#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The files of tools/adapters/kubernetes, as they are, with a real node: scripts/test kubernetes.
# The arguments are for scripts/vm.  The cases share the cluster, and follow one run in order.

[ -n "${PBOX_UNSHARED:-}" ] || PBOX_UNSHARED=1 exec unshare --net "$0" "$@"

PATIENCE=${PATIENCE:-400}
# shellcheck source=lib/cluster.sh
. "$(dirname "$0")/lib/cluster.sh"

skip_without kubelet "micromamba, which installs it, is missing"

SHIPPED=$PBOX_TREE/tools/adapters/kubernetes

# Task 0 needs a page from outside.  The others need only their environment.
make_images() {
	make_root pause
	save_image registry.k8s.io/pause:3.6 pause \
		'{"Entrypoint": ["/bin/sh", "-c", "trap exit TERM; sleep 1d & wait"]}' >pause.tar
	make_root task
	install /dev/stdin task/environment <<-'EOF'
		#!/bin/sh
		trap exit TERM
		echo neighbour >/tmp/page
		httpd -f -p 127.0.0.1:8080 -h /tmp & wait
	EOF
	install /dev/stdin task/task <<-'EOF'
		#!/bin/sh
		until wget -qO- http://127.0.0.1:8080/page 2>/dev/null; do sleep 1; done
		[ $JOB_COMPLETION_INDEX != 0 ] || wget -qO- http://192.0.2.2/page
	EOF
	save_image localhost/task:1 task '{}' >task.tar
}

set_up() {
	mkdir evidence www
	echo outside >www/page
	make_images
	start_control_plane
	daemon busybox httpd -f -h www
	kubectl apply -f "$SHIPPED/cluster.yaml"
	start_node "$@"
	on_node mount --mkdir --bind /out/evidence /srv/pbox/evidence
	on_node "$SHIPPED/setup-node" >nodes.keys
	on_node start_kubelet "$SHIPPED/containerd.toml" pause.tar task.tar
	wait_for shows node/node-1 .metadata
	kubectl label node node-1 node-restriction.kubernetes.io/pbox=true
	kubectl apply -f "$SHIPPED/job.yaml"
}

tear_down() {
	kubectl get events >events.log 2>&1
	cp ./*.log "$PBOX_TREE/build/logs/kubernetes/"
	run_deferred
	rm -rf "$SHARED"
}

# Sets hold, and pod to the pod that it is from.
find_hold() {
	local found

	sleep 3
	found=$(on_node pbctl list --json)
	[ -n "$found" ] || return
	expect_eq '["connect","192.0.2.2",80]' "$(jq -c '[.kind, .addr, .port]' <<<"$found")"
	hold=$(jq .id <<<"$found")
	pod=$(jq -r '.sandbox | rtrimstr(".task")' <<<"$found")
}

has_logged() {
	sleep 1
	[ "$(kubectl logs "$1" 2>&1)" = "$2" ]
}

test_a_send_is_held_and_localhost_is_not() {
	wait_for find_hold
	expect_match '^run-1-0-[a-z0-9]{5}$' "$pod"
	wait_for has_logged "$pod" neighbour
}

test_exec_works_and_sees_no_evidence() {
	wait_for find_hold
	on_node reload_systemd
	on_node ls /srv/pbox/evidence /etc/pbox/node.pem
	expect_status 5 kubectl exec -i "$pod" -- /bin/sh -c \
		'tr a-z A-Z; ls -d /srv/pbox /etc/pbox /task; exit 5' <<<typed
	expect_eq $'TYPED\n/task' "$(<stdout)"
	expect_status 1 kubectl run peek --image localhost/task:1 --overrides \
		'{"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/srv/pbox"}}]}}'
	expect_match 'violates PodSecurity.*hostPath' "$(<stderr)"
}

# From here on the node has a new key, and stands for another.
test_a_task_that_fails_is_tried_again() {
	local first

	wait_for find_hold
	first=$pod
	on_node rm /etc/pbox/node.pem
	on_node "$SHIPPED/setup-node" >>"$SHARED/nodes.keys"
	on_node pbctl reject "$hold"
	wait_for find_hold
	[ "$pod" != "$first" ]
	shows "pod/$first" '.status.phase == "Failed"'
	on_node pbctl approve "$hold" --scope flow
	wait_for has_logged "$pod" $'neighbour\noutside'
}

test_the_run_ends_in_one_bundle() {
	cp "$SHARED/nodes.keys" keys
	pbox key new signer.pem >>keys
	echo '{"level": 3}' >claim.json
	timeout "$PATIENCE" "$SHIPPED/pbox-gather" run-1 --from "$SHARED/evidence" -- \
		-o handover --key signer.pem --claim claim.json
	expect_status 0 pbox verify handover --key keys --json
	expect_eq '0:1:failure 0:2:success 1:1:success 2:1:success' \
		"$(jq -r '.bundle.tasks[] | "\(.task):\(.attempt):\(.outcome)"' stdout | sort | xargs)"
	expect_eq '[12,2,3,0,1,0]' "$(jq -c '.bundle | [(.sessions | length),
		([.sessions[].public_key_hex] | unique | length),
		(.counts | .planned, .missing, .retries, .unsealed)]' stdout)"
	expect_eq 'guard clock files sends' "$(jq -r '.guarantees |
		with_entries(select(.value.held)) as $held |
		"guard", "clock", "files", "sends" | select($held[.])' stdout | xargs)"
	expect_eq true "$(jq .telemetry.resource handover/sessions/*/session.json | sort -u)"
	du -sk handover/sessions/* >"$SHARED/sizes.log"
	sed -i 2d keys
	expect_status 1 pbox verify handover --key keys
	expect_match 'signed by another key' "$(<stdout)"
}

is_refused() {
	sleep 2
	[[ $(kubectl get events --field-selector "involvedObject.name=$1") = *"$2"* ]]
}

test_an_annotation_cannot_loosen_the_policy() {
	kubectl run loose --image localhost/task:1 --annotations pbox.hold-timeout=1h --overrides \
		'{"spec": {"runtimeClassName": "pbox", "automountServiceAccountToken": false}}'
	wait_for is_refused loose "pbox.hold-timeout: '1h' is looser than the host's setting"
	shows pod/loose '.status.phase == "Pending"'
	kubectl delete pod loose --wait=false
	expect_eq '' "$(compgen -G "$SHARED/evidence/loose*")"
}

test_nothing_is_left_and_the_kernel_is_quiet() {
	expect_eq '' "$(on_node pbctl status --json)"
	stop_node
}

# shellcheck disable=SC2034
SHARED=$(mktemp -d) T=$SHARED deferred=()
mkdir -p "$PBOX_TREE/build/logs/kubernetes"
cd "$SHARED" || exit
trap 'cd "$SHARED" && tear_down' EXIT
set -e
set_up "$@" >&2
set +e
run_tests a_send_is_held_and_localhost_is_not exec_works_and_sees_no_evidence \
	a_task_that_fails_is_tried_again the_run_ends_in_one_bundle \
	an_annotation_cannot_loosen_the_policy nothing_is_left_and_the_kernel_is_quiet
