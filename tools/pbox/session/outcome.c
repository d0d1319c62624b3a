// SPDX-License-Identifier: GPL-2.0
#include "evidence/evidence.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "session/outcome.h"

const char *outcome_name(enum outcome_kind kind)
{
	static const char *const names[] = {
		[OUTCOME_EXITED] = "exited",
		[OUTCOME_SIGNALLED] = "signalled",
		[OUTCOME_TIMED_OUT] = "timed_out",
		[OUTCOME_OOM] = "oom",
		[OUTCOME_UNAVAILABLE] = "unavailable",
	};

	return names[kind];
}

void outcome_fail(struct outcome *outcome, const struct pb_error *err)
{
	if (outcome->kind == OUTCOME_UNAVAILABLE)
		return;
	outcome->kind = OUTCOME_UNAVAILABLE;
	outcome->status = EXIT_SUPERVISOR;
	outcome->signal = 0;
	outcome->disk_full |= err->code == ENOSPC || err->code == EDQUOT;
	outcome->error = *err;
}

void outcome_cut_short(struct outcome *outcome, int signal)
{
	if (outcome->kind == OUTCOME_UNAVAILABLE)
		return;
	outcome->kind = signal ? OUTCOME_SIGNALLED : OUTCOME_TIMED_OUT;
	outcome->status = signal ? EXIT_SIGNAL_BASE + signal : EXIT_TIMED_OUT;
	outcome->signal = signal;
}

json_t *outcome_to_json(const struct outcome *outcome)
{
	json_t *object = must(json_pack("{ss,si}", "outcome", outcome_name(outcome->kind),
					"status", outcome->status));

	if (outcome->command)
		xjson_set(object, "command", json_integer(outcome->command));
	if (outcome->signal)
		xjson_set(object, "signal", json_integer(outcome->signal));
	if (outcome->oom_kills)
		xjson_set(object, "oom_kills", json_integer((json_int_t)outcome->oom_kills));
	if (outcome->disk_full)
		xjson_set(object, "disk_full", json_true());
	if (!outcome->error.code)
		return object;
	xjson_set(object, "errno", json_integer(outcome->error.code));
	return must(evidence_with_string(object, "error", outcome->error.text));
}
