// SPDX-License-Identifier: GPL-2.0
/* touch_pages N: takes N page faults, and few more. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	long size = sysconf(_SC_PAGESIZE);
	volatile char *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);

	if (argc != 2 || page == MAP_FAILED)
		return 2;
	for (long left = atol(argv[1]); left > 0; left--) {
		*page = 1;
		if (madvise((void *)page, size, MADV_DONTNEED))
			return 1;
	}
	return 0;
}
