// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vm_vfio_check(struct vm *vm, struct pb_error *err)
{
	return 0;
}

int vm_vfio_take(struct vm *vm, struct pb_error *err)
{
	return 0;
}

void vm_vfio_release(struct vm *vm)
{
}
