/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What passes between the two ends of a copy, over SOCK_SEQPACKET sockets.  Both
 * ends are pbox's own, and the Supervisor stands between them to record it.
 *
 * The sender gives one entry and COPY_END.  The receiver answers COPY_DONE.
 * Either may say COPY_FAILED at any time, and nothing after it.
 */
#ifndef PBOX_COPY_WIRE_H
#define PBOX_COPY_WIRE_H

#include <limits.h>
#include <stdint.h>

#include "error.h"

#define COPY_CHUNK		(64 << 10)
#define COPY_DEPTH_MAX		256
#define COPY_ENTRIES_MAX	1000000
#define COPY_SIZE_DEFAULT	(64ULL << 30)
#define COPY_SIZE_MAX		(512ULL << 30)

/* The first four start an entry, and their data starts with its name. */
enum copy_type {
	COPY_FOLDER = 1,	/* then its entries, and COPY_FOLDER_END */
	COPY_FILE,		/* then its COPY_DATA, in order, and COPY_FILE_END */
	COPY_LINK,		/* after the name, a NUL and the target */
	COPY_SKIPPED,		/* after the name, a NUL and the reason */
	COPY_FOLDER_END,
	COPY_DATA,
	COPY_FILE_END,
	COPY_END,
	COPY_DONE,
	COPY_FAILED,		/* the data is the error's text */
};

/**
 * struct copy_header - the start of a packet
 * @type: an &enum copy_type
 * @mode: a folder's or a file's permissions; for COPY_FAILED, the errno
 * @offset: where COPY_DATA lies in its file, or the size at COPY_FILE_END.  What
 *	no data covers is a hole.
 * @device: with @inode, which folder it is
 * @inode: see @device
 */
struct copy_header {
	uint32_t type;
	uint32_t mode;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
};

/* A NUL follows the @len bytes of @data. */
struct copy_packet {
	struct copy_header header;
	size_t len;
	char data[COPY_CHUNK + 1];
};

/* These block if @link does.  A link that has closed is ECANCELED. */
int copy_put(int link, const struct copy_header *header, const void *data, size_t len,
	     struct pb_error *err);
int copy_get(int link, struct copy_packet *packet, struct pb_error *err);
/* Tells the Supervisor why this end gave up, if it still listens. */
void copy_put_failure(int link, const struct pb_error *failure);

/* What follows the name in COPY_LINK or COPY_SKIPPED. */
const char *copy_detail(const struct copy_packet *packet);

/**
 * struct trail - where an end is in the tree
 * @depth: how many entries are open; 1 at the top one
 * @path: "" at the top, and "/a/b" below it
 */
struct trail {
	unsigned int depth;
	char path[PATH_MAX];
};

/*
 * Refuses, with -1 and errno, a name that could lead anywhere but to an entry of
 * its own folder.  The top entry alone may have none.
 */
int trail_enter(struct trail *trail, const char *name);
void trail_leave(struct trail *trail);

#endif /* PBOX_COPY_WIRE_H */
