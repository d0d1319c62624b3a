/* SPDX-License-Identifier: GPL-2.0 */
/* Listing a folder.  Like the C library's calls, these return NULL and set errno. */
#ifndef PB_LISTING_H
#define PB_LISTING_H

#include <dirent.h>

#include "util.h"

/* A listing of its own, so that @dir keeps its position.  @name must not be a symlink. */
DIR *open_listing(int dir, const char *name);
/* Skips "." and "..".  At the end, errno is 0. */
struct dirent *next_entry(DIR *listing);

static inline void closedir_p(DIR **listing)
{
	int saved = errno;

	if (*listing)
		closedir(*listing);
	errno = saved;
}

#define __autoclosedir	__cleanup(closedir_p)

#endif /* PB_LISTING_H */
