// SPDX-License-Identifier: GPL-2.0
/* A program's fault: for ASan or, given an argument, for UBSan. */
#include <stdlib.h>

int main(int argc, char **argv)
{
	volatile char *volatile block = malloc(1);

	return argc > 1 ? 1 << argc * 16 : block[argc];
}
