/* SPDX-License-Identifier: GPL-2.0 */
/* System calls by the i386 ABI, from a 64-bit program.  Pointers must lie below 4 GiB. */
#ifndef SELFTESTS_I386_H
#define SELFTESTS_I386_H

#include <errno.h>

/* Returns -errno on failure.  The sixth argument is 0; the stack pointer steps over the red zone. */
static inline long i386_call(long number, const long args[5])
{
	int ret;

	asm volatile("sub $128, %%rsp; push %%rbp; xor %%ebp, %%ebp; int $0x80; pop %%rbp; add $128, %%rsp"
		     : "=a"(ret)
		     : "a"(number), "b"(args[0]), "c"(args[1]), "d"(args[2]), "S"(args[3]),
		       "D"(args[4])
		     : "r8", "r9", "r10", "r11", "memory", "cc");
	return ret;
}

/* Fails as syscall() does. */
static inline long i386_syscall(long number, const long args[5])
{
	long ret = i386_call(number, args);

	if (ret < 0)
		errno = -ret;
	return ret < 0 ? -1 : ret;
}

#define I386_SYSCALL(number, ...)	i386_syscall(number, (const long[5]) { __VA_ARGS__ })

#endif /* SELFTESTS_I386_H */
