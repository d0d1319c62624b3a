// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vmm_check(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

const char *vmm_program(const struct vm *vm)
{
	return NULL;
}

int vmm_start(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void vmm_explain(struct vm *vm, struct pb_error *why)
{
}

void vmm_claim(struct vm *vm)
{
}

void vmm_release(struct vm *vm)
{
}
