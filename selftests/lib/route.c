// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "i386.h"
#include "route.h"

#define X32_BIT		0x40000000
#define X32_IOCTL	514
/* Added to an errno, lest a failed REQUIRE() pass for EPERM. */
#define FAILED		64

static enum { ABI_64, ABI_I386, ABI_X32, NR_ABIS } abi;

long route_syscall(long number, long i386_number, const long args[5])
{
	if (abi == ABI_I386)
		return i386_syscall(i386_number, args);
	if (abi == ABI_X32)
		number = (number == SYS_ioctl ? X32_IOCTL : number) | X32_BIT;
	return syscall(number, args[0], args[1], args[2], args[3], args[4]);
}

long low_copy(const void *data, size_t size)
{
	void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	REQUIRE(copy != MAP_FAILED);
	return (long)memcpy(copy, data, size);
}

long low(const char *text)
{
	return text ? low_copy(text, strlen(text) + 1) : 0;
}

void route_open_host(void)
{
	__autoclose int root = open("/", O_PATH);

	REQUIRE(dup2(root, atoi(strrchr(HOST, '/') + 1)) > 0);
}

void route_enter(pid_t keeper, const char *type)
{
	__autoclose int fd = -1;
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/ns/%s", keeper, type);
	fd = open(path, O_RDONLY);
	REQUIRE(!setns(fd, 0));
}

void route_fail(void)
{
	_exit(FAILED + errno);
}

static int take(const struct route *route, void (*prepare)(bool contained), bool contained)
{
	pid_t pid = fork();

	if (pid)
		return box_wait(pid);
	if (prepare)
		prepare(contained);
	if (route->setting)
		route->setting();
	TRY(route->take());
	_exit(0);
}

/* @arg is 0 in a sandbox, and else the keeper of the namespaces to enter. */
int routes_run(const struct route *routes, size_t count, void (*prepare)(bool contained),
	       const char *arg)
{
	static const char *const abi_names[] = { "64-bit", "i386", "x32" };
	const struct route *route;
	pid_t keeper = atoi(arg);
	int wrong = 0;

	if (keeper) {
		route_enter(keeper, "ipc");
		route_enter(keeper, "mnt");
	}

	for (route = routes; route < routes + count; route++) {
		for (abi = 0; abi < (route->every_abi ? NR_ABIS : 1); abi++) {
			int got = take(route, prepare, !keeper);

			if (got == (keeper || !route->refusal ? 0 : FAILED + route->refusal))
				continue;
			fprintf(stderr, "# %s, %s, %s: %s\n", route->name, abi_names[abi],
				keeper ? "without pbox" : "in a sandbox",
				got > FAILED ? strerror(got - FAILED) : got ? "broken" : "open");
			wrong++;
		}
	}
	return wrong;
}

int routes_take(const struct box *box, const char *table, bool contained)
{
	return box_wait(box_call(contained ? box : NULL, table, "%d", contained ? 0 : box->keeper));
}
