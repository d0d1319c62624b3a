/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Upper layers as a stream, from the guest of Tier 3 to its host.  The receiver trusts none of it.
 *
 *	stream:	a layer for each overlay, in order; then END
 *	layer:	LAYER entry... XATTR... CLOSE
 *	entry:	WHITEOUT, or LINK, or
 *		NODE DATA... XATTR... CLOSE, or for a folder
 *		NODE [OPAQUE or REDIRECT] entry... XATTR... CLOSE
 *
 * FAILED may come in any record's place.  An entry has one name, never a path, and what steers
 * overlayfs has records of its own, so that no attribute need be let through for it.
 */
#ifndef PBOX_CHANGES_UPPER_H
#define PBOX_CHANGES_UPPER_H

#include <stdint.h>
#include <stdio.h>

#include "session/layout.h"

#define UPPER_PAYLOAD_MAX	(128 << 10)
#define UPPER_ENTRIES_MAX	4000000
/* In seconds: for the next bytes, and for all. */
#define UPPER_STALL_LIMIT	120
#define UPPER_TIME_LIMIT	3600
/* In a session's folder, while a stream is received or read. */
#define UPPER_DRAFT_PREFIX	"changes-"

/* After each, what its payload is. */
enum upper_type {
	UPPER_LAYER = 1,
	UPPER_NODE,		/* its name; for a symlink then a NUL and the target */
	UPPER_WHITEOUT,		/* its name */
	UPPER_LINK,		/* its name */
	UPPER_OPAQUE,
	UPPER_REDIRECT,		/* the folder's old name, or its old path in the layer */
	UPPER_DATA,		/* bytes, in order; what none covers is a hole */
	UPPER_XATTR,		/* its name, a NUL and the value */
	UPPER_CLOSE,
	UPPER_END,
	UPPER_FAILED,		/* why */
};

/**
 * struct upper_record - what comes before a payload
 * @type: an &enum upper_type
 * @len: of the payload
 * @number: LAYER's index, or DATA's offset.  A NODE with other names has one from 1, else 0,
 *	and each LINK repeats it.
 * @size: a file's
 * @mtime: of a LAYER or NODE, as is the rest
 * @mtime_nsec: see @mtime
 * @mode: with the type
 * @uid: its owner inside
 * @gid: and group
 */
struct upper_record {
	uint32_t type, len;
	uint64_t number, size;
	int64_t mtime;
	uint32_t mtime_nsec, mode, uid, gid;
};

/* What a stream may take of the host's disk. */
struct upper_room {
	uint64_t bytes, entries;
};

/* @stage is one in which nothing is mounted yet.  A failure is in the stream too. */
int upper_send(const struct layout *layout, const char *session_folder, int stage, FILE *out,
	       struct pb_error *err);
void upper_send_failure(FILE *out, const struct pb_error *why);
/* Makes LAYERS_FOLDER in the working folder, which is empty, and leaves that anywhere below. */
int upper_receive(const struct layout *layout, FILE *in, struct upper_room room,
		  struct pb_error *err);

/**
 * struct upper_fetch - upper_receive(), in a confined child
 * @path: its draft in the session's folder, which stands for that in layer_open_upper(); or NULL
 * @lock: keeps the draft, or -1
 * @pid: the child, for the caller to reap
 * @failure: shared with it
 */
struct upper_fetch {
	char *path;
	int lock;
	pid_t pid;
	struct pb_error *failure;
};

#define UPPER_FETCH_INIT	{ .lock = -1 }

/* Reads a copy of @socket, from a guest whose disk for changes has @disk_size bytes. */
int upper_fetch_start(struct upper_fetch *fetch, const struct layout *layout,
		      const char *session_folder, int socket, uint64_t disk_size,
		      struct pb_error *err);
/* By the child's wait @status.  Unless this is 0, the draft is of no use. */
int upper_fetch_result(const struct upper_fetch *fetch, int status, struct pb_error *err);
/* Removes the draft. */
void upper_fetch_free(struct upper_fetch *fetch);

#endif /* PBOX_CHANGES_UPPER_H */
