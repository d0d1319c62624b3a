// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vm_kit_check(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

int vm_kit_make(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void vm_kit_release(struct vm *vm)
{
}
