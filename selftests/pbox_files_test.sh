#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a sandbox sees of the host's files, where its changes go, and pbox diff.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

test_system_folders() {
	local name=pbox-test-$$

	defer rm -rf "/etc/$name" "/opt/$name" "/home/$name"
	mkdir -p "/etc/$name/closed" "/opt/$name" "/home/$name" disk
	echo public >"/etc/$name/public"
	echo secret | tee "/etc/$name/private" >"/etc/$name/closed/inner"
	chmod 640 "/etc/$name/private"
	chmod 711 "/etc/$name/closed"
	echo mounted >disk/file
	mount --bind disk "/opt/$name"
	defer umount "/opt/$name"

	expect_status 0 pbox run --net off --name s --env "N=$name" -- sh -ec '
		echo /etc/$N/* /etc/shado[w] /home/* /root/* /var/lib/pbo[x] /scratc[h]
		cat /etc/$N/public /opt/$N/file /etc/timezone
		su -s /bin/sh -c "echo \$USER" nobody
		echo changed | tee /opt/$N/file /etc/$N/private /etc/hostname >/dev/shm/scratch
		rm /usr/bin/tac'
	diff - stdout <<-EOF
		/etc/$name/public /etc/shado[w] /home/* /root/* /var/lib/pbo[x] /scratc[h]
		public
		mounted
		Etc/UTC
		nobody
	EOF
	pbox diff s | diff - <(
		cat <<-EOF
			D /usr/bin/tac
			M /opt/$name/file
			M /etc/hostname
			A /etc/$name/private
		EOF
	)
	expect_eq $'mounted\nsecret' "$(cat disk/file "/etc/$name/private")"
	[ -x /usr/bin/tac ]
}

listing() {
	find "$1" -printf '%p %y %m %s %l\n' -type f -exec cat {} + | sort
}

test_diff_of_a_share() {
	local share='a,b:c d' before

	mkdir -p "$share"/{gone/sub,remade,renamed/sub,kept,becomes-file}
	(
		cd "$share" || exit
		echo text | tee edited same touched mode deleted becomes-folder gone/sub/file \
			remade/{old,same} renamed/{file,sub/file} becomes-file/file >kept/file
		ln -s kept link
		ln -s /etc escape
	)
	before=$(listing "$share")

	expect_status 0 pbox run --net off --name s --share "$share:/new/place" --cwd /new/place -- \
		sh -ec '
		echo TEXT >edited; echo text >same; touch touched kept/file; chmod 600 mode
		rm -r deleted gone remade becomes-file becomes-folder link escape
		mkdir remade becomes-folder escape
		echo text | tee remade/same remade/new becomes-file becomes-folder/file >escape/passwd
		mv renamed kept/moved; rm kept/moved/file
		ln -s /etc link; mkfifo fifo; echo >brief; rm brief
		echo >"$(printf "odd\n\033[2J\377")"'
	expect_eq "$before" "$(listing "$share")"
	pbox diff s | sed 's|/new/place/||' | diff - <(
		cat <<-'EOF'
			M becomes-file
			D becomes-file/file
			M becomes-folder
			A becomes-folder/file
			D deleted
			M edited
			M escape
			A escape/passwd
			A fifo
			D gone
			D gone/sub
			D gone/sub/file
			A kept/moved
			A kept/moved/sub
			A kept/moved/sub/file
			M link
			M mode
			A odd\n\x1b[2J\xff
			A remade/new
			D remade/old
			D renamed
			D renamed/file
			D renamed/sub
			D renamed/sub/file
		EOF
	)
	expect_eq "$(printf '/new/place/odd\n\033[2J\377' | base64)" \
		"$(pbox diff --json s | jq -r '.path_base64 // empty')"
	pbox rm s
	expect_eq '' "$(ls state/sessions)"
	expect_eq "$before" "$(listing "$share")"
}

test_shares_hide_state_keys_and_evidence() {
	mkdir -p top/deep/state top/mount alias
	mount --bind top alias
	defer umount alias
	mount -t tmpfs none top/mount
	defer umount top/mount
	PBOX_STATE=top/deep/state
	pbox key new top/key.pem >/dev/null
	pbox run --tier 0 --evidence top/earlier -- true

	expect_status 0 pbox run --net off --name s --key top/key.pem --evidence top/evidence \
		--share top:/ro --share alias:/alias --share top:/rw:rw -- sh -c '
		find /ro /alias /rw -mindepth 1 ! -type d -size +0 -o -path "*/state/*"
		echo /ro/* /alias/*
		for path in deep/state/x evidence/x earlier/x key.pem; do
			(echo >/rw/$path) 2>/dev/null && echo "wrote $path"
		done
		mv /rw/deep /rw/moved 2>/dev/null && echo moved
		echo through | tee /rw/file /rw/deep/file /rw/mount/file >/ro/mount/other'
	expect_eq '/ro/deep /ro/mount /alias/deep /alias/mount' "$(<stdout)"
	expect_eq $'through\nthrough\nthrough' "$(cat top/file top/deep/file top/mount/*)"
	expect_status 0 pbox verify top/evidence --key top/key.pem
	expect_eq $'/rw/deep/file\n/rw/file\n/rw/mount/file' \
		"$(jq -r 'select(.class == "passthrough").path' top/evidence/events.jsonl | sort)"

	expect_status 0 pbox diff s
	expect_eq 'A /ro/mount/other' "$(<stdout)"
	expect_match "changes below /rw went straight to the host's $T/top" "$(<stderr)"
}

test_unused_keys_and_linked_state_are_hidden() {
	mkdir -p state top/{evidence,sessions,keys}
	ln -s "$T"/top/{evidence,sessions,keys} state
	pbox key new top/unused.pem >/dev/null
	cp top/unused.pem top/copy.pem
	expect_status 0 pbox run --net off --name s --share top:/top -- find /top -mindepth 1
	expect_eq /top/copy.pem "$(<stdout)"
	expect_sealed s
}

run_tests "$@"
