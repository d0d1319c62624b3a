# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of pbox-runtime: on a bundle, as an engine calls it, or under Podman.

# shellcheck source=tier2.sh
. "$(dirname "${BASH_SOURCE[0]}")/tier2.sh"

# The engines' cgroup driver is the usual one for the machine.
DRIVER=cgroupfs DRIVER_OPTION='' CGROUPS_PATH=/engine-test-
if [ -d /run/systemd/system ]; then
	DRIVER=systemd DRIVER_OPTION=--systemd-cgroup CGROUPS_PATH=system.slice:engine-test:
fi

# Has systemd, if it runs, write to each cgroup what it believes to be there.  It does that once
# it is idle, which is before it starts another unit.
reload_systemd() {
	[ $DRIVER = systemd ] || return 0
	systemctl daemon-reload
	systemd-run -q --wait true
}

# limits PID FILE...: those of its cgroup, on one line.
limits() {
	local cgroup

	cgroup=$(<"/proc/$1/cgroup")
	(cd "/sys/fs/cgroup${cgroup#0::}" && cat "${@:2}" | xargs)
}

has_no_container_cgroup() {
	[ -z "$(find /sys/fs/cgroup -name 'engine-test-*' -o -name 'libpod-*' 2>/dev/null)" ]
}

expect_no_container() {
	wait_for has_no_container_cgroup
	expect_eq '' "$(compgen -G 'oci/*'; compgen -G '/run/pbox/containers/*')"
	expect_eq '' "$(pgrep -r R,S,D -x pbox-foster; pgrep -fx '.*/sleep infinity')"
	expect_nothing_left
}

# host_file [LINE...]: writes $T/runtime.yaml, with the test's state folder.
# shellcheck disable=SC2120  # The tests give the lines.
host_file() {
	printf '%s\n' 'version: 1' "state: $T/$PBOX_STATE" "$@" >"$T/runtime.yaml"
}

# oci VERB...: pbox-runtime, with that file.
oci() {
	pbox-runtime --host-file "$T/runtime.yaml" --root "$T/oci" $DRIVER_OPTION "$@"
}

# make_bundle: ./bundle, with an overlay on ./lower for its root, and a host's file if there is none.
make_bundle() {
	make_root lower
	mkdir -p upper work bundle/rootfs
	mount -t overlay -o "lowerdir=$T/lower,upperdir=$T/upper,workdir=$T/work" none bundle/rootfs
	defer umount -l "$T/bundle/rootfs"
	[ -e runtime.yaml ] || host_file
}

# configure ID SCRIPT [FILTER]: its config.json, to run SCRIPT in the shell; then changed by jq.
# The container ID is deleted when the test ends.
configure() {
	defer oci delete --force "$1"
	jq -n --arg cgroup "$CGROUPS_PATH$1" --arg id "$1" --arg script "$2" --arg T "$T" '
		def mount($path; $type): {destination: $path, type: $type, source: $type};
		def bind($from; $path; $mode): .mounts +=
			[{destination: $path, type: "bind", source: $from, options: ["rbind", $mode]}];
		def without($type): .linux.namespaces -= [{type: $type}];
		def caps: {bounding: ., permitted: ., effective: .};
		{ociVersion: "1.0.2", root: {path: "rootfs"},
		 process: {args: ["/bin/sh", "-c", $script], cwd: "/", env: ["PATH=/bin"],
			user: {uid: 0, gid: 0},
			capabilities: ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_KILL", "CAP_NET_RAW"] | caps},
		 mounts: [mount("/proc"; "proc"), mount("/dev"; "tmpfs"),
			mount("/dev/pts"; "devpts") + {options: ["newinstance", "ptmxmode=0666"]}],
		 linux: {cgroupsPath: $cgroup,
			namespaces: [{type: ("pid", "mount", "network", "ipc", "uts")}]}}
		| '"${3:-.}" >bundle/config.json
}

# use_podman: has "podman" keep its store in $T and run pbox-runtime, and imports the image "tiny"
# from the folder ./tiny, which is made if it is missing.
use_podman() {
	[ -e runtime.yaml ] || host_file
	[ -e tiny ] || make_root tiny
	PODMAN=(podman --root "$T/store" --runroot "$T/run" --tmpdir "$T/libpod"
		--storage-driver overlay --cgroup-manager "$DRIVER" --events-backend none
		--runtime "$(command -v pbox-runtime)" --runtime-flag "host-file=$T/runtime.yaml")
	defer umount -l "$T/store/overlay"
	defer end_podman
	tar -C tiny -cf tiny.tar .
	podman import -q tiny.tar tiny >/dev/null
}

podman() {
	command "${PODMAN[@]}" "$@"
}

end_podman() {
	[ "$(<"$T/store/overlay-containers/containers.json")" = '[]' ] || podman rm -af -t 0
	wait_for podman_is_idle
}

# conmon runs Podman again after a container's end, and that mounts the store.
podman_is_idle() {
	! pgrep -f -- "$T/store" >/dev/null
}
