// SPDX-License-Identifier: GPL-2.0
#include <limits.h>

#include "changes/journal.h"
#include "cmd/cmd.h"
#include "control/remote.h"
#include "session/kept.h"

/* Once the Supervisor has ended, sealed or not, there is nothing to keep the session for. */
static int stop_first(const char *name, struct record *record, struct pb_error *err)
{
	int ret = remote_stop(name, record, err);

	return ret && record->dir >= 0 && !record->live ? 0 : ret;
}

static int remove_evidence(const struct record *record, struct pb_error *err)
{
	if (!record->id)
		return pb_fail(err, EBADMSG, "session '%s' is damaged, and %s; drop --evidence",
			       record->name, "its evidence cannot be found");
	if (kept_remove(record->evidence, record->id, err))
		return pb_fail(err, err->code, "%s; drop --evidence to remove session '%s' alone",
			       err->text, record->name);
	return 0;
}

static int remove_session(const char *name, const struct cmd_args *args, struct pb_error *err)
{
	__cleanup(record_close) struct record record = RECORD_INIT;
	bool force = cmd_value(args, "force");
	int ret = force ? stop_first(name, &record, err) : record_open(name, &record, err);
	__autoclose int lock = -1;

	if (ret)
		return ret;
	/* A damaged record goes too, but not one that a newer pbox wrote. */
	ret = record_load(&record, err);
	if (ret && ret != -EBADMSG && ret != -ENOENT)
		return ret;
	/* Its Supervisor is only clearing up. */
	if (record.live && record.reason)
		record_check_live(&record, true);
	if (record.live)
		return pb_fail(err, EBUSY, "session '%s' is running; end it with 'pbox stop %s'",
			       record.name, record.name);
	ret = journal_check_idle(&record, force, &lock, err);
	/* First, so that a refusal leaves the session too. */
	if (!ret && cmd_value(args, "evidence"))
		ret = remove_evidence(&record, err);
	ret = ret ?: record_remove(&record, err);
	if (ret || !args->json)
		return ret;
	return cmd_put_json(json_pack("{ss,sb}", "name", record.name, "removed", true), err);
}

static int rm_main(const struct cmd_args *args, struct pb_error *err)
{
	return cmd_each_operand(args, remove_session);
}

const struct command cmd_rm = {
	.name = "rm",
	.synopsis = "[OPTION]... NAME...",
	.summary = "Drop a session's changes, and free its name",
	.details = "A running session is refused.  Its evidence stays unless --evidence is given,\n"
		   "which is refused for 6 months at Tier 2 and for 24 at Tier 3.\n",
	.example = "pbox rm build",
	.options = (const struct cmd_option[]) {
		{ "force", NULL, "stop a running session first, and seal its evidence" },
		{ "evidence", NULL, "delete its evidence too, unless that is under retention" },
		{}
	},
	.min_operands = 1,
	.max_operands = UINT_MAX,
	.run = rm_main,
};
