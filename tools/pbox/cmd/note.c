// SPDX-License-Identifier: GPL-2.0
#include "cmd/cmd.h"

static int note_main(const struct cmd_args *args, struct pb_error *err)
{
	return pb_fail_usage(err, "'note' is not built yet; see 'pbox --help'");
}

const struct command cmd_note = {
	.name = "note",
	.synopsis = "",
	.summary = "Not built yet",
	.example = "pbox note",
	.run = note_main,
};
