// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "listing.h"

DIR *open_listing(int dir, const char *name)
{
	int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing)
		pb_close_p(&fd);
	return listing;
}

struct dirent *next_entry(DIR *listing)
{
	struct dirent *entry;

	do {
		errno = 0;
		entry = readdir(listing);
	} while (entry && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")));
	return entry;
}
