/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The settings of a replay.  A record may be a stranger's, so they are taken from it by a list of
 * those that cannot reach the host.  Any other that it needs must be given again.
 */
#ifndef PBOX_REPLAY_SETUP_H
#define PBOX_REPLAY_SETUP_H

#include "replay/index.h"
#include "session/config.h"

/* Lays the @recorded settings on a new @config.  The user's follow, and then setup_check(). */
int setup_take(struct config *config, const struct index *index, const json_t *recorded,
	       struct pb_error *err);
/* A usage error names each flag that is still wanted.  The keys of @given are those given. */
int setup_check(const struct config *config, const json_t *recorded, const json_t *given,
		struct pb_error *err);
/* As config_finish(), and it takes the route out from a sandbox that the module may not contain. */
int setup_finish(struct config *config, uint64_t now, struct pb_error *err);
/* Sets what a Harness's tools had from the recorded session, in @config->exec. */
int setup_take_calls(struct config *config, const json_t *recorded, struct pb_error *err);

#endif /* PBOX_REPLAY_SETUP_H */
