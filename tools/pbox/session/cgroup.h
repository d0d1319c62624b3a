/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session's cgroup: CGROUP_ROOT/pbox-ID, with a child for each role, and one of
 * that for each command.
 */
#ifndef PBOX_CGROUP_H
#define PBOX_CGROUP_H

#include "session/config.h"

#define CGROUP_ROOT	"/sys/fs/cgroup"
#define CGROUP_PREFIX	"pbox-"

int cgroup_check(struct pb_error *err);
/* Turns on @controllers, such as "+cpu +io", for every session's cgroup.  Sets errno. */
int cgroup_enable(const char *controllers);
/* Makes it with its limits, and returns its folder.  Closing that abandons it. */
int cgroup_create(const char *id, const struct config *config, struct pb_error *err);
/* Returns the folder of a new child.  Programs size themselves by its limits, so it has them too. */
int cgroup_create_child(int cgroup, const char *name, const struct config *config,
			struct pb_error *err);
/* Kills whatever is in it, waits, and removes it.  One that is not there is no failure. */
int cgroup_remove(const char *id, struct pb_error *err);
/* A Supervisor, of whichever state folder, made it and has let go of it. */
bool cgroup_abandoned(const char *id);

/* These take the folder, and a child's name or ".". */
int cgroup_kill(int cgroup, const char *child);
bool cgroup_populated(int cgroup, const char *child);
/* With those below it, as far as they are empty. */
void cgroup_remove_child(int cgroup, const char *child);

#endif /* PBOX_CGROUP_H */
