/* SPDX-License-Identifier: GPL-2.0 */
/* --level: refusing at once a session whose evidence could not support it. */
#ifndef PBOX_LEVEL_H
#define PBOX_LEVEL_H

#include "session/config.h"

struct session;

/* Fills the level's defaults, and refuses the settings that would fail one of its gates. */
int level_configure(struct config *config, struct pb_error *err);
/* The same for the host, once the key and the meters are open. */
int level_check(struct session *session, struct pb_error *err);

#endif /* PBOX_LEVEL_H */
