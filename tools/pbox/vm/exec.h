/* SPDX-License-Identifier: GPL-2.0 */
/* A command at Tier 3, on the host. */
#ifndef PBOX_VM_EXEC_H
#define PBOX_VM_EXEC_H

#include "session/exec.h"
#include "vm/vm.h"

/* The parts of struct tier. */
int vm_exec_prepare(struct exec *exec, struct pb_error *err);
int vm_exec_launch(struct exec *exec, const int stdio[3], struct pb_error *err);
void vm_exec_set_terminal(struct exec *exec, const struct winsize *size);
void vm_exec_signal(struct exec *exec, int number);
void vm_exec_forget(struct exec *exec);

vm_notice_fn vm_exec_started, vm_exec_ended;
/* For a guest that has gone: each command will end, from the loop. */
void vm_execs_expire(struct vm *vm);

#endif /* PBOX_VM_EXEC_H */
