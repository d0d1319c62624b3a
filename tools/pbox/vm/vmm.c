// SPDX-License-Identifier: GPL-2.0
/* A VMM from its choice to its end, whichever it is. */
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"
#include "vm/vmm.h"

/* Each try interrupts the guest.  So they are a hundredth of the boot so far apart. */
#define DIAL_SHARE	100
#define DIAL_PAUSE_MIN	(2 * MSEC)
#define WATCH_PERIOD	NSEC_PER_SEC
/* To find the other network namespaces takes a look at every process. */
#define WIDE_LOOK_EVERY	10
#define END_LIMIT	(10 * NSEC_PER_SEC)

static int open_cache(void)
{
	__autofree char *path = NULL;
	struct pb_error ignored;

	return state_make(STATE_VMMS, &path, &ignored) ? -1 : open(path, FOLDER_FLAGS);
}

static json_t *text_of(const char *text)
{
	return evidence_text(text, strlen(text));
}

int vmm_choose(struct vm *vm, struct pb_error *err)
{
	const struct config *config = vm->session->config;
	__autoclose int cache = open_cache();
	const struct vmm_backend *backend;
	struct vmm *vmm = xnew(struct vmm);
	struct vmm_binary *binary = &vmm->binary;

	vm->vmm = vmm;
	vmm->vhost = -1;
	vmm->boot_limit = VM_BOOT_LIMIT;
	vmm->end_limit = END_LIMIT;
	if (vmm_binary_find(vm->session->loop, config->vmm ?: vmm_qemu.name, cache, binary, err))
		return -err->code;
	backend = binary->backend;
	if (config->emulate && !backend->emulates)
		return pb_fail_usage(err, "%s runs on KVM alone; drop --emulate, or give --vmm %s",
				     backend->title, vmm_qemu.name);
	if ((config->nr_gpus || config->nr_devices) && !backend->passes_pci)
		return pb_fail_usage(err, "%s has no VFIO, so it cannot pass a device through; %s",
				     backend->title, "give --vmm qemu or --vmm cloud-hypervisor");
	if (backend->cpus_max && vm->machine.cpus > backend->cpus_max)
		return pb_fail_usage(err, "%s has at most %u CPUs; lower --cpus", backend->title,
				     backend->cpus_max);

	xjson_set(vm->session->tools, "vmm", text_of(binary->path));
	vmm->record = must(json_pack("{ss,so,so,ss,ss}", "name", backend->name,
				     "version", text_of(binary->version),
				     "path", text_of(binary->path), "sha256", binary->sha256,
				     "accelerator", config->emulate ? "emulation" : "kvm"));
	xjson_set(vm->record, "vmm", json_incref(vmm->record));
	return 0;
}

static int check_host(struct vm *vm, struct pb_error *err)
{
	struct vm_machine *machine = &vm->machine;
	struct loop *loop = vm->session->loop;

	if (!vm->session->config->emulate) {
		if (kvm_check(loop, err))
			return -err->code;
		if (machine->nr_nodes == VM_NODES_MAX)
			return pb_fail(err, E2BIG, "a VMM can have %d devices", VM_NODES_MAX);
		machine->nodes[machine->nr_nodes++] = KVM_DEVICE;
	}
	return vm->vmm->binary.backend->uses_vhost ? vhost_check(loop, err) : 0;
}

int vmm_check(struct vm *vm, struct pb_error *err)
{
	return vmm_choose(vm, err) ?: check_host(vm, err);
}

const char *vmm_program(const struct vm *vm)
{
	return vm->vmm->binary.path;
}

void vmm_argument(struct vm *vm, const char *fmt, ...)
{
	struct vmm *vmm = vm->vmm;
	va_list args;
	char *word;
	int len;

	va_start(args, fmt);
	len = vasprintf(&word, fmt, args);
	va_end(args);
	vmm->argv = must(reallocarray(vmm->argv, vmm->argc + 2, sizeof(*vmm->argv)));
	vmm->argv[vmm->argc++] = must(len < 0 ? NULL : word);
	vmm->argv[vmm->argc] = NULL;
}

json_t *vmm_file(const char *name)
{
	return must(json_sprintf(VM_FOLDER_INSIDE "/%s", name));
}

char *vmm_command_line(const struct vm *vm, const char *own)
{
	return xasprintf("%s console=ttyS0 %s", vm->machine.options, own);
}

static int check_booting(struct vm *vm, struct pb_error *err)
{
	struct vmm *vmm = vm->vmm;

	if (vm->session->loop->signal)
		return pb_fail(err, EINTR, "interrupted while the guest was booting");
	if (session_check(vm->session, err))
		return -err->code;
	if (vmm->ended)
		return vmm_tell_end(vmm, err);
	if (vmm_tell_panic(vmm, err))
		return -err->code;
	return time_left(vmm->deadline) ? 0 : vmm_tell_timeout(vmm, err);
}

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	*(bool *)arg = true;
}

int vmm_wait(struct vm *vm, int fd, short what, uint64_t limit, struct pb_error *err)
{
	uint64_t deadline = limit == FOREVER ? FOREVER : now_monotonic() + limit;
	__cleanup(event_drop) struct event *event = NULL;
	struct loop *loop = vm->session->loop;
	bool ready = false;

	if (fd >= 0) {
		event = must(event_new(loop->base, fd, what, on_ready, &ready));
		event_add(event, NULL);
	}
	while (!check_booting(vm, err)) {
		if (ready || !time_left(deadline))
			return ready;
		loop_wait(loop, time_left(MIN(deadline, vm->vmm->deadline)));
	}
	return -err->code;
}

static void on_end(struct vm *vm, int status)
{
	struct vmm *vmm = vm->vmm;
	struct pb_error why;

	if (!vmm)
		return;
	vmm->ended = true;
	vmm->status = status;
	if (vmm->booted && vmm_tell_end(vmm, &why))
		vm_lose(vm, &why);
}

static int run(struct vm *vm, struct pb_error *err)
{
	struct event_base *base = vm->session->loop->base;
	struct vmm *vmm = vm->vmm;
	__autoclose int console = vmm_tail_open(&vmm->console, base, err);
	__autoclose int errors = console < 0 ? -1 : vmm_tail_open(&vmm->errors, base, err);
	const int fds[] = { -1, console, errors, [VMM_VHOST_FD] = vmm->vhost };

	if (errors < 0)
		return -err->code;
	must(evidence_with_strings(vmm->record, "arguments", vmm->argv + 1));
	vmm->deadline = now_monotonic() + vmm->boot_limit;
	return vm_jail_run(vm, vmm->argv, fds, on_end, err);
}

static int await_guest(struct vm *vm, struct pb_error *err)
{
	uint64_t began = now_monotonic();
	int fd;

	while ((fd = vm->vmm->binary.backend->dial(vm, err)) == -EAGAIN) {
		uint64_t pause = (now_monotonic() - began) / DIAL_SHARE;

		if (vmm_wait(vm, -1, 0, MAX(pause, DIAL_PAUSE_MIN), err) < 0)
			return -err->code;
	}
	return fd;
}

static bool finds_leak(struct vmm *vmm, bool everywhere)
{
	struct pb_error why;

	if (vmm->cid && !vmm->leak.code && listeners_check(vmm->cid, vmm->port, everywhere, &why))
		vmm->leak = why;
	return vmm->leak.code;
}

/* Not every VMM ends when its guest panics. */
static void on_watch(evutil_socket_t fd, short what, void *arg)
{
	struct vm *vm = arg;
	struct vmm *vmm = vm->vmm;
	struct pb_error why;

	if (finds_leak(vmm, !(++vmm->looks % WIDE_LOOK_EVERY)))
		vm_lose(vm, &vmm->leak);
	else if (vmm_tell_panic(vmm, &why))
		vm_lose(vm, &why);
	else if (vmm->hangup.code && !time_left(vmm->deadline))
		vm_lose(vm, &vmm->hangup);
	else
		timer_start(vmm->watch, WATCH_PERIOD);
}

static int check_booted(struct vm *vm, struct pb_error *err)
{
	struct vmm *vmm = vm->vmm;

	if (vmm_binary_check(&vmm->binary, err))
		return -err->code;
	if (finds_leak(vmm, false))
		return pb_fail(err, vmm->leak.code, "%s", vmm->leak.text);
	if (vm->session->config->emulate)
		return 0;
	vmm->vcpus = kvm_count_vcpus(vm->session->cgroup);
	if (!vmm->vcpus)
		return vmm_tell_end(vmm, err) ?:
		       pb_fail(err, ENOTSUP, "%s booted the guest, but not on KVM; %s",
			       vmm->binary.path, "give another --vmm");
	return 0;
}

int vmm_start(struct vm *vm, struct pb_error *err)
{
	struct vmm *vmm = vm->vmm;
	const struct vmm_backend *backend = vmm->binary.backend;
	int fd;

	vmm_argument(vm, "%s", vmm->binary.path);
	fd = backend->prepare(vm, err) ?: run(vm, err) ?:
	     (backend->configure ? backend->configure(vm, err) : 0) ?: await_guest(vm, err);
	/* The kernel resets the guest's connection only when the last holder lets go. */
	close_fd(&vmm->vhost);
	if (fd < 0)
		return fd;
	if (check_booted(vm, err)) {
		close(fd);
		return -err->code;
	}
	vmm->booted = true;
	vmm->watch = must(evtimer_new(vm->session->loop->base, on_watch, vm));
	timer_start(vmm->watch, WATCH_PERIOD);
	return fd;
}

void vmm_hung_up(struct vm *vm, const struct pb_error *why)
{
	vm->vmm->hangup = *why;
	vm->vmm->deadline = now_monotonic() + vm->vmm->end_limit;
}

void vmm_explain(struct vm *vm, struct pb_error *why)
{
	struct vmm *vmm = vm->vmm;
	struct pb_error better;

	if (!vmm || vm->stopping)
		return;
	vmm->lost = true;
	/* The guest writes the console, so that may not hide what the host has seen for itself. */
	if ((why->code == ECONNRESET || why->code == ETIMEDOUT) && vmm_tell_end(vmm, &better))
		*why = better;
}

static void keep_console(struct vm *vm)
{
	struct vmm_tail *console = &vm->vmm->console;
	char hash[SHA256_HEX_SIZE];
	struct pb_error err;
	size_t len;

	vmm_tail_drain(console);
	len = MIN(console->len, VMM_TAIL_SIZE);
	if (evidence_put_blob(vm->session->evidence, console->text + console->len - len, len, hash,
			      &err))
		session_fail(vm->session, &err);
	else
		xjson_set(vm->record, "console", json_pack("{ss,sI}", "blob", hash,
							   "length", (json_int_t)len));
}

void vmm_claim(struct vm *vm)
{
	struct guarantees *all = &vm->session->guarantees;
	struct vmm *vmm = vm->vmm;

	event_drop(&vmm->watch);
	if (vmm->vcpus)
		guarantee_set(all, GUARANTEE_KVM, true, "%s ran the guest on %u of KVM's vCPUs",
			      vmm->binary.backend->title, vmm->vcpus);
	else
		guarantee_set(all, GUARANTEE_KVM, false, "%s", vmm->booted ?
			      "the guest's CPU was emulated, by --emulate" : "no guest booted");
	if (finds_leak(vmm, true)) {
		guarantee_set(all, GUARANTEE_SENDS, false, "%s", vmm->leak.text);
		if (all->of[GUARANTEE_RECORDING_PROXY].held)
			guarantee_set(all, GUARANTEE_RECORDING_PROXY, false, "%s", vmm->leak.text);
	}
	if (vmm->lost)
		keep_console(vm);
}

void vmm_release(struct vm *vm)
{
	struct vmm *vmm = vm->vmm;

	if (!vmm)
		return;
	event_drop(&vmm->watch);
	vmm_tail_close(&vmm->console);
	vmm_tail_close(&vmm->errors);
	close_fd(&vmm->vhost);
	strings_free(vmm->argv);
	json_decref(vmm->record);
	vmm_binary_free(&vmm->binary);
	free(vmm);
	vm->vmm = NULL;
}
