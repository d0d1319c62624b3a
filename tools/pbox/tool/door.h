/* SPDX-License-Identifier: GPL-2.0 */
/* The socket at which a Harness asks for tools.  Each connection goes to session->tool_caller. */
#ifndef PBOX_TOOL_DOOR_H
#define PBOX_TOOL_DOOR_H

#include "session/session.h"

#define DOOR_VARIABLE	"TOOL_SOCKET"

struct ids;

/*
 * For the Harness's container, once it is created, and before the module enforces it or anything
 * runs in it.  @root and @cgroup are its folders.
 */
int door_open_inside(struct session *session, int root, int cgroup, const struct ids *ids,
		     struct pb_error *err);
/* At Tier 0, unless that has been done. */
int door_open_on_host(struct session *session, struct pb_error *err);
/* Where the Harness finds it.  Free the result. */
char *door_path(const struct session *session);
void door_close(struct session *session);

#endif /* PBOX_TOOL_DOOR_H */
