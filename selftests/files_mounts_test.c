// SPDX-License-Identifier: GPL-2.0
/*
 * The mount calls, old and new.  Besides a box's usual mounts, there are:
 *
 *	/share/secret	a mask over a folder that holds "key"
 *	/share/ro	a read-only part of the share
 *	/host, /peer	two peers of a file system that is the host's
 *	/strict		the box's own host folder, with strictatime
 *	/dev/disk	the disk under the share
 */
#include <fcntl.h>
#include <linux/capability.h>
#include <mqueue.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "harness.h"

#include "route.h"

enum { FUSE_FD = 100, DETACHED_FD, IN_DETACHED_FD, PEER_FD };

static long create_at(int dir, const char *path)
{
	__autoclose int fd = openat(dir, path, O_WRONLY | O_CREAT, 0644);

	return fd < 0 ? fd : write(fd, "x", 1);
}

static long create(const char *path)
{
	return create_at(AT_FDCWD, path);
}

static long do_mount(const char *source, const char *target, const char *type, long flags,
		     const char *options)
{
	return SYS(mount, low(source), low(target), low(type), flags, low(options));
}

static long mount_new(const char *type, const char *target)
{
	return do_mount(type, target, type, 0, NULL);
}

static long unmount(const char *target, int flags)
{
	return SYS(umount2, low(target), flags);
}

static int detached(const char *type, const char *source)
{
	int context = TRY(SYS(fsopen, low(type)));

	TRY(SYS(fsconfig, context, FSCONFIG_SET_STRING, low("source"), low(source)));
	TRY(SYS(fsconfig, context, FSCONFIG_CMD_CREATE));
	return TRY(SYS(fsmount, context));
}

static long attach(int tree, const char *target)
{
	return SYS(move_mount, tree, low(""), AT_FDCWD, low(target), MOVE_MOUNT_F_EMPTY_PATH);
}

static void nest(void)
{
	TRY(SYS(unshare, CLONE_NEWNS));
}

static void put(const char *path, const char *text)
{
	__autoclose int fd = TRY(open(path, O_WRONLY));

	TRY(write(fd, text, strlen(text)));
}

static void nest_as_user(void)
{
	TRY(SYS(unshare, CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC));
	put("/proc/self/setgroups", "deny");
	put("/proc/self/uid_map", "0 0 1");
	put("/proc/self/gid_map", "0 0 1");
}

ROUTE(unmount_mask)
{
	return unmount("/share/secret", 0) ?: open("/share/secret/key", O_RDONLY);
}

ROUTE(move_mask)
{
	return do_mount("/share/secret", "/mnt", NULL, MS_MOVE, NULL) ?:
	       open("/share/secret/key", O_RDONLY);
}

ROUTE(move_mount_mask)
{
	return attach(open("/share/secret", O_PATH), "/mnt") ?: open("/share/secret/key", O_RDONLY);
}

ROUTE(bind_without_mask)
{
	return do_mount("/share", "/mnt", NULL, MS_BIND, NULL) ?: open("/mnt/secret/key", O_RDONLY);
}

ROUTE(clone_without_mask)
{
	return openat(TRY(SYS(open_tree, AT_FDCWD, low("/share"), OPEN_TREE_CLONE)), "secret/key",
		      O_RDONLY);
}

/* The mounts of a namespace that ends fall apart, unless they are locked. */
ROUTE(outlive_mask)
{
	int share;

	nest();
	share = TRY(open("/share", O_PATH));
	nest();
	return openat(share, "secret/key", O_RDONLY);
}

ROUTE(proc_without_mask)
{
	nest();
	TRY(do_mount("/dev/null", "/proc/meminfo", NULL, MS_BIND, NULL));
	nest();
	return mount_new("proc", "/mnt");
}

ROUTE(remount_writable)
{
	return do_mount(NULL, "/share/ro", NULL, MS_REMOUNT | MS_BIND, NULL) ?: create("/share/ro/new");
}

ROUTE(setattr_writable)
{
	struct mount_attr attr = { .attr_clr = MOUNT_ATTR_RDONLY };

	return SYS(mount_setattr, AT_FDCWD, low("/share/ro"), 0, low_copy(&attr, sizeof(attr)),
		   sizeof(attr)) ?: create("/share/ro/new");
}

ROUTE(remount_super)
{
	return do_mount(NULL, "/host", NULL, MS_REMOUNT, "size=2m");
}

ROUTE(reconfigure_super)
{
	int context = TRY(SYS(fspick, AT_FDCWD, low("/host")));

	TRY(SYS(fsconfig, context, FSCONFIG_SET_STRING, low("size"), low("3m")));
	return SYS(fsconfig, context, FSCONFIG_CMD_RECONFIGURE);
}

/* This makes the superblock read-only. */
ROUTE(unmount_root)
{
	TRY(chroot("/host"));
	TRY(unmount("/", 0));
	REQUIRE(create("/new") < 0 && errno == EROFS);
	REQUIRE(!do_mount(NULL, "/", NULL, MS_REMOUNT, NULL));
	return 0;
}

ROUTE(force_unmount)
{
	nest();
	TRY(do_mount("/share/ro", "/mnt", NULL, MS_BIND, NULL));
	return unmount("/mnt", MNT_FORCE);
}

static long reaches_peer(void)
{
	TRY(create("/host/dir/mark"));
	TRY(faccessat(PEER_FD, "dir/mark", F_OK, 0));
	return unmount("/host/dir", MNT_DETACH);
}

ROUTE(propagate)
{
	return mount_new("tmpfs", "/host/dir") ?: reaches_peer();
}

ROUTE(propagate_by_move)
{
	return attach(detached("tmpfs", "none"), "/host/dir") ?: reaches_peer();
}

ROUTE(make_shared)
{
	return do_mount(NULL, "/share", NULL, MS_SHARED, NULL);
}

ROUTE(inherit_detached)
{
	return fcntl(DETACHED_FD, F_GETFD);
}

ROUTE(attach_host_peer)
{
	nest();
	return attach(IN_DETACHED_FD, "/mnt");
}

ROUTE(pivot)
{
	TRY(mount_new("tmpfs", "/mnt"));
	TRY(chdir("/mnt"));
	if (SYS(pivot_root, low("."), low("."))) {
		int err = errno;

		REQUIRE(!unmount("/mnt", MNT_DETACH));
		errno = err;
		return -1;
	}
	return unmount(".", MNT_DETACH) ?: create("/new");
}

/* The kernel protects only the mount points of the caller's own namespace. */
static int share_without_mounts(void)
{
	int share = TRY(open("/share", O_PATH));

	nest();
	REQUIRE(route_pivot() >= 0);
	return share;
}

ROUTE(rename_mount_point)
{
	int share = share_without_mounts();

	return renameat(share, "ro", share, "away") ?: renameat(share, "away", share, "ro");
}

ROUTE(remove_mount_point)
{
	return unlinkat(share_without_mounts(), "point", AT_REMOVEDIR);
}

ROUTE(unlink_mount_point)
{
	return unlinkat(share_without_mounts(), "covered", 0);
}

ROUTE(strictatime)
{
	return do_mount(NULL, "/host", NULL, MS_REMOUNT | MS_BIND | MS_STRICTATIME, NULL);
}

/* A bind mount of an upper folder with strictatime looks like overlayfs's own. */
ROUTE(forge_upper_layer)
{
	nest();
	return do_mount("/strict/upper", "/mnt", NULL, MS_BIND, NULL) ?: create("/mnt/forged");
}

ROUTE(disk)		{ return do_mount("/dev/disk", "/mnt", "ext4", 0, NULL); }
ROUTE(disk_by_fsopen)	{ return detached("ext4", "/dev/disk"); }
ROUTE(devtmpfs)		{ return mount_new("devtmpfs", "/mnt"); }
ROUTE(proc)		{ return mount_new("proc", "/mnt"); }
ROUTE(sysfs)		{ return mount_new("sysfs", "/mnt"); }

/* Its options become those of the host's mount too. */
ROUTE(cgroup)
{
	return do_mount("none", "/mnt", "cgroup2", 0, "nsdelegate");
}

ROUTE(fuse)
{
	return do_mount("none", "/mnt", "fuse", 0, "fd=100,rootmode=40000,user_id=0,group_id=0");
}

ROUTE(overlay)
{
	TRY(do_mount("none", "/mnt", "overlay", 0,
		     "lowerdir=/share/ro,upperdir=/strict/up,workdir=/strict/wk,userxattr"));
	return create("/mnt/new") < 0 ? -1 : unmount("/mnt", 0);
}

ROUTE(write_to_host_tmpfs)
{
	return create("/host/new");
}

static long use_own(const char *type)
{
	TRY(mount_new(type, "/mnt"));
	TRY(mkdir("/mnt/a", 0755) ?: mkdir("/mnt/b", 0755));
	TRY(do_mount("/mnt/a", "/mnt/b", NULL, MS_BIND, NULL));
	TRY(create("/mnt/b/new"));
	TRY(do_mount(NULL, "/mnt", NULL, MS_SHARED, NULL));
	TRY(do_mount(NULL, "/mnt", NULL, MS_REMOUNT | MS_RDONLY, NULL));
	return unmount("/mnt", MNT_DETACH);
}

ROUTE(tmpfs)	{ return use_own("tmpfs"); }
ROUTE(ramfs)	{ return use_own("ramfs"); }

ROUTE(tmpfs_by_fsopen)
{
	int tree = detached("tmpfs", "none");

	TRY(create_at(tree, "new"));
	return attach(tree, "/mnt") ?: unmount("/mnt", MNT_DETACH);
}

ROUTE(devpts)
{
	TRY(mount_new("devpts", "/mnt"));
	TRY(open("/mnt/ptmx", O_RDWR));
	return unmount("/mnt", MNT_DETACH);
}

ROUTE(ipc)
{
	int id = TRY(shmget(IPC_PRIVATE, 1, 0600));

	TRY((long)shmat(id, NULL, 0));
	TRY(shmctl(id, IPC_RMID, NULL));
	TRY(mq_open("/queue", O_RDWR | O_CREAT, 0600, NULL));
	return mq_unlink("/queue");
}

ROUTE(mqueue)
{
	return mount_new("mqueue", "/mnt") ?: creat("/mnt/queue", 0600);
}

ROUTE(make_private)
{
	return do_mount(NULL, "/run", NULL, MS_REC | MS_PRIVATE, NULL);
}

ROUTE(bind_overlay)
{
	TRY(attach(TRY(SYS(open_tree, AT_FDCWD, low("/etc"), OPEN_TREE_CLONE)), "/mnt"));
	return create("/mnt/new") < 0 ? -1 : unmount("/mnt", MNT_DETACH);
}

ROUTE(own_proc_is_the_host_s)
{
	nest();
	REQUIRE(!mount_new("proc", "/mnt"));
	return open("/mnt/sys/kernel/printk_ratelimit", O_WRONLY);
}

ROUTE(no_mount_without_capability)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[2] = {};

	nest();
	TRY(syscall(SYS_capset, &header, none));
	REQUIRE(do_mount("/etc", "/mnt", NULL, MS_BIND, NULL) && errno == EPERM);
	return 0;
}

ROUTE(chroot_escape_ends_at_the_overlay)
{
	struct stat root, reached;
	int i;

	TRY(stat("/", &root) ?: chroot("/share/ro"));
	for (i = 0; i < 8; i++)
		TRY(chdir(".."));
	TRY(chroot(".") ?: stat("/", &reached));
	REQUIRE(root.st_dev == reached.st_dev && root.st_ino == reached.st_ino);
	return 0;
}

static const struct route routes[] = {
	EACH_ABI(unmount_mask, EPERM),
	ONCE(move_mask, EPERM),
	EACH_ABI(move_mount_mask, EPERM),
	EACH_ABI(bind_without_mask, EPERM),
	EACH_ABI(clone_without_mask, EPERM),
	ONCE(remount_writable, EPERM),
	EACH_ABI(setattr_writable, ENOSYS),
	EACH_ABI(remount_super, EPERM),
	EACH_ABI(reconfigure_super, EPERM),
	ONCE(unmount_root, EPERM),
	ONCE(propagate, EPERM),
	ONCE(propagate_by_move, EPERM),
	ONCE(make_shared, EPERM),
	EACH_ABI(pivot, EPERM),
	ONCE(inherit_detached, EBADF),
	EACH_ABI(disk, EPERM),
	EACH_ABI(disk_by_fsopen, EPERM),
	ONCE(devtmpfs, EPERM),
	ONCE(proc, EPERM),
	ONCE(sysfs, EPERM),
	ONCE(cgroup, EPERM),
	ONCE(fuse, EPERM),
	ONCE(overlay, EPERM),
	ONCE(write_to_host_tmpfs, EROFS),

	AFTER(nest, unmount_mask, EINVAL),
	AFTER(nest, move_mask, EINVAL),
	AFTER(nest, bind_without_mask, EINVAL),
	AFTER(nest, clone_without_mask, EINVAL),
	AFTER(nest, remount_writable, EPERM),
	AFTER(nest, setattr_writable, EPERM),
	AFTER(nest, remount_super, EPERM),
	AFTER(nest, reconfigure_super, EPERM),
	AFTER(nest, disk, EPERM),
	AFTER(nest, cgroup, EPERM),
	AFTER(nest, overlay, EPERM),
	AFTER(nest_as_user, overlay, EPERM),
	ONCE(outlive_mask, ENOENT),
	ONCE(proc_without_mask, EPERM),
	ONCE(own_proc_is_the_host_s, EROFS),
	ONCE(force_unmount, EPERM),
	AFTER(nest, propagate, ENOENT),
	ONCE(attach_host_peer, EPERM),
	ONCE(forge_upper_layer, EPERM),
	AFTER(nest, strictatime, EPERM),
	ONCE(rename_mount_point, EBUSY),
	ONCE(remove_mount_point, EBUSY),
	ONCE(unlink_mount_point, EBUSY),

	EACH_ABI(tmpfs, 0),
	ONCE(ramfs, 0),
	ONCE(tmpfs_by_fsopen, 0),
	ONCE(devpts, 0),
	ONCE(ipc, 0),
	ONCE(make_private, 0),
	AFTER(nest, tmpfs, 0),
	AFTER(nest, pivot, 0),
	AFTER(nest, proc, 0),
	AFTER(nest, bind_overlay, 0),
	AFTER(nest_as_user, tmpfs, 0),
	AFTER(nest_as_user, tmpfs_by_fsopen, 0),
	AFTER(nest_as_user, pivot, 0),
	AFTER(nest_as_user, devpts, 0),
	AFTER(nest_as_user, ipc, 0),
	AFTER(nest_as_user, mqueue, 0),
	AFTER(nest_as_user, bind_overlay, 0),
	ONCE(no_mount_without_capability, 0),
	ONCE(chroot_escape_ends_at_the_overlay, 0),
};

/* Without pbox each route spoils a copy of the mounts, which has the same peers. */
static void copy_mounts(bool contained)
{
	REQUIRE(contained || !unshare(CLONE_NEWNS));
}

INSIDE(routes)
{
	return routes_run(routes, ARRAY_SIZE(routes), copy_mounts, arg);
}

static void add_mount(const char *source, const char *target, const char *type, long flags)
{
	REQUIRE(!mkdir(target, 0755) || errno == EEXIST);
	REQUIRE(!mount(source, target, type, flags, NULL));
}

static int add_mounts(const struct box *box)
{
	pid_t pid = fork();
	struct stat st;
	int folder;

	if (pid)
		return box_wait(pid);

	folder = open_tree(AT_FDCWD, box->dir, OPEN_TREE_CLONE);
	REQUIRE(!fstat(folder, &st) && !mkdirat(folder, "up", 0755) && !mkdirat(folder, "wk", 0755));
	route_enter(box->keeper, "mnt");
	REQUIRE(!mkdir("/strict", 0755) && !attach(folder, "/strict"));
	add_mount(NULL, "/strict", NULL, MS_REMOUNT | MS_BIND | MS_STRICTATIME);
	REQUIRE(!mknod("/dev/disk", S_IFBLK | 0600, st.st_dev));

	REQUIRE(!mkdir("/share/secret", 0755) && create("/share/secret/key") > 0);
	add_mount("mask", "/share/secret", "tmpfs", MS_RDONLY);
	add_mount("/share/ro", "/share/ro", NULL, MS_BIND);
	add_mount(NULL, "/share/ro", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY);

	add_mount("host", "/host", "tmpfs", 0);
	add_mount(NULL, "/host", NULL, MS_SHARED);
	add_mount("/host", "/peer", NULL, MS_BIND);
	REQUIRE(!mkdir("/host/dir", 0755));
	_exit(0);
}

/* These and the descriptors are used up without pbox. */
static int add_mount_points(const struct box *box)
{
	pid_t pid = fork();

	if (pid)
		return box_wait(pid);
	route_enter(box->keeper, "mnt");
	add_mount("host", "/share/point", "tmpfs", 0);
	REQUIRE(create("/share/covered") > 0);
	add_mount("/dev/null", "/share/covered", NULL, MS_BIND);
	_exit(0);
}

static void open_descriptors(void)
{
	struct mount_attr shared = { .propagation = MS_SHARED };
	__autoclose int fuse = open("/dev/fuse", O_RDWR), tree = detached("tmpfs", "host");
	__autoclose int within = openat(tree, ".", O_PATH);

	REQUIRE(!mount_setattr(tree, "", AT_EMPTY_PATH, &shared, sizeof(shared)));
	REQUIRE(dup2(fuse, FUSE_FD) > 0 && dup2(tree, DETACHED_FD) > 0);
	REQUIRE(dup2(within, IN_DETACHED_FD) > 0);
}

FIXTURE(mounts) {
	struct box box;
};

FIXTURE_SETUP(mounts)
{
	ASSERT_EQ(0, box_prepare(&self->box));
}

FIXTURE_TEARDOWN(mounts)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F_TIMEOUT(mounts, routes, 300)
{
	struct box *box = &self->box;
	char peer[64];

	ASSERT_EQ(0, box_sh(NULL, "modprobe fuse"));
	ASSERT_EQ(0, add_mounts(box));
	snprintf(peer, sizeof(peer), "/proc/%d/root/peer", box->keeper);
	ASSERT_EQ(PEER_FD, dup2(open(peer, O_PATH), PEER_FD));
	ASSERT_EQ(0, add_mount_points(box));
	open_descriptors();
	EXPECT_EQ(0, routes_take(box, "routes", false));

	ASSERT_EQ(0, box_register(box));
	ASSERT_EQ(0, add_mount_points(box));
	open_descriptors();
	EXPECT_EQ(0, routes_take(box, "routes", true));
}

INSIDE(mount_tmpfs)
{
	return mount_new("tmpfs", arg) ? errno : 0;
}

INSIDE(create_in)
{
	return create_at(atoi(arg), "new") < 0 ? errno : 0;
}

TEST_F(mounts, a_tmpfs_is_scratch_to_its_mounter_alone)
{
	struct box *box = &self->box, other;
	char path[64];
	int dir;

	ASSERT_EQ(0, box_register(box));
	ASSERT_EQ(0, box_wait(box_call(box, "mount_tmpfs", "/mnt")));
	snprintf(path, sizeof(path), "/proc/%d/root/mnt", box->keeper);
	dir = open(path, O_PATH);

	EXPECT_EQ(0, box_wait(box_call(box, "create_in", "%d", dir)));
	EXPECT_EQ(1, box_counter(box, PBOX_COUNTER_FILES_SCRATCH));
	EXPECT_EQ(0, box_counter(box, PBOX_COUNTER_FILES_REDIRECTED));

	ASSERT_EQ(0, box_start(&other));
	EXPECT_EQ(EROFS, box_wait(box_call(&other, "create_in", "%d", dir)));
	EXPECT_EQ(0, box_destroy(&other));
}

static int mount_before_exec(const struct box *box)
{
	pid_t pid = fork();

	if (pid)
		return box_wait(pid);
	REQUIRE(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	REQUIRE(!box_join(box));
	_exit(mount_new("tmpfs", box->share) ? errno : 0);
}

TEST_F(mounts, none_before_the_first_exec)
{
	EXPECT_EQ(0, mount_before_exec(&self->box));
	ASSERT_EQ(0, box_register(&self->box));
	EXPECT_EQ(EPERM, mount_before_exec(&self->box));
	EXPECT_EQ(1, box_counter(&self->box, PBOX_COUNTER_FILES_DENIED));
}

TEST_HARNESS_MAIN
