# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# in_PEER runs ./serve in that peer, until its input ends.  Each container has an overlay on this
# machine's programs, as pbox has, and one on ext4 at /work.

WORK=/scratch/work
FAR=192.0.2.2
NEAR_MAC=02:00:00:00:00:01 FAR_MAC=02:00:00:00:00:02

# The source tree is the project's own.
make_work() {
	mkdir -p $WORK/tree
	cp "$TOP"/build/workload{,-dynamic} "$TOP"/scripts/benchmarks/{serve,client.js} $WORK
	touch $WORK/workload.data
	[[ " $* " =~ \ (unpack|compile|git)= ]] || return 0
	cp "$TOP/build/tree.tar.gz" $WORK
	tar -xzf $WORK/tree.tar.gz -C $WORK/tree
	[[ " $* " = *" git="* ]] || return 0
	git -C $WORK/tree init -q
	git -C $WORK/tree -c core.compression=0 add .
	git -C $WORK/tree -c user.name=bench -c user.email=bench@example.test commit -qm tree
}

# The namespace "near" has a link to "far", which acknowledges every segment.  Its addresses are
# fixed, since a neighbour that is due to be probed makes each packet dearer.
make_network() {
	ip -batch - <<-EOF
		netns add near
		netns add far
		link add eth0 address $NEAR_MAC netns near type veth peer name near address $FAR_MAC netns far
	EOF
	ip -n near -batch - <<-EOF
		addr add 192.0.2.1/24 dev eth0
		link set eth0 up
		link set lo up
		neighbour add $FAR lladdr $FAR_MAC dev eth0
	EOF
	ip -n far -batch - <<-EOF
		addr add $FAR/24 dev near
		link set near up
		neighbour add 192.0.2.1 lladdr $NEAR_MAC dev near
		route add 192.0.2.1 dev near quickack 1
	EOF
	ip netns exec far $WORK/workload sink 1000000 </dev/null >/dev/null 2>&1 &
}

# As systemd has them.  Or the first container would turn them on, and slow native after it.
make_cgroups() {
	echo +cpu +io +memory +pids >/sys/fs/cgroup/cgroup.subtree_control
}

# overlay LOWER PEER PATH
overlay() {
	local layer=$PWD/$2/layer${3//\//-}

	mkdir -p "$layer"/{upper,work} "$PWD/$2/rootfs$3"
	mount -t overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" overlay \
		"$PWD/$2/rootfs$3"
}

make_root() {
	mkdir -p /scratch/empty/{proc,dev,sys,tmp}
	cp -d /bin /lib /lib64 /scratch/empty
	overlay /scratch/empty "$1" /
	overlay /usr "$1" /usr
	overlay /etc "$1" /etc
	overlay $WORK "$1" /work
}

# make_bundle PEER RUNTIME FILTER: the runtime's own configuration, through jq.
make_bundle() {
	make_root "$1"
	"$2" spec --bundle "$1"
	jq --slurpfile podman /usr/share/containers/seccomp.json \
		".root.readonly = false | .process += { terminal: false, args: [\"/work/serve\"] } | $3" \
		"$1/config.json" >"$1/changed"
	mv "$1/changed" "$1/config.json"
}

# bare PEER COMMAND...: in a cgroup as deep as that of a login, with files of its own.
bare() {
	local cgroup=/sys/fs/cgroup/user.slice/user-0.slice/$1.scope

	cp -a $WORK "$1"
	mkdir -p "$cgroup"
	echo $BASHPID >"$cgroup/cgroup.procs"
	nsenter --net=/run/netns/near "${@:2}" "$1/serve"
}

in_native() {
	bare native
}

in_faketime() {
	WORKLOAD=workload-dynamic bare faketime faketime -f '+0 x2'
}

# As native, while the module is loaded and has a sandbox.
in_outside() {
	load_module
	pbox create --name idle --net off >/dev/null </dev/null
	(bare outside)
	pbox rm --force idle >/dev/null
}

in_bwrap() {
	make_root bwrap
	bwrap --unshare-all --bind bwrap/rootfs / --proc /proc --dev /dev /work/serve
}

# With the rules of Podman's seccomp profile that need no capability.
in_crun() {
	# shellcheck disable=SC2016
	make_bundle crun crun '.linux.seccomp = ($podman[0] | { defaultAction, defaultErrnoRet,
		architectures: (.archMap[] | select(.architecture == "SCMP_ARCH_X86_64") |
			[.architecture] + .subArchitectures),
		syscalls: .syscalls | map(select(.includes | .caps == null and
			(.arches // ["amd64"] | any(. == "amd64"))) |
			{ names, action, args, errnoRet } | with_entries(select(.value))) })'
	crun run --bundle crun crun
}

in_podman() {
	make_root podman-root
	"${PODMAN[@]}" run --rm -i --network none --rootfs "$PWD/podman-root/rootfs" /work/serve
}

in_gvisor() {
	make_bundle gvisor runsc .
	runsc --network none run --bundle gvisor gvisor
}

in_pbox() {
	load_module
	pbox run --name work --evidence pbox.evidence --share $WORK:/work --net off -- /work/serve
	pbox verify pbox.evidence >/dev/null 2>&1
	pbox rm work >/dev/null
}

# The module's own part in a send: native's link, and no seccomp filter.
in_pbox_send() {
	load_module
	make_bundle send crun '(.linux.namespaces[] | select(.type == "network")).path = "/run/netns/near"'
	mkfifo send/output
	cat send/output &
	crun create --bundle send --pid-file "$PWD/send/pid" send >send/output
	pbctl attach send --pid "$(<send/pid)" </dev/null >send/log 2>&1 || die 125 "$(<send/log)"
	pbctl rule add send allow $FAR >/dev/null </dev/null
	crun start send </dev/null
	wait $!
	crun delete --force send
	pbctl detach send >/dev/null
}
