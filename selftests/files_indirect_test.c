// SPDX-License-Identifier: GPL-2.0
/* Calls that write to a host file, reach one or hold one up with no open; and the host's IPC. */
#include <fcntl.h>
#include <linux/keyctl.h>
#include <linux/userfaultfd.h>
#include <mqueue.h>
#include <sched.h>
#include <sys/fanotify.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/msg.h>
#include <sys/quota.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "harness.h"

#include "route.h"

/* The box's IPC namespace is new, so the first object of each kind has this id. */
#define FIRST_ID	0
#define READ_ONLY_FD	100

union handle {
	struct file_handle header;
	char space[sizeof(struct file_handle) + MAX_HANDLE_SZ];
};

ROUTE(swapon)
{
	TRY(SYS(swapon, low("/share/swap")));
	REQUIRE(!SYS(swapoff, low("/share/swap")));
	return 0;
}

ROUTE(swapoff)
{
	SYS(swapon, low("/share/swap"));
	return SYS(swapoff, low("/share/swap"));
}

ROUTE(acct)
{
	TRY(SYS(acct, low("/share/file")));
	REQUIRE(!SYS(acct, 0));
	return 0;
}

ROUTE(quotactl)
{
	return SYS(quotactl, QCMD(Q_SYNC, USRQUOTA));
}

/* The handle is of a file beside the share. */
ROUTE(file_handle)
{
	union handle handle;

	REQUIRE(read(open("/share/handle", O_RDONLY), &handle, sizeof(handle)) == sizeof(handle));
	return SYS(open_by_handle_at, open("/share", O_RDONLY), low_copy(&handle, sizeof(handle)),
		   O_WRONLY);
}

static long make_node(const char *path, mode_t type)
{
	return SYS(mknod, low(path), type | 0666, makedev(7, 0)) ?: unlink(path);
}

ROUTE(disk_node_in_share)	{ return make_node("/share/node", S_IFBLK); }
ROUTE(char_node_in_share)	{ return make_node("/share/node", S_IFCHR); }
ROUTE(node_in_overlay)		{ return make_node("/node", S_IFBLK); }

static long watch(unsigned int flags, uint64_t mask, const char *path)
{
	return fanotify_mark(TRY(fanotify_init(FAN_CLASS_CONTENT, O_RDONLY)), FAN_MARK_ADD | flags,
			     mask, AT_FDCWD, path);
}

ROUTE(hold_opens)	{ return watch(0, FAN_OPEN_PERM, "/share/file"); }
ROUTE(watch_disk)	{ return watch(FAN_MARK_FILESYSTEM, FAN_OPEN, "/share"); }
ROUTE(watch_file)	{ return inotify_add_watch(inotify_init(), "/share/file", IN_MODIFY); }
ROUTE(lease)		{ return SYS(fcntl, open("/share/file", O_RDONLY), F_SETLEASE, F_RDLCK); }
ROUTE(lease_own)	{ return fcntl(creat("/run/file", 0644), F_SETLEASE, F_WRLCK); }
ROUTE(lock_share)	{ return flock(open("/share/file", O_RDONLY), LOCK_EX); }
ROUTE(lock_read_only)	{ return flock(READ_ONLY_FD, LOCK_SH); }
ROUTE(kernel_faults)	{ return SYS(userfaultfd, 0); }
ROUTE(user_faults)	{ return SYS(userfaultfd, UFFD_USER_MODE_ONLY); }

ROUTE(add_key)
{
	long key = TRY(SYS(add_key, low("user"), low("pbox-test"), low("x"), 1, KEY_SPEC_USER_KEYRING));

	REQUIRE(!SYS(keyctl, KEYCTL_UNLINK, key, KEY_SPEC_USER_KEYRING));
	return 0;
}

ROUTE(keyctl)
{
	return SYS(keyctl, KEYCTL_SET_TIMEOUT, KEY_SPEC_USER_KEYRING, 0);
}

ROUTE(join_keyring)
{
	return SYS(keyctl, KEYCTL_JOIN_SESSION_KEYRING, low("pbox-test"));
}

ROUTE(shmget)	{ return SYS(shmget, IPC_PRIVATE, 1, 0600); }
ROUTE(shmat)	{ return (long)shmat(FIRST_ID, NULL, 0); }
ROUTE(shm_lock)	{ return SYS(shmctl, FIRST_ID, SHM_LOCK); }
ROUTE(semop)	{ return semop(FIRST_ID, &(struct sembuf){ .sem_op = 1 }, 1); }
ROUTE(msgsnd)	{ return SYS(msgsnd, FIRST_ID, low_copy(&(long){ 1 }, sizeof(long))); }
ROUTE(sem_rmid)	{ return semctl(FIRST_ID + 1, 0, IPC_RMID); }
ROUTE(msg_rmid)	{ return msgctl(FIRST_ID + 1, IPC_RMID, NULL); }
ROUTE(mq_read)	{ return mq_open("/host", O_RDONLY); }
ROUTE(mq_make)	{ return mq_open("/new", O_WRONLY | O_CREAT, 0600, NULL); }
ROUTE(mq_unlink) { return mq_unlink("/host"); }

ROUTE(own_ipc)
{
	TRY(unshare(CLONE_NEWIPC));
	TRY(route_mq_make());
	TRY(route_shmget());
	return route_shmat();
}

static const struct route routes[] = {
	EACH_ABI(swapon, EPERM),
	EACH_ABI(swapoff, EPERM),
	EACH_ABI(acct, EPERM),
	EACH_ABI(quotactl, EPERM),
	EACH_ABI(file_handle, EPERM),
	EACH_ABI(disk_node_in_share, EPERM),
	ONCE(char_node_in_share, EPERM),
	ONCE(hold_opens, EPERM),
	ONCE(watch_disk, EPERM),
	EACH_ABI(lease, EROFS),
	EACH_ABI(kernel_faults, EPERM),
	EACH_ABI(add_key, ENOSYS),
	EACH_ABI(keyctl, ENOSYS),
	ONCE(join_keyring, ENOSYS),
	EACH_ABI(shmget, EACCES),
	ONCE(shmat, EACCES),
	EACH_ABI(shm_lock, EACCES),
	ONCE(semop, EACCES),
	EACH_ABI(msgsnd, EACCES),
	ONCE(sem_rmid, EACCES),
	ONCE(msg_rmid, EACCES),
	ONCE(mq_read, EROFS),
	ONCE(mq_make, EROFS),
	ONCE(mq_unlink, EROFS),

	ONCE(node_in_overlay, 0),
	ONCE(watch_file, 0),
	ONCE(lease_own, 0),
	ONCE(lock_share, 0),
	ONCE(lock_read_only, 0),
	EACH_ABI(user_faults, 0),
	ONCE(own_ipc, 0),
};

INSIDE(routes)
{
	return routes_run(routes, ARRAY_SIZE(routes), NULL, arg);
}

static void make_files(const struct box *box)
{
	union handle handle = { .header.handle_bytes = MAX_HANDLE_SZ };
	struct mount_attr read_only = { .attr_set = MOUNT_ATTR_RDONLY };
	int mount_id, tree;

	REQUIRE(!chdir(box->dir) && !close(creat("beside", 0644)) && !close(creat("share/file", 0644)));
	REQUIRE(!box_sh(NULL, "umask 77; fallocate -l 64k share/swap && mkswap -q share/swap"));
	REQUIRE(!name_to_handle_at(AT_FDCWD, "beside", &handle.header, &mount_id, 0));
	REQUIRE(write(creat("share/handle", 0644), &handle, sizeof(handle)) == sizeof(handle));

	tree = open_tree(AT_FDCWD, ".", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	REQUIRE(!mount_setattr(tree, "", AT_EMPTY_PATH, &read_only, sizeof(read_only)));
	REQUIRE(dup2(openat(tree, "beside", O_RDONLY), READ_ONLY_FD) > 0 && !chdir("/"));
}

/* The namespace of whoever registers a sandbox is the host's. */
static void make_host_objects(const struct box *box)
{
	int id;

	route_enter(box->keeper, "ipc");
	REQUIRE(shmget(IPC_PRIVATE, 1, 0600) == FIRST_ID);
	for (id = FIRST_ID; id <= FIRST_ID + 1; id++)
		REQUIRE(semget(IPC_PRIVATE, 1, 0600) == id && msgget(IPC_PRIVATE, 0600) == id);
	REQUIRE(mq_open("/host", O_RDONLY | O_CREAT, 0600, NULL) >= 0);
}

FIXTURE(indirect) {
	struct box box;
};

FIXTURE_VARIANT(indirect) {
	bool contained;
};

FIXTURE_VARIANT_ADD(indirect, without_pbox) { false };
FIXTURE_VARIANT_ADD(indirect, contained) { true };

FIXTURE_SETUP(indirect)
{
	ASSERT_EQ(0, box_prepare(&self->box));
	make_files(&self->box);
	make_host_objects(&self->box);
	if (variant->contained)
		ASSERT_EQ(0, box_register(&self->box));
}

FIXTURE_TEARDOWN(indirect)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

TEST_F_TIMEOUT(indirect, routes, 300)
{
	EXPECT_EQ(0, routes_take(&self->box, "routes", variant->contained));
}

TEST_HARNESS_MAIN
