// SPDX-License-Identifier: GPL-2.0
#include "guest/guest.h"

int guest_net_connect(struct container *box, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}
