// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <time.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/harness_watch.h"

/* Of a file system that keeps whole seconds; FAT keeps every other. */
#define COARSE_STEP	(2 * (int64_t)NSEC_PER_SEC)
#define RETRY_NS	1000000

static int64_t ns_of(const struct timespec *time)
{
	return time->tv_sec * (int64_t)NSEC_PER_SEC + time->tv_nsec;
}

/*
 * File times move in steps, and a change within the step of the last one would not show.  A time
 * that is far ahead is another clock's, and a change would move it all the same.
 */
static bool is_fresh(const struct stat *st, int64_t now)
{
	int64_t changed = ns_of(&st->st_ctim);

	return now <= changed + (st->st_ctim.tv_nsec ? 0 : COARSE_STEP) &&
	       changed < now + COARSE_STEP;
}

static void wait_until_stale(const struct stat *st)
{
	struct timespec now;

	while (!clock_gettime(CLOCK_REALTIME_COARSE, &now) && is_fresh(st, ns_of(&now)))
		nanosleep(&(struct timespec){ .tv_nsec = RETRY_NS }, NULL);
}

/* "work/../agent" does not lie in "work", which may go while the session runs. */
static char *without_detour(const char *path)
{
	__autofree char *detour = NULL, *real = NULL;
	const char *rest = NULL;

	for (const char *at = path; (at = strstr(at, "/..")); at++) {
		if (!at[3] || at[3] == '/')
			rest = at + 3;
	}
	if (!rest)
		return xstrdup(path);
	detour = must(strndup(path, rest - path));
	real = realpath(detour, NULL);
	return real ? path_join(real, rest + strspn(rest, "/")) : NULL;
}

/* A detached Supervisor leaves its folder.  A final slash would make lstat() follow a link. */
static char *absolute(const char *path)
{
	__autofree char *named = path_absolute(path);
	char *whole = named ? without_detour(named) : NULL;

	for (size_t len = whole ? strlen(whole) : 0; len > 1 && whole[len - 1] == '/'; len--)
		whole[len - 1] = '\0';
	return whole;
}

int watch_start(struct watch *watch, const char *path, struct pb_error *err)
{
	__autofree char *changed = NULL;

	watch->path = absolute(path);
	if (!watch->path || lstat(watch->path, &watch->name))
		return pb_fail_errno(err, "cannot open it");
	if (tree_read(&watch->tree, path, err))
		return -err->code;
	if (!S_ISDIR(watch->tree.entries->stamp.st_mode))
		return pb_fail(err, ENOTDIR, "it is not a folder");
	wait_until_stale(&watch->name);
	for (size_t i = 0; i < watch->tree.count; i++)
		wait_until_stale(&watch->tree.entries[i].stamp);
	if (watch_check(watch, true, &changed))
		return pb_fail(err, EAGAIN, "%s changed while it was read; try again",
			       *changed ? changed : "it");
	return 0;
}

static const char *compare_stamps(const struct stat *then, const struct stat *now)
{
	if (then->st_dev != now->st_dev || then->st_ino != now->st_ino)
		return "replaced";
	return ns_of(&then->st_ctim) != ns_of(&now->st_ctim) ? "changed" : NULL;
}

/* A folder changes with its entries, which say more. */
static const char *compare_trees(const struct tree *then, const struct tree *now, bool contents,
				 const char **path)
{
	const char *how;

	for (size_t i = 0; i < now->count; i++) {
		*path = now->entries[i].path;
		if (!tree_find(then, *path))
			return "added";
	}
	for (size_t i = then->count; i--;) {
		const struct tree_entry *old = &then->entries[i], *new = tree_find(now, old->path);

		*path = old->path;
		how = new ? compare_stamps(&old->stamp, &new->stamp) : "removed";
		if (how)
			return how;
		if (contents && strcmp(old->sha256, new->sha256) != 0)
			return "changed";
	}
	return NULL;
}

/* The Supervisor's own want is no change.  The next look sees whatever this one would have. */
static const char *failed_look(int code, bool last)
{
	return !last && (code == EMFILE || code == ENFILE || code == ENOMEM) ? NULL : "unreadable";
}

static const char *compare(const struct watch *watch, bool contents, char **path)
{
	__cleanup(tree_free) struct tree now = {};
	const char *how = NULL, *where = "";
	struct pb_error err;
	struct stat name;

	if (lstat(watch->path, &name))
		how = errno == ENOENT ? "removed" : failed_look(errno, contents);
	else if (name.st_dev != watch->name.st_dev || name.st_ino != watch->name.st_ino)
		how = "replaced";
	else if ((contents ? tree_read : tree_stamp)(&now, watch->path, &err))
		how = failed_look(err.code, contents);
	else
		how = compare_trees(&watch->tree, &now, contents, &where) ?:
		      compare_stamps(&watch->name, &name);
	*path = how ? xstrdup(where) : NULL;
	return how;
}

/* A look that met a change in the making has seen half of it, so a second one names it. */
const char *watch_check(const struct watch *watch, bool contents, char **path)
{
	const char *how = compare(watch, contents, path), *better;
	char *where = NULL;

	better = how ? compare(watch, false, &where) : NULL;
	if (!better)
		return how;
	free(*path);
	*path = where;
	return better;
}

void watch_free(struct watch *watch)
{
	free(watch->path);
	tree_free(&watch->tree);
}
