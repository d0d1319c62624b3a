// SPDX-License-Identifier: GPL-2.0
#include <sys/file.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"
#include "session/loop.h"
#include "session/turn.h"

#define TURN_LIMIT	(120 * NSEC_PER_SEC)
#define TURN_POLL_US	10000

int turn_take(const char *name, struct pb_error *err)
{
	__autofree char *path = xasprintf(RUN_FOLDER "/%s.lock", name);
	uint64_t deadline = now_monotonic() + TURN_LIMIT;
	int fd = -1;

	if (!mkdir(RUN_FOLDER, 0711) || errno == EEXIST)
		fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0)
		return pb_fail_errno(err, "cannot open %s", path);
	while (flock(fd, LOCK_EX | LOCK_NB)) {
		if (errno != EWOULDBLOCK || !time_left(deadline)) {
			close_fd(&fd);
			return pb_fail(err, EBUSY, "another pbox does not let go of %s", path);
		}
		usleep(TURN_POLL_US);
	}
	return fd;
}
