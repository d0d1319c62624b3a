// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <linux/fs.h>
#include <linux/loop.h>

#include "session/alloc.h"
#include "session/disk.h"
#include "session/fs.h"
#include "session/host.h"

#define MKFS_LIMIT	(300 * NSEC_PER_SEC)
#define FILL_LIMIT	(3600 * NSEC_PER_SEC)
#define SECTOR_SIZE	4096
#define ATTACH_TRIES	4096

/* Its first line, as it is. */
static int fail_format(const char *mkfs, int log, struct pb_error *err)
{
	char said[256] = "";

	if (pread(log, said, sizeof(said) - 1, 0) <= 0)
		return pb_fail(err, EIO, "%s cannot make ext4; see 'pbox doctor'", mkfs);
	return pb_fail(err, EIO, "%s cannot make ext4: %.*s", mkfs, (int)strcspn(said, "\n"), said);
}

/* An overlay's changes do not outlive a crash of the host in any case, so there is no journal. */
static int format(struct loop *loop, const char *mkfs, const char *path,
		  const struct disk_order *order, struct pb_error *err)
{
	__autofree char *inodes = xasprintf("-N%" PRIu64, order->inodes);
	const char *const argv[] = {
		mkfs, "-q", "-t", "ext4", "-T", "default", "-b", "4096", "-I", "256", "-m", "0",
		order->inodes ? inodes : "-i8192", "-L", order->label ?: "",
		"-O", "^has_journal,^resize_inode,sparse_super2",
		"-E", "num_backup_sb=0,lazy_itable_init=1", path,
		order->source ? "-d" : NULL, order->source, NULL
	};
	uint64_t deadline = now_monotonic() + (order->source ? FILL_LIMIT : MKFS_LIMIT);
	__autoclose int log = memfd_create("log", MFD_CLOEXEC);
	struct child child = {};

	if (loop_spawn(loop, &child, argv, (int[]){ -1, -1, log }, 3, err))
		return -err->code;
	while (child.running && !loop->signals && time_left(deadline))
		loop_wait(loop, time_left(deadline));
	if (!loop_wait_child(loop, &child, 0))
		return loop->signals ? pb_fail(err, EINTR, "interrupted while %s ran", mkfs) :
				       pb_fail(err, ETIMEDOUT, "%s does not end", mkfs);
	return child.status ? fail_format(mkfs, log, err) : 0;
}

/* The first look spares the host a moment with no space at all. */
int disk_make(struct loop *loop, const char *mkfs, const char *path, const struct disk_order *order,
	      struct pb_error *err)
{
	__autoclose int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	struct statvfs host;
	int ret;

	if (file < 0 || fstatvfs(file, &host))
		return pb_fail_errno(err, "cannot make %s", path);
	if (order->needed / host.f_frsize > host.f_bavail)
		return pb_fail(err, ENOSPC, "%s has only %" PRIu64 "M free; give less",
			       "the state folder", (uint64_t)host.f_bavail * host.f_frsize >> 20);
	if (ftruncate(file, (off_t)order->size))
		return pb_fail_errno(err, "cannot make %s", path);
	ret = format(loop, mkfs, path, order, err);
	if (!ret && order->needed == order->size && fallocate(file, 0, 0, (off_t)order->size))
		return pb_fail_errno(err, "cannot reserve the space of %s", path);
	return ret;
}

/*
 * Were the file sparse, a full host would fail its writes after the sandbox had been told
 * that they succeeded.
 */
int disk_create(struct loop *loop, const char *mkfs, const char *session_folder, uint64_t size,
		struct pb_error *err)
{
	const struct disk_order order = { .size = size, .needed = size };
	__autofree char *path = path_join(session_folder, DISK_FILE);

	return disk_make(loop, mkfs, path, &order, err) ? pb_context(err, "--disk") : 0;
}

bool disk_exists(const char *session_folder)
{
	__autofree char *path = path_join(session_folder, DISK_FILE);

	return !access(path, F_OK);
}

/* The device that @file is on, which stays so while it is open; or -1 with ENOENT. */
static int find_device(const struct stat *file)
{
	__autoclosedir DIR *listing = opendir("/sys/block");
	struct dirent *entry;

	while (listing && (entry = next_entry(listing))) {
		__autofree char *path = path_join("/dev", entry->d_name);
		struct loop_info64 info;
		int device;

		if (strncmp(entry->d_name, "loop", 4) != 0)
			continue;
		device = open(path, O_RDONLY | O_CLOEXEC);
		if (device < 0 && errno != ENOENT && errno != ENXIO)
			return -1;
		if (device >= 0 && !ioctl(device, LOOP_GET_STATUS64, &info) &&
		    info.lo_device == file->st_dev && info.lo_inode == file->st_ino)
			return device;
		close_fd(&device);
	}
	errno = errno ?: ENOENT;
	return -1;
}

/* The kernel adds a device when none is free, and frees this one at its last close. */
static int attach_device(const char *path)
{
	__autoclose int control = open(LOOP_DEVICE, O_RDWR | O_CLOEXEC);
	__autoclose int file = control < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
	const struct loop_config config = {
		.fd = file,
		.block_size = SECTOR_SIZE,
		.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO,
	};

	for (int tries = 0; file >= 0 && tries < ATTACH_TRIES; tries++) {
		int number = ioctl(control, LOOP_CTL_GET_FREE), device;
		__autofree char *name = NULL;

		if (number < 0)
			break;
		name = xasprintf("/dev/loop%d", number);
		device = open(name, O_RDWR | O_CLOEXEC);
		if (device >= 0 && !ioctl(device, LOOP_CONFIGURE, &config))
			return device;
		close_fd(&device);
		/* Another program may have taken it first. */
		if (errno != EBUSY && errno != ENXIO)
			break;
	}
	return -1;
}

/* Two devices on one file would ruin it.  Mounts of one device share their superblock. */
int disk_mount(const char *session_folder, int target, struct pb_error *err)
{
	__autofree char *path = path_join(session_folder, DISK_FILE);
	__autoclose int lock = open(path, O_RDONLY | O_CLOEXEC), device = -1;
	char paths[2][FD_PATH_SIZE];
	struct stat st;

	if (lock < 0 || flock(lock, LOCK_EX) || fstat(lock, &st))
		return pb_fail_errno(err, "cannot open %s", path);
	device = S_ISBLK(st.st_mode) ? fcntl(lock, F_DUPFD_CLOEXEC, 0) : find_device(&st);
	if (device < 0 && errno == ENOENT)
		device = attach_device(path);
	if (device < 0)
		return pb_fail(err, errno, "no loop device for %s: %m; run 'modprobe loop'", path);
	if (mount(fd_path(device, paths[0]), fd_path(target, paths[1]), "ext4", MS_NODEV,
		  "nobarrier,noinit_itable,no_prefetch_block_bitmaps,errors=remount-ro"))
		return pb_fail(err, errno, "cannot mount %s: %m; dmesg may say why", path);
	return 0;
}

/* What is yet to be written gets its place first, while there is still room for it. */
void disk_trim(int disk)
{
	if (!syncfs(disk))
		ioctl(disk, FITRIM, &(struct fstrim_range){ .len = UINT64_MAX });
}
