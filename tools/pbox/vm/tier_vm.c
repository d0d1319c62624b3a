// SPDX-License-Identifier: GPL-2.0
/* Tier 3: the order in which a microVM is made, and in which it ends. */
#include <sys/param.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/host.h"
#include "telemetry/physical.h"
#include "vm/call.h"
#include "vm/events.h"
#include "vm/exec.h"
#include "vm/notices.h"
#include "vm/parts.h"
#include "vm/settings.h"

#define MEMORY_UNIT		(2ULL << 20)
#define BACKGROUND_LIMIT	(10 * NSEC_PER_SEC)

static int vm_check(struct session *session, struct pb_error *err)
{
	struct vm *vm = xnew(struct vm);

	vm->session = session;
	vm->dir = -1;
	vm->record = must(json_pack("{si}", "format", VM_FORMAT));
	vm->setup = must(json_object());
	vm->machine.memory = roundup(session->config->memory + VM_OVERHEAD, MEMORY_UNIT);
	session->box = vm;
	return host_check_root(err) ?: vm_files_check(vm, err) ?: vm_jail_check(vm, err) ?:
	       vm_cores_check(vm, err) ?: vm_vfio_check(vm, err) ?: vmm_check(vm, err) ?:
	       vm_kit_check(vm, err);
}

static int make_folder(struct vm *vm, struct pb_error *err)
{
	const struct record *record = &vm->session->record;

	vm->path = path_join(record->path, VM_FOLDER);
	if (!mkdirat(record->dir, VM_FOLDER, 0755))
		vm->dir = openat(record->dir, VM_FOLDER, FOLDER_FLAGS);
	if (vm->dir < 0 || fchmod(vm->dir, 0755) || mkdirat(vm->dir, VM_RUN, 0700))
		return pb_fail_errno(err, "cannot make %s", vm->path);
	return 0;
}

static int check_starting(struct vm *vm, struct pb_error *err)
{
	if (vm->session->loop->signals)
		return pb_fail(err, EINTR, "a signal came while the guest started");
	return session_check(vm->session, err);
}

static int boot(struct vm *vm, struct pb_error *err)
{
	int fd = vmm_start(vm, err);
	uint64_t deadline;

	if (fd < 0)
		return fd;
	vm_connect(vm, fd);
	deadline = now_monotonic() + VM_BOOT_LIMIT;
	while (!vm->greeted) {
		if (!time_left(deadline)) {
			pb_fail(err, ETIMEDOUT, "the guest took the connection, and then said nothing");
			vm_lose(vm, err);
		}
		if (check_starting(vm, err))
			return -err->code;
		loop_wait(vm->session->loop, time_left(deadline));
	}
	return 0;
}

static int start_sandbox(struct vm *vm, struct pb_error *err)
{
	struct session *session = vm->session;

	xjson_set(vm->setup, "settings", vm_settings_pack(session->config));
	xjson_set(vm->setup, "session", json_string(session->record.id));
	xjson_set(vm->setup, "now", json_integer((json_int_t)now_real()));
	if (!vm_ask_and_wait(vm, "start", json_copy(vm->setup), NULL, err))
		return 0;
	return vm->gone.code ? -err->code : pb_context(err, "in the guest");
}

static int vm_start(struct session *session, struct pb_error *err)
{
	struct vm *vm = session->box;

	return make_folder(vm, err) ?: vm_kit_make(vm, err) ?: vm_jail_begin(vm, err) ?:
	       vm_files_make(vm, err) ?: vm_vfio_take(vm, err) ?: vm_jail_make(vm, err) ?:
	       vm_cores_take(vm, err) ?: boot(vm, err) ?: start_sandbox(vm, err);
}

static void vm_describe(struct session *session, json_t *status)
{
	vm_jail_describe(session->box, status);
}

static void on_settled(void *arg, const json_t *reply, const struct pb_error *err)
{
	*(struct vm_call **)arg = NULL;
}

static bool vm_settle(struct session *session, uint64_t deadline)
{
	struct vm *vm = session->box;
	struct vm_call *call = vm_ask(vm, "settle", NULL, on_settled, &call);
	unsigned int signals = session->loop->signals;

	while (call && session->loop->signals == signals && time_left(deadline))
		loop_wait(session->loop, time_left(deadline));
	vm_call_forget(call);
	return !call && vm_jail_settle(vm, deadline);
}

/* Its processes have ended, so what they wrote last is on its way. */
static void await_background(struct vm *vm)
{
	uint64_t deadline = now_monotonic() + BACKGROUND_LIMIT;

	while (vm->session->nr_background && !vm->gone.code && time_left(deadline))
		loop_wait(vm->session->loop, time_left(deadline));
}

/* Nothing that the guest says is heard after this. */
static void hang_up(struct vm *vm)
{
	struct pb_error err;

	vm->stopping = true;
	pb_fail(&err, ESHUTDOWN, "the guest was stopped");
	vm_lose(vm, &err);
}

static int vm_stop(struct session *session, struct pb_error *err)
{
	__autojson json_t *report = NULL;
	struct vm *vm = session->box;
	struct pb_error failure;
	int ret;

	if (vm_ask_and_wait(vm, "stop", NULL, &report, &failure)) {
		pb_context(&failure, "in the guest");
		vm_lose(vm, &failure);
	}
	physical_stop(session);
	await_background(vm);
	vm_files_finish(vm);
	hang_up(vm);
	ret = vm_jail_stop(vm, err);
	if (ret)
		return ret;
	vm_take_report(vm, report);
	vm_cores_claim(vm);
	vmm_claim(vm);
	xjson_set(vm->record, "memory_bytes", json_integer((json_int_t)vm->machine.memory));
	return evidence_write(session->evidence, VM_DOCUMENT, json_incref(vm->record), err);
}

static void vm_release(struct session *session)
{
	struct vm *vm = session->box;

	hang_up(vm);
	vm_jail_release(vm);
	vmm_release(vm);
	vm_cores_release(vm);
	vm_vfio_release(vm);
	vm_files_release(vm);
	vm_kit_release(vm);
	vm_calls_free(vm);
	link_free(vm->link);
	if (vm->path)
		remove_tree(session->record.dir, VM_FOLDER);
	close_fd(&vm->dir);
	json_decref(vm->setup);
	json_decref(vm->record);
	free(vm->path);
	free(vm);
}

const struct tier tier_vm = {
	.check = vm_check,
	.start = vm_start,
	.prepare = vm_exec_prepare,
	.launch = vm_exec_launch,
	.set_terminal = vm_exec_set_terminal,
	.signal = vm_exec_signal,
	.forget = vm_exec_forget,
	.describe = vm_describe,
	.mark = vm_mark,
	.settle = vm_settle,
	.stop = vm_stop,
	.release = vm_release,
};
