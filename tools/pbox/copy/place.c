// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "copy/place.h"
#include "session/alloc.h"
#include "session/fs.h"

#define LINKS_MAX	40
#define PARENT_MODE	0755

/* Like system calls, the functions that take no error return -1 and set errno. */

static char *folder_of(const char *path)
{
	__autofree char *copy = xstrdup(path);

	return xstrdup(dirname(copy));
}

static int split(const struct side *side, const char *path, struct place *place)
{
	__autofree char *folder = folder_of(path), *copy = xstrdup(path);

	place_free(place);
	place->name = xstrdup(basename(copy));
	place->dir = side_open(side, folder, O_DIRECTORY);
	return place->dir < 0 ? -1 : 0;
}

/* Each folder whose name a slash follows. */
static int make_parents(const struct side *side)
{
	const char *path = side->path;

	for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		__cleanup(place_free) struct place place = { .dir = -1 };
		__autofree char *folder = must(strndup(path, slash - path));

		if (split(side, folder, &place) ||
		    (mkdirat(place.dir, place.name, PARENT_MODE) && errno != EEXIST))
			return -1;
	}
	return 0;
}

/* By hand, since the name that is wanted is the last link's target, which may be missing. */
static int follow_links(const struct side *side, struct place *place)
{
	__autofree char *path = xstrdup(side->path);

	for (int links = 0; links <= LINKS_MAX; links++) {
		__autofree char *folder = NULL;
		char target[PATH_MAX + 1] = "";

		if (split(side, path, place))
			return -1;
		if (readlinkat(place->dir, place->name, target, PATH_MAX) < 0)
			return errno == EINVAL || errno == ENOENT ? 0 : -1;

		folder = folder_of(path);
		free(path);
		path = path_join(*target == '/' ? "" : folder, target);
	}
	errno = ELOOP;
	return -1;
}

static bool lies_in(int dir, const struct copy_header *folder)
{
	__autoclose int fd = openat(dir, ".", O_PATH | O_CLOEXEC);
	struct stat st, last = {};

	while (!fstat(fd, &st) && (st.st_dev != last.st_dev || st.st_ino != last.st_ino)) {
		__autoclose int child = fd;

		fd = openat(child, "..", O_PATH | O_CLOEXEC);
		if (st.st_dev == folder->device && st.st_ino == folder->inode)
			return true;
		last = st;
	}
	return false;
}

/*
 * On the host, a symlink at the destination may be one that a sandbox made, in a
 * share or by an earlier copy.  So it is followed only if a slash asks for that.
 */
static int locate(const struct side *side, const struct copy_packet *top, struct place *place,
		  const char **reason)
{
	bool is_file = top->header.type == COPY_FILE, inside = side->root >= 0;
	struct stat st = {};

	place->dir = side_open(side, side->path, inside ? 0 : O_NOFOLLOW);
	if (place->dir < 0 ? errno != ENOENT : fstat(place->dir, &st))
		return -1;

	if (S_ISDIR(st.st_mode)) {
		place->name = xstrdup(*top->data ? top->data : ".");
		place->within = *top->data;
		return 0;
	}
	if (S_ISLNK(st.st_mode)) {
		*reason = "it is a symlink; name its target, or add a / if that is a folder";
		errno = ELOOP;
		return -1;
	}
	if (is_file && side->path[strlen(side->path) - 1] == '/') {
		errno = ENOENT;
		return -1;
	}
	return inside ? follow_links(side, place) : split(side, side->path, place);
}

int place_find(const struct side *side, const struct copy_packet *top, struct place *place,
	       struct pb_error *err)
{
	const char *reason = NULL;

	if ((side->parents && make_parents(side)) || locate(side, top, place, &reason)) {
		if (errno == ENOENT && !side->parents)
			reason = "No such file or directory; --parents makes missing folders";
		return side_fail(side, "write", "", errno, reason, err);
	}
	if (is_kernel_file(place->dir))
		return side_fail(side, "write", "", EINVAL, KERNEL_FILE, err);

	/* At Tier 0, and in a writable share, both ends see the same folders. */
	if (top->header.type == COPY_FOLDER && lies_in(place->dir, &top->header))
		return side_fail(side, "write", "", EINVAL, "it lies in the folder to copy", err);
	return 0;
}

void place_free(struct place *place)
{
	close_fd(&place->dir);
	free(place->name);
	place->name = NULL;
}
