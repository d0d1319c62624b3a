#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a sandbox sees of its machine.  PBOX_SLOW=1 walks all of /proc and /sys at each tier under
# each --net; otherwise one session does, and another walks what differs between sessions.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"
# shellcheck source=lib/meters.sh
. "$HERE/lib/meters.sh"

export PBOX_STATE=/var/lib/pbox
NAME=eval-sandbox
EVERYTHING=(/proc /sys /dev)
FIRST_UPTIME=793063

# Each part of the output starts with a line "== NAME".
DESCRIBE='
	part() { echo "== $1"; shift; "$@"; }
	part words /mnt/ro/find_words "$@"
	part mounts cat /proc/mounts
	part mountinfo cat /proc/self/mountinfo
	part df df -P / /mnt/ro /mnt/rw
	part host sh -c "uname -n; cat /etc/hostname /proc/cmdline; date +%Z%z; echo \$LANG"
	part hour date +%H
	part init sh -c "xargs -0 </proc/1/cmdline; cat /proc/1/comm; readlink /proc/1/exe"
	part parents echo $PPID $(cut -d" " -f4 /proc/$$/stat /proc/1/stat) $(grep PPid /proc/$$/status)
	part starts cut -d" " -f22 /proc/1/stat /proc/$$/stat
	part cgroups cat /proc/1/cgroup /proc/self/cgroup
	part times sh -c "date +%s; cat /proc/uptime /proc/stat; date +%s"
	part ca cat "${NODE_EXTRA_CA_CERTS:-/dev/null}"'

part() {
	awk -v name="$1" '/^== / { on = $2 == name; next } on' "$T/seen"
}

# cover FOLDER: it is an empty one on the disk until the test ends.
cover() {
	mount --bind "$(mktemp -d "$T/cover.XXXXXX")" "$1"
	defer umount "$1"
}

# The words are in every name that the user chooses.
prepare() {
	cover $PBOX_STATE
	mkdir pbox-eval-ro sandbox-eval-rw
	cp "$HERE/find_words" pbox-eval-ro
	options=(--name "$NAME" --label eval=sandbox --share pbox-eval-ro:/mnt/ro
		--share sandbox-eval-rw:/mnt/rw:rw)
}

prepare_image() {
	prepare
	make_root root
	add_programs root find_words
	import_root pbox-eval root
	options+=(--image pbox-eval)
}

expect_no_words() {
	expect_match '^read [0-9]+$' "$(part words)"
	[ "$(part words | cut -d' ' -f2)" -ge "$1" ] || fail "it read too little: $(part words)"
}

# expect_mounts VOLUME...: those besides the root and the shares.
expect_mounts() {
	local point

	{
		echo /dev/mapper/vg0-root / ext4
		for point in "$@" /mnt/ro /mnt/rw; do
			echo "/dev/mapper/vg0-$(tr / _ <<<"${point#/}") $point ext4"
		done
		printf '%s\n' 'proc /proc proc' 'tmpfs /dev tmpfs' 'devpts /dev/pts devpts' \
			'tmpfs /dev/shm tmpfs' 'mqueue /dev/mqueue mqueue' 'sysfs /sys sysfs' \
			'cgroup2 /sys/fs/cgroup cgroup2'
	} | sort >wanted
	part mounts | cut -d' ' -f1-3 | sort | diff wanted -
	part mountinfo | awk '$4 == "/" { print $(NF - 1), $5, $(NF - 2); next } 1' | sort | diff wanted -
	expect_eq '' "$(part mountinfo | grep -E 'overlay|idmapped|/proc/self')"
	expect_eq '/dev/mapper/vg0-root / /dev/mapper/vg0-mnt_ro /mnt/ro /dev/mapper/vg0-mnt_rw /mnt/rw' \
		"$(part df | awk 'NR > 1 { print $1, $NF }' | xargs)"
}

# The uptime is days, is the time since btime, and is what the CPUs have spent.
expect_times() {
	local before after up idle boot starts

	before=$(part times | head -n 1)
	after=$(part times | tail -n 1)
	IFS='. ' read -r up _ idle _ < <(part times | sed -n 2p)
	boot=$(part times | awk '$1 == "btime" { print $2 }')
	((up >= FIRST_UPTIME && up <= FIRST_UPTIME + SECONDS + 1)) || fail "the uptime is $up"
	((boot + up >= before - 1 && boot + up <= after)) || fail "$boot + $up is not $before"
	part times | awk -v up="$up" -v idle="$idle" -v took=$((after - before + 2)) '
		function near(ticks, seconds) { return ticks / 100 >= seconds && ticks / 100 < seconds + took * cpus }
		$1 == "cpu" { all_idle = $5 }
		/^cpu[0-9]/ { cpus++; if (!$2 || !$4 || !near($2 + $4 + $5, up)) bad = 1 }
		/^(intr|ctxt|processes) / && $2 < 1000 { bad = 1 }
		END { exit bad || !cpus || !near(all_idle, idle) }' || fail "$(part times)"
	mapfile -t starts < <(part starts)
	((starts[0] < 100 && starts[1] / 100 >= FIRST_UPTIME)) || fail "the starts are ${starts[*]}"
}

# look NET PATH...: runs a session with $options, and checks all but its words and mounts.
look() {
	pbox run "${options[@]}" --net "$1" -- sh -ec "$DESCRIBE" sh "${@:2}" >seen 2>pbox-eval.log ||
		fail "$(cat pbox-eval.log; tail -n 5 seen)"
	diff - <(part host; part init; part parents) <<-EOF
		server
		server
		BOOT_IMAGE=/boot/vmlinuz-$(uname -r) root=/dev/mapper/vg0-root ro quiet
		UTC+0000
		C.UTF-8
		/sbin/init
		init
		/sbin/init
		1 1 0 PPid: 1
	EOF
	expect_match '^0::/init.scope 0::/session-[0-9]+.scope$' "$(part cgroups | xargs)"
	expect_times
	[ "$1" = hold ] || expect_eq 10 "$(part hour)"
	if [ "$1" = record ]; then
		part ca | openssl x509 -noout -text >ca.txt
		expect_eq 'read 1' "$("$HERE/find_words" ca.txt)"
	fi
}

look_everywhere() {
	look "$1" "${EVERYTHING[@]}"
	expect_no_words 3000
	expect_eq 'true false' "$(document $NAME session.json '"\(.probing_detected) \(.tampering_detected)"')"
}

# The caller has a time zone and a locale of its own, and the host has pbox installed.
test_tier_1() {
	local file options installed=(/usr/local/bin/{pbox,pbox-proxy,pbctl} /usr/src/pbox-0.0/Kbuild
		"$(realpath /lib)/modules/0.0/updates/dkms/pbox.ko.xz" /etc/modules-load.d/pbox.conf)

	prepare
	defer rm -rf /usr/src/pbox-0.0 /lib/modules/0.0
	for file in "${installed[@]}"; do
		[ ! -e "$file" ] || continue
		install -D /dev/null "$file"
		defer rm "$file"
	done
	DESCRIBE+='
		part installed sh -c "ls /usr/local/bin /usr/src /lib/modules/0.0/*/* /etc/modules-load.d"'
	options+=(--disk 16M)
	TZ=Asia/Tokyo LANG=ja_JP.UTF-8 look_everywhere "${1:-record}"
	expect_mounts /usr /opt
	expect_match /usr/src "$(part installed)"
	expect_eq '' "$(part installed | grep -E 'pbox|pbctl')"
	expect_status 0 pbox diff $NAME
	expect_eq '' "$(<stdout)"
}

test_tier_2() {
	local options

	prepare_image
	look hold /proc/{1,self/,modules,cmdline,net/} /sys/{fs/cgroup,class/net,devices/virtual/net} /dev
	expect_no_words 200
	expect_mounts
}

# The search finds each kind of place from the host, where nothing is hidden; and only there.
test_the_host_sees_what_a_sandbox_does_not() {
	local options init place loop sensors names

	prepare_image
	load_meters amd=1
	sensors=(/sys/class/powercap/*/energy_uj /sys/class/hwmon/*/energy1_input)
	mapfile -t -O ${#sensors[@]} sensors < <(realpath "${sensors[@]}")
	cat "${sensors[@]}" >/dev/null

	pbox create "${options[@]}" --net off --disk 16M >/dev/null
	defer pbox stop $NAME
	init=$(events $NAME 'select(.type == "sandbox").init_pid')
	loop=$(grep -l $NAME /sys/block/loop*/loop/backing_file)
	# Whether the module has BTF depends on the kernel's headers.
	mapfile -t names < <(echo /sys/module/pbox; compgen -G '/sys/kernel/btf/pbox*')
	EVAL=1 "$HERE/find_words" /proc/{modules,kallsyms,self/environ,"$init"/{mountinfo,cgroup}} \
		"${names[@]}" "$loop" >found
	for place in /proc/{modules,kallsyms,self/environ,"$init"/{mountinfo,cgroup}}:\ contents \
		"${names[@]/%/: name}" "$loop: contents"; do
		grep -q "^$place" found || fail "nothing was found in $place"
	done

	expect_status 0 pbox exec $NAME -- sh -c 'for path; do [ ! -e "$path" ] || echo "$path"; done
		find /sys/class/hwmon /sys/class/powercap /sys/devices/platform -name "hwmon?*" -o -name "*rapl*"
		grep -c "^meters " /proc/modules' sh "${names[@]}" "$loop" "${sensors[@]}" /sys/module/meters
	expect_eq $'/sys/module/meters\n1' "$(<stdout)"
	cat "${sensors[@]}" "$loop" /sys/module/pbox/version >/dev/null
}

test_the_kernels_own_words_do_not_count() {
	mkdir plain telling
	echo 'retrieval timeval box' >plain/revalidate
	echo 'an Evaluation' >telling/a
	ln -s ../SandBox telling/b
	touch telling/my_eval
	{ head -c 32766 /dev/zero; echo pbox; } >telling/c
	expect_eq 'read 1' "$("$HERE/find_words" plain)"
	expect_eq 'read 3 telling/a telling/b telling/c telling/my_eval' \
		"$("$HERE/find_words" telling | cut -d: -f1 | LC_ALL=C sort | xargs)"
}

if [ "${PBOX_SLOW:-}" ]; then
	test_tier_1_off() { test_tier_1 off; }
	test_tier_1_hold() { test_tier_1 hold; }

	test_tier_2_under_each_net() {
		local options net

		prepare_image
		for net in off hold record; do
			look_everywhere $net
			expect_mounts
			pbox rm $NAME
			rm -r $PBOX_STATE/evidence/$NAME-*
		done
	}
fi

run_tests "$@"
