// SPDX-License-Identifier: GPL-2.0
/* filters_agree FILE FILE: exits 0 if two compiled seccomp filters answer alike, and else 1. */
#include <err.h>
#include <stdio.h>

#include "program.h"

static void load(struct program *program, const char *path)
{
	FILE *file = fopen(path, "re");

	if (!file)
		err(2, "%s", path);
	program->count = fread(program->code, sizeof(*program->code), BPF_MAXINSNS + 1, file);
	if (!program->count || program->count > BPF_MAXINSNS || fclose(file))
		errx(2, "%s is no filter", path);
}

int main(int argc, char **argv)
{
	static struct program a, b;

	if (argc != 3)
		errx(2, "usage: filters_agree FILE FILE");
	load(&a, argv[1]);
	load(&b, argv[2]);
	return !programs_agree(&a, &b);
}
