// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/stat.h>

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
		ret = asprintf(root, "/var/lib/pbox");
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
