/* SPDX-License-Identifier: GPL-2.0 */
/* A recorded session's --harness and --policy, made again from its evidence. */
#ifndef PBOX_REPLAY_RESTORE_H
#define PBOX_REPLAY_RESTORE_H

#include "replay/transcript.h"
#include "session/config.h"

/* A folder, which "pbox gc" leaves for as long as @lock is open. */
struct restored {
	char *path;
	int lock;
};

#define RESTORED_INIT	{ .lock = -1 }

/*
 * If the pinned @transcript has them, puts them in a new folder in @state, and in @config.  The
 * new session audits them as it would any.  Whatever the result, call restored_remove().
 */
int restore_harness(const struct transcript *transcript, const char *state, struct config *config,
		    struct restored *restored, struct pb_error *err);
void restored_remove(struct restored *restored);

#endif /* PBOX_REPLAY_RESTORE_H */
