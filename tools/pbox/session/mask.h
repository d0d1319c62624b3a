/* SPDX-License-Identifier: GPL-2.0 */
/* Making the folders that lie above a layer's source in its overlay. */
#ifndef PBOX_MASK_H
#define PBOX_MASK_H

#include "session/ids.h"
#include "session/layout.h"

/*
 * Makes and opens a folder with the attributes of the folder @original or, if that is -1,
 * one of root's.  Its owners are put through @ids.  Returns -1 and sets errno.
 */
int mask_make_twin(int dir, const char *name, int original, const struct ids *ids);
/* Makes and opens the mask of @layer, whose files are in the folder @source, or -1. */
int mask_make(const struct layer *layer, int dir, const char *name, int source,
	      const struct ids *ids, struct pb_error *err);

#endif /* PBOX_MASK_H */
