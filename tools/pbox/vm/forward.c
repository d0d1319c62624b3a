// SPDX-License-Identifier: GPL-2.0
/*
 * Each end has a tunnel, and a stream joins the two.  A stream cannot end with a reset and keep
 * the bytes before it, so the tunnel that fails says so in a message, ahead of the stream's end.
 */
#include <sys/socket.h>

#include "forward/forward.h"
#include "session/alloc.h"
#include "vm/forward.h"
#include "vm/link_frame.h"

void vm_forward_start(struct vm *vm, struct tunnel *tunnel, uint64_t number, int *stream)
{
	struct pb_error err;
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair)) {
		tunnel_abort(tunnel, errno);
		return;
	}
	tunnel->inner = pair[0];
	/* The streams close with the link, and the guest may be given up only later. */
	tunnel->lost = &vm->link->failure.code;
	*stream = link_open(vm->link, pair[1], LINK_BOTH, &err);
	if (*stream < 0)
		tunnel_abort(tunnel, err.code);
	else
		vm_ask(vm, "forward", json_pack("{sI,si,si}", "connection", (json_int_t)number,
						"port", tunnel->port, "stream", *stream),
		       NULL, NULL);
}

void vm_forward_end(struct vm *vm, const struct tunnel *tunnel, uint64_t number, int stream)
{
	bool now = tunnel->error == ECANCELED || !tunnel->addr;

	if (stream <= 0 || !tunnel->error)
		return;
	vm_ask(vm, "forward_cut",
	       json_pack("{sI,sb}", "connection", (json_int_t)number, "now", now), NULL, NULL);
	if (now)
		link_reset(vm->link, stream);
}

int vm_forward_notice(struct vm *vm, json_t *fields, struct pb_error *err)
{
	json_int_t number = json_integer_value(json_object_get(fields, "connection"));
	json_int_t code = json_integer_value(json_object_get(fields, "errno"));
	const json_t *ipv6 = json_object_get(fields, "ipv6");
	struct tunnel *tunnel = forwards_find(vm->session, number);

	/* It may have ended here first. */
	if (!tunnel)
		return 0;
	/* ECANCELED is the host's own word in the record. */
	if (code > 0 && code <= EHWPOISON && code != ECANCELED)
		tunnel_cut(tunnel, &tunnel->out, (int)code);
	else if (json_is_boolean(ipv6) && !tunnel->addr)
		tunnel_join(tunnel, json_is_true(ipv6));
	else
		return pb_fail(err, EPROTO, "it tells of no possible turn of a connection");
	return 0;
}
