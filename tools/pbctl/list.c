// SPDX-License-Identifier: GPL-2.0
#include "pbctl.h"

static int list_hold(const struct pb_hold *hold, void *arg)
{
	struct call *call = arg;

	if (call->json) {
		json_hold(hold);
		puts("}");
	} else {
		call_heading(call, HOLD_HEADING);
		print_hold_row(hold);
	}
	return 0;
}

static int list(struct call *call, struct pb_error *err)
{
	int ret = call_connect(call, call->args[0], err);

	if (!ret && pb_hold_each(call->client, call->args[0], list_hold, call, err))
		return pb_context(err, "cannot list the holds");
	return ret;
}

const struct command cmd_list = {
	.name = "list",
	.operands = "[SANDBOX]",
	.summary = "List held sends and requests, oldest first.",
	.details = "It prints nothing when nothing is held.\n",
	.example = "pbctl list agent --json",
	.max_args = 1,
	.run = list,
};
