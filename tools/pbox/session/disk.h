/* SPDX-License-Identifier: GPL-2.0 */
/* The bound of --disk: an ext4 file system in a file, which holds a session's upper layers. */
#ifndef PBOX_DISK_H
#define PBOX_DISK_H

#include "session/loop.h"

/* In a session's folder.  In the guest of Tier 3 it is a symlink to a block device. */
#define DISK_FILE	"disk.img"

#define DISK_SIZE_MIN	(8ULL << 20)
#define DISK_SIZE_MAX	(8ULL << 40)

/**
 * struct disk_order - a file system to make
 * @size: of its file
 * @needed: so much must be free on the host; if that is all of @size, it is reserved
 * @inodes: how many, or 0 for one to each 8 KiB
 * @label: or NULL
 * @source: a folder to fill it from, or NULL
 */
struct disk_order {
	uint64_t size, needed, inodes;
	const char *label, *source;
};

/* Makes the new file @path, with the program @mkfs. */
int disk_make(struct loop *loop, const char *mkfs, const char *path, const struct disk_order *order,
	      struct pb_error *err);
/* Makes DISK_FILE, and reserves all of @size on the host. */
int disk_create(struct loop *loop, const char *mkfs, const char *session_folder, uint64_t size,
		struct pb_error *err);
bool disk_exists(const char *session_folder);
/* On the folder @target, for writing.  Any number of processes may, and see the same files. */
int disk_mount(const char *session_folder, int target, struct pb_error *err);
/* Gives the host back what the mounted @disk does not use. */
void disk_trim(int disk);

#endif /* PBOX_DISK_H */
