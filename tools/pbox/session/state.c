// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"

static char *state_root(void)
{
	const char *chosen = getenv("PBOX_STATE"), *xdg = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (chosen && *chosen == '/')
		return xstrdup(chosen);
	if (chosen && *chosen) {
		__autofree char *cwd = getcwd(NULL, 0);

		return cwd ? path_join(cwd, chosen) : NULL;
	}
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

int state_hide(const char *path, struct pb_error *err)
{
	__autofree char *folder = NULL, *link = NULL, *name = identity(path);
	int ret;

	if (!name)
		return pb_fail_errno(err, "cannot find %s", path);
	ret = state_make(STATE_HIDDEN, &folder, err);
	if (ret)
		return ret;
	link = path_join(folder, name);
	unlink(link);
	if (symlink(path, link) && errno != EEXIST)
		return pb_fail_errno(err, "cannot make %s", link);
	return 0;
}

static void add_secret(char ***paths, size_t *count, char *path)
{
	*paths = xgrow(*paths, *count + 1, sizeof(**paths));
	(*paths)[(*count)++] = path;
}

int state_secrets(char ***paths, struct pb_error *err)
{
	__autofree char *folder = NULL;
	__autoclosedir DIR *listing = NULL;
	struct dirent *entry;
	size_t count = 0;
	char *root, *usual;

	*paths = xnew(char *);
	if (state_make(NULL, &root, err) || !root)
		return -err->code;
	add_secret(paths, &count, root);
	usual = realpath(STATE_DEFAULT, NULL);
	if (usual)
		add_secret(paths, &count, usual);

	folder = path_join(root, STATE_HIDDEN);
	listing = opendir(folder);
	if (!listing)
		return errno == ENOENT ? 0 : pb_fail_errno(err, "cannot list %s", folder);
	while ((entry = next_entry(listing))) {
		__autofree char *name = NULL;
		char path[PATH_MAX] = "";

		if (readlinkat(dirfd(listing), entry->d_name, path, sizeof(path) - 1) < 0)
			continue;
		name = identity(path);
		if (name && !strcmp(name, entry->d_name))
			add_secret(paths, &count, xstrdup(path));
		else if (name || errno == ENOENT || errno == ENOTDIR)
			unlinkat(dirfd(listing), entry->d_name, 0);
	}
	return errno ? pb_fail_errno(err, "cannot list %s", folder) : 0;
}
