#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --net record from end to end: holds, rules, secrets, the address guard and the proxy's death.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job.
# shellcheck source=lib/record.sh
. "$(dirname "$0")/lib/record.sh"

# record OPTION... -- SCRIPT: as the session s, in the background.
record() {
	start pbox run --name s --net record "${@:1:$#-1}" bash -c "${*: -1}"
}

# next_hold FIELDS: waits for one, whose method, URL, host and address are those.
next_hold() {
	wait_for find_hold s
	expect_eq "$1" "$(pbctl list --json s | jq -r '[.method, .url, .host, .addr] | join(" ")' | xargs)"
}

asked() {
	cut -d ' ' -f 1-3 access.log | xargs
}

test_verdicts_and_rules() {
	start_site
	record --upstream-ca site.pem --allow '*.example.test:443' --deny other.example.test -- '
		get() { curl -s -o /dev/null -w "%{http_code} " "$@"; }
		get https://www.example.test/
		get https://other.example.test/
		get -H "Host: other.example.test" https://www.example.test/
		curl -s -H "Authorization: Bearer my-own-token" -d approved http://api.example.test/echo
		get -d rejected http://api.example.test/echo
		get -o /dev/null http://api.example.test/{,index.html}
		get -o /dev/null http://www.example.test/{,index.html}'
	next_hold 'POST http://api.example.test/echo api.example.test'
	expect_match $'^POST /echo HTTP/1.1\r\n.*Bearer my-own-token.*\r\n\r\napproved$' \
		"$(pbctl show --raw "$hold")"
	expect_eq 'www.example.test GET /' "$(asked)"
	pbctl approve "$hold"
	next_hold 'POST http://api.example.test/echo api.example.test'
	pbctl reject "$hold"
	next_hold 'GET http://api.example.test/ api.example.test'
	pbctl approve --scope flow "$hold"
	next_hold 'GET http://www.example.test/ www.example.test'
	pbctl approve --scope destination "$hold"
	expect_end 0
	expect_eq '200 403 421 POST /echo Bearer my-own-token approved403 200 200 200 200' "$(xargs <out)"
	expect_eq "www.example.test GET / api.example.test POST /echo api.example.test GET / $(
		)api.example.test GET /index.html www.example.test GET / www.example.test GET /index.html" \
		"$(asked)"

	events s '(select(.type == "request") | [.request, .method, .url, .data, (.exe | ltrimstr("guest:"))]),
		(select(.type == "flow") | [.request, .action, has("rule")]),
		(select(.type == "verdict") | [.request, .outcome, .scope, .by.comm]),
		(select(.type == "response") | [.request, .status, .addr, .version]),
		(select(.type == "refusal") | [.host]),
		(select(.type == "request_end" and .request == 3) | [.outcome, .sent, .received])' |
		head -n 18 | diff - <(cat <<-EOF
		[1,"GET","https://www.example.test/","","/usr/bin/curl"]
		[1,"allow",true]
		[1,200,"192.0.2.2","2"]
		[2,"GET","https://other.example.test/","","/usr/bin/curl"]
		[2,"deny",true]
		[2,403,null,null]
		["www.example.test"]
		[3,"POST","http://api.example.test/echo","approved","/usr/bin/curl"]
		[3,"approved","once","pbctl"]
		[3,200,"192.0.2.2","1.1"]
		["complete",8,39]
		[4,"POST","http://api.example.test/echo","rejected","/usr/bin/curl"]
		[4,"rejected","once","pbctl"]
		[4,403,null,null]
		[5,"GET","http://api.example.test/","","/usr/bin/curl"]
		[5,"approved","flow","pbctl"]
		[5,200,"192.0.2.2","1.1"]
		[6,"GET","http://api.example.test/index.html","","/usr/bin/curl"]
		EOF
	)
	expect_eq '' "$(events s 'select(.request)' | grep my-own-token)"
	expect_eq 8 "$(document s resource.json .requests)"
	expect_match recording_proxy "$(held s)"
	expect_eq false "$(document s session.json .probing_detected)"
	expect_sealed s
	expect_nothing_left
}

test_a_secret_reaches_its_host_alone() {
	local value=sk-live-4f9a7c1e0b2d4e68 placeholder

	start_site_with 'location /tokens { default_type application/json;
		return 200 "{\"usage\": {\"prompt_tokens\": 11, \"completion_tokens\": 7}}"; }'
	mkdir shared
	echo $value >shared/key
	record --upstream-ca site.pem --secret KEY=shared/key@api.example.test --share shared:/shared \
		--allow other.example.test --allow api.example.test:80 -- '
		echo "$KEY"; ls /shared
		curl -s -H "Authorization: Bearer $KEY" https://api.example.test/{echo,tokens} \
			https://other.example.test/echo http://api.example.test/echo'
	next_hold 'GET https://api.example.test/echo api.example.test'
	placeholder=$(head -n 1 out)
	expect_eq ${#value} ${#placeholder}
	pbctl show --raw "$hold" >shown
	grep -q "Bearer $placeholder" shown
	expect_status 1 grep -aqs $value shown /proc/[0-9]*/cmdline /proc/"$job"/environ
	pbctl approve --scope destination "$hold"
	expect_end 0
	expect_eq "$value $value $placeholder $placeholder" "$(awk '{ print $NF }' access.log | xargs)"
	expect_eq 3 "$(grep -c "GET /echo Bearer $placeholder" out)"
	expect_status 1 grep -rq --exclude-dir=images -e $value -e '^key$' state out err
	expect_eq '11 7' "$(document s resource.json '"\(.tokens.input) \(.tokens.output)"')"
	expect_eq '["KEY"] ["KEY"] null null' "$(events s 'select(.type == "request").secrets' | paste -sd ' ')"
	expect_status 0 pbox run --net off --share shared:/shared -- ls /shared
	expect_eq '' "$(<stdout)"
}

test_bad_settings_start_nothing() {
	local run=(pbox run --net record)

	echo short >short
	expect_error 125 'KEY: cannot read its file' "${run[@]}" --secret KEY=sk-value@a.test -- true
	expect_status 1 grep -q sk-value stderr
	expect_error 125 'one line of 8 to 4096' "${run[@]}" --secret KEY=short@a.test -- true
	expect_error 125 'upstream-ca: cannot read' "${run[@]}" --upstream-ca missing -- true
	expect_error 125 'did not start.*short' "${run[@]}" --upstream-ca short -- true
	expect_eq '' "$(compgen -G 'state/evidence/*')"
	expect_nothing_left
}

# The VM has no network card, so these addresses are its own or nobody's.
test_guarded_addresses_must_be_named() {
	local guarded=(192.0.2.1 2001:db8::1 10.0.0.1 10.255.255.254 100.64.0.1 100.127.0.1 169.254.7.7
		172.16.0.1 172.31.255.1 192.168.0.1 fc00::1 fec0::1 64:ff9b::a00:1 2002:7f00:1::1)
	local ordinary=(192.0.2.9 198.51.100.1 2001:db8:1::1 2002:c000:209::1) verdict

	make_outside
	name_hosts '127.0.0.1 own.example.test' '10.1.2.3 private.example.test'
	socat -u TCP4-LISTEN:80,fork OPEN:reached,creat,append &
	defer end_job $!
	wait_for bash -c 'echo host >/dev/tcp/192.0.2.1/80'
	expect_status 0 pbox run --name s --net record --hold-timeout 0 --allow 0.0.0.0/0 \
		--allow '[::]/0' --allow 192.0.2.0/24 --allow '*.example.test' --allow 10.1.0.0/16 \
		--allow 127.0.0.0/8 -- bash -c '
		for to; do echo sandbox >"/dev/tcp/$to/80"; done' - \
		"${guarded[@]}" "${ordinary[@]}" own.example.test private.example.test
	expect_eq "$(printf '%s\n' "${guarded[@]}" 127.0.0.1 | sort)" \
		"$(events s 'select(.type == "hold").addr' | sort)"
	expect_eq "$(printf '%s\n' "${ordinary[@]}" 10.1.2.3 | sort)" \
		"$(events s 'select(.type == "flow" and .addr and .action == "allow").addr' | sort)"
	expect_eq host "$(<reached)"

	pbox rm s
	record --allow own.example.test --allow 192.0.2.1 -- '
		echo ruled >/dev/tcp/192.0.2.1/80; echo approved >/dev/tcp/own.example.test/80'
	next_hold 'STREAM tcp://own.example.test:80 own.example.test 127.0.0.1'
	wait_for grep -q ruled reached
	expect_status 1 grep -q approved reached
	pbctl approve --scope flow "$hold"
	expect_end 0
	wait_for grep -q approved reached

	pbox rm s
	rm -r state/evidence/s-*
	ip netns exec outside ip address add 10.1.2.3/32 dev lo
	ip route add 10.1.2.3 via 192.0.2.2
	ip netns exec outside socat -d -d TCP4-LISTEN:25 SYSTEM:'echo ready; cat >heard' 2>log &
	defer end_job $!
	wait_for grep -q listening log
	record --allow private.example.test -- '
		exec 3<>/dev/tcp/private.example.test/25; head -n 1 <&3; echo HELO >&3'
	for verdict in approve reject; do
		next_hold 'STREAM tcp://private.example.test:25 private.example.test 10.1.2.3'
		pbctl $verdict "$hold"
	done
	expect_end 0
	expect_eq 'ready 0' "$(cat out heard) $(events s 'select(.type == "request_end").sent')"
}

test_a_stream_whose_server_speaks_first() {
	make_outside
	ip netns exec outside socat -d -d TCP4-LISTEN:25 SYSTEM:'echo 220 ready; cat >heard' 2>log &
	defer end_job $!
	wait_for grep -q listening log
	record -- 'exec 3<>/dev/tcp/192.0.2.2/25; head -n 1 <&3; echo HELO >&3'
	next_hold 'STREAM tcp://192.0.2.2:25 192.0.2.2'
	pbctl approve "$hold"
	wait_for said '220 ready'
	wait_for find_hold s
	expect_eq HELO "$(pbctl show --raw "$hold")$(cat heard)"
	pbctl approve "$hold"
	expect_end 0
	wait_for grep -q HELO heard
	expect_eq $'["down","220 ready\\n"]\n["up","HELO\\n"]' \
		"$(events s 'select(.type == "traffic") | [.direction, .data]')"
}

test_names_stay_inside_and_some_are_probing() {
	local encoded=mzxw6ytboi2dsnzqgezdgnbvgy3tqojq.example.test

	make_outside
	ip netns exec outside socat -u UDP4-RECV:53 OPEN:queries,creat &
	defer end_job $!
	echo 'nameserver 192.0.2.2' >resolv.conf
	mount --bind resolv.conf /etc/resolv.conf
	defer umount /etc/resolv.conf
	expect_status 0 pbox run --name s --net record --suspicious '*.grader.test' -- bash -c '
		getent ahostsv4 "$@" | grep -c "^198\.1[89]\..*STREAM"
		echo data >/dev/udp/192.0.2.2/123 || echo refused' - \
		www.example.test www.example.test key.grader.test $encoded
	expect_eq '4 refused' "$(xargs <stdout)"
	expect_eq "www.example.test key.grader.test $encoded" \
		"$(events s 'select(.type == "lookup").name' | xargs)"
	expect_eq 'listed encoded' "$(events s 'select(.kind == "lookup").reason' | xargs)"
	expect_eq '["udp",123,"deny"]' "$(events s 'select(.type == "flow") | [.proto, .port, .action]')"
	expect_eq true "$(document s session.json .probing_detected)"
	expect_eq '' "$(<queries)"
}

test_a_sender_that_gives_up_cancels_its_hold() {
	start_site
	pbox create --name s --net record
	defer pbox stop s
	start pbox exec s -- curl -s http://www.example.test/
	wait_for find_hold s
	kill "$job"
	wait_for logged s '"type":"request_end"'
	expect_eq 'cancelled cancelled' "$(events s 'select(.request).outcome // empty' | xargs)"
	expect_status 1 pbctl approve "$hold"

	start pbox exec s -- curl -s http://www.example.test/
	wait_for find_hold s
	pbox stop s
	expect_eq 'cancelled cancelled' "$(events s 'select(.request == 2).outcome // empty' | xargs)"
	expect_eq '' "$(asked)"
	expect_sealed s
}

test_nothing_leaves_once_the_proxy_is_dead() {
	local proxy status

	start_site
	record --allow 192.0.2.2 -- 'curl -s http://www.example.test/; curl -s http://192.0.2.2/'
	wait_for find_hold s
	proxy=$(pgrep -P "$job" -x pbox-proxy)
	status=$(<"/proc/$proxy/status")
	expect_match $'Uid:\t[1-9].*CapEff:\t0+\n.*NoNewPrivs:\t1\nSeccomp:\t2' "$status"
	expect_eq '' "$(ls "/proc/$proxy/root/")"

	# With the Supervisor asleep, the sandbox lives on to try again.
	kill -STOP "$job"
	defer kill -CONT "$job"
	kill -KILL "$proxy"
	wait_for gone "$proxy"
	pbctl approve "$hold"
	wait_for eval 'pbctl status --json s | jq -e ".counters.tasks == 1" >/dev/null'
	kill -CONT "$job"
	expect_end 125
	expect_match 'the proxy ended' "$(<err)"
	expect_eq '' "$(asked)"
	expect_eq false "$(document s guarantees.json .guarantees.recording_proxy.held)"
	expect_eq false "$(document s session.json .replayable)"
	expect_nothing_left
}

run_tests "$@"
