/* SPDX-License-Identifier: GPL-2.0 */
/* The rest of call.c, for the core of Tier 3. */
#ifndef PBOX_VM_CALL_H
#define PBOX_VM_CALL_H

#include "vm/vm.h"

/* Fails as the message @fields says, if it has an "error". */
int vm_take_error(const json_t *fields, struct pb_error *err);

vm_notice_fn vm_calls_reply;
/* For a guest that has gone: each call will fail, from the loop. */
void vm_calls_expire(struct vm *vm);
void vm_calls_free(struct vm *vm);

#endif /* PBOX_VM_CALL_H */
