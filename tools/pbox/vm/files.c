// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vm_files_check(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

int vm_files_make(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void vm_files_finish(struct vm *vm)
{
}

void vm_files_release(struct vm *vm)
{
}
