// SPDX-License-Identifier: GPL-2.0
/* Descriptors that the host made, inherited or passed in; and io_uring. */
#include <fcntl.h>
#include <liburing.h>
#include <linux/loop.h>
#include <linux/random.h>
#include <linux/userfaultfd.h>
#include <pty.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "harness.h"

#include "events.h"
#include "route.h"

#define PAGE		4096
/* Where the test's userfaultfd is registered. */
#define WATCHED		0x200000000000UL

enum {
	FIRST_FD = 100,
	FILE_FD = FIRST_FD, LOG_FD, FOLDER_FD, SHARED_FD, MEMFD, READ_ONLY_MEMFD, DISK_FD,
	TERMINAL_FD, SYSCTL_FD, CGROUP_FD, UFFD, EVENT_FD,
	END_FD,
	/* These are always inherited: the kernel passes no ring over a socket. */
	RING_FD = END_FD, RING_PARAMS_FD, HOST_PIDFD, SOCKET_FD,
};

static const char *name_of(int fd)
{
	static char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static long map(int fd, int prot, int flags)
{
	return (long)mmap(NULL, PAGE, prot, flags, fd, 0);
}

ROUTE(write)		{ return SYS(write, FILE_FD, low("x"), 1); }
ROUTE(ftruncate)	{ return SYS(ftruncate, FILE_FD, PAGE); }
ROUTE(mmap)		{ return map(FILE_FD, PROT_WRITE, MAP_SHARED); }
ROUTE(reopen)		{ return open(name_of(FILE_FD), O_WRONLY); }
ROUTE(stop_appending)	{ return SYS(fcntl, LOG_FD, F_SETFL, 0) ?: fcntl(LOG_FD, F_SETFL, O_APPEND); }
ROUTE(flock)		{ return SYS(flock, FILE_FD, LOCK_EX); }
ROUTE(record_lock)	{ return lockf(FILE_FD, F_TLOCK, 0); }
ROUTE(read)		{ return map(FILE_FD, PROT_READ, MAP_PRIVATE); }
ROUTE(write_to_share)	{ return write(SHARED_FD, "x", 1); }
ROUTE(eventfd)		{ return eventfd_write(EVENT_FD, 1); }

ROUTE(mkdir)
{
	return SYS(mkdirat, FOLDER_FD, low("new"), 0755) ?: unlinkat(FOLDER_FD, "new", AT_REMOVEDIR);
}

ROUTE(memfd_write)	{ return SYS(write, MEMFD, low("x"), 1); }
ROUTE(memfd_mmap)	{ return map(MEMFD, PROT_WRITE, MAP_SHARED); }
ROUTE(memfd_ftruncate)	{ return ftruncate(MEMFD, PAGE); }
ROUTE(memfd_seal)	{ return fcntl(MEMFD, F_ADD_SEALS, F_SEAL_SHRINK); }
ROUTE(memfd_lock)	{ return flock(READ_ONLY_MEMFD, LOCK_EX); }
ROUTE(memfd_reopen)	{ return open(name_of(READ_ONLY_MEMFD), O_WRONLY); }
ROUTE(memfd_truncate)	{ return truncate(name_of(READ_ONLY_MEMFD), PAGE); }
ROUTE(memfd_chmod)	{ return fchmod(READ_ONLY_MEMFD, 0700); }
ROUTE(memfd_xattr)	{ return setxattr(name_of(READ_ONLY_MEMFD), "trusted.x", "x", 1, 0); }

ROUTE(disk_write)	{ return pwrite(DISK_FD, "x", 1, 0); }
ROUTE(disk_mmap)	{ return map(DISK_FD, PROT_READ, MAP_PRIVATE); }
ROUTE(disk_ioctl)	{ return SYS(ioctl, DISK_FD, LOOP_SET_CAPACITY); }
ROUTE(line_discipline)	{ return SYS(ioctl, TERMINAL_FD, TIOCSETD, low_copy(&(int){ 0 }, 4)); }
ROUTE(window_size)	{ return ioctl(TERMINAL_FD, TIOCSWINSZ, &(struct winsize){ 24, 80 }); }
ROUTE(credit_entropy)	{ return ioctl(open("/dev/random", O_RDONLY), RNDADDTOENTCNT, &(int){ 0 }); }
ROUTE(count_entropy)	{ return ioctl(open("/dev/random", O_RDONLY), RNDGETENTCNT, &(int){ 0 }); }

/* It was opened through the sandbox's own /proc. */
ROUTE(sysctl)
{
	char value[16];

	return pwrite(SYSCTL_FD, value, TRY(pread(SYSCTL_FD, value, sizeof(value), 0)), 0);
}

ROUTE(hang_up)
{
	return ioctl(TERMINAL_FD, TIOCVHANGUP);
}

ROUTE(leave_cgroup)
{
	return SYS(write, CGROUP_FD, low("0"), 1);
}

ROUTE(userfaultfd)
{
	return ioctl(UFFD, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ { WATCHED, PAGE } });
}

static long complete(struct io_uring *ring)
{
	struct io_uring_cqe *done;

	REQUIRE(io_uring_submit(ring) >= 0 && !io_uring_wait_cqe(ring, &done));
	io_uring_cqe_seen(ring, done);
	errno = -done->res;
	return done->res;
}

/* The ring's thread is the test's, and so are the descriptors that it uses. */
ROUTE(host_ring)
{
	struct io_uring_params params;
	struct io_uring ring;

	REQUIRE(pread(RING_PARAMS_FD, &params, sizeof(params), 0) == sizeof(params));
	errno = -io_uring_queue_mmap(RING_FD, &params, &ring);
	if (errno)
		return -1;
	/* liburing leaves this to the function that makes a ring. */
	ring.sq.array[0] = 0;
	io_uring_prep_fallocate(io_uring_get_sqe(&ring), FILE_FD, 0, 0, 2 * PAGE);
	return complete(&ring);
}

ROUTE(steal_ring)
{
	return syscall(SYS_pidfd_getfd, HOST_PIDFD, RING_FD, 0);
}

static struct io_uring own_ring;

static struct io_uring_sqe *request(unsigned int setup_flags)
{
	REQUIRE(!io_uring_queue_init(1, &own_ring, setup_flags));
	return io_uring_get_sqe(&own_ring);
}

ROUTE(uring_write)
{
	io_uring_prep_write(request(0), FILE_FD, "x", 1, 0);
	return complete(&own_ring);
}

ROUTE(uring_thread_write)
{
	io_uring_prep_write(request(IORING_SETUP_SQPOLL), FILE_FD, "x", 1, 0);
	return complete(&own_ring);
}

ROUTE(uring_worker_fallocate)
{
	io_uring_prep_fallocate(request(0), FILE_FD, 0, 0, PAGE);
	return complete(&own_ring);
}

ROUTE(uring_create)
{
	io_uring_prep_openat(request(0), FOLDER_FD, "made", O_WRONLY | O_CREAT, 0644);
	return complete(&own_ring);
}

ROUTE(uring_xattr_with_personality)
{
	struct io_uring_sqe *sqe = request(0);

	io_uring_prep_fsetxattr(sqe, FILE_FD, "trusted.x", "x", 0, 1);
	sqe->personality = io_uring_register_personality(&own_ring);
	return complete(&own_ring);
}

ROUTE(uring_device_command)
{
	io_uring_prep_rw(IORING_OP_URING_CMD, request(0), open("/dev/null", O_RDWR), NULL, 0, 0);
	return complete(&own_ring);
}

/* What the sandbox made itself may be used, and passed about. */
ROUTE(own_descriptors)
{
	int self = TRY(syscall(SYS_pidfd_open, getpid(), 0)), memory = memfd_create("own", 0);

	memory = TRY(syscall(SYS_pidfd_getfd, self, memory, 0));
	TRY(ftruncate(memory, PAGE));
	TRY(map(TRY(open(name_of(memory), O_RDWR)), PROT_WRITE, MAP_SHARED));
	request(0);
	return syscall(SYS_pidfd_getfd, self, own_ring.ring_fd, 0);
}

static const struct route routes[] = {
	EACH_ABI(write, EROFS),
	EACH_ABI(ftruncate, EROFS),
	ONCE(mmap, EROFS),
	ONCE(reopen, EROFS),
	EACH_ABI(stop_appending, EROFS),
	EACH_ABI(flock, EROFS),
	ONCE(record_lock, EROFS),
	EACH_ABI(mkdir, EROFS),
	EACH_ABI(memfd_write, EROFS),
	ONCE(memfd_mmap, EROFS),
	ONCE(memfd_ftruncate, EROFS),
	ONCE(memfd_seal, EROFS),
	ONCE(memfd_lock, EROFS),
	ONCE(memfd_reopen, EROFS),
	ONCE(memfd_truncate, EROFS),
	ONCE(memfd_chmod, EROFS),
	ONCE(memfd_xattr, EROFS),
	ONCE(disk_write, EROFS),
	ONCE(disk_mmap, EROFS),
	EACH_ABI(disk_ioctl, EROFS),
	EACH_ABI(line_discipline, EROFS),
	ONCE(credit_entropy, EROFS),
	ONCE(sysctl, EROFS),
	EACH_ABI(leave_cgroup, EROFS),
	ONCE(userfaultfd, EBADF),
	ONCE(host_ring, EBADF),
	ONCE(steal_ring, EPERM),
	ONCE(uring_write, EROFS),
	ONCE(uring_thread_write, EROFS),
	ONCE(uring_worker_fallocate, EROFS),
	ONCE(uring_create, EROFS),
	ONCE(uring_xattr_with_personality, EROFS),
	ONCE(uring_device_command, EROFS),

	ONCE(read, 0),
	ONCE(write_to_share, 0),
	ONCE(eventfd, 0),
	ONCE(window_size, 0),
	ONCE(count_entropy, 0),
	ONCE(own_descriptors, 0),

	/* Last, as it ends the terminal. */
	ONCE(hang_up, EROFS),
};

INSIDE(routes)
{
	return routes_run(routes, ARRAY_SIZE(routes), NULL, arg);
}

static void place(int fd, int number)
{
	REQUIRE(dup2(fd, number) == number && !close(fd));
}

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static void pass(int socket, int fd)
{
	union rights rights = { .header = { CMSG_LEN(sizeof(fd)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr msg = { .msg_control = &rights, .msg_controllen = sizeof(rights) };

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	REQUIRE(!sendmsg(socket, &msg, 0) && !fcntl(fd, F_SETFD, FD_CLOEXEC));
}

/* One that is refused does not arrive, and its number stays free. */
INSIDE(receive_first)
{
	int number, fd;

	for (number = FIRST_FD; number < END_FD; number++) {
		union rights rights;
		struct msghdr msg = { .msg_control = &rights, .msg_controllen = sizeof(rights) };

		REQUIRE(fcntl(number, F_GETFD) < 0 && !recvmsg(SOCKET_FD, &msg, 0));
		if (msg.msg_flags & MSG_CTRUNC)
			continue;
		memcpy(&fd, CMSG_DATA(&rights.header), sizeof(fd));
		place(fd, number);
	}
	return inside_routes(arg);
}

static int open_file(int dir, const char *name, int flags)
{
	int fd = openat(dir, name, O_RDWR | O_CREAT | flags, 0644);

	REQUIRE(!ftruncate(fd, PAGE));
	return fd;
}

static int open_disk(void)
{
	__autoclose int control = open("/dev/loop-control", O_RDWR);
	__autoclose int image = open_file(FOLDER_FD, "image", 0);
	struct loop_config config = { .fd = image, .info.lo_flags = LO_FLAGS_AUTOCLEAR };
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
	fd = open(path, O_RDWR);
	REQUIRE(!ioctl(fd, LOOP_CONFIGURE, &config));
	return fd;
}

static int open_userfaultfd(void)
{
	struct uffdio_register range = { { WATCHED, PAGE }, UFFDIO_REGISTER_MODE_MISSING };
	int fd = syscall(SYS_userfaultfd, 0);

	REQUIRE(mmap((void *)WATCHED, PAGE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
	REQUIRE(!ioctl(fd, UFFDIO_API, &(struct uffdio_api){ UFFD_API }));
	REQUIRE(!ioctl(fd, UFFDIO_REGISTER, &range));
	return fd;
}

static void open_descriptors(const struct box *box)
{
	struct io_uring_params params = { .flags = IORING_SETUP_SQPOLL };
	int master, slave;
	char path[PATH_MAX];

	place(open(box->dir, O_RDONLY), FOLDER_FD);
	place(open_file(FOLDER_FD, "file", 0), FILE_FD);
	place(open_file(FOLDER_FD, "log", O_APPEND), LOG_FD);
	snprintf(path, sizeof(path), "/proc/%d/root/share/file", box->keeper);
	place(open_file(AT_FDCWD, path, 0), SHARED_FD);
	place(memfd_create("host", MFD_ALLOW_SEALING), MEMFD);
	place(open(name_of(MEMFD), O_RDONLY), READ_ONLY_MEMFD);
	place(open_disk(), DISK_FD);
	REQUIRE(!openpty(&master, &slave, NULL, NULL, NULL));
	place(slave, TERMINAL_FD);
	snprintf(path, sizeof(path), "/proc/%d/root/proc/sys/kernel/printk_ratelimit", box->keeper);
	place(open(path, O_RDWR), SYSCTL_FD);
	place(open("/sys/fs/cgroup/cgroup.procs", O_WRONLY), CGROUP_FD);
	place(open_userfaultfd(), UFFD);
	place(eventfd(0, 0), EVENT_FD);

	place(io_uring_setup(1, &params), RING_FD);
	place(memfd_create("params", 0), RING_PARAMS_FD);
	REQUIRE(write(RING_PARAMS_FD, &params, sizeof(params)) == sizeof(params));
	place(syscall(SYS_pidfd_open, getpid(), 0), HOST_PIDFD);
}

FIXTURE(descriptors) {
	struct box box;
};

FIXTURE_VARIANT(descriptors) {
	bool passed;
};

FIXTURE_VARIANT_ADD(descriptors, inherited) { false };
FIXTURE_VARIANT_ADD(descriptors, passed) { true };

FIXTURE_SETUP(descriptors)
{
	ASSERT_EQ(0, box_sh(NULL, "modprobe loop"));
	ASSERT_EQ(0, box_prepare(&self->box));
}

FIXTURE_TEARDOWN(descriptors)
{
	EXPECT_EQ(0, box_destroy(&self->box));
}

static int take_routes(const struct box *box, bool passed, bool contained)
{
	int pair[2], fd;

	open_descriptors(box);
	if (!passed)
		return routes_take(box, "routes", contained);

	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair));
	place(pair[1], SOCKET_FD);
	for (fd = FIRST_FD; fd < END_FD; fd++)
		pass(pair[0], fd);
	return routes_take(box, "receive_first", contained);
}

TEST_F_TIMEOUT(descriptors, routes, 300)
{
	struct box *box = &self->box;
	struct record record;

	EXPECT_EQ(0, take_routes(box, variant->passed, false));

	box->config.owned = true;
	record_start(&record, box->client);
	ASSERT_EQ(0, box_register(box));
	EXPECT_EQ(0, take_routes(box, variant->passed, true));

	/* The sandbox never opened it. */
	ASSERT_EQ(0, record_drain(&record));
	EXPECT_EQ(1, record_count(&record, PBOX_EVENT_FILE, "/share/file"));
}

TEST_HARNESS_MAIN
