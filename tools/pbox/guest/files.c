// SPDX-License-Identifier: GPL-2.0
#include "guest/guest.h"

int guest_files_mount(struct guest *guest, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

int guest_files_plan(struct container *box, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}
