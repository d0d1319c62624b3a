/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Doing again what a record's callers did, in its order.  Each act waits for the output and the
 * exits that came before it, and then for as long as it had after the last of those.
 */
#ifndef PBOX_REPLAY_DRIVE_H
#define PBOX_REPLAY_DRIVE_H

#include "replay/index.h"
#include "session/session.h"

#define DRIVE_MAX_PAUSE_DEFAULT	(10 * NSEC_PER_SEC)
#define DRIVE_PATIENCE_DEFAULT	(60 * NSEC_PER_SEC)
#define DRIVE_SLOWDOWN_MAX	4

/**
 * struct pace - how long to wait, in ns
 * @max_pause: at most, between two acts while no command runs
 * @patience: for output or an exit, beyond DRIVE_SLOWDOWN_MAX times what it took in the record
 */
struct pace {
	uint64_t max_pause;
	uint64_t patience;
};

/*
 * Returns with no command running.  It stops early if the session is to, or if an act cannot even
 * begin; @stuck then says why, and is else left alone.  It fails only for a damaged record.
 */
int drive(struct session *session, const struct index *index, const struct pace *pace,
	  struct pb_error *stuck, struct pb_error *err);

#endif /* PBOX_REPLAY_DRIVE_H */
