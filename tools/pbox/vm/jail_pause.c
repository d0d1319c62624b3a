// SPDX-License-Identifier: GPL-2.0
/* The holds are the host's and the clock is the guest's, so a pause is a request to the guest. */
#include "session/alloc.h"
#include "vm/jail.h"
#include "vm/net.h"

static void tell_proxy(struct vm *vm, bool paused, const json_t *reply, const struct pb_error *err)
{
	struct pb_error failure;

	if (vm->gone.code)
		return;
	if (err) {
		failure = *err;
		pb_context(&failure, "--pause-on-hold: in the guest");
		session_fail(vm->session, &failure);
		return;
	}
	if (json_object_get(reply, "offset"))
		vm->jail->broker.clock_offset = vm_net_offset(reply);
	vm->jail->paused = paused;
	broker_pause(&vm->jail->broker, paused);
}

static void on_paused(void *arg, const json_t *reply, const struct pb_error *err)
{
	tell_proxy(arg, true, reply, err);
}

static void on_resumed(void *arg, const json_t *reply, const struct pb_error *err)
{
	tell_proxy(arg, false, reply, err);
}

static void ask(struct pause *pause, bool paused)
{
	struct vm *vm = container_of(pause, struct vm_jail, pause)->vm;

	vm_ask(vm, "pause", must(json_pack("{sb}", "paused", paused)),
	       paused ? on_paused : on_resumed, vm);
}

void jail_pause_init(struct vm_jail *jail)
{
	jail->pause.ask = ask;
	pause_init(&jail->pause, jail->vm->session, jail->client);
}
