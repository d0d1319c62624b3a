/* SPDX-License-Identifier: GPL-2.0 */
#include <linux/linkage.h>
#include <asm/page_types.h>

	.section .rodata
SYM_DATA_START(pbox_vdso_image)
	.incbin PBOX_VDSO_FILE
	/* This pads the image, and fails if it has outgrown its page. */
	.org pbox_vdso_image + PAGE_SIZE
SYM_DATA_END(pbox_vdso_image)
