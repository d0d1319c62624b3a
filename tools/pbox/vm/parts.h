/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The parts of Tier 3, in the order in which tier_vm.c starts them.  A check makes nothing, and
 * refuses a host or setting that will not do.  A release undoes whatever was done, if anything.
 * All run outside the loop's callbacks, so they may wait.
 */
#ifndef PBOX_VM_PARTS_H
#define PBOX_VM_PARTS_H

#include "vm/vm.h"

/* Puts the kernel and initramfs in VM_FOLDER, and names them and the options in the machine. */
int vm_kit_check(struct vm *vm, struct pb_error *err);
int vm_kit_make(struct vm *vm, struct pb_error *err);
void vm_kit_release(struct vm *vm);

/* Starts the proxy.  Its CA's certificate is NULL under --net off. */
int vm_jail_check(struct vm *vm, struct pb_error *err);
int vm_jail_begin(struct vm *vm, struct pb_error *err);
const char *vm_jail_certificate(const struct vm *vm);

/* The check opens the image and takes its defaults.  The second adds the disks to the machine. */
int vm_files_check(struct vm *vm, struct pb_error *err);
int vm_files_make(struct vm *vm, struct pb_error *err);
/* With the guest's sandbox stopped, or the guest gone: fetches and records the changes. */
void vm_files_finish(struct vm *vm);
void vm_files_release(struct vm *vm);

/* Takes the devices from their drivers, and adds them and their nodes to the machine. */
int vm_vfio_check(struct vm *vm, struct pb_error *err);
int vm_vfio_take(struct vm *vm, struct pb_error *err);
void vm_vfio_release(struct vm *vm);

/* Makes the sandbox around the finished machine, and sets session->cgroup. */
int vm_jail_make(struct vm *vm, struct pb_error *err);
/*
 * Starts the VMM in it.  The first three @fds are its streams, where -1 stands for /dev/null, and
 * it has the fourth unless that is -1.  @argv[0] is the host's absolute path.  @ended gets the
 * wait status, from the loop.
 */
int vm_jail_run(struct vm *vm, char *const *argv, const int fds[4],
		void (*ended)(struct vm *vm, int status), struct pb_error *err);
/* VM_FOLDER as the VMM sees it: its VM_RUN is a small file system of the jail's own. */
int vm_jail_folder(const struct vm *vm);
/* As in struct tier.  The third kills the VMM, and fills the host's figures and guarantees. */
void vm_jail_describe(struct vm *vm, json_t *status);
bool vm_jail_settle(struct vm *vm, uint64_t deadline);
int vm_jail_stop(struct vm *vm, struct pb_error *err);
void vm_jail_release(struct vm *vm);

/* The check sets the machine's CPUs.  The second gives them to session->cgroup alone. */
int vm_cores_check(struct vm *vm, struct pb_error *err);
int vm_cores_take(struct vm *vm, struct pb_error *err);
/* While the cgroup is still there: sets GUARANTEE_EXCLUSIVE_CORES. */
void vm_cores_claim(struct vm *vm);
void vm_cores_release(struct vm *vm);

/* The check finds the program, which it puts in session->tools as "vmm", and adds its nodes. */
int vmm_check(struct vm *vm, struct pb_error *err);
const char *vmm_program(const struct vm *vm);
/* Boots the machine, and returns a connection to VM_PORT within VM_BOOT_LIMIT. */
int vmm_start(struct vm *vm, struct pb_error *err);
/* The connection has ended.  Loses the guest for @why, unless the VMM soon ends and tells more. */
void vmm_hung_up(struct vm *vm, const struct pb_error *why);
/* Says better why the guest has gone, if the VMM's end or the console tells. */
void vmm_explain(struct vm *vm, struct pb_error *why);
/* Sets GUARANTEE_KVM, and takes back those of the proxy if the guest had another way out. */
void vmm_claim(struct vm *vm);
void vmm_release(struct vm *vm);

#endif /* PBOX_VM_PARTS_H */
