// SPDX-License-Identifier: GPL-2.0
/* The request "changes": at Tier 3, the guest's upper layers are written to the client's socket. */
#include "control/call.h"
#include "session/alloc.h"
#include "vm/files.h"

/* A session that stops will soon have them in its folder. */
static int changes_start(struct call *call, struct pb_error *err)
{
	struct vm *vm = vm_of(call->session);
	int socket = call->fds[0];

	if (!vm)
		return pb_fail(err, EOPNOTSUPP, "only a guest's changes are fetched");
	if (call->session->reason) {
		call_reply(call, json_pack("{sb}", "stopping", true));
		return 0;
	}
	call->fds[0] = -1;
	if (vm_files_pour(vm, socket, err) < 0)
		return -err->code;
	call_reply(call, json_pack("{sI}", "disk_size", (json_int_t)disks_changes_size(vm)));
	return 0;
}

const struct request request_changes = {
	.name = "changes",
	.nr_fds = 1,
	.while_stopping = true,
	.start = changes_start,
};
