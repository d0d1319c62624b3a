// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>

#include "cmd/cmd.h"
#include "control/remote.h"
#include "text.h"

static int stop_session(const char *name, const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	int ret = remote_stop(name, &record, err);

	if (ret)
		return ret;
	if (args->json)
		return cmd_put_json(record_to_json(&record), err);
	if (record.error) {
		pb_fail(err, EIO, "session '%s' had failed: %s", record.name, record.error);
		pb_error_print("pbox", err, false);
	}
	pb_put_escaped(stdout, record.evidence, strlen(record.evidence));
	putchar('\n');
	return 0;
}

static int stop_main(const struct cmd_args *args, struct pb_error *err)
{
	return cmd_each_operand(args, stop_session);
}

const struct command cmd_stop = {
	.name = "stop",
	.synopsis = "[OPTION]... NAME...",
	.summary = "End a sandbox's processes, and sign the record",
	.details = "It waits until the evidence is sealed, and prints its folder.  Held sends are\n"
		   "cancelled.  The changes stay until 'pbox rm'.  It can be repeated, and exits 1\n"
		   "if the session ended with its evidence unsealed.\n",
	.example = "pbox stop work",
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = stop_main,
};
