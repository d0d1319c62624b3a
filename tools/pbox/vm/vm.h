/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tier 3, on the host.  The guest runs the container of Tier 2, and the Supervisor keeps the
 * record, the proxy and the holds.  Whatever the guest sends may be hostile.
 */
#ifndef PBOX_VM_H
#define PBOX_VM_H

#include "session/session.h"
#include "vm/link.h"

/* In a session's folder: all that the VMM may open.  The VMM sees it at the second path. */
#define VM_FOLDER		"vm"
#define VM_FOLDER_INSIDE	"/vm"
/* In that: the one folder that the VMM can write to, for its sockets. */
#define VM_RUN			"run"

/* In the evidence. */
#define VM_DOCUMENT		"vm.json"
#define VM_FORMAT		1

#define VM_DISKS_MAX		8
#define VM_NODES_MAX		40
/* The guest listens on this vsock port, for one connection. */
#define VM_PORT			1024
/* Of the messages on the link. */
#define VM_PROTOCOL		1
/* The guest's kernel and agent get so much memory, beside --memory. */
#define VM_OVERHEAD		(256ULL << 20)
#define VM_BOOT_LIMIT		(180 * NSEC_PER_SEC)
#define VM_REPLY_LIMIT		(120 * NSEC_PER_SEC)

struct vm_disk {
	const char *file;
	bool writable;
};

/**
 * struct vm_machine - what the VMM is to make.  Files are names in VM_FOLDER.
 * @kernel: an ELF vmlinux
 * @initramfs: for that
 * @options: its command line, to which a VMM adds its console and devices
 * @cpus: how many
 * @memory: in bytes, a multiple of 2 MiB
 * @disks: raw block devices, which the guest knows by their labels
 * @nr_disks: how many
 * @pci: the host's devices that are passed through, as 0000:01:00.0; NULL-terminated, or NULL
 * @nodes: the paths of the character devices that the VMM opens
 * @nr_nodes: how many
 */
struct vm_machine {
	const char *kernel;
	const char *initramfs;
	const char *options;
	unsigned int cpus;
	uint64_t memory;
	struct vm_disk disks[VM_DISKS_MAX];
	unsigned int nr_disks;
	char **pci;
	const char *nodes[VM_NODES_MAX];
	unsigned int nr_nodes;
};

/**
 * struct vm - session->box at Tier 3.  Each part keeps its own state, which starts as NULL.
 * @session: its owner
 * @path: VM_FOLDER
 * @dir: the same, or -1
 * @machine: filled by the parts
 * @record: becomes vm.json; each part adds its own members
 * @setup: becomes the request "start"; likewise
 * @kit: kernel and initramfs
 * @files: image, shares and changes
 * @vfio: devices that are passed through
 * @jail: the VMM's sandbox, with the proxy and the holds
 * @cores: the CPUs that are set aside
 * @vmm: the VMM
 * @net: the guest's connections
 * @link: to the guest, once that has booted
 * @calls: requests that it has not answered
 * @nr_calls: how many
 * @last_call: the number of the latest
 * @last_command: the latest number by which the guest knows a command
 * @gone: if this has a code, why the guest will say no more
 * @given_up: that was a failure, so its word counts for nothing
 * @greeted: it has said which protocol it speaks
 * @has_harness: it has been told to start one, which may call tools
 * @told_sandbox: it has sent the event "sandbox"
 * @lost_events: it has said that some of its events are missing
 * @stopping: its end is no failure
 */
struct vm {
	struct session *session;
	char *path;
	int dir;
	struct vm_machine machine;
	json_t *record;
	json_t *setup;
	struct vm_kit *kit;
	struct vm_files *files;
	struct vm_vfio *vfio;
	struct vm_jail *jail;
	struct vm_cores *cores;
	struct vmm *vmm;
	struct vm_net *net;
	struct link *link;
	LIST_HEAD(, vm_call) calls;
	unsigned int nr_calls;
	json_int_t last_call;
	json_int_t last_command;
	struct pb_error gone;
	bool given_up;
	bool greeted;
	bool has_harness;
	bool told_sandbox;
	bool lost_events;
	bool stopping;
};

/* NULL below Tier 3. */
static inline struct vm *vm_of(const struct session *session)
{
	return session->tier == &tier_vm ? session->box : NULL;
}

/* Has @reply, an object that is not its own; or else @err, whose text may be the guest's. */
typedef void vm_reply_fn(void *arg, const json_t *reply, const struct pb_error *err);

/*
 * Makes a request of guest/requests.c, and consumes @fields, which may be NULL.  @done may be too;
 * it is called once, from the loop, which frees the call.  After VM_REPLY_LIMIT the guest is lost.
 */
struct vm_call *vm_ask(struct vm *vm, const char *kind, json_t *fields, vm_reply_fn *done,
		       void *arg);
/* Its @done is not to be called.  Takes NULL. */
void vm_call_forget(struct vm_call *call);
/* The same outside the loop, which it runs.  A signal loses the guest.  Release any @reply. */
int vm_ask_and_wait(struct vm *vm, const char *kind, json_t *fields, json_t **reply,
		    struct pb_error *err);
/* The guest or its VMM has failed.  Unless it is stopping, so does the session. */
void vm_lose(struct vm *vm, const struct pb_error *why);

/* Acts on what the guest says unasked, by the table in notices.c.  A failure loses the guest. */
typedef int vm_notice_fn(struct vm *vm, json_t *fields, struct pb_error *err);

#endif /* PBOX_VM_H */
