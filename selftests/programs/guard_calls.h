/* SPDX-License-Identifier: GPL-2.0 */
/* The system calls that are tampering, in each x86 ABI, with arguments that do no harm. */
#ifndef SELFTESTS_GUARD_CALLS_H
#define SELFTESTS_GUARD_CALLS_H

#include <errno.h>
#include <linux/bpf.h>
#include <linux/kexec.h>
#include <linux/reboot.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "i386.h"
#include "util.h"

/* A library of the kernel's that nothing here uses. */
#define IDLE_MODULE	"crc7"
#define X32(number)	(0x40000000 | (number))
#define ALL(name, i386)	{ SYS_##name, i386, X32(SYS_##name) }

/* Within reach of a 32-bit pointer. */
struct call_memory {
	union bpf_attr map;
	char name[16], empty[8], image[1 << 20];
};

static int call_in_abi(unsigned int abi, long number, const long *args)
{
	if (abi == 1)
		return i386_syscall(number, args) < 0 ? errno : 0;
	return syscall(number, args[0], args[1], args[2], args[3], args[4]) < 0 ? errno : 0;
}

/*
 * Makes the calls whose names contain @which, and returns how many did not give
 * the errno @wanted.  @module and @namespace are descriptors.
 */
static int make_guarded_calls(const char *which, int wanted, int module, int namespace)
{
	struct call_memory *low = mmap(NULL, sizeof(*low), PROT_READ | PROT_WRITE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	const struct {
		const char *name;
		long numbers[3], args[5];
	} calls[] = {
		{ "init_module", ALL(init_module, 128),
		  { (long)low->image, pread(module, low->image, sizeof(low->image), 0),
		    (long)low->empty } },
		{ "delete_module", ALL(delete_module, 129), { (long)low->name } },
		{ "finit_module", ALL(finit_module, 350), { module, (long)low->empty } },
		{ "delete_module", ALL(delete_module, 129), { (long)low->name } },
		{ "bpf", ALL(bpf, 357), { BPF_MAP_CREATE, (long)&low->map, sizeof(low->map) } },
		/* These two unload a kernel, and none is loaded. */
		{ "kexec_load", { SYS_kexec_load, 283, X32(528) }, { 0, 0, 0, KEXEC_ARCH_X86_64 } },
		{ "kexec_file_load", ALL(kexec_file_load, 0), { -1, -1, 0, 0, KEXEC_FILE_UNLOAD } },
		/* As it is from boot. */
		{ "reboot", ALL(reboot, 88),
		  { LINUX_REBOOT_MAGIC1, LINUX_REBOOT_MAGIC2, LINUX_REBOOT_CMD_CAD_ON } },
		{ "iopl", ALL(iopl, 110), { 3 } },
		{ "ioperm", ALL(ioperm, 101), { 0x80, 1, 1 } },
		{ "setns", ALL(setns, 346), { namespace } },
	};
	int wrong = 0, got;

	strcpy(low->name, IDLE_MODULE);
	low->map.map_type = BPF_MAP_TYPE_ARRAY;
	low->map.key_size = 4;
	low->map.value_size = 4;
	low->map.max_entries = 1;

	for (unsigned int abi = 0; abi < 3; abi++) {
		for (unsigned int i = 0; i < ARRAY_SIZE(calls); i++) {
			if (!calls[i].numbers[abi] || !strstr(calls[i].name, which))
				continue;
			got = call_in_abi(abi, calls[i].numbers[abi], calls[i].args);
			if (got != wanted)
				fprintf(stderr, "# %s in ABI %u: %s\n", calls[i].name, abi,
					strerror(got));
			wrong += got != wanted;
		}
	}
	return wrong;
}

#endif /* SELFTESTS_GUARD_CALLS_H */
