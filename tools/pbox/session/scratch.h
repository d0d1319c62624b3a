/* SPDX-License-Identifier: GPL-2.0 */
/* Folders that are locked while their maker needs them, so that those of a killed one are known. */
#ifndef PBOX_SCRATCH_H
#define PBOX_SCRATCH_H

#include "session/leftovers.h"

/* In the state folder: a replay's --harness and --policy. */
#define SCRATCH_RESTORED	".restored-"

/* Makes a new folder in @parent, and returns the descriptor that locks it.  Free *@path. */
int scratch_make(const char *parent, const char *prefix, char **path, struct pb_error *err);
/* Removes those with @prefix that nobody has locked.  @report may be NULL. */
int scratch_sweep(const char *parent, const char *prefix, const char *kind, leftover_fn report,
		  void *arg, struct pb_error *err);

#endif /* PBOX_SCRATCH_H */
