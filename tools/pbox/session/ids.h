/* SPDX-License-Identifier: GPL-2.0 */
/* The host's user and group ids that stand for a Tier 2 sandbox's own. */
#ifndef PBOX_IDS_H
#define PBOX_IDS_H

#include <sys/types.h>

#include "error.h"

/*
 * One range for each sandbox that the module can have.  They lie above those that
 * shadow and systemd give out, and below 2^31, where programs take an id for negative.
 */
#define IDS_COUNT	65536U
#define IDS_RANGES	4096U
#define IDS_LOWEST	0x70000000U
/* What an id with no counterpart becomes, as in the kernel. */
#define ID_OVERFLOW	65534U

/* Every state folder shares it, and any user may pass through it. */
#define RUN_FOLDER	"/run/pbox"

/**
 * struct ids - a sandbox's range
 * @first: the host's id for 0; or 0 if the sandbox has the host's own ids
 * @lock: keeps the range from other sessions until it is closed, or -1
 * @userns: a user namespace with this mapping and no process, for mounts; or -1
 */
struct ids {
	uid_t first;
	int lock;
	int userns;
};

#define IDS_INIT	{ .lock = -1, .userns = -1 }

/* Takes a range that no live session has. */
int ids_claim(struct ids *ids, struct pb_error *err);
/* Makes @ids->userns for @ids->first. */
int ids_make_namespace(struct ids *ids, struct pb_error *err);
/* Back to IDS_INIT. */
void ids_release(struct ids *ids);

/* Whether the kernel maps the users and the groups of process @pid by @ids. */
bool ids_in_force(const struct ids *ids, pid_t pid);

/*
 * Until ids_act_as_host(), the caller makes files as the sandbox's root, with its
 * own capabilities.  An idmapped mount takes new files from nobody else.
 */
int ids_act_as_root(const struct ids *ids);
void ids_act_as_host(const struct ids *ids);

static inline uid_t id_to_host(const struct ids *ids, uid_t inside)
{
	if (!ids->first)
		return inside;
	return inside < IDS_COUNT ? ids->first + inside : ID_OVERFLOW;
}

static inline uid_t id_inside(const struct ids *ids, uid_t host)
{
	if (!ids->first)
		return host;
	return host - ids->first < IDS_COUNT ? host - ids->first : ID_OVERFLOW;
}

#endif /* PBOX_IDS_H */
