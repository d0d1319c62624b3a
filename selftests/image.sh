#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# "pbox image" with the Debian image in $PBOX_TEST_IMAGE, against Podman's view of
# it.  It needs no module, so it runs as root on the build machine, in mount and
# network namespaces of its own.  The checkout is at $PBOX_TREE.
# shellcheck source=lib/pbox.sh
. "$(dirname "$0")/lib/pbox.sh"

if [ "${1:-}" != --unshared ]; then
	exec unshare --mount --net setpriv --bounding-set -sys_module "$0" --unshared "$@"
fi
shift

PATH=$PBOX_TREE/tools/pbox:$PATH
IMAGE=${PBOX_TEST_IMAGE:?}
NAME=localhost/pbox-test:latest

# Where Podman and skopeo keep their locks and caches.
mount -t tmpfs tmpfs /run || exit
mount -t tmpfs tmpfs /dev/shm || exit
[ ! -d /var/lib/containers ] || mount -t tmpfs tmpfs /var/lib/containers || exit
ip link set lo up || exit

podman() {
	command podman --root "$T/podman" --runroot /run/podman-test --tmpdir /run/podman-tmp \
		--storage-driver overlay --events-backend none --cgroup-manager cgroupfs "$@"
}

# A store in memory, so that an import does not wait for the machine's disk.
state_in_memory() {
	mkdir state
	mount -t tmpfs "$@" tmpfs state
	defer umount -l "$T/state"
}

tiny_tar() {
	mkdir -p tiny/etc
	echo "$1" >tiny/etc/name
	tar -c -C tiny etc
}

# mount_image NAME: an overlay of its layers at ./root, whose names this works out anew.
mount_image() {
	local id chain='' lower=''

	for id in $(pbox image ls --json | jq -r --arg name "$1" 'select(.name == $name).layers[]'); do
		[ -z "$chain" ] || id=sha256:$(printf '%s %s' "$chain" "$id" | sha256sum | cut -c -64)
		chain=$id
		lower=state/images/layers/${chain#sha256:}${lower:+:$lower}
	done
	mkdir root
	mount -t overlay -o "lowerdir=$lower" overlay root
	defer umount -l "$T/root"
}

describe() (
	cd "$1" || exit
	find . -mindepth 1 \( -type d -printf '%p %M %U:%G %T@\n' \) -o \
		-printf '%p %M %U:%G %T@ %s %n %l\n' | sort
	find . -type f -print0 | sort -z | xargs -0 sha256sum
	find . -mindepth 1 -print0 | sort -z | xargs -0 getfattr -h -d -m - -e hex
)

# serve LAYOUT: as a registry on 127.0.0.1:5000, under any name.
serve() {
	start python3 -u - "$1" <<-'EOF'
		import http.server, json, pathlib, sys
		layout = pathlib.Path(sys.argv[1])
		manifest = json.loads((layout / "index.json").read_text())["manifests"][0]
		class Registry(http.server.BaseHTTPRequestHandler):
		    def do_GET(self):
		        digest = self.path if "/blobs/" in self.path else manifest["digest"]
		        body = (layout / "blobs/sha256" / digest[-64:]).read_bytes()
		        self.send_response(200)
		        self.send_header("Content-Type", manifest["mediaType"])
		        self.send_header("Content-Length", len(body))
		        self.end_headers()
		        self.wfile.write(body)
		server = http.server.ThreadingHTTPServer(("127.0.0.1", 5000), Registry)
		print("ready")
		server.serve_forever()
	EOF
	wait_for said ready
	mkdir -p .config/containers
	printf '[[registry]]\nlocation = "127.0.0.1:5000"\ninsecure = true\n' \
		>.config/containers/registries.conf
}

test_every_format_gives_podmans_tree() {
	local digest source theirs

	defer umount -Rl "$T/podman/overlay"
	podman load -q -i "$IMAGE/docker.tar"
	digest=$(pbox image import "$IMAGE/oci")
	mount_image "$NAME"
	theirs=$(podman image mount "$NAME")
	describe root >ours
	describe "$theirs" | diff - ours

	expect_eq fresh "$(ls -A root/etc/skel)"
	expect_eq '' "$(compgen -G root/etc/issue.net; compgen -G root/usr/share/common-licenses)"
	expect_eq 'root/opt/capable cap_net_bind_service=ep' "$(getcap root/opt/capable)"
	expect_eq kept "$(getfattr --only-values -n user.note root/opt/noted)"
	[ root/opt/hard-1 -ef root/opt/hard-2 ]
	expect_eq 0 "$(chroot --userspec=agent root sudo id -u)"

	podman save -q -o oci.tar --format oci-archive "$NAME"
	podman save -q -o docker-dir --format docker-dir "$NAME"
	skopeo copy -q --dest-compress-format zstd --dest-compress-level 1 dir:docker-dir oci:zstd:x
	serve "$IMAGE/oci"
	for source in "$IMAGE/docker.tar" oci.tar docker-dir zstd oci:zstd:x dir:docker-dir \
		"containers-storage:[overlay@$T/podman+/run/podman-test]$NAME" \
		docker://127.0.0.1:5000/served:1; do
		expect_status 0 env "HOME=$T" pbox image import --json "$source"
		expect_match "\"digest\":\"$digest\".*\"new_layers\":0" "$(<stdout)"
	done
	expect_eq "$digest" "$(zstd -1 <"$IMAGE/docker.tar" | pbox image import - piped)"
	pbox image import --json "$IMAGE/rootfs.tar" | grep '"layers":1,"new_layers":0'

	pbox image ls --json >listed
	expect_eq "127.0.0.1:5000/served:1 $NAME piped null" "$(jq -r .name listed | xargs)"
	expect_eq "$(<"$IMAGE/id") agent /home/agent" \
		"$(jq -r 'select(.name == "piped") | .ids[0], .config.User, .config.WorkingDir' listed | xargs)"
	expect_eq "$digest" "sha256:$(tar -xOf "$IMAGE/docker.tar" "$(cut -c 8- "$IMAGE/id").json" |
		jq -jcS '{architecture, os, rootfs, config: (.config | {Cmd: (.Cmd // []), Env: (.Env // []),
			Entrypoint: (.Entrypoint // []), User: (.User // ""), WorkingDir: (.WorkingDir // "")})}' |
		sha256sum | cut -c -64)"
}

test_a_converted_image_keeps_its_digest() {
	state_in_memory
	defer umount -Rl "$T/podman/overlay"
	tiny_tar one | podman import -q - localhost/tiny
	podman create --name tiny --network none localhost/tiny true
	podman commit -q --format docker --change ENV=A=b tiny localhost/converted
	podman rm tiny
	expect_eq "$(podman save -q localhost/converted | pbox image import -)" \
		"$(podman save -q --format oci-archive localhost/converted | pbox image import -)"
	expect_eq 2 "$(pbox image ls --json | jq '.ids | length')"
}

test_list_and_remove() {
	local digest

	expect_eq '' "$(pbox image ls)"
	expect_error 1 "no image 'a'" pbox image rm a
	state_in_memory
	tiny_tar one >one.tar
	expect_status 0 pbox image import one.tar a
	expect_eq '' "$(<stderr)"
	digest=$(<stdout)
	pbox image import - b <one.tar
	pbox image import <(gzip <one.tar) c
	expect_match "^NAME +DIGEST +LAYERS +SIZE +SESSIONS +IMPORTED.a +${digest:7:12} +1 +10K +0 +20" \
		"$(pbox image ls)"
	expect_eq "{\"digest\":\"$digest\",\"names\":[\"a\"],\"removed\":false}" "$(pbox image rm --json a)"
	expect_error 1 "no image 'a'" pbox image rm a b
	expect_eq "{\"digest\":\"$digest\",\"names\":[\"c\"],\"removed\":true}" \
		"$(pbox image rm --json "${digest:7:12}")"
	expect_eq '' "$(pbox image ls; ls state/images/layers)"
}

test_errors() {
	local status pattern words

	state_in_memory -o size=8M
	head -c 5000000 "$IMAGE/docker.tar" >cut.tar
	tiny_tar one >one.tar
	while IFS='|' read -r status pattern words; do
		# shellcheck disable=SC2086
		expect_error "$status" "$pattern" pbox image $words </dev/null
	done <<-EOF
		2|too few arguments|
		2|unknown command 'image pull'|pull x
		2|usage: pbox image import SOURCE|import
		2|too many arguments|ls x
		2|is for 'image import' alone|rm --max-size 1G x
		2|more than 0|import --max-entries 0 one.tar
		2|bad image name|import one.tar .x
		1|docker://NAME|import debian:12
		1|standard input: it is empty|import -
		1|cut.tar: it is truncated|import cut.tar
		1|raise --max-size|import --max-size 1M $IMAGE/oci
		1|raise --max-entries|import --max-entries 1 one.tar
		1|No space left on device; make room|import $IMAGE/docker.tar
		1|skopeo failed: .*no space left on device.*; make room|import oci:$IMAGE/oci
		1|skopeo failed: .*missing/index.json|import oci:missing
		1|"errno":74|import --json cut.tar
	EOF
	expect_eq $'drafts\nlayers' "$(find state/images -mindepth 1 -printf '%P\n' | sort)"
	cp "$(command -v pbox)" .
	expect_error 1 'needs root' setpriv --reuid 65534 ./pbox image import one.tar
}

test_progress_on_a_terminal() {
	state_in_memory
	script -qec "pbox image import ${IMAGE@Q}/rootfs.tar debian" /dev/null >shown
	expect_match 'unpacking layer 1/1 +\[#{30}\] 100% of [0-9]+M.*imported debian: 1 of 1' "$(<shown)"
}

test_a_manifest_cannot_write_to_the_terminal() {
	state_in_memory
	tiny_tar one >one.tar
	skopeo copy -q tarball:one.tar dir:saved
	cp one.tar saved/$'\e]0;title\a'
	jq '.layers[0].digest = "sha256:\u001b]0;title\u0007"' saved/manifest.json >manifest.json
	mv manifest.json saved
	expect_status 1 script -qec 'stty cols 100 rows 20; pbox image import dir:saved' /dev/null
	expect_match 'reading +[0-9].*skopeo failed: .*title' "$(<stdout)"
	! grep -qF $'\e]' stdout || fail "an escape reached the terminal"
}

test_only_an_import_loads_libarchive() {
	tiny_tar one >one.tar
	state_in_memory
	LD_DEBUG=files pbox image import one.tar 2>&1 | grep -c libarchive
	expect_eq '' "$(LD_DEBUG=files pbox image ls 2>&1 | grep libarchive)"
}

run_tests "$@"
