/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Who is on a private network: networks/NAME in the state folder has a file for each member,
 * named by its number.  A member keeps its file locked, so one that is not locked is stale.
 * Whoever changes the folder locks that.
 */
#ifndef PBOX_ROSTER_H
#define PBOX_ROSTER_H

#include <jansson.h>

#include "session/leftovers.h"
#include "session/links.h"
#include "session/loop.h"

#define ROSTER_FORMAT	1

/**
 * struct roster - a network's folder
 * @path: its path, once it has been opened
 * @dir: the folder, or -1
 * @locked: the caller has its lock
 * @members: meanwhile, the records of those that live, by number
 */
struct roster {
	char *path;
	int dir;
	bool locked;
	json_t *members[LINKS_LAST + 1];
};

#define ROSTER_INIT	{ .dir = -1 }

/* Makes the folder if need be, removes what is stale, and fills @members. */
int roster_lock(struct roster *roster, const char *network, struct loop *loop,
		struct pb_error *err);
/* Removes the folder if it is empty, and says so.  Does nothing unless it is locked. */
bool roster_unlock(struct roster *roster);
void roster_close(struct roster *roster);

/* One that was not used lately, if that can be; 0 if the network is full. */
unsigned int roster_free_number(const struct roster *roster);
/* Consumes @record.  Returns a descriptor, whose closing ends the membership. */
int roster_add(struct roster *roster, unsigned int number, json_t *record, struct pb_error *err);
void roster_remove(struct roster *roster, unsigned int number);
/* This needs no lock.  NULL if there is no such member. */
json_t *roster_read(const struct roster *roster, unsigned int number);

/* Removes the networks whose members were all killed. */
void roster_sweep(leftover_fn report, void *arg);

#endif /* PBOX_ROSTER_H */
