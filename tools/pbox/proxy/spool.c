// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "proxy/confine.h"
#include "proxy/spool.h"

#define MEMORY_MAX	(64 << 10)

static uint64_t total;

int spool_open_file(void)
{
	return open("/", CONFINE_OPEN_FLAGS, 0600);
}

int spool_write_file(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t written = write(fd, (const char *)data + done, len - done);

		if (written < 0)
			return -1;
		done += written;
	}
	return 0;
}

static int move_to_file(struct spool *spool)
{
	spool->fd = spool_open_file();
	if (spool->fd < 0)
		return -1;
	spool->in_file = true;
	if (spool_write_file(spool->fd, spool->memory.data, spool->len))
		return -1;
	bytes_release(&spool->memory);
	return 0;
}

int spool_add(struct spool *spool, const void *data, size_t len)
{
	if (spool->len + len > SPOOL_MAX || total + len > SPOOLS_MAX) {
		errno = spool->len + len > SPOOL_MAX ? EFBIG : EDQUOT;
		return -1;
	}
	if (!spool->in_file && spool->len + len > MEMORY_MAX && move_to_file(spool))
		return -1;
	if (!spool->in_file)
		bytes_add(&spool->memory, data, len);
	else if (spool_write_file(spool->fd, data, len))
		return -1;
	spool->len += len;
	total += len;
	return 0;
}

ssize_t spool_read(const struct spool *spool, uint64_t offset, void *data, size_t room)
{
	size_t len = MIN(room, spool->len - offset);
	ssize_t got;

	if (!len)
		return 0;
	if (!spool->in_file) {
		memcpy(data, spool->memory.data + offset, len);
		return len;
	}
	got = pread(spool->fd, data, len, offset);
	if (!got)
		errno = EIO;
	return got ?: -1;
}

void spool_release(struct spool *spool)
{
	total -= spool->len;
	if (spool->in_file)
		close(spool->fd);
	bytes_release(&spool->memory);
	*spool = (struct spool){};
}
