#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Podman's own pods and networks, and podman-compose.  It takes minutes, so it is run by name.
# shellcheck disable=SC2016  # The containers' own shells expand what is quoted.
# shellcheck disable=SC2154  # find_hold sets $hold.
# shellcheck source=lib/pod.sh
. "$(dirname "$0")/lib/pod.sh"

export PATIENCE=120

# set_up BACKEND [LINE...]: the lines are the host's file.
set_up() {
	make_outside
	host_file "${@:2}"
	make_root tiny
	cp "$(command -v catatonit)" tiny/pause
	echo 'hosts: files dns' >tiny/etc/nsswitch.conf
	printf '[network]\nnetwork_backend = "%s"\nnetwork_config_dir = "%s"\n' "$1" "$T/networks" \
		>containers.conf
	export CONTAINERS_CONF=$T/containers.conf
	use_podman
}

# named NAME: Podman's options for a container that has that name in pbox too.
named() {
	echo "--name=$1" "--annotation=pbox.name=$1"
}

# shellcheck disable=SC2046
test_a_pod_with_a_volume_and_a_published_port() {
	local apart=--share-parent=false

	set_up netavark 'delegate: [192.0.2.2]'
	serve_outside 80 received
	# With cgroupfs, Podman 4.3 starts nothing below a pod's own cgroup, whatever the runtime.
	[ "$DRIVER" = cgroupfs ] || apart=''
	podman pod create --name p $apart --infra-image tiny --infra-command '/pause -P' \
		-p 192.0.2.1:8080:81 -p 192.0.2.1:8082:82 >/dev/null
	defer podman pod rm -f -t 0 p
	podman run -d --pod p $(named web) --annotation pbox.allow=192.0.2.2 -v work:/work tiny sh -c '
		echo page >/dev/shm/index.html; echo left >/work/note; exec httpd -f -p 81 -h /dev/shm' >/dev/null
	start podman run --pod p $(named app) -v work:/work tiny sh -c '
		httpd -p 82; until wget -qO- 127.0.0.1:81; do sleep 1; done; cat /dev/shm/index.html /work/note
		echo approved | nc 192.0.2.2 80'
	wait_for find_hold app

	expect_eq page "$(ip netns exec outside curl -s 192.0.2.1:8080)"
	expect_status 28 ip netns exec outside curl -s --connect-timeout 2 192.0.2.1:8082
	pbctl approve --scope flow "$hold"
	expect_end 0
	expect_eq 'page page left' "$(xargs <out)"
	wait_for has received approved
	expect_eq 2 "$(events app 'select(.type == "peer" and .change == "joined").id' | wc -l)"
	expect_match '^true ' "$(guarantee app sends)"
	expect_sealed app
}

# shellcheck disable=SC2046
test_a_container_joins_another_and_is_restarted() {
	set_up cni
	podman run -d --network none $(named web) tiny sh -c \
		'echo page >/tmp/index.html; exec httpd -f -p 81 -h /tmp' >/dev/null
	expect_eq page "$(podman run --network container:web $(named app) tiny sh -c \
		'until wget -qO- 127.0.0.1:81; do sleep 1; done')"
	expect_eq page "$(podman start -a app)"
	expect_eq 'app app app-2 app-2' "$(events web 'select(.type == "peer").name' | xargs)"
	podman rm app >/dev/null
}

# compose ARGUMENT...
compose() {
	printf '#!/bin/bash\nexec %s "$@"\n' "${PODMAN[*]@Q}" >podman
	chmod +x podman
	podman-compose --podman-path "$T/podman" -p shop "$@"
}

# talk_by_compose BACKEND NET
talk_by_compose() {
	local client

	set_up "$1" "net: $2"
	cat >compose.yaml <<-'EOF'
		services:
		  web:
		    image: tiny
		    command: [sh, -c, "echo page >/tmp/index.html; exec httpd -f -p 80 -h /tmp"]
		  client:
		    image: tiny
		    depends_on: [web]
		    command: [sh, -c, "until wget -qO- http://web/; do sleep 1; done; exec sleep 1000"]
	EOF
	# CNI leaves its bridge, and the next network would get another subnet.
	defer podman network rm -f -t 0 shop_default
	compose up -d >compose.log 2>&1 || fail "$(<compose.log)"
	client=$(podman inspect --format '{{.Id}}' shop_client_1) || fail "$(<compose.log)"
	client=${client:0:12}
	wait_for logged "$client" '"data":"page\n"'
	expect_eq podman.shop_default "$(events "$client" 'select(.type == "network").name')"
	expect_match "^80 [0-9a-f]{12}-" \
		"$(events "$client" 'select(.type == "private") | "\(.port) \(.peer)"' | tail -n 1)"
	expect_eq '' "$(events "$client" 'select(.type == "hold")')"

	# Any other name goes to the engine's resolver, on the host.
	start podman exec shop_client_1 sh -c 'nslookup secret.test'
	if [ "$2" = off ]; then
		expect_end 1
	else
		wait_for find_hold "$client"
		expect_eq '10.89.0.1 53' \
			"$(pbctl list --json "$client" | jq -r '"\(.addr) \(.port)"' | uniq)"
	fi
	podman rm -af -t 0 >/dev/null
	wait_for is_sealed "$client"
	expect_match '^true .*private network were logged' "$(guarantee "$client" sends)"
}

test_compose_under_netavark() {
	talk_by_compose netavark hold
}

test_compose_under_cni_with_the_network_off() {
	talk_by_compose cni off
}

test_the_host_may_keep_containers_apart() {
	set_up netavark 'peers: false'
	podman network create lab >/dev/null
	# shellcheck disable=SC2046
	podman run -d --network lab $(named alone) tiny sh -c 'nc 10.89.0.3 80' >/dev/null
	wait_for find_hold alone
	expect_eq '' "$(events alone 'select(.type == "network")')"
}

run_tests "$@"
