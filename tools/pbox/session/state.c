// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/state.h"

static int state_root(char **root, struct pb_error *err)
{
	const char *chosen = getenv("PBOX_STATE"), *xdg = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");
	__autofree char *cwd = NULL;
	int ret;

	if (chosen && *chosen == '/') {
		ret = asprintf(root, "%s", chosen);
	} else if (chosen && *chosen) {
		cwd = getcwd(NULL, 0);
		ret = cwd ? asprintf(root, "%s/%s", cwd, chosen) : -1;
	} else if (!geteuid()) {
		ret = asprintf(root, STATE_DEFAULT);
	} else if (xdg && *xdg == '/') {
		ret = asprintf(root, "%s/pbox", xdg);
	} else if (home && *home == '/') {
		ret = asprintf(root, "%s/.local/state/pbox", home);
	} else {
		return pb_fail(err, ENOENT, "no state folder, as HOME is not set; set PBOX_STATE");
	}
	if (ret < 0) {
		*root = NULL;
		return pb_fail_errno(err, "cannot name the state folder");
	}
	return 0;
}

int state_path(const char *part, char **path, struct pb_error *err)
{
	__autofree char *root = NULL;
	int ret = state_root(&root, err);

	if (ret)
		return ret;
	if (asprintf(path, "%s%s%s", root, part ? "/" : "", part ?: "") < 0) {
		*path = NULL;
		return pb_fail_errno(err, "cannot name the state folder");
	}
	return 0;
}

int state_make(const char *part, char **path, struct pb_error *err)
{
	__autofree char *wanted = NULL;
	int ret = state_path(part, &wanted, err);
	char *end = wanted;

	if (ret)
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
	if (state_make(NULL, &root, err))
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
