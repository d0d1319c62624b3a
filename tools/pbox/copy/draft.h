/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A file that takes its place only once it is whole.  Like system calls, these
 * return -1 and set errno.
 */
#ifndef PBOX_COPY_DRAFT_H
#define PBOX_COPY_DRAFT_H

#include <sys/stat.h>

#include "copy/side.h"

#define DRAFT_NAME_SIZE	32

/**
 * struct draft - a file on its way
 * @side: where it goes
 * @dir: the caller's folder
 * @name: its place there, also the caller's
 * @fd: for the caller to write
 * @spooled: @fd is the side's spool
 * @temporary: its name meanwhile, or "" if it has none
 * @old: the plain file that has its place, pinned; or -1
 * @old_st: what that was like
 */
struct draft {
	const struct side *side;
	int dir;
	const char *name;
	int fd;
	bool spooled;
	char temporary[DRAFT_NAME_SIZE];
	int old;
	struct statx old_st;
};

#define DRAFT_INIT	{ .fd = -1, .old = -1 }

/*
 * A file that is there must be writable, and keeps its owner and permissions.  A
 * symlink is replaced.  A folder is EISDIR, and anything else EINVAL.
 */
int draft_open(struct draft *draft, const struct side *side, int dir, const char *name,
	       mode_t mode);
int draft_write(const struct draft *draft, const char *data, size_t len, off_t offset);
int draft_commit(struct draft *draft, off_t size);
/* Drops what was not committed. */
void draft_close(struct draft *draft);

/* Puts a symlink in the place of anything but a folder. */
int draft_symlink(const char *target, int dir, const char *name);

#endif /* PBOX_COPY_DRAFT_H */
