/* SPDX-License-Identifier: GPL-2.0 */
/* What the two halves of "pbox replay" share. */
#ifndef PBOX_CMD_REPLAY_H
#define PBOX_CMD_REPLAY_H

#include "cmd/cmd.h"
#include "replay/transcript.h"

/* The exit statuses.  But for REPLAY_DIFFERS, they are those of "pbox verify". */
enum {
	REPLAY_INVALID = 1,
	REPLAY_DIFFERS = 1,
	REPLAY_UNABLE = 2,
	REPLAY_DISQUALIFIED = 3,
};

/* Why the record is not replayable, as texts, by its "stop" event or NULL.  Drop the array. */
json_t *replay_reasons(const struct transcript *transcript, const json_t *stop);
/* Each on a line of its own, after @label. */
void replay_put_reasons(FILE *out, const char *label, const json_t *reasons);
/* Unless --key was given. */
void replay_warn_of_signer(const struct cmd_args *args);
/* For a sealed record. */
int replay_execute(const struct cmd_args *args, struct transcript *transcript, struct pb_error *err);

#endif /* PBOX_CMD_REPLAY_H */
