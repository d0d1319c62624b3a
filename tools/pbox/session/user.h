/* SPDX-License-Identifier: GPL-2.0 */
/* Who a command runs as, by the sandbox's own /etc/passwd and /etc/group. */
#ifndef PBOX_USER_H
#define PBOX_USER_H

#include <sys/types.h>

#include "session/ids.h"

#define USER_GROUPS_MAX	256

struct user {
	uid_t uid;
	gid_t gid;
	gid_t groups[USER_GROUPS_MAX];
	unsigned int nr_groups;
	char *name;		/* NULL for a number with no entry */
	char *home;
};

/* @spec is USER[:GROUP], by name or number.  A uid with no entry gets the same number as gid. */
int user_find(int root, const char *spec, struct user *user, struct pb_error *err);
/* Refuses a user with an id that the sandbox does not have. */
int user_check_ids(const struct user *user, const struct ids *ids, struct pb_error *err);
void user_free(struct user *user);

#endif /* PBOX_USER_H */
