/* SPDX-License-Identifier: GPL-2.0 */
/* Paths and files.  Like system calls, these return -1 or NULL and set errno. */
#ifndef PBOX_FS_H
#define PBOX_FS_H

#include <fcntl.h>
#include <stdbool.h>
#include <sys/types.h>

#include "listing.h"

#define FD_PATH_SIZE	32
#define FOLDER_FLAGS	(O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* What follows @folder and its slash in @path: "" for @folder itself, NULL outside it. */
const char *path_below(const char *path, const char *folder);
/* @rest may be empty.  Free the result. */
char *path_join(const char *folder, const char *rest);
/* From the current folder, which a Supervisor may leave.  Free the result. */
char *path_absolute(const char *path);
/* An absolute @path without ".", or doubled or final slashes; NULL if it has "..". */
char *path_clean(const char *path);
/* A name for what @fd has open.  Returns @buf. */
const char *fd_path(int fd, char buf[FD_PATH_SIZE]);

/* Both close on exec.  The first follows no symlink, and takes "" for @dir itself. */
int open_beneath(int dir, const char *path, int flags);
int open_in_root(int root, const char *path, int flags);
/* This follows a symlink that stays below @dir; any other is EXDEV. */
int open_within(int dir, const char *path, int flags);
/* By an absolute path that was resolved before, so a symlink in it now was put there since. */
int open_resolved(const char *path, int flags);

/* The rest of @fd with a NUL added, to be freed.  More than @max bytes is EFBIG. */
char *read_all(int fd, size_t max, size_t *len);
char *read_file(int dir, const char *path, size_t max);
/* Makes the file, for its owner alone, unless it exists. */
int write_file(int dir, const char *path, const char *text);
/* Of any depth, following no symlink.  A tree that is not there is no failure. */
int remove_tree(int dir, const char *name);

/* The absolute path of @name, from PATH or the system's folders.  Free it. */
char *find_program(const char *name);

static inline void close_fd(int *fd)
{
	pb_close_p(fd);
	*fd = -1;
}

/* Takes a descriptor from a variable that would close it. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

#endif /* PBOX_FS_H */
