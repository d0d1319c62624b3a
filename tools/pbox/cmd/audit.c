// SPDX-License-Identifier: GPL-2.0
#include "cmd/cmd.h"

static int audit_main(const struct cmd_args *args, struct pb_error *err)
{
	return pb_fail_usage(err, "'audit' is not built yet; see 'pbox --help'");
}

const struct command cmd_audit = {
	.name = "audit",
	.synopsis = "",
	.summary = "Not built yet",
	.example = "pbox audit",
	.run = audit_main,
};
