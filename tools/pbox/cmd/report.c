// SPDX-License-Identifier: GPL-2.0
#include "cmd/cmd.h"

static int report_main(const struct cmd_args *args, struct pb_error *err)
{
	return pb_fail_usage(err, "'report' is not built yet; see 'pbox --help'");
}

const struct command cmd_report = {
	.name = "report",
	.synopsis = "",
	.summary = "Not built yet",
	.example = "pbox report",
	.run = report_main,
};
