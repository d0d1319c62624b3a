// SPDX-License-Identifier: GPL-2.0
/* A hook whose argument is not of the type that the kernel's header gives it. */
#include <linux/fs.h>

#include "hook.h"

PBOX_CHECK(1, void, touch_atime, const struct file *, file)
{
	return 0;
}
