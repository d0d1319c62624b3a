// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vm_cores_check(struct vm *vm, struct pb_error *err)
{
	vm->machine.cpus = 1;
	return 0;
}

int vm_cores_take(struct vm *vm, struct pb_error *err)
{
	return 0;
}

void vm_cores_claim(struct vm *vm)
{
}

void vm_cores_release(struct vm *vm)
{
}
