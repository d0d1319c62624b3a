// SPDX-License-Identifier: GPL-2.0
/* Makes harmless system calls in each of the three x86 ABIs, and prints their errors. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <linux/net.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "i386.h"

#define I386_GETPID	20
#define I386_UMOUNT2	52
#define I386_SOCKETCALL	102
#define I386_SOCKET	359
#define X32_BIT		0x40000000
/* The kernel refuses these before it looks at privilege, so EPERM can only be seccomp's. */
#define BAD_FLAGS	0x7fff0000

static void show(const char *name, long ret)
{
	printf("%s=%s", name, ret < 0 ? strerrorname_np(errno) : "0");
}

int main(void)
{
	int *args = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	if (args == MAP_FAILED)
		return 1;
	args[0] = AF_INET;
	args[1] = SOCK_STREAM;
	show("getpid32", I386_SYSCALL(I386_GETPID, 0, 0));
	show(" socket32", I386_SYSCALL(I386_SOCKET, AF_INET, SOCK_STREAM));
	show(" socketcall32", I386_SYSCALL(I386_SOCKETCALL, SYS_SOCKET, (long)args));
	show(" umount", syscall(SYS_umount2, NULL, BAD_FLAGS));
	show(" umount32", I386_SYSCALL(I386_UMOUNT2, 0, BAD_FLAGS));
	show(" umountx32", syscall(SYS_umount2 | X32_BIT, NULL, BAD_FLAGS));
	show(" unshare", unshare(CLONE_NEWUSER));
	putchar('\n');
	return 0;
}
