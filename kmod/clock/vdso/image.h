/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _PBOX_CLOCK_VDSO_IMAGE_H
#define _PBOX_CLOCK_VDSO_IMAGE_H

#include <linux/types.h>
#include <asm/page_types.h>

extern const u8 pbox_vdso_image[PAGE_SIZE];

#endif /* _PBOX_CLOCK_VDSO_IMAGE_H */
