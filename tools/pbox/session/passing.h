/* SPDX-License-Identifier: GPL-2.0 */
/* Unix stream sockets, and descriptors sent over them.  These return -1 and set errno. */
#ifndef PBOX_PASSING_H
#define PBOX_PASSING_H

#include <sys/types.h>

#define PASSING_FDS_MAX	8

/* At @name in the folder @dir, however long its path is.  The listener does not block. */
int unix_listen(int dir, const char *name);
int unix_connect(int dir, const char *name);

/* As send(), with no SIGPIPE.  The descriptors go with the first byte. */
ssize_t send_with_fds(int socket, const void *data, size_t len, const int *fds,
		      unsigned int nr_fds);
/*
 * As recv().  What comes is added to the *@nr_fds in @fds, and closes on exec.
 * More than @max in all is EMFILE.
 */
ssize_t receive_with_fds(int socket, void *data, size_t len, int *fds, unsigned int *nr_fds,
			 unsigned int max);

#endif /* PBOX_PASSING_H */
