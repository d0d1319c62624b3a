/* SPDX-License-Identifier: GPL-2.0 */
/* What a guest's word may put in the evidence, and how that is marked. */
#ifndef PBOX_VM_EVENTS_H
#define PBOX_VM_EVENTS_H

#include "vm/vm.h"

#define VM_ORIGIN	"origin"
#define VM_ORIGIN_GUEST	"guest"

vm_notice_fn vm_event;
/* That of struct tier. */
void vm_mark(const char *type, json_t *fields);
/* Takes the guarantees and figures of the guest's @report, which is NULL if it gave none. */
void vm_take_report(struct vm *vm, const json_t *report);

#endif /* PBOX_VM_EVENTS_H */
