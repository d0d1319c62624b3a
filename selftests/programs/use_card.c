// SPDX-License-Identifier: GPL-2.0
/* Opens, maps and controls each device of the tests' driver, and prints its minor number. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		int fd = open(argv[i], O_RDWR), minor = ioctl(fd, _IO('F', 1));

		if (fd < 0)
			fputs("refused", stdout);
		else if (mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) == MAP_FAILED)
			fputs("unmapped", stdout);
		else
			printf("%d", minor);
		putchar(i + 1 < argc ? ' ' : '\n');
	}
	return 0;
}
