/* SPDX-License-Identifier: GPL-2.0 */
/* The VMM's sandbox: one container, whose PID 1 is the VMM.  The proxy and the holds go by it. */
#ifndef PBOX_VM_JAIL_H
#define PBOX_VM_JAIL_H

#include "session/monitor.h"
#include "session/runtime.h"
#include "vm/parts.h"

/* In a session's folder: the bundle, which a tmpfs covers; and in that, the root. */
#define JAIL_FOLDER	"jail"
#define JAIL_ROOT	"root"

/**
 * struct vm_jail - vm->jail
 * @vm: its owner
 * @client: owns the sandbox: when it closes, the module kills the VMM
 * @on_events: reads it
 * @monitor: records the holds and rules among what is read
 * @registered: the module has the sandbox
 * @broker: the guest's way out, under --net record
 * @pause: stops the guest's sandbox while a hold waits
 * @paused: the guest has said that it stands still
 * @ids: the first of them is the VMM's user and group
 * @first_mounts: the inode of the mount namespace in which the session began
 * @stage: JAIL_FOLDER, while that is mounted; or -1
 * @folder: VM_FOLDER, as the VMM sees it; or -1
 * @cgroup: its folder, or -1
 * @runtime: starts the VMM
 * @oci: its container
 * @process: the VMM
 * @ended: is told of its end
 */
struct vm_jail {
	struct vm *vm;
	struct pb_client *client;
	struct event *on_events;
	struct monitor monitor;
	bool registered;
	struct broker broker;
	struct pause pause;
	bool paused;
	struct ids ids;
	ino_t first_mounts;
	int stage;
	int folder;
	int cgroup;
	struct runtime runtime;
	struct runtime_container oci;
	struct child process;
	void (*ended)(struct vm *vm, int status);
};

/* The inode of the caller's mount namespace, or 0. */
ino_t jail_mount_namespace(void);
/* Mounts the root, lends the VMM its writable disks, and adds what is bound to @mounts. */
int jail_files_make(struct vm_jail *jail, const char *program, json_t *mounts,
		    struct pb_error *err);
/* Takes back what was lent, and unmounts. */
void jail_files_release(struct vm_jail *jail);

/* What the runtime is told, or NULL.  @devices gets the number of each of the machine's nodes. */
json_t *jail_spec(const struct vm_jail *jail, char *const *argv, json_t *mounts, uint32_t *devices,
		  struct pb_error *err);
/* What the jail's cgroup may use. */
uint64_t jail_memory_limit(const struct vm_machine *machine);

/* With --pause-on-hold, makes the jail's holds stop the sandbox in the guest. */
void jail_pause_init(struct vm_jail *jail);

/* A pb_event_fn, with the jail as its argument. */
int jail_event(const struct pb_event *event, void *arg);
/* Records the sandbox's last @status, and sets the guarantees that the host can. */
void jail_claim(struct vm_jail *jail, const struct pb_status *status);

#endif /* PBOX_VM_JAIL_H */
