#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Containers that share a network, on bundles as the CRI would give them.  PBOX_SLOW=1 adds the rest.
# shellcheck disable=SC2016  # The containers' own shells expand what is quoted.
# shellcheck disable=SC2154  # find_hold sets $hold.
# shellcheck source=lib/pod.sh
. "$(dirname "$0")/lib/pod.sh"

IN_POD='(.linux.namespaces[] | select(.type == "network")).path = "/run/netns/pod"'

make_pod() {
	make_pod_network
	make_bundle
}

# launch ID SCRIPT [FILTER]: it runs in the background, with its output in ID.out.
launch() {
	configure "$@"
	oci run --bundle bundle "$1" >"$1.out" 2>&1 &
	job=$!
	wait_for is_started "$1"
}

is_started() {
	logged "${1:0:12}" '"verb":"start"' || { gone "$job" && fail "$1 did not start: $(<"$1.out")"; }
}

# refused ID REGEX FILTER
refused() {
	configure "$1" 'echo ran' "$3"
	if oci run --bundle bundle "$1" >"$1.out" 2>&1; then
		fail "$1 was not refused"
	fi
	expect_match "$2" "$(<"$1.out")"
}

# joined TYPE ID: a filter that gives it that container's namespace.
joined() {
	echo "(.linux.namespaces[] | select(.type == \"$1\")).path =
		\"/proc/$(oci state "$2" | jq .pid)/ns/$1\""
}

finish() {
	oci kill "$1" KILL
	wait_for is_sealed "${1:0:12}"
}

test_a_pods_containers_talk_and_are_held_apart() {
	make_pod
	serve_outside 80 received
	host_file 'delegate: [192.0.2.2]'
	launch relay 'nc -l -p 8081 | nc 192.0.2.2 80; exec sleep 1000' \
		"$IN_POD"' | .annotations = {"pbox.allow": "192.0.2.2:80", "pbox.clock-resolution": "10ms"}'
	wait_for listens pod 8081
	launch app 'echo relayed | nc 127.0.0.1 8081; echo direct | nc 192.0.2.2 80 || echo refused' \
		"$IN_POD | $(joined ipc relay)"
	wait_for find_hold app
	wait_for has received relayed
	pbctl reject "$hold"
	wait "$job"
	expect_match 'refused$' "$(<app.out)"
	finish relay

	expect_eq '["joined","relay","hold",["192.0.2.2:80"]]' \
		"$(events app 'select(.type == "peer") | [.change, .name, .net, .allow]')"
	expect_eq "joined $(events app 'select(.type == "start").id') left" \
		"$(events relay 'select(.type == "peer") | .change, select(.net).id' | xargs)"
	expect_eq '' "$(events relay 'select(.type == "hold")')"
	expect_eq 10ms "$(document app config.json '.settings["clock-resolution"]')"
	expect_match '^true .*a peer there had a way out' "$(guarantee app sends)"
	expect_sealed app
}

slow_members_come_and_go() {
	make_pod
	launch pause 'exec sleep 1000' "$IN_POD"' | .annotations["pbox.net"] = "off"'
	for _ in 1 2; do
		configure init 'nc 192.0.2.2 80 2>&1' "$IN_POD"' | .annotations["pbox.net"] = "off"'
		expect_status 1 oci run --bundle bundle init
		expect_match unreachable "$(<stdout)"
	done
	launch app 'exec sleep 1000' "$IN_POD"
	finish pause
	expect_eq 'init init init-2 init-2 app' "$(events pause 'select(.type == "peer").name' | xargs)"

	refused fine 'steps of 1ms' "$IN_POD"' | .annotations["pbox.clock-resolution"] = "1s"'
	refused dated 'another start' "$IN_POD"' | .annotations["pbox.clock-start"] = "2001-01-01T00:00:00Z"'
	refused paused 'in no pod' "$IN_POD"' | .annotations["pbox.pause-on-hold"] = "true"'
	refused opened 'looser' '.annotations["pbox.net"] = "record"'
	refused pids 'PID namespace' "$IN_POD | $(joined pid app)"
	refused memory 'IPC namespace' "$(joined ipc app)"
	host_file 'net: record'
	refused recorded 'in no pod' "$IN_POD"
	finish app
	expect_match '^true ' "$(guarantee app sends)"
	expect_eq '' "$(pbctl status --json)"
}

slow_what_is_no_sandbox_breaks_the_guarantees() {
	local outsider

	make_pod
	launch first 'httpd -p 8081; exec sleep 1000' "$IN_POD"
	wait_for listens pod 8081
	ip netns exec pod unshare --pid --kill-child sleep 1000 &
	outsider=$!
	defer end_job $outsider
	wait_for pgrep -x -P $outsider sleep
	refused second 'in no sandbox' "$IN_POD"
	finish first
	expect_match '^false .*process [0-9]+, which was in no sandbox' "$(guarantee first sends)"
	expect_match '^false ' "$(guarantee first clock)"
	kill -KILL $outsider
	wait $outsider || :

	launch visited 'httpd -p 8081; exec sleep 1000' "$IN_POD"
	wait_for listens pod 8081
	port=$(pbox forward visited 0:8081)
	curl -s -o /dev/null "http://127.0.0.1:${port##*:}/"
	ip netns exec pod curl -s -o /dev/null http://127.0.0.1:8081/
	finish visited
	expect_match '^false .*tried 1 connection' "$(guarantee visited sends)"

	host_file 'uncontained: true'
	launch victim 'exec sleep 1000' "$IN_POD"
	configure admin true "$IN_POD"' | .process.capabilities[] += ["CAP_SYS_ADMIN"]'
	oci run --bundle bundle admin
	refused sharer 'IPC namespace' "$(joined ipc victim)"' | .process.capabilities[] += ["CAP_SYS_ADMIN"]'
	finish victim
	expect_match '^false .*admin, which was uncontained' "$(guarantee victim sends)"
}

# The files are as Docker leaves them, and socat stands for its resolver.
slow_a_resolver_on_the_loopback_is_passed_by() {
	local id s

	id=$(printf '5c%.0s' {1..32})
	s=${id:0:12}
	make_pod
	mkdir "$id"
	ln -s "$id" docker
	echo 'nameserver 127.0.0.11' >docker/resolv.conf
	echo '127.0.0.1 localhost' >docker/hosts
	echo '{"Dns":["192.0.2.2"]}' >docker/hostconfig.json
	echo '{"Name":"/p_web_1","NetworkSettings":{"Networks":{"p_default":{"Aliases":["web"]}}}}' \
		>docker/config.v2.json
	ip netns exec pod socat -u UDP-RECV:53,bind=127.0.0.11 CREATE:asked &
	defer end_job $!
	wait_for eval 'ip netns exec pod bash -c "echo open >/dev/udp/127.0.0.11/53"; test -s asked'

	launch "$id" 'grep web /etc/hosts; timeout 2 nslookup secret.test 127.0.0.11 >/dev/null; nslookup a.test' \
		"$IN_POD"' | bind("\($T)/\($id)/hosts"; "/etc/hosts"; "rw")
			| bind("\($T)/\($id)/resolv.conf"; "/etc/resolv.conf"; "rw")'
	wait_for find_hold "$s"
	expect_eq '192.0.2.2 53' "$(pbctl list --json "$s" | jq -r '"\(.addr) \(.port)"' | uniq)"
	finish "$id"
	expect_eq open "$(uniq asked)"
	expect_match $'^10.93.0.2\tp_web_1\n10.93.0.2\tweb' "$(<"$id.out")"
	expect_eq docker.p_default "$(events "$s" 'select(.type == "network").name')"
}

slow_approved_bytes_leave_before_the_end_is_told() {
	make_pod
	host_file 'allow: [192.0.2.2]'
	# It reads nothing until the sender has gone.
	ip netns exec outside socat -u TCP-LISTEN:80,rcvbuf=4096 \
		SYSTEM:'until [ -e go ]; do sleep 0.1; done; wc -c >count',pipes &
	defer end_job $!
	wait_for listens outside 80
	ip netns exec pod sysctl -qw net.ipv4.tcp_wmem='1000000 1000000 1000000'
	launch s 'nc 192.0.2.2 80 -e sh -c "head -c 200000 /dev/zero"' "$IN_POD"
	wait_for logged s '"type":"exit"'
	gone "$job" && fail 'the end was told with bytes unsent'
	touch go
	wait "$job"
	ip -n pod link del eth0
	wait_for has count 200000
	expect_eq '' "$(events s 'select(.type == "undelivered")')"
}

slow_record_has_the_proxy_the_trust_and_the_placeholders() {
	local usr='bind("/usr"; "/usr"; "ro") | .annotations["pbox.name"] = "s"'

	start_site
	echo real-secret-value >token
	mkdir lower
	ln -s usr/lib usr/lib64 lower
	make_bundle
	host_file 'net: record' "upstream-ca: $T/site.pem" 'allow: [api.example.test]' \
		"secret: TOKEN=$T/token@api.example.test"
	launch s '/usr/bin/curl -s https://www.example.test/; exec sleep 1000' "$usr"
	wait_for find_hold s
	expect_eq https://www.example.test/ "$(pbctl list --json s | jq -r .url)"
	pbctl approve "$hold"
	wait_for has s.out hello
	oci exec s /bin/sh -c 'echo $TOKEN
		/usr/bin/curl -so /dev/null -H "Authorization: $TOKEN" https://api.example.test/' >inside
	expect_match '^[A-Za-z0-9]{17}$' "$(<inside)"
	expect_match 'api.example.test GET / .* real-secret-value' "$(<access.log)"
	finish s
	expect_match '^true ' "$(guarantee s recording_proxy)"
	expect_eq '' "$(events s 'select(.type == "change")')"
	expect_status 1 grep -r 'BEGIN CERT' upper
	expect_status 1 grep -r real-secret upper "$PBOX_STATE/evidence"
	expect_sealed s

	ip netns add pod
	defer ip netns del pod
	launch later 'exec sleep 1000' "$IN_POD"
	ip -n pod link add way up type dummy
	ip -n pod link del way
	finish later
	expect_match '^false .*past the proxy' "$(guarantee later recording_proxy)"

	ip -n pod link add way up type dummy
	wait_for eval '! ip -n pod link show eth0 >/dev/null 2>&1'
	refused linked 'way would lead past the proxy' "$IN_POD"
}

add_slow_tests
run_tests "$@"
