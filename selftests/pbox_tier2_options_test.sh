#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --image, --disk, --shm-size, --cap-add and --runtime.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck disable=SC2154  # start sets $job.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

test_many_layers_and_the_settings_of_an_image() {
	local layer digest

	make_root root
	tar -C root -cf root.tar .
	mkdir -p more/many
	touch more/many/{001..127}
	# An empty file is one block of a tar, and two blocks of zeros end one.
	(cd more && tar -c many/*) | head -c $((127 * 512)) | split -b 512 - layer-
	for layer in layer-*; do
		printf '\0%.0s' {1..1024} >>"$layer"
	done
	import_layers box '{"Env":["A=image","B=image","PATH=/bin"],"User":"ann","WorkingDir":"/new/dir"}' \
		root.tar layer-*

	expect_status 0 pbox run --name s --image box --net off --env B=option --shm-size 1M -- sh -c '
		set -- /many/*
		echo $# $A $B $PATH $HOME $PWD $(id -G) $(stat -fc %b*%S /dev/shm)'
	expect_eq '127 image option /bin /home/ann /new/dir 1000 50 256*4096' "$(<stdout)"
	expect_eq '' "$(pbox diff s)"
	digest=$(pbox image ls --json | jq -r .digest)
	expect_eq "$digest 128" "$(events s 'select(.type == "image") | "\(.digest) \(.layers | length)"')"
	expect_eq "$digest ${PBOX_TIER:-2}" "$(document s config.json '.settings | "\(.image) \(.tier)"')"
	expect_error 125 "nothing" pbox run --image nothing -- true
}

add_sudo() {
	local files=(/usr/bin/sudo /usr/libexec/sudo/sudoers.so
		/lib/x86_64-linux-gnu/security/pam_permit.so)

	# shellcheck disable=SC2046  # No library has a space in its path.
	cp -L --parents "${files[@]}" $(ldd "${files[@]}" | grep -o '/[^ ]* ' | sort -u) "$1"
	chmod u+s "$1/usr/bin/sudo"
	mkdir "$1/etc/pam.d"
	printf '%s required pam_permit.so\n' auth account session >"$1/etc/pam.d/sudo"
	echo 'ann ALL=(ALL) NOPASSWD: ALL' | install -m 440 /dev/stdin "$1/etc/sudoers"
}

test_ordinary_work_in_two_sandboxes() {
	make_root root
	add_sudo root
	import_root box root '{"User":"ann"}'
	for name in a b; do
		pbox create --name $name --image box --net off
		defer pbox rm --force $name
	done

	echo copied >file
	pbox cp file a:/home/ann/file
	expect_status 0 pbox exec a --tty -- sh -c '
		/usr/bin/sudo sh -c "id -u; chown 7 /home/ann/file"; stat -c %u:%g /home/ann/file $(tty)
		sh -c "kill -SEGV \$\$" 2>/dev/null; nproc >/dev/null; ps >/dev/null'
	expect_match '^0 7:1000 .*1000:5' "$(tr -d '\r' <stdout | xargs)"
	pbox stop a
	expect_eq 'A /home/ann/file' "$(pbox diff a)"
	expect_eq '[false,false]' "$(document a session.json '[.probing_detected, .tampering_detected]')"
	expect_eq '[1000,0]' "$(events a 'select(.exe == "/usr/bin/sudo") | [.uid, .euid]')"
	expect_eq 2 "$(grep -ho '"first_host_id":[0-9]*' state/evidence/*/events.jsonl | sort -u | wc -l)"
}

test_links_in_an_image_stay_inside() {
	make_root root
	mkdir host root/real
	mv root/etc root/real
	ln -s ../../real/etc root/etc
	ln -s "$T/host/hosts" root/real/etc/hosts
	for name in proc sys dev work; do
		ln -s "$T/host" "root/$name"
	done
	import_root box root '{"WorkingDir":"/work/sub"}'

	expect_status 0 pbox run --name s --image box --net off -- sh -c '
		pwd; head -n 1 /etc/hosts /etc/passwd -q; ls -d /proc/1 /sys/class /dev/null'
	expect_eq $'/work/sub\n127.0.0.1\tlocalhost\nroot:x:0:0::/:/bin/sh\n/dev/null\n/proc/1\n/sys/class' \
		"$(<stdout)"
	expect_eq '' "$(pbox diff s)"
	expect_error 125 'meets a symlink' pbox run --image box --net off --share host:/etc/x:rw -- true
	expect_eq '' "$(ls host)"
}

test_a_share_that_cannot_be_idmapped() {
	make_root root
	import_root box root
	mkdir share
	mount -t ramfs none share
	defer umount share

	expect_status 0 pbox run --name s --image box --net off --share share:/mnt -- \
		sh -c 'read -r _ first _ </proc/self/uid_map; echo $first'
	expect_eq 0 "$(<stdout)"
	expect_match "^false .*$T/share is on a mount that cannot be idmapped" \
		"$(document s guarantees.json '.guarantees.user_namespace | "\(.held) \(.reason)"')"
	expect_error 125 "CAP_SYS_ADMIN would be the host's" \
		pbox run --image box --net off --share share:/mnt --cap-add SYS_ADMIN -- true
}

no_loop_device() {
	! grep -qs "$T" /sys/block/loop*/loop/backing_file
}

test_full_disk_at_tier_1() {
	mkdir share
	mkfifo input
	exec 7<>input
	start pbox run --name s --net off --disk 8M --cap-add NET_ADMIN --share share:/mnt -- sh -c '
		echo kept >/mnt/kept
		cat /dev/zero 2>&1 >/tmp/big
		read -r _
		rm /tmp/big' <input
	wait_for said 'No space left on device'
	expect_eq $'A /tmp/big\nA /mnt/kept' "$(pbox diff s)"
	expect_eq 1 "$(grep -ls "$T" /sys/block/loop*/loop/backing_file | wc -l)"
	[ "$(du -sk state/sessions | cut -f 1)" -le $((8192 + 64)) ]
	echo >&7
	expect_end 0
	expect_eq 'A /mnt/kept' "$(pbox diff s)"
	[ "$(du -sk state/sessions | cut -f 1)" -le 4096 ]
	wait_for no_loop_device

	expect_eq 'no_lost_events sut_inside' "$(held s)"
	logged s '"uncontained":true'
	expect_error 125 'has only [0-9]+M free' pbox run --net off --disk 8T -- true
	pbox rm s
	expect_eq '' "$(ls state/sessions)"
}

test_runc_and_an_unknown_runtime() {
	make_root root
	import_root box root
	expect_status 3 pbox run --name s --image box --runtime runc --net hold --hold-timeout 0 \
		--user ann --clock-start 2031-01-01T00:00:00Z -- sh -c '
		date +%Y >/dev/stdout; id -u; ls /sys/class/net; touch /tmp/file; nc 192.0.2.2 80; exit 3'
	expect_eq '2031 1000 eth0 lo' "$(xargs <stdout)"
	expect_eq $'/tmp/file\n192.0.2.2' "$(events s 'select(.type | IN("file", "hold")) | .path // .addr')"
	expect_eq 'clock files guard no_lost_events sends sut_inside user_namespace' "$(held s)"
	expect_sealed s

	printf '#!/bin/sh\n[ "$1" != --version ] || exec echo other 1.0\nexec runc "$@"\n' >other
	chmod +x other
	expect_error 127 'command not found' pbox run --name u --net off --runtime ./other -- missing
	expect_eq '' "$(held u)"
	expect_eq 'other 1.0' "$(document u config.json .tools.runtime_version)"
	expect_error 125 "version' fails" pbox run --runtime /bin/false -- true
	expect_nothing_left
}

# As in pbox_runtime_test.  Here that program would be the host's root.
test_runc_runs_no_program_of_the_sandboxs_as_itself() {
	make_root root
	import_root box root
	pbox create --name s --image box --runtime runc --net off --cap-add SYS_ADMIN >/dev/null
	defer pbox rm --force s
	pbox exec s -- sh -ec "grep Seccomp_filters /proc/self/status; $FORGE_PROC" >filters
	expect_eq $'Seccomp_filters:\t2' "$(<filters)"
	pbox exec s -- sh -c true || :
	pbox stop s >/dev/null
	expect_eq '' "$(events s 'select(.type == "tampering" or .argv[-1] == "init")')"
}

# Without the annotation, crun compiles the profile itself.
test_the_filters_answer_as_those_that_crun_would_make() {
	local cap

	make_root root
	import_root box root
	cat >runtime <<-'EOF'
		#!/bin/sh
		[ "$7" != create ] || sed -i -e "/seccomp_bpf_data/w ${0%/*}/given" \
			-e 's/run.oci.seccomp_bpf_data/unknown/' "$9/config.json"
		exec crun "$@"
	EOF
	chmod +x runtime
	for cap in NET_RAW SYS_ADMIN; do
		pbox create --name s --image box --net off --cap-add $cap --runtime ./runtime >/dev/null
		grep -Po '(?<=seccomp_bpf_data":")[^"]+' given | base64 -d >$cap
		"$HERE/filters_agree" $cap state/runtime/s-*/seccomp.bpf
		pbox stop s >/dev/null
		pbox rm s
	done
	expect_status 1 "$HERE/filters_agree" NET_RAW SYS_ADMIN
}

cgroup_is_empty() {
	grep -q 'populated 0' /sys/fs/cgroup/pbox-"$1"-*/cgroup.events
}

test_gvisor() {
	make_root root
	import_root box root
	expect_error 125 'give --net off' pbox run --image box --runtime runsc -- true
	start pbox run --name s --image box --runtime runsc --net off -- sh -c '
		trap "exit 3" TERM; touch /tmp/file; dmesg | head -n 1; while :; do sleep 1; done'
	wait_for said 'Starting gVisor'
	kill "$job"
	wait "$job" || :
	expect_eq 'A /tmp/file' "$(pbox diff s)"
	expect_eq 'sends sut_inside' "$(held s)"
	expect_sealed s

	start pbox run --name k --image box --runtime runsc --net off -- sh -c 'echo up; sleep 1000'
	wait_for said up
	kill -KILL "$job"
	wait_for cgroup_is_empty k
	pbox rm k
	expect_nothing_left
}

run_tests "$@"
