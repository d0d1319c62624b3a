/* SPDX-License-Identifier: GPL-2.0 */
/* Bytes that wait for a decision: in memory if they are few, else in a file with no name. */
#ifndef PBOX_PROXY_SPOOL_H
#define PBOX_PROXY_SPOOL_H

#include <stdint.h>
#include <sys/types.h>

#include "proxy/parse/bytes.h"

#define SPOOL_MAX	(1ULL << 30)
/* Of all together. */
#define SPOOLS_MAX	(4ULL << 30)

/* It starts zeroed. */
struct spool {
	uint64_t len;
	struct bytes memory;
	bool in_file;
	int fd;
};

/* Like system calls, these return -1 and set errno.  The limits above give EFBIG and EDQUOT. */
int spool_add(struct spool *spool, const void *data, size_t len);
ssize_t spool_read(const struct spool *spool, uint64_t offset, void *data, size_t room);
/* Leaves it zeroed. */
void spool_release(struct spool *spool);

int spool_open_file(void);
int spool_write_file(int fd, const void *data, size_t len);

#endif /* PBOX_PROXY_SPOOL_H */
