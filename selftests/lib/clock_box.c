// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "clock_box.h"

int clock_box_start(struct box *box, int64_t resolution, int64_t start)
{
	int err = box_prepare(box);

	box->config.clock_resolution = resolution;
	box->config.has_clock_start = start != HOST_TIME;
	box->config.clock_start = start;
	return err ?: box_register(box);
}

int64_t clock_box_offset(struct box *box)
{
	struct pb_status status;

	REQUIRE(!pb_sandbox_get(box->client, box->name, &status, &box->err));
	return status.clock_offset;
}

int clock_box_call(const struct box *box, const char *name)
{
	return box_wait(box_call(box, name, "%s", ""));
}

int64_t now_by_syscall(clockid_t id)
{
	struct timespec ts;

	REQUIRE(!syscall(SYS_clock_gettime, id, &ts));
	return to_ns(ts);
}

int clock_box_run(const struct box *box, const char *name, const char *abi, const char *fmt, ...)
{
	__autofree char *self = realpath("/proc/self/exe", NULL);
	__autofree char *path = NULL;
	__autofree char *arguments = NULL;
	__autoclose int fd = -1;
	va_list args;

	va_start(args, fmt);
	REQUIRE(vasprintf(&arguments, fmt, args) >= 0);
	va_end(args);

	/* By descriptor, as the program may be on a mount that the sandbox lacks. */
	REQUIRE(self);
	REQUIRE(asprintf(&path, "%s/%s%s%s", dirname(self), name, abi ? "-" : "", abi ?: "") >= 0);
	fd = open(path, O_PATH);
	REQUIRE(fd >= 0);
	/* run_kselftest.sh preloads stdbuf's library, which only 64-bit glibc can load. */
	unsetenv("LD_PRELOAD");
	return box_sh(box, "exec /proc/self/fd/%d %s", fd, arguments);
}
