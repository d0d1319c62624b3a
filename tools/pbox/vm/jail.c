// SPDX-License-Identifier: GPL-2.0
#include "vm/parts.h"

int vm_jail_check(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

int vm_jail_begin(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

const char *vm_jail_certificate(const struct vm *vm)
{
	return NULL;
}

int vm_jail_make(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

int vm_jail_run(struct vm *vm, char *const *argv, const int fds[3], void (*ended)(struct vm *vm, int status), struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void vm_jail_describe(struct vm *vm, json_t *status)
{
}

bool vm_jail_settle(struct vm *vm, uint64_t deadline)
{
	return true;
}

int vm_jail_stop(struct vm *vm, struct pb_error *err)
{
	return pb_fail(err, ENOSYS, "not built");
}

void vm_jail_release(struct vm *vm)
{
}
