// SPDX-License-Identifier: GPL-2.0
/* Takes the address of a function that has no ENDBR, which IBT would trap. */
#include <linux/module.h>

void no_landing(void);

asm(".pushsection .text\n"
	".type no_landing, @function\n"
	"no_landing: " ASM_RET
	".size no_landing, . - no_landing\n"
	".popsection");

static void (*indirect)(void) __used = no_landing;

MODULE_DESCRIPTION("A planted fault");
MODULE_LICENSE("GPL");
