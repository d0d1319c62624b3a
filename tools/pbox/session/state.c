// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"

#define FRESH_LINK	".new"

static char *state_root(void)
{
	const char *chosen = getenv("PBOX_STATE"), *xdg = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (chosen && *chosen)
		return path_absolute(chosen);
	if (!geteuid())
		return xstrdup(STATE_DEFAULT);
	if (xdg && *xdg == '/')
		return path_join(xdg, "pbox");
	return home && *home == '/' ? path_join(home, ".local/state/pbox") : NULL;
}

int state_path(const char *part, char **path, struct pb_error *err)
{
	__autofree char *root = state_root();

	*path = root ? path_join(root, part ?: "") : NULL;
	if (!root)
		return pb_fail(err, ENOENT, "no state folder; set PBOX_STATE to an absolute path");
	return 0;
}

int state_make(const char *part, char **path, struct pb_error *err)
{
	__autofree char *wanted = NULL;
	int ret = state_path(part, &wanted, err);
	char *end = wanted;

	*path = NULL;
	if (!wanted)
		return ret;
	do {
		char saved;

		end = strchrnul(end + 1, '/');
		saved = *end;
		*end = '\0';
		if (mkdir(wanted, 0700) && errno != EEXIST)
			return pb_fail(err, errno, "cannot make %s: %m; set PBOX_STATE elsewhere",
				       wanted);
		*end = saved;
	} while (*end);

	*path = realpath(wanted, NULL);
	return *path ? 0 : pb_fail_errno(err, "cannot use the state folder %s", wanted);
}

/* It tells a file from a later one of the same name.  NULL if there is none. */
static char *identity(const char *path)
{
	struct statx st = {};

	if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &st))
		return NULL;
	return xasprintf("%llx-%llx.%x", st.stx_ino, st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
}

static bool read_link(int dir, const char *name, char target[PATH_MAX])
{
	ssize_t len = readlinkat(dir, name, target, PATH_MAX - 1);

	target[len < 0 ? 0 : len] = '\0';
	return len >= 0;
}

/* The lock keeps one session from pruning a link that another has just mended. */
static DIR *lock_hidden(struct pb_error *err)
{
	__autofree char *folder = NULL;
	DIR *listing;

	if (state_make(STATE_HIDDEN, &folder, err) || !folder)
		return NULL;
	listing = opendir(folder);
	if (listing && !flock(dirfd(listing), LOCK_EX))
		return listing;
	pb_fail_errno(err, "cannot lock %s", folder);
	closedir_p(&listing);
	return NULL;
}

int state_hide(const char *path, struct pb_error *err)
{
	__autofree char *name = identity(path);
	__autoclosedir DIR *hidden = NULL;
	char target[PATH_MAX];
	int dir;

	if (!name)
		return pb_fail_errno(err, "cannot find %s", path);
	hidden = lock_hidden(err);
	if (!hidden)
		return -err->code;
	dir = dirfd(hidden);
	if (read_link(dir, name, target) && !strcmp(target, path))
		return 0;
	unlinkat(dir, FRESH_LINK, 0);
	if (symlinkat(path, dir, FRESH_LINK) || renameat(dir, FRESH_LINK, dir, name))
		return pb_fail_errno(err, "cannot note %s in the state folder", path);
	return 0;
}

void state_unhide(const char *path)
{
	struct pb_error ignored;
	__autofree char *name = identity(path);
	__autoclosedir DIR *hidden = lock_hidden(&ignored);

	if (name && hidden)
		unlinkat(dirfd(hidden), name, 0);
}

static void add_secret(char ***paths, size_t *count, char *path)
{
	*paths = xgrow(*paths, *count + 1, sizeof(**paths));
	(*paths)[(*count)++] = path;
}

/* Consumes @root.  Any part of it may be a symlink to another disk. */
static void add_state(char ***paths, size_t *count, char *root)
{
	static const char *const parts[] = {
		STATE_SESSIONS, STATE_EVIDENCE, STATE_KEYS, STATE_RUNTIME, STATE_HIDDEN,
		STATE_IMAGES, STATE_NETWORKS, STATE_KITS,
	};

	add_secret(paths, count, root);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		__autofree char *part = path_join(root, parts[i]);
		__autofree char *real = realpath(part, NULL);

		if (real && !path_below(real, root))
			add_secret(paths, count, xstrdup(real));
	}
}

int state_secrets(char ***paths, struct pb_error *err)
{
	__autoclosedir DIR *hidden = NULL;
	struct dirent *entry;
	size_t count = 0;
	char *root, *usual;

	*paths = xnew(char *);
	if (state_make(NULL, &root, err) || !root)
		return -err->code;
	add_state(paths, &count, root);
	usual = realpath(STATE_DEFAULT, NULL);
	if (usual)
		add_state(paths, &count, usual);

	hidden = lock_hidden(err);
	if (!hidden)
		return -err->code;
	while ((entry = next_entry(hidden))) {
		__autofree char *name = NULL;
		char path[PATH_MAX];

		if (!read_link(dirfd(hidden), entry->d_name, path))
			continue;
		name = identity(path);
		if (name && !strcmp(name, entry->d_name))
			add_secret(paths, &count, xstrdup(path));
		else if (name || errno == ENOENT || errno == ENOTDIR)
			unlinkat(dirfd(hidden), entry->d_name, 0);
	}
	return errno ? pb_fail_errno(err, "cannot list %s/%s", root, STATE_HIDDEN) : 0;
}
