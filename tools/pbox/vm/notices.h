/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PBOX_VM_NOTICES_H
#define PBOX_VM_NOTICES_H

#include "vm/vm.h"

/* Makes vm->link of the connection @fd, which it takes, and listens to the guest. */
void vm_connect(struct vm *vm, int fd);

#endif /* PBOX_VM_NOTICES_H */
