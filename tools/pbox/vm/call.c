// SPDX-License-Identifier: GPL-2.0
/*
 * Requests to the guest.  Each has a number, "call".  Its answer is the message "reply" with that
 * number, and either an "error" or what was asked for.
 */
#include <sys/param.h>

#include "session/alloc.h"
#include "session/stored.h"
#include "vm/call.h"

/* A guest can make the host ask, and then not answer. */
#define CALLS_MAX	8192

struct vm_call {
	LIST_ENTRY(vm_call) entry;
	struct vm *vm;
	json_int_t number;
	const char *kind;
	struct event *timer;
	vm_reply_fn *done;
	void *arg;
};

static void call_free(struct vm_call *call)
{
	LIST_REMOVE(call, entry);
	call->vm->nr_calls--;
	event_drop(&call->timer);
	free(call);
}

static void finish(struct vm_call *call, const json_t *reply, const struct pb_error *err)
{
	vm_reply_fn *done = call->done;
	void *arg = call->arg;

	call_free(call);
	if (done)
		done(arg, reply, err);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct vm_call *call = arg;
	struct vm *vm = call->vm;
	struct pb_error err;

	pb_fail(&err, ETIMEDOUT, "the guest did not answer '%s' within %llu seconds", call->kind,
		(unsigned long long)(VM_REPLY_LIMIT / NSEC_PER_SEC));
	vm_lose(vm, &err);
	finish(call, NULL, &vm->gone);
}

struct vm_call *vm_ask(struct vm *vm, const char *kind, json_t *fields, vm_reply_fn *done,
		       void *arg)
{
	__autojson json_t *request = fields ?: must(json_object());
	struct vm_call *call = xnew(struct vm_call);
	struct pb_error err;

	if (++vm->nr_calls > CALLS_MAX) {
		pb_fail(&err, ENOBUFS, "the guest has left %d requests unanswered", CALLS_MAX);
		vm_lose(vm, &err);
	}
	*call = (struct vm_call) {
		.vm = vm,
		.number = ++vm->last_call,
		.kind = kind,
		.timer = must(evtimer_new(vm->session->loop->base, on_timer, call)),
		.done = done,
		.arg = arg,
	};
	LIST_INSERT_HEAD(&vm->calls, call, entry);
	timer_start(call->timer, vm->gone.code ? 0 : VM_REPLY_LIMIT);
	xjson_set(request, "call", json_integer(call->number));
	if (!vm->gone.code)
		link_send(vm->link, kind, json_incref(request));
	return call;
}

void vm_call_forget(struct vm_call *call)
{
	if (call)
		call->done = NULL;
}

int vm_take_error(const json_t *fields, struct pb_error *err)
{
	json_int_t code = json_integer_value(json_object_get(fields, "errno"));
	__autofree char *text = stored_text(json_object_get(fields, "error"));

	if (!json_object_get(fields, "error"))
		return 0;
	pb_fail(err, code > 0 && code <= EHWPOISON ? (int)code : EIO, "%s",
		text ?: "the guest gave no reason");
	err->usage = json_is_true(json_object_get(fields, "usage"));
	return -err->code;
}

int vm_calls_reply(struct vm *vm, json_t *fields, struct pb_error *err)
{
	json_int_t number = json_integer_value(json_object_get(fields, "call"));
	struct vm_call *call = LIST_FIRST(&vm->calls);
	struct pb_error failure;

	while (call && call->number != number)
		call = LIST_NEXT(call, entry);
	if (!call)
		return pb_fail(err, EPROTO, "it answers a request that was not made");
	if (vm_take_error(fields, &failure))
		finish(call, NULL, &failure);
	else
		finish(call, fields, NULL);
	return 0;
}

void vm_calls_expire(struct vm *vm)
{
	for (struct vm_call *call = LIST_FIRST(&vm->calls); call; call = LIST_NEXT(call, entry))
		timer_start(call->timer, 0);
}

void vm_calls_free(struct vm *vm)
{
	for (struct vm_call *next = LIST_FIRST(&vm->calls), *call; (call = next);) {
		next = LIST_NEXT(call, entry);
		call_free(call);
	}
}

struct answer {
	bool came;
	json_t *reply;
	struct pb_error *err;
};

static void take_answer(void *arg, const json_t *reply, const struct pb_error *err)
{
	struct answer *answer = arg;

	answer->came = true;
	if (reply)
		answer->reply = json_incref((json_t *)reply);
	else
		*answer->err = *err;
}

int vm_ask_and_wait(struct vm *vm, const char *kind, json_t *fields, json_t **reply,
		    struct pb_error *err)
{
	struct loop *loop = vm->session->loop;
	/* One signal asks for the stop, and so does not cut that short. */
	unsigned int signals = vm->session->reason ? MAX(loop->signals, 1U) : 0;
	struct answer answer = { .err = err };

	vm_ask(vm, kind, fields, take_answer, &answer);
	while (!answer.came) {
		if (loop->signals > signals) {
			pb_fail(err, EINTR, "a signal came before the guest answered '%s'", kind);
			vm_lose(vm, err);
		}
		loop_wait(loop, FOREVER);
	}
	if (!answer.reply)
		return -err->code;
	if (reply)
		*reply = answer.reply;
	else
		json_decref(answer.reply);
	return 0;
}
