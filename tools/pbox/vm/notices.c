// SPDX-License-Identifier: GPL-2.0
/* What a guest may say, and what becomes of one that fails. */
#include <string.h>
#include <sys/socket.h>

#include "evidence/jcs.h"
#include "vm/call.h"
#include "vm/events.h"
#include "vm/exec.h"
#include "vm/forward.h"
#include "vm/net.h"
#include "vm/notices.h"
#include "vm/parts.h"

static int on_hello(struct vm *vm, json_t *fields, struct pb_error *err)
{
	const char *version = jcs_string(json_object_get(fields, "version")) ?: "";

	if (json_integer_value(json_object_get(fields, "protocol")) != VM_PROTOCOL ||
	    strcmp(version, PBOX_VERSION) != 0)
		return pb_fail(err, EPROTO, "it is pbox-guest %.32s, not %s; install both again",
			       version, PBOX_VERSION);
	vm->greeted = true;
	return 0;
}

static int on_wind_up(struct vm *vm, json_t *fields, struct pb_error *err)
{
	struct pb_error failure;

	if (!vm_take_error(fields, &failure)) {
		session_wind_up(vm->session, "died");
		return 0;
	}
	pb_context(&failure, "in the guest");
	session_fail(vm->session, &failure);
	return 0;
}

/* A Harness has connected to its socket for tools.  With no stream, the guest hangs up on it. */
static int on_caller(struct vm *vm, json_t *fields, struct pb_error *err)
{
	struct session *session = vm->session;
	struct pb_error ignored;
	int ends[2], stream = 0;

	if (!vm->has_harness)
		return pb_fail(err, EPROTO, "it calls a tool, though no Harness has run");
	if (session->tool_caller && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
		stream = link_open(vm->link, ends[0], LINK_BOTH, &ignored);
		session->tool_caller(session, ends[1]);
	}
	vm_ask(vm, "caller", json_pack("{si}", "stream", stream), NULL, NULL);
	return 0;
}

static const struct {
	const char *kind;
	vm_notice_fn *take;
} notices[] = {
	{ "hello", on_hello },
	{ "reply", vm_calls_reply },
	{ "event", vm_event },
	{ "started", vm_exec_started },
	{ "ended", vm_exec_ended },
	{ "caller", on_caller },
	{ "forward", vm_forward_notice },
	{ "connect", vm_net_connect },
	{ "lookup", vm_net_lookup },
	{ "clock", vm_net_clock },
	{ "wind_up", on_wind_up },
};

static int on_message(void *arg, const char *kind, json_t *fields, struct pb_error *err)
{
	struct vm *vm = arg;

	if (vm->gone.code)
		return pb_fail(err, ESHUTDOWN, "it spoke after it was given up");
	for (size_t i = 0; i < ARRAY_SIZE(notices); i++) {
		if (!strcmp(notices[i].kind, kind) && vm->greeted == (notices[i].take != on_hello))
			return notices[i].take(vm, fields, err);
	}
	return pb_fail(err, EPROTO, "it has no place for the message '%.32s'", kind);
}

void vm_lose(struct vm *vm, const struct pb_error *why)
{
	if (vm->gone.code)
		return;
	vm->gone = *why;
	vm->gone.usage = false;
	if (!vm->stopping) {
		vm->given_up = true;
		vmm_explain(vm, &vm->gone);
		session_fail(vm->session, &vm->gone);
	}
	if (vm->link)
		link_break(vm->link, &vm->gone);
	vm_calls_expire(vm);
	vm_execs_expire(vm);
}

static void on_broken(void *arg, const struct pb_error *why)
{
	bool closed = why->code == ECONNRESET;
	struct pb_error err = *why;
	struct vm *vm = arg;

	pb_context(&err, closed ? "the guest is gone" : "the guest broke the rules of its link");
	/* The VMM's end, which tells why, comes a moment later. */
	if (closed && vm->vmm && !vm->gone.code)
		vmm_hung_up(vm, &err);
	else
		vm_lose(vm, &err);
}

void vm_connect(struct vm *vm, int fd)
{
	static const struct link_ops ops = { on_message, on_broken, LINK_MESSAGE_MAX };

	vm->link = link_new(vm->session->loop->base, fd, &ops, vm);
}
