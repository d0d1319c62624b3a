/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A recorded copy, made again.  A child plays the host's end, as "pbox cp" would, and opens no
 * file of the host: what it sends comes from the record, and what it gets is dropped.
 */
#ifndef PBOX_REPLAY_RECOPY_H
#define PBOX_REPLAY_RECOPY_H

#include "replay/index.h"
#include "session/session.h"

/* Runs the loop until the copy of the "copy" @event has ended, or the session is to. */
int recopy(struct session *session, const struct index *index, const json_t *event,
	   struct pb_error *err);

#endif /* PBOX_REPLAY_RECOPY_H */
