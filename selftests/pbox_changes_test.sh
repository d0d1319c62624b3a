#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What pbox commit refuses, leaves out and finishes, and the corners of patches and layers.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/changes.sh
. "$(dirname "$0")/lib/changes.sh"

# in_sandbox OPTION... <SCRIPT: session "s", in the share ./w at /w.
in_sandbox() {
	expect_status 0 pbox run --net off --name s --share w:/w --cwd /w "$@" -- sh -ec "$(cat)"
}

# put FILE...: each says "host".
put() {
	local file

	for file; do
		[[ $file != */* ]] || [ -d "${file%/*}" ] || mkdir -p "${file%/*}"
		echo host >"$file"
	done
}

test_host_changes() {
	local before

	put w/{edited,backdated,deleted,rewritten,replaced,doomed/old,swapped/file,linked/file,calm} \
		w/{renamed/file,chmodded/file,gone/file,part/{one,two}} outside/file spare/file older
	ln w/part/one w/part/three
	touch -d 2001-01-01 w/backdated older spare/file
	in_sandbox <<-'EOF'
		echo sandbox | tee -a edited backdated deleted replaced swapped/file linked/file \
			made calm new chmodded/file gone/new part/two part/four >/dev/null
		sed -i s/host/sandbox/ rewritten
		rm -r doomed part/one part/three
		mv renamed moved
	EOF

	echo HOST | tee w/{edited,backdated,made,doomed/new} >w/unrelated
	touch -d 2001-01-01 w/{backdated,made,doomed/new}
	rm -r w/{deleted,rewritten,renamed,gone,linked}
	ln -s ../outside w/linked
	mv older w/replaced
	mv w/swapped w/aside
	mv spare w/swapped
	chmod 700 w/chmodded
	before=$(churn list .)
	expect_status 1 pbox commit s
	diff - stderr <<-'EOF'
		pbox: cannot commit /w/backdated: the host changed it
		pbox: cannot commit /w/chmodded: the host changed it
		pbox: cannot commit /w/deleted: the host deleted it
		pbox: cannot commit /w/doomed/new: the host made it
		pbox: cannot commit /w/edited: the host changed it
		pbox: cannot commit /w/gone: the host deleted it
		pbox: cannot commit /w/linked: the host changed it
		pbox: cannot commit /w/made: the host made it
		pbox: cannot commit /w/moved: the host no longer has the folder that was renamed to it
		pbox: cannot commit /w/replaced: the host changed it
		pbox: cannot commit /w/rewritten: the host deleted it
		pbox: cannot commit /w/swapped/file: the host replaced it, or a folder above it
		pbox: the host changed 12 of the paths meanwhile; nothing was committed: name the PATHs to commit, or --force to overwrite them
	EOF
	expect_status 0 pbox commit s --dry-run --json /w/calm
	expect_eq '{"change":"M","type":"file","path":"/w/calm","result":"ready"}' "$(<stdout)"
	diff <(grep -v '^./std' <<<"$before") <(churn list . | grep -v '^./std')

	# What the host did beside them is no matter, nor what a commit has done.
	expect_status 0 pbox commit s /w/calm /w/new /w/part/one
	expect_eq $'M /w/calm\nA /w/new\nD /w/part/one' "$(<stdout)"
	echo later >w/calm
	rm w/new
	expect_status 0 pbox commit s /w/calm /w/new /w/part
	expect_eq $'A /w/part/four\nD /w/part/three\nM /w/part/two' "$(<stdout)"
	expect_error 1 'nothing at /w/typo' pbox commit s /w/typo

	# As a session from before there were lists of names, or a folder beyond their limits.
	rm state/sessions/s/baseline.jsonl
	expect_status 1 pbox commit s /w/rewritten
	expect_match 'rewritten: .* is not known' "$(<stderr)"

	expect_status 0 pbox commit s --force /w
	expect_eq $'later\nsandbox\nhost\nsandbox\nhost\nHOST' \
		"$(cat w/{calm,made,linked/file} outside/file w/unrelated)"
	expect_eq '' "$(find w -path w/new -o -type l -o -name doomed)"
}

test_what_is_not_carried_over() {
	local name=pbox-test-$$ hostname

	defer rm -f "/etc/$name"
	hostname=$(cat /etc/hostname /etc/passwd)
	put w/{keys/file,old/file,theirs/file,twice,one/file} inner/file
	pbox key new w/keys/key.pem >/dev/null
	cp w/keys/key.pem key.pem
	mknod w/old/null c 1 3
	chown -R 1000:100 w/theirs
	chmod g+s w/theirs
	setfattr -n user.host -v mine w
	in_sandbox --share w:/again --share inner:/w/one/deep/inner --env "N=$name" <<-'EOF'
		echo sandbox | tee /etc/hostname /etc/passwd /etc/$N /tmp/file keys/key.pem twice \
			/again/twice theirs/file theirs/new setuid asked one/deep/file >/dev/null
		chmod 6755 setuid asked
		for file in setuid asked; do
			setfattr -n security.capability -v 0sAQAAAgAgAAAAAAAAAAAAAAAAAAA= $file
		done
		chmod 750 .
		mkdir theirs/folder shared
		chmod g+s shared
		mv old new
		mv one two
		echo sandbox >two/deep/inner/file
	EOF

	expect_status 0 pbox diff s
	grep -qx 'M /w/two/deep/inner/file' stdout
	expect_status 1 pbox commit s
	expect_match 'twice: the sandbox also changed it through another share' "$(<stderr)"

	expect_status 0 pbox commit s --privileged /w/asked
	expect_status 0 pbox commit s --host-owner /w/theirs/new
	expect_status 0 pbox commit s /w /etc
	diff - stderr <<-'EOF'
		pbox: left out /etc/hostname: pbox supplied it
		pbox: left out /etc/passwd: pbox supplied it
		pbox: left out /w/keys/key.pem: the host has something there that is hidden from sandboxes
		pbox: left out /w/new/null: it is a device; see --privileged
		pbox: committed /w/setuid: without its setuid or setgid bit and capabilities; see --privileged
		pbox: committed /w/shared: without its setuid or setgid bit; see --privileged
	EOF
	expect_eq "$hostname" "$(cat /etc/hostname /etc/passwd)"
	cmp key.pem w/keys/key.pem
	expect_eq $'sandbox\nsandbox\nsandbox' "$(cat "/etc/$name" inner/file w/two/deep/file)"
	expect_eq '750 0 755 0 6755 0 755 0 2755 0 644 1000 644 1000 ' \
		"$(stat --printf '%a %u ' w w/{setuid,asked,shared} w/theirs/{folder,file,new})"
	expect_eq $'# file: w\nuser.host\n\n# file: w/asked\nsecurity.capability' \
		"$(getfattr -m - w w/setuid w/asked)"
	[ ! -e w/new/null ]

	expect_error 1 'nothing at /tmp/file' pbox commit s /tmp/file
	put w/{new,two}/later
	expect_eq $'A keys/key.pem\nA new/null' "$(pbox diff s --relative /w)"
}

test_interruptions() {
	local name=pbox-test-$$

	defer rm -f "/etc/$name"
	put w/{a,b,c,d,hidden/file}
	pbox key new w/hidden/key.pem >/dev/null
	mkdir small
	mount -t tmpfs -o size=64k none small
	defer umount small
	in_sandbox --share small:/small --env "N=$name" <<-'EOF'
		echo sandbox | tee a b c d /etc/$N /tmp/file >/dev/null
		rm -r hidden
		head -c 100000 /dev/zero >/small/large
	EOF
	expect_status 1 pbox commit s
	expect_match 'No space left on device: cannot make a copy for .*/small/large' "$(<stderr)"
	expect_eq 'host a b c d hidden' "$(cat w/a) $(find w small -mindepth 1 -maxdepth 1 \
		-printf '%P\n' | sort | xargs)"
	mount -o remount,size=1m small

	# Two renames are the journal's.
	expect_status 137 kill_at renameat 4 pbox commit s
	expect_eq $'sandbox\nhost' "$(cat w/a w/b)"
	expect_error 1 'is unfinished' pbox diff s
	expect_error 1 'is unfinished' pbox rm s
	echo HOST >w/c
	expect_status 1 pbox commit s --continue
	expect_match 'c: the host changed it after the commit began.*--abort' "$(<stderr)"
	expect_status 0 pbox commit s --abort
	expect_eq $'A /small/large\nM /w/a\nD /w/hidden/file' "$(<stdout)"

	expect_status 137 kill_at renameat 3 pbox commit s /w/b
	rm -r w/.pbox-commit-*
	expect_status 1 pbox commit s /w/b
	expect_match 'b: its staging folder is gone' "$(<stderr)"
	expect_status 0 pbox commit s --abort

	expect_status 137 kill_at ftruncate 2 pbox commit s /w/b /w/d
	expect_status 0 pbox commit s --continue
	expect_eq $'M /w/b\nM /w/d' "$(<stdout)"
	expect_status 0 pbox commit s --force
	diff - stderr <<-'EOF'
		pbox: left out /w/hidden: the host's folder holds something that the diff does not list
		pbox: left out 1 with no folder on the host; 'pbox export' has them
		pbox: left out 1 in the host's system folders; name a PATH there to commit it
	EOF
	expect_eq 'a b c d hidden hidden/key.pem large' \
		"$(find w small -mindepth 1 -printf '%P\n' | sort | xargs)"
	[ ! -e "/etc/$name" ]

	expect_error 1 'being committed' flock state/sessions/s/layout.json pbox commit s
	# With a reason for its end, commit would wait for the Supervisor to finish.
	jq '.reason = null' state/sessions/s/state.json >state.json
	mv state.json state/sessions/s
	expect_error 1 'is running' flock state/sessions/s pbox commit s
	expect_error 2 'no path inside' pbox commit s w/a
	expect_error 2 'takes no PATH' pbox commit s --abort /w/a
}

test_patches_and_layers() {
	local status=0

	put w/{text,.git/HEAD,.wh..opq,kept/file,escape,x} inner/file
	ln w/x w/y
	ln w/x w/z
	chmod 711 w/kept
	in_sandbox --share inner:/w/a/inner <<-'EOF'
		echo sandbox | tee -a text .git/HEAD .git/config .wh.text kept/new x >/dev/null
		printf '\033[2J\n' >>escape
		: >empty
		truncate -s 1T hole
		echo data | dd of=sparse bs=1M seek=100 status=none
		rm .wh..opq x
		mv a b
	EOF

	expect_status 1 pbox diff s --patch
	diff - stderr <<-'EOF'
		pbox: left out /w/.git: git applies no patch to its own files
		pbox: left out /w/hole: it has more than 64 MiB; see 'pbox export'
		pbox: left out /w/sparse: it has more than 64 MiB; see 'pbox export'
	EOF
	expect_match $'\n--- a/w/text\n\\+\\+\\+ b/w/text\n@@ -1 \\+1,2 @@\n host\n\\+sandbox' "$(<stdout)"
	mkdir copy
	cp -a w copy
	GIT_CEILING_DIRECTORIES=$T git -C copy apply <stdout
	expect_eq $'host\n\033[2J' "$(cat copy/w/{empty,escape})"
	script -qec 'pbox diff s --patch' /dev/null >shown || status=$?
	expect_eq 1 "$status"
	grep -qF '+\x1b[2J' shown
	! grep -q $'\033' shown || fail "an escape reached the terminal"

	ln -s w/text layer.tar
	expect_status 1 pbox export s layer.tar
	diff - stderr <<-'EOF'
		pbox: left out /w/.wh..opq: a layer would take its name for a whiteout
		pbox: left out /w/.wh.text: a layer would take its name for a whiteout
	EOF
	expect_eq "host $(<stdout)  layer.tar" "$(<w/text) sha256:$(sha256sum layer.tar)"
	tar tf layer.tar 2>/dev/null | diff - <(printf 'w/%s\n' '' .git/{,HEAD,config} .wh.a b/ \
		empty escape hole kept/{,new} sparse text .wh.x y z b/inner/{,file})
	[ "$(stat -c %s layer.tar)" -lt 100000 ]
	mkdir unpacked
	tar xf layer.tar -C unpacked 2>/dev/null
	expect_eq '1099511627776 104857605 711 data' \
		"$(stat --printf '%s ' unpacked/w/{hole,sparse})$(stat -c %a unpacked/w/kept) $(
			tail -c 5 unpacked/w/sparse)"
	[ unpacked/w/y -ef unpacked/w/z ]
	pbox export s - 2>/dev/null | cmp - layer.tar
	pbox export s /dev/fd/3 3>&1 >/dev/null 2>&1 | cmp - layer.tar
	expect_status 1 pbox export s /dev/full
	expect_match 'cannot write the layer: No space' "$(<stderr)"

	expect_status 0 pbox commit s /w/{hole,sparse,y,z}
	expect_eq '0 8 ' "$(stat --printf '%b ' w/hole w/sparse)"
	expect_eq $'host\nhost\nsandbox' "$(cat w/x w/y)"
	[ w/y -ef w/z ]
}

run_tests "$@"
