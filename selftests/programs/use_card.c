// SPDX-License-Identifier: GPL-2.0
/* Opens, maps and controls each device of the tests' driver, and prints its minor number. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		int fd = open(argv[i], O_RDWR), minor = fd < 0 ? -1 : ioctl(fd, _IO('F', 1));

		if (minor < 0 || mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED)
			fputs(strerrorname_np(errno), stdout);
		else
			printf("%d", minor);
		putchar(i + 1 < argc ? ' ' : '\n');
	}
	return 0;
}
