// SPDX-License-Identifier: GPL-2.0
#include "pbctl.h"

static int show_sandbox(const struct pb_status *status, void *arg)
{
	print_status(arg, status);
	return 0;
}

static int status(struct call *call, struct pb_error *err)
{
	const char *name = call->args[0];
	int ret = call_connect(call, name, err);
	struct pb_status one;

	if (ret)
		return ret;
	if (name)
		ret = pb_sandbox_get(call->client, name, &one, err) ?: show_sandbox(&one, call);
	else
		ret = pb_sandbox_each(call->client, show_sandbox, call, err);
	return ret ? pb_context(err, "cannot read the status") : 0;
}

const struct command cmd_status = {
	.name = "status",
	.operands = "[SANDBOX]",
	.summary = "Show sandboxes, their settings and their counters.",
	.details = "Guarantees start at a task's first exec; tasks_before_exec counts the rest.\n",
	.example = "pbctl status agent",
	.max_args = 1,
	.run = status,
};
