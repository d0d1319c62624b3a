/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tables of routes to the host's files.  A test takes each table twice in the
 * same box: before it is registered, when every route must be open, and after.
 */
#ifndef SELFTESTS_ROUTE_H
#define SELFTESTS_ROUTE_H

#include <sys/syscall.h>

#include "box.h"

/* @take runs in a process of its own, and returns a negative number with errno if it fails. */
struct route {
	const char *name;
	long (*take)(void);
	int refusal;		/* the errno in a sandbox; 0 for what must work there too */
	bool every_abi;
	void (*setting)(void);	/* called first, if not NULL */
};

#define ROUTE(name)		static long route_##name(void)
#define ONCE(name, err)		{ #name, route_##name, err, false }
#define EACH_ABI(name, err)	{ #name, route_##name, err, true }
#define AFTER(fn, name, err)	{ #name " after " #fn, route_##name, err, false, fn }

_Noreturn void route_fail(void);

/* Ends a route with the failure of @call, if it fails. */
#define TRY(call) ({				\
	long __result = (call);			\
						\
	if (__result < 0)			\
		route_fail();			\
	__result;				\
})

/* The body of an INSIDE() for routes_take().  @prepare is called first in each process. */
int routes_run(const struct route *routes, size_t count, void (*prepare)(bool contained),
	       const char *arg);
/* How many went otherwise than they should. */
int routes_take(const struct box *box, const char *table, bool contained);

/* A path to the host's root, for whoever inherits from a caller of route_open_host(). */
#define HOST	"/proc/self/fd/99"

void route_open_host(void);

/* Moves the caller into one of the box's namespaces, by its name in /proc. */
void route_enter(pid_t keeper, const char *type);

/* A system call in the ABI that is being tried.  Pointers must come from low(). */
#define SYS(name, ...) \
	route_syscall(SYS_##name, I386_##name, (const long[5]) { __VA_ARGS__ })

long route_syscall(long number, long i386_number, const long args[5]);
/* A copy below 4 GiB. */
long low_copy(const void *data, size_t size);
long low(const char *text);

enum {
	I386_write = 4,
	I386_mknod = 14,
	I386_mount = 21,
	I386_acct = 51,
	I386_umount2 = 52,
	I386_ioctl = 54,
	I386_fcntl = 55,
	I386_swapon = 87,
	I386_ftruncate = 93,
	I386_swapoff = 115,
	I386_quotactl = 131,
	I386_flock = 143,
	I386_pivot_root = 217,
	I386_add_key = 286,
	I386_keyctl = 288,
	I386_mkdirat = 296,
	I386_unshare = 310,
	I386_open_by_handle_at = 342,
	I386_userfaultfd = 374,
	I386_shmget = 395,
	I386_shmctl = 396,
	I386_msgsnd = 400,
	I386_open_tree = 428,
	I386_move_mount = 429,
	I386_fsopen = 430,
	I386_fsconfig = 431,
	I386_fsmount = 432,
	I386_fspick = 433,
	I386_mount_setattr = 442,
};

#endif /* SELFTESTS_ROUTE_H */
