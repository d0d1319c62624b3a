/* SPDX-License-Identifier: GPL-2.0 */
/* Whole reads and writes.  They fail as the system calls do, with -1 and errno. */
#ifndef PBOX_EVIDENCE_IO_H
#define PBOX_EVIDENCE_IO_H

#include <sys/types.h>

int io_write(int fd, const void *data, size_t len);
/* Returns less than @size only at the end of the file. */
ssize_t io_read(int fd, void *data, size_t size);
/* Makes the entry of @path in its folder durable. */
int io_sync_parent(const char *path);

#endif /* PBOX_EVIDENCE_IO_H */
