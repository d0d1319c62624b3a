/* SPDX-License-Identifier: GPL-2.0 */
/* What stands in for the module under gVisor, whose own processes could not work within it. */
#ifndef PBOX_GVISOR_H
#define PBOX_GVISOR_H

#include "session/config.h"

/* Refuses the settings that only the module could honour. */
int gvisor_check(struct config *config, struct pb_error *err);
/* Returns a descriptor.  When it closes, even at the caller's death, all in @cgroup is killed. */
int gvisor_watch(int cgroup, struct pb_error *err);

#endif /* PBOX_GVISOR_H */
