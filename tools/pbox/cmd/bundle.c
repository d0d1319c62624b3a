// SPDX-License-Identifier: GPL-2.0
#include "cmd/cmd.h"

static int bundle_main(const struct cmd_args *args, struct pb_error *err)
{
	return pb_fail_usage(err, "'bundle' is not built yet; see 'pbox --help'");
}

const struct command cmd_bundle = {
	.name = "bundle",
	.synopsis = "",
	.summary = "Not built yet",
	.example = "pbox bundle",
	.run = bundle_main,
};
