# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of diff, export and commit.

# shellcheck source=tier2.sh
. "$(dirname "${BASH_SOURCE[0]}")/tier2.sh"

PATH=$PATH:$HERE

podman() {
	command podman --root "$T/podman" --runroot "$T/podman-run" --tmpdir "$T/podman-tmp" \
		--storage-driver overlay --events-backend none --cgroup-manager cgroupfs "$@"
}

# podman_mount LAYER...: loads them as an image, the lowest first, and sets $mounted to its files.
podman_mount() {
	local sum rest ids=() layers=()

	while read -r sum rest; do
		ids+=("\"sha256:$sum\"")
		layers+=("\"$rest\"")
	done < <(sha256sum "$@")
	(
		IFS=,
		echo "{\"os\":\"linux\",\"architecture\":\"amd64\",
			\"rootfs\":{\"type\":\"layers\",\"diff_ids\":[${ids[*]}]}}" >config.json
		echo "[{\"Config\":\"config.json\",\"RepoTags\":[\"localhost/stack:1\"],
			\"Layers\":[${layers[*]}]}]" >manifest.json
	)
	tar cf stack.tar manifest.json config.json "$@"
	defer umount -Rl "$T/podman/overlay"
	podman load -q -i stack.tar >/dev/null
	# shellcheck disable=SC2034  # It is the caller's.
	mounted=$(podman image mount localhost/stack:1)
}
