/* SPDX-License-Identifier: GPL-2.0 */
/* The host's side of Tier 3 with no VMM, for a test that plays the guest. */
#ifndef PBOX_TESTS_VM_FIXTURE_H
#define PBOX_TESTS_VM_FIXTURE_H

#include "session/caller.h"
#include "vm/vm.h"

struct vm_rig {
	struct config config;
	struct session session;
	struct vm vm;
	struct caller caller;
	enum pbox_role_id role;
	int guest;
};

/* The first two stay the caller's. */
void vm_rig_begin(struct vm_rig *rig, struct loop *loop, struct evidence *evidence);
/* Starts a command of @rig->role with no input, whose output goes nowhere. */
void vm_rig_exec(struct vm_rig *rig);
/* These send as the guest, and then let the host act. */
void vm_rig_send(struct vm_rig *rig, const void *bytes, size_t len);
void vm_rig_say(struct vm_rig *rig, const char *json, size_t len);
/* The guest goes away. */
void vm_rig_hang_up(struct vm_rig *rig);
void vm_rig_end(struct vm_rig *rig);

#endif /* PBOX_TESTS_VM_FIXTURE_H */
