/* SPDX-License-Identifier: GPL-2.0 */
/* A forwarded connection whose far half is in the guest: see guest/forward.c. */
#ifndef PBOX_VM_FORWARD_H
#define PBOX_VM_FORWARD_H

#include "forward/tunnel.h"
#include "vm/vm.h"

/* Stands for tunnel_start(), for the connection @number, and fills @stream. */
void vm_forward_start(struct vm *vm, struct tunnel *tunnel, uint64_t number, int *stream);
/* Once that tunnel has ended. */
void vm_forward_end(struct vm *vm, const struct tunnel *tunnel, uint64_t number, int stream);

vm_notice_fn vm_forward_notice;

#endif /* PBOX_VM_FORWARD_H */
