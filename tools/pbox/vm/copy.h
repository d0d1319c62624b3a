/* SPDX-License-Identifier: GPL-2.0 */
/* A copy's worker that runs in the guest: see guest/copy.c.  It may say anything, or nothing. */
#ifndef PBOX_VM_COPY_H
#define PBOX_VM_COPY_H

#include "copy/worker.h"
#include "vm/vm.h"

struct vm_worker;

/*
 * Stands for errand_prepare() and worker_start(), and returns the link as that does.  @child has
 * no pid, but runs and ends as a worker's does.  Before its end, and unless it is killed first,
 * @prepared is called from the loop: with a @failure, or with the ids in @errand filled.
 */
int vm_worker_start(struct vm *vm, struct errand *errand, struct child *child,
		    void (*prepared)(struct child *child, const struct pb_error *failure),
		    struct vm_worker **worker, struct pb_error *err);
/* Its child ends at once, whatever the guest does. */
void vm_worker_kill(struct vm_worker *worker);
/* If the guest has gone, makes that the reason for @failure and returns true.  Takes NULL. */
bool vm_worker_explain(const struct vm_worker *worker, struct pb_error *failure);
/* Takes NULL. */
void vm_worker_free(struct vm_worker *worker);

#endif /* PBOX_VM_COPY_H */
