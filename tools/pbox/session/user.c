// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/user.h"
#include "units.h"

#define DATABASE_SIZE_MAX	(16 << 20)

/*
 * The sandbox chooses what is there, and may be changing it.  So it is read only if it is a
 * plain file, never past the size that it had, and with no wait for a lease.  A file in /proc
 * has no size.
 */
static FILE *open_database(int root, const char *path)
{
	__autoclose int found = open_in_root(root, path, O_PATH), fd = -1;
	__autofree char *text = NULL;
	char name[FD_PATH_SIZE];
	struct stat st;
	ssize_t len;
	FILE *copy;

	if (found < 0 || fstat(found, &st) || !S_ISREG(st.st_mode) || !st.st_size ||
	    st.st_size > DATABASE_SIZE_MAX)
		return NULL;
	fd = open(fd_path(found, name), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	text = must(malloc(st.st_size));
	len = fd < 0 ? -1 : read(fd, text, st.st_size);
	if (len <= 0)
		return NULL;
	copy = must(fmemopen(NULL, len + 1, "w+"));
	fwrite(text, 1, len, copy);
	rewind(copy);
	return copy;
}

static bool parse_id(const char *text, unsigned int *id)
{
	struct pb_error ignored;
	uint64_t value;

	if (pb_parse_u64(text, &value, &ignored) || value >= UINT32_MAX)
		return false;
	*id = value;
	return true;
}

static bool find_passwd(int root, const char *name, struct user *user)
{
	__autofclose FILE *file = open_database(root, "/etc/passwd");
	bool numeric = parse_id(name, &user->uid);
	const struct passwd *entry;

	user->gid = user->uid;
	while (file && (entry = fgetpwent(file))) {
		if (numeric ? entry->pw_uid != user->uid : strcmp(entry->pw_name, name) != 0)
			continue;
		user->uid = entry->pw_uid;
		user->gid = entry->pw_gid;
		user->name = xstrdup(entry->pw_name);
		user->home = xstrdup(entry->pw_dir && *entry->pw_dir ? entry->pw_dir : "/");
		return true;
	}
	user->home = xstrdup("/");
	return numeric;
}

static bool find_group(int root, const char *name, struct user *user)
{
	__autofclose FILE *file = open_database(root, "/etc/group");
	const struct group *entry;

	if (parse_id(name, &user->gid))
		return true;
	while (file && (entry = fgetgrent(file))) {
		if (!strcmp(entry->gr_name, name)) {
			user->gid = entry->gr_gid;
			return true;
		}
	}
	return false;
}

static void find_memberships(int root, struct user *user)
{
	__autofclose FILE *file = user->name ? open_database(root, "/etc/group") : NULL;
	const struct group *entry;

	while (file && user->nr_groups < USER_GROUPS_MAX && (entry = fgetgrent(file))) {
		char **member = entry->gr_mem;

		while (*member && strcmp(*member, user->name) != 0)
			member++;
		if (*member && entry->gr_gid != user->gid)
			user->groups[user->nr_groups++] = entry->gr_gid;
	}
}

int user_find(int root, const char *spec, struct user *user, struct pb_error *err)
{
	__autofree char *name = xstrdup(spec);
	char *group = strchr(name, ':');

	memset(user, 0, sizeof(*user));
	if (group)
		*group++ = '\0';
	if (!find_passwd(root, name, user))
		return pb_fail(err, ENOENT, "--user: no '%s' in /etc/passwd; give a number", name);
	if (group && !find_group(root, group, user))
		return pb_fail(err, ENOENT, "--user: no '%s' in /etc/group; give a number", group);
	user->groups[user->nr_groups++] = user->gid;
	if (!group)
		find_memberships(root, user);
	return 0;
}

int user_check_ids(const struct user *user, const struct ids *ids, struct pb_error *err)
{
	uid_t highest = user->uid;

	for (unsigned int i = 0; i < user->nr_groups; i++)
		highest = MAX(user->groups[i], highest);
	/* The sandbox may have written it, and to setresuid() it means "stay root". */
	if (highest == (uid_t)-1)
		return pb_fail(err, EINVAL, "--user: the id %u is not valid; give another", highest);
	if (ids->first && highest >= IDS_COUNT)
		return pb_fail(err, EINVAL, "--user: the id %u is above Tier 2's %u; give another",
			       highest, IDS_COUNT - 1);
	return 0;
}

void user_free(struct user *user)
{
	free(user->name);
	free(user->home);
}
