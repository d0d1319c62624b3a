/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A plan's files as the sandbox will see them, before anything is mounted.  Symlinks are followed
 * here and never by the kernel, so none leads out of the layout or to a name that it hides.
 */
#ifndef PBOX_PLAN_VIEW_H
#define PBOX_PLAN_VIEW_H

#include "session/plan.h"

#define VIEW_STEPS_MAX	32768

enum place_kind {
	PLACE_BARRED,		/* hidden, special, too large, or with no way to it */
	PLACE_FREE,		/* a mask could make it, and the folders above it */
	PLACE_FOLDER,
	PLACE_FILE,		/* regular, and of MASK_BASE_MAX bytes at most */
	PLACE_MASK,		/* a file that pbox supplies */
	PLACE_LINK,		/* only while a path is resolved */
};

struct place {
	enum place_kind kind;
	char *path;		/* inside, with no symlink */
};

/* After VIEW_STEPS_MAX names have been looked up or listed, every place is barred. */
struct view {
	const struct plan *plan;
	unsigned int steps;
};

static inline void place_free(struct place *place)
{
	free(place->path);
}

#define __autoplace	__cleanup(place_free)

/* A relative @path starts from @folder, which is the path of a PLACE_FOLDER. */
struct place view_find(struct view *view, const char *folder, const char *path);
/* Calls @found for each place of that @kind that matches @pattern, in which names may have "*". */
void view_match(struct view *view, const char *folder, const char *pattern, enum place_kind kind,
		void (*found)(struct view *view, const char *path));

#endif /* PBOX_PLAN_VIEW_H */
