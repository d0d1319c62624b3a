// SPDX-License-Identifier: GPL-2.0
#include "pbctl.h"

static int detach(struct call *call, struct pb_error *err)
{
	const char *name = call->args[0];
	int ret = call_connect(call, name, err);
	struct pb_status last;

	if (ret)
		return ret;
	ret = pb_sandbox_del(call->client, name, &last, err);
	if (ret == -EBUSY)
		pb_fail(err, EBUSY, "tasks remain in it; stop the container first");
	if (ret)
		return pb_context(err, "cannot detach '%s'", name);
	if (call->json)
		print_status(call, &last);
	return 0;
}

const struct command cmd_detach = {
	.name = "detach",
	.operands = "NAME",
	.summary = "End a sandbox that 'attach' made.",
	.details = "It refuses while tasks remain, and cancels the holds that are left.\n"
		   "With --json it prints the sandbox's last status.\n",
	.example = "pbctl detach agent",
	.min_args = 1,
	.max_args = 1,
	.run = detach,
};
