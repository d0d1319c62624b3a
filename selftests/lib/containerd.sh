# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests under containerd, Docker and Kubernetes.  scripts/test-engines fetches the programs.

# shellcheck source=engine.sh
. "$(dirname "${BASH_SOURCE[0]}")/engine.sh"

PATH=${PBOX_TREE:-${PBOX_KO%/*/*/*}}/build/engines/bin:$PATH
# The VM's CPUs take turns on one thread, so a Go program's spinning on one stalls the other.
export GOMAXPROCS=1

# skip_without PROGRAM WHY
skip_without() {
	command -v "$1" >/dev/null && return
	printf '1..1\nok 1 %s # SKIP %s\n' "$1" "$2"
	exit
}

# daemon COMMAND...: until the test ends, with its output in COMMAND.log, in $LOGS or else $T.
daemon() {
	"$@" >"${LOGS:-$T}/$1.log" 2>&1 &
	defer end_job $!
}

# start_containerd CONFIG
start_containerd() {
	daemon containerd --config "$1" --root "$T/containerd"
	wait_for grep -qs 'containerd successfully booted' "${LOGS:-$T}/containerd.log"
}

# use_host_file [LINE...]: these engines pass the runtime no options, so it is the default one.
use_host_file() {
	host_file "$@"
	install -D -m 644 "$T/runtime.yaml" /etc/pbox/runtime.yaml
	defer rm /etc/pbox/runtime.yaml
}

# With no more than ctr needs, and the image localhost/tiny:1.
start_plain_containerd() {
	printf '%s\n' 'version = 2' 'disabled_plugins = ["io.containerd.grpc.v1.cri"]' >containerd.toml
	start_containerd containerd.toml
	make_root tiny
	save_image localhost/tiny:1 tiny '{}' | ctr images import - >/dev/null
}

# ctr_run ID OPTION... -- COMMAND...: in that image, under pbox-runtime.
ctr_run() {
	local id=$1 options=(--runc-binary pbox-runtime)

	[ $DRIVER = cgroupfs ] || options+=(--runc-systemd-cgroup --cgroup "$CGROUPS_PATH$id")
	while shift && [ "$1" != -- ]; do
		options+=("$1")
	done
	ctr run "${options[@]}" localhost/tiny:1 "$id" "${@:2}"
}

# save_image NAME:TAG FOLDER CONFIG: prints it as "docker save" would.
save_image() {
	local layer

	tar -C "$2" -cf "$2.layer" .
	read -r layer _ < <(sha256sum "$2.layer")
	printf '{"architecture":"amd64","os":"linux","config":%s,%s}' "$3" \
		"\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[\"sha256:$layer\"]}" >"$2.json"
	echo "[{\"Config\":\"$2.json\",\"RepoTags\":[\"$1\"],\"Layers\":[\"$2.layer\"]}]" >manifest.json
	tar -c manifest.json "$2.json" "$2.layer"
}
