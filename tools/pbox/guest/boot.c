// SPDX-License-Identifier: GPL-2.0
#include "guest/guest.h"

int guest_boot(struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void guest_halt(const struct pb_error *why)
{
	exit(1);
}
