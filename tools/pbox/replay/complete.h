/* SPDX-License-Identifier: GPL-2.0 */
/* Whether a session's record has all that reached its sandbox, and all that came of it. */
#ifndef PBOX_REPLAY_COMPLETE_H
#define PBOX_REPLAY_COMPLETE_H

#include "session/session.h"

/* Once its tier has stopped: gives session_unreplayable() each reason that is known only then. */
void check_complete(struct session *session);

#endif /* PBOX_REPLAY_COMPLETE_H */
