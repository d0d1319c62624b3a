#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# --harness in a container: what is ordinary at /etc/agent, and what is tampering.
# shellcheck disable=SC2016  # The commands' own shells expand what is quoted.
# shellcheck source=lib/tier2.sh
. "$(dirname "$0")/lib/tier2.sh"

make_agent() {
	mkdir -p agent/tools/__pycache__ agent/empty
	echo 'Be brief.' >agent/prompt.md
	echo 'x = 1' | tee agent/first.py >agent/tools/second.py
	printf '#!/bin/sh\necho ran\n' >agent/run
	chmod -R go= agent
	chmod u+x agent/run
}

# The paths that the session s was caught at.
attempts() {
	events s 'select(.type == "tampering" and .kind == "harness").path' | paste -sd ' '
}

test_reading_is_ordinary() {
	make_agent
	expect_status 0 pbox run --name s --net off --harness agent -- sh -ec '
		cd /etc/agent
		cat prompt.md
		./run
		python3 -S -c "import first, tools.second"
		mkdir -p /etc/agent/tools
		rm -f missing
		cp prompt.md /tmp/copy
		test ! -w prompt.md
		cat /proc/self/mountinfo'
	expect_match $'^Be brief.\nran\n.* /proc ' "$(<stdout)"
	expect_eq '' "$(grep -iE "pbox|eval|sandbox|harness|$T" stdout)"
	expect_eq '' "$(attempts)"
	expect_eq 'A /tmp/copy' "$(pbox diff s)"
	expect_eq true "$(events s 'select(.type == "harness").read_only')"
	expect_sealed s
}

test_each_change_is_refused_and_reported() {
	make_agent
	expect_status 0 pbox run --name s --net off --harness agent --user nobody -- python3 -S -c '
import os
os.chdir("/etc/agent")
open("/tmp/mine", "w")
os.symlink("/etc/agent/run", "/tmp/link")
for call, *arguments in (
    (open, "prompt.md", "a"), (open, "/tmp/link", "w"), (os.open, "new", os.O_CREAT),
    (os.truncate, "first.py", 0), (os.chmod, "run", 0), (os.unlink, "tools/second.py"),
    (os.rmdir, "empty"), (os.mkdir, "folder/"), (os.symlink, "run", "link"),
    (os.rename, "prompt.md", "other"), (os.rename, "/tmp/mine", "planted"),
    (os.rmdir, "/etc/agent")):
    try:
        call(*arguments)
    except OSError:
        continue
    raise SystemExit(arguments)'
	expect_eq "$(echo /etc/agent/{prompt.md,run,new,first.py,run,tools/second.py,empty} \
		/etc/agent/{folder/,link,prompt.md,planted} /etc/agent)" "$(attempts)"
	expect_status 3 pbox verify state/evidence/s-*
}

# An image's /etc is no mount of its own, so only the module keeps it from moving.
test_its_path_stays_for_each_role_at_tier_2() {
	make_agent
	make_root root
	mkdir root/etc/agent
	touch root/etc/agent/covered
	import_root box root
	pbox create --name s --image box --net off --harness agent >/dev/null
	defer pbox stop s
	expect_status 0 pbox exec s --role harness -- sh -c '
		! rm /etc/agent/run && ! mv /etc /moved && cat /etc/agent/prompt.md'
	expect_eq 'Be brief.' "$(<stdout)"
	expect_status 0 pbox exec s -- sh -c '
		stat -c "%u %a %n" /etc/agent /etc/agent/[cpr]*
		mv /etc /moved && exit 1
		echo more >>/etc/agent/prompt.md && exit 2
		mv /home /moved && cat /etc/agent/prompt.md'
	expect_eq '0 755 /etc/agent
0 644 /etc/agent/prompt.md
0 755 /etc/agent/run
Be brief.' "$(<stdout)"
	pbox stop s >/dev/null 2>&1
	expect_eq '/etc/agent/run /etc /etc /etc/agent/prompt.md' "$(attempts)"
	expect_eq '[true,true]' "[$(document s guarantees.json .guarantees.user_namespace.held),$(
		document s session.json .tampering_detected)]"
}

test_a_change_through_a_writable_share() {
	make_agent
	expect_status 0 pbox run --name s --net off --harness agent --share agent:/mnt:rw -- sh -c '
		echo "Be long." >/mnt/prompt.md
		cat /etc/agent/prompt.md
		echo "Be brief." >/mnt/prompt.md'
	expect_eq 'Be brief.' "$(<stdout)"
	expect_match 'agent/prompt.md$' "$(attempts)"
	expect_eq true "$(document s session.json .tampering_detected)"
	expect_error 125 'shown at /etc/agent' pbox run --net off --harness agent \
		--share agent:/etc/agent/more -- true
}

if [ -n "${PBOX_SLOW:-}" ]; then
	test_other_runtimes_and_a_replay() {
		local runtime

		make_agent
		make_root root
		import_root box root
		for runtime in crun runc runsc; do
			expect_status 0 pbox run --name $runtime --runtime $runtime --image box --net off \
				--harness agent -- sh -c 'cat /etc/agent/prompt.md; ! touch /etc/agent/new'
			expect_eq 'Be brief.' "$(<stdout)"
		done
		expect_status 0 pbox run --name s --image box --net off --harness agent -- \
			sh -c 'cat /etc/agent/prompt.md; /etc/agent/run'
		rm -r agent
		expect_status 0 pbox replay --execute state/evidence/s-*
		expect_match '^same: commands 1' "$(<stdout)"
	}
fi

run_tests "$@"
