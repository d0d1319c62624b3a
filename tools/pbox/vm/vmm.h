/* SPDX-License-Identifier: GPL-2.0 */
/* What the VMMs have in common, and the little in which they differ.  None of them is trusted. */
#ifndef PBOX_VM_VMM_H
#define PBOX_VM_VMM_H

#include "vm/parts.h"

#define KVM_DEVICE		"/dev/kvm"
#define VHOST_DEVICE		"/dev/vhost-vsock"
#define VHOST_DRIVER		"vhost_vsock"
/* In the state folder: the versions and hashes of programs. */
#define STATE_VMMS		"vmms"
/* The number that the VMM knows vmm->vhost by. */
#define VMM_VHOST_FD		3
/* In VM_FOLDER, of the VMMs that have sockets.  Their guests have no address on the host. */
#define VMM_API_SOCKET		VM_RUN "/api"
#define VMM_GUEST_SOCKET	VM_RUN "/guest"
#define VMM_SOCKET_CID		3
#define VMM_TAIL_SIZE		(64 << 10)

/**
 * struct vmm_backend - one kind of VMM
 * @name: for --vmm
 * @title: for people
 * @program: what @name is looked for as
 * @banner: how its --version begins
 * @advice: how to come by it
 * @cpus_max: its own limit, or 0
 * @emulates: it can do without KVM
 * @passes_pci: it has VFIO
 * @uses_vhost: its vsock is the kernel's, and not a Unix socket
 * @untried: only a stand-in for it has been run
 * @prepare: Adds its arguments, and whatever they name.
 * @configure: Makes and starts the machine, once the program runs; or NULL.
 * @dial: Tries once for a connection to VM_PORT, which it returns; -EAGAIN if that is too soon.
 */
struct vmm_backend {
	const char *name;
	const char *title;
	const char *program;
	const char *banner;
	const char *advice;
	unsigned int cpus_max;
	bool emulates;
	bool passes_pci;
	bool uses_vhost;
	bool untried;
	int (*prepare)(struct vm *vm, struct pb_error *err);
	int (*configure)(struct vm *vm, struct pb_error *err);
	int (*dial)(struct vm *vm, struct pb_error *err);
};

extern const struct vmm_backend vmm_qemu, vmm_firecracker, vmm_cloud_hypervisor;

/**
 * struct vmm_binary - a VMM's program
 * @backend: which kind it says that it is
 * @path: with no symlink in it
 * @version: the first line of its --version
 * @sha256: of the file
 * @stamp: its inode, size and times when it had that hash
 */
struct vmm_binary {
	const struct vmm_backend *backend;
	char *path;
	char *version;
	char sha256[SHA256_HEX_SIZE];
	char *stamp;
};

/**
 * struct vmm_tail - the end of what came through a pipe
 * @event: reads the pipe, until that ends
 * @text: a string, in which '?' stands for a NUL that came
 * @len: of that; no less than VMM_TAIL_SIZE once anything has been dropped
 */
struct vmm_tail {
	struct event *event;
	char text[2 * VMM_TAIL_SIZE + 1];
	size_t len;
};

/**
 * struct vmm - a session's VMM
 * @binary: its program
 * @record: its member of vm->record
 * @argv: its arguments, ended by NULL
 * @argc: how many
 * @boot_limit: VM_BOOT_LIMIT
 * @end_limit: how long it has to end in, once a connection through it has
 * @deadline: when the one or the other is over
 * @console: the guest's serial port
 * @errors: the VMM's stderr
 * @ended: it has, with @status
 * @status: a wait status
 * @booted: the guest has taken the connection
 * @lost: and then went, unasked
 * @vcpus: how many of KVM's it was seen to hold
 * @vhost: while the guest boots, holds on to @cid; or -1
 * @cid: the guest's address, if it has one on the host
 * @port: the host's end of the connection to it
 * @watch: the timer by which a running guest is looked after
 * @looks: how often that has run
 * @hangup: if this has a code, how the connection ended
 * @leak: if this has a code, the other way out that the guest may have had
 */
struct vmm {
	struct vmm_binary binary;
	json_t *record;
	char **argv;
	size_t argc;
	uint64_t boot_limit;
	uint64_t end_limit;
	uint64_t deadline;
	struct vmm_tail console;
	struct vmm_tail errors;
	bool ended;
	int status;
	bool booted;
	bool lost;
	unsigned int vcpus;
	int vhost;
	uint32_t cid;
	uint32_t port;
	struct event *watch;
	unsigned int looks;
	struct pb_error hangup;
	struct pb_error leak;
};

/* vmm.c, for the back ends */
void vmm_argument(struct vm *vm, const char *fmt, ...) __printf(2, 3);
#define vmm_option(vm, name, ...)	(vmm_argument(vm, name), vmm_argument(vm, __VA_ARGS__))
/* The path by which the VMM knows a file of VM_FOLDER. */
json_t *vmm_file(const char *name);
/* The kernel's command line, with the back end's @own options last.  Free it. */
char *vmm_command_line(const struct vm *vm, const char *own);
/*
 * Runs the loop until @fd is ready for @what, and returns 1; or for @limit ns, and returns 0.
 * With an @fd of -1 it only sleeps.  It fails as soon as the guest cannot boot any more.
 */
int vmm_wait(struct vm *vm, int fd, short what, uint64_t limit, struct pb_error *err);
/* The half of vmm_check() that asks nothing of the host's kernel. */
int vmm_choose(struct vm *vm, struct pb_error *err);

/* vmm_socket.c: makes and records a request, and consumes @body, which may be NULL. */
int vmm_put(struct vm *vm, const char *path, json_t *body, struct pb_error *err);
int vmm_socket_dial(struct vm *vm, struct pb_error *err);

/* vmm_binary.c: @wanted is a kind's name, a program's name or a path; @cache a folder, or -1. */
int vmm_binary_find(struct loop *loop, const char *wanted, int cache, struct vmm_binary *binary,
		    struct pb_error *err);
/* The same without the hash. */
int vmm_binary_ask(struct loop *loop, const char *wanted, struct vmm_binary *binary,
		   struct pb_error *err);
/* Fails unless the path still leads to the file that was hashed. */
int vmm_binary_check(const struct vmm_binary *binary, struct pb_error *err);
void vmm_binary_free(struct vmm_binary *binary);

/* vmm_tail.c: the first returns the end to write to. */
int vmm_tail_open(struct vmm_tail *tail, struct event_base *base, struct pb_error *err);
/* Reads what is in the pipe now. */
void vmm_tail_drain(struct vmm_tail *tail);
void vmm_tail_close(struct vmm_tail *tail);
/* These fail with what the tails and the VMM's end tell, if that is anything. */
int vmm_tell_panic(const struct vmm *vmm, struct pb_error *err);
int vmm_tell_end(struct vmm *vmm, struct pb_error *err);
/* This always fails. */
int vmm_tell_timeout(struct vmm *vmm, struct pb_error *err);

/* vmm_kvm.c: the driver for this CPU; NULL, after failing, if it has none. */
const char *kvm_driver(struct pb_error *err);
/* Without a @loop, this and vhost_check() load no driver. */
int kvm_check(struct loop *loop, struct pb_error *err);
/* How many vCPUs the processes in and below @cgroup hold. */
unsigned int kvm_count_vcpus(int cgroup);

/* vmm_vhost.c */
int vhost_check(struct loop *loop, struct pb_error *err);
/* Fills vmm->vhost and ->cid. */
int vhost_claim(struct vmm *vmm, struct pb_error *err);
int vhost_dial(struct vm *vm, struct pb_error *err);

/*
 * vmm_listeners.c: fails if a guest could reach a socket of the host, or the guest @cid has a
 * connection to another port than @port.  With @everywhere, it looks in other network
 * namespaces too.
 */
int listeners_check(uint32_t cid, uint32_t port, bool everywhere, struct pb_error *err);

#endif /* PBOX_VM_VMM_H */
