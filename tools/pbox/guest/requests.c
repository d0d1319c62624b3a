// SPDX-License-Identifier: GPL-2.0
/* What the host may ask of the guest.  vm/call.c is the other end. */
#include <string.h>

#include "control/protocol.h"
#include "guest/command.h"
#include "guest/net.h"
#include "guest/session.h"
#include "guest/transfer.h"
#include "session/alloc.h"

/* One that @waits is served outside the loop's callbacks, after any such that came before it. */
static const struct request {
	const char *kind;
	guest_request_fn *serve;
	bool waits;
} requests[] = {
	{ "start", guest_start, true },
	{ "settle", guest_settle, true },
	{ "stop", guest_stop, true },
	{ "changes", guest_files_changes, false },
	{ "prepare", command_prepare, false },
	{ "launch", command_launch, false },
	{ "terminal", command_terminal, false },
	{ "signal", command_signal, false },
	{ "forget", command_forget, false },
	{ "caller", guest_attach_caller, false },
	{ "copy", guest_copy, false },
	{ "forward", guest_forward, false },
	{ "forward_cut", guest_forward_cut, false },
	{ "connected", guest_net_connected, false },
	{ "looked_up", guest_net_looked_up, false },
	{ "pause", guest_net_pause, false },
};

static void serve(struct guest *guest, const struct request *request, json_t *fields)
{
	json_t *reply = must(json_object());
	struct pb_error err;

	if (request->serve(guest, fields, reply, &err)) {
		json_decref(reply);
		reply = must(protocol_error(&err));
	}
	xjson_set(reply, "call", json_incref(json_object_get(fields, "call")));
	link_send(guest->link, "reply", reply);
}

int guest_receive(void *arg, const char *kind, json_t *fields, struct pb_error *err)
{
	struct guest *guest = arg;

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		if (strcmp(requests[i].kind, kind) != 0)
			continue;
		if (requests[i].waits)
			xjson_append(guest->steps, json_pack("[iO]", (int)i, fields));
		else
			serve(guest, &requests[i], fields);
		return 0;
	}
	return pb_fail(err, EOPNOTSUPP, "there is no request '%.32s'", kind);
}

void guest_take_steps(struct guest *guest)
{
	while (json_array_size(guest->steps)) {
		__autojson json_t *step = json_incref(json_array_get(guest->steps, 0));

		json_array_remove(guest->steps, 0);
		serve(guest, &requests[json_integer_value(json_array_get(step, 0))],
		      json_array_get(step, 1));
	}
}
