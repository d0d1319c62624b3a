// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "cmd/cmd.h"
#include "session/record.h"

static int remove_session(const char *name, bool json, struct pb_error *err)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	int ret = record_open(name, &record, err);

	if (ret)
		return ret;
	/* A damaged record goes too, but not one that a newer pbox wrote. */
	ret = record_load(&record, err);
	if (ret && ret != -EBADMSG && ret != -ENOENT)
		return ret;
	if (record.live)
		return pb_fail(err, EBUSY, "session '%s' is running; end it with 'kill %d'", name,
			       record.pid);
	ret = record_remove(&record, err);
	if (ret || !json)
		return ret;
	return cmd_put_json(json_pack("{ss,sb}", "name", name, "removed", true), err);
}

static int rm_main(const struct cmd_args *args, struct pb_error *err)
{
	int status = EXIT_SUCCESS;

	for (char **name = args->operands; *name; name++) {
		if (!remove_session(*name, args->json, err))
			continue;
		pb_error_print("pbox", err, args->json);
		status = err->usage ? EXIT_USAGE : EXIT_FAILURE;
	}
	return status;
}

const struct command cmd_rm = {
	.name = "rm",
	.synopsis = "[OPTION]... NAME...",
	.summary = "Drop a session's changes, and free its name",
	.details = "Its evidence stays.  A running session is refused.\n",
	.example = "pbox rm build",
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = rm_main,
};
