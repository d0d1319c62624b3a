// SPDX-License-Identifier: GPL-2.0
/* A file system that is large enough for a tree: mke2fs must be told its size first. */
#include <sys/param.h>

#include "changes/node.h"
#include "session/alloc.h"
#include "session/disk.h"
#include "session/fs.h"
#include "vm/files.h"

#define BLOCK		4096ULL
/* Its inode and name, a block of attributes, and one for a folder, a symlink or extents. */
#define ENTRY_ROOM	(3 * BLOCK)
#define SPARE_BYTES	(16ULL << 20)
#define SPARE_INODES	256

struct extent {
	uint64_t bytes, entries;
};

/* Few blocks may also mean that the host compresses the file. */
static uint64_t data_size(const struct node *file)
{
	off_t size = file->st.st_size;
	__autoclose int fd = file->st.st_blocks * DEV_BSIZE < size ? node_reopen(file) : -1;
	uint64_t bytes = 0;

	if (fd < 0)
		return roundup(size, BLOCK);
	for (off_t at = next_data(fd, 0, size), end; at < size; at = next_data(fd, end, size)) {
		end = next_hole(fd, at, size);
		bytes += roundup(end - at, BLOCK) + BLOCK;
	}
	return bytes;
}

static int measure(int dir, const char *name, unsigned int depth, json_t *seen,
		   struct extent *total, struct pb_error *err)
{
	__autonode struct node node = NODE_INIT;
	__autoclosedir DIR *listing = NULL;
	__autofree char *identity = NULL;
	struct dirent *entry;

	if (node_open(&node, dir, name))
		return pb_fail_errno(err, "cannot read %.200s", name);
	if (node_is_linked(&node))
		identity = node_identity(&node);
	if (S_ISREG(node.st.st_mode) && !json_object_get(seen, identity))
		total->bytes += data_size(&node);
	if (identity)
		xjson_set(seen, identity, json_true());
	if (total->bytes > DISK_DATA_MAX || ++total->entries > DISK_ENTRIES_MAX ||
	    depth > DISK_DEPTH_MAX)
		return pb_fail(err, EFBIG, "a disk takes %lluG, in %d entries and %d levels",
			       DISK_DATA_MAX >> 30, DISK_ENTRIES_MAX, DISK_DEPTH_MAX);
	if (!node_is_folder(&node))
		return 0;
	listing = open_listing(node.fd, ".");
	node_close(&node);
	while (listing && (entry = next_entry(listing))) {
		if (measure(dirfd(listing), entry->d_name, depth + 1, seen, total, err))
			return -err->code;
	}
	return errno ? pb_fail_errno(err, "cannot list %.200s", name) : 0;
}

/* The file is sparse, so room to spare costs nothing. */
int disk_fill(struct loop *loop, const char *mkfs, const char *path, const char *label,
	      const char *source, struct pb_error *err)
{
	struct disk_order order = { .label = label, .source = source };
	__autoclose int top = open(source, FOLDER_FLAGS);
	__autojson json_t *seen = must(json_object());
	struct extent total = {};

	if (top < 0)
		return pb_fail_errno(err, "cannot open %s", source);
	if (measure(top, "", 0, seen, &total, err))
		return -err->code;
	order.needed = total.bytes;
	order.inodes = total.entries + total.entries / 8 + SPARE_INODES;
	order.size = total.bytes + total.bytes / 8 + order.inodes * ENTRY_ROOM + SPARE_BYTES;
	order.size = roundup(order.size, 1 << 20);
	if (disk_make(loop, mkfs, path, &order, err))
		return -err->code;
	return chmod(path, 0444) ? pb_fail_errno(err, "cannot make %s", path) : 0;
}
