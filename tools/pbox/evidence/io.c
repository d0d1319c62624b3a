// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "evidence/io.h"
#include "util.h"

int io_write(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = write(fd, (const char *)data + done, len - done);

		if (n >= 0)
			done += n;
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

ssize_t io_read(int fd, void *data, size_t size)
{
	size_t done = 0;

	while (done < size) {
		ssize_t n = read(fd, (char *)data + done, size - done);

		if (!n)
			break;
		if (n > 0)
			done += n;
		else if (errno != EINTR)
			return -1;
	}
	return (ssize_t)done;
}

int io_sync_parent(const char *path)
{
	char *copy __autofree = strdup(path);
	int fd __autoclose = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	/* A drop box may be written but not read, and then cannot be synced. */
	if (fd < 0)
		return errno == EACCES ? 0 : -1;
	return fsync(fd);
}
