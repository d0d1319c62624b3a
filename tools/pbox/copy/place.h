/* SPDX-License-Identifier: GPL-2.0 */
/* Where the top entry of a copy goes. */
#ifndef PBOX_COPY_PLACE_H
#define PBOX_COPY_PLACE_H

#include "copy/side.h"

/**
 * struct place - a name in a folder
 * @dir: the folder, pinned; or -1
 * @name: the name, which need not be there; "." for the folder itself
 * @within: the side's path names @dir, and not the entry
 */
struct place {
	int dir;
	char *name;
	bool within;
};

/*
 * As cp(1) decides it, for the COPY_FILE or COPY_FOLDER at @top.  Free @place
 * whatever the result.
 */
int place_find(const struct side *side, const struct copy_packet *top, struct place *place,
	       struct pb_error *err);
void place_free(struct place *place);

#endif /* PBOX_COPY_PLACE_H */
