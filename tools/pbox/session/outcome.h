/* SPDX-License-Identifier: GPL-2.0 */
/* How a command ended: for its exit event, for --status-fd, and for pbox's exit status. */
#ifndef PBOX_OUTCOME_H
#define PBOX_OUTCOME_H

#include <jansson.h>
#include <stdint.h>

#include "error.h"

enum outcome_kind {
	OUTCOME_EXITED,
	OUTCOME_SIGNALLED,
	OUTCOME_TIMED_OUT,
	OUTCOME_OOM,
	OUTCOME_UNAVAILABLE,
};

/**
 * struct outcome - a command's end
 * @command: its number, or 0 if it never had one
 * @kind: how it ended
 * @status: what pbox exits with for that
 * @signal: the one that ended it, or 0
 * @oom_kills: its processes that were killed for memory
 * @disk_full: it failed, and the overlay or the evidence had no room
 * @error: if it has a code, why the command did not run, or what pbox failed at
 */
struct outcome {
	unsigned int command;
	enum outcome_kind kind;
	int status;
	int signal;
	uint64_t oom_kills;
	bool disk_full;
	struct pb_error error;
};

const char *outcome_name(enum outcome_kind kind);
/* pbox itself failed.  The first such failure stays. */
void outcome_fail(struct outcome *outcome, const struct pb_error *err);
/* The wait for what followed the command was ended by @signal or, for 0, by the time-out. */
void outcome_cut_short(struct outcome *outcome, int signal);
json_t *outcome_to_json(const struct outcome *outcome);

#endif /* PBOX_OUTCOME_H */
