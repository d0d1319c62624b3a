/* SPDX-License-Identifier: GPL-2.0 */
/* Whole reads and writes.  They fail as the system calls do, with -1 and errno. */
#ifndef PBOX_EVIDENCE_IO_H
#define PBOX_EVIDENCE_IO_H

#include <dirent.h>
#include <sys/types.h>

int io_write(int fd, const void *data, size_t len);
/* Returns less than @size only at the end of the file. */
ssize_t io_read(int fd, void *data, size_t size);
/* Makes the entry of @path in its folder durable. */
int io_sync_parent(const char *path);

/* Lists @name in @at, which must not be a symbolic link. */
DIR *io_open_folder(int at, const char *name);
/* The next name but "." and "..".  NULL with errno 0 is the end. */
const char *io_next_name(DIR *dir);

static inline void io_close_folder(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#endif /* PBOX_EVIDENCE_IO_H */
