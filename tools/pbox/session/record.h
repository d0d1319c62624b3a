/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A session's folder in the state folder, and the summary kept there.  The
 * Supervisor holds an exclusive flock on the folder for as long as it lives.
 */
#ifndef PBOX_RECORD_H
#define PBOX_RECORD_H

#include <jansson.h>
#include <stdbool.h>

#include "error.h"

#define RECORD_FORMAT	1
#define RECORD_FILE	"state.json"
/* Before its id, on a folder that has yet to get its name. */
#define RECORD_DRAFT_PREFIX	"."

/**
 * struct record - the summary of a session
 * @dir: its folder, or -1
 * @path: the same
 * @name: free again once the session is removed
 * @id: @name and random digits; it names the cgroup and the container too
 * @tier: its tier
 * @created: RFC 3339
 * @pid: the Supervisor's
 * @evidence: the evidence folder
 * @sealed: the evidence was signed
 * @command: the last command's words, or NULL
 * @outcome: how that ended, or NULL
 * @status: with @outcome, its exit status
 * @live: when it was opened, the Supervisor was alive
 */
struct record {
	int dir;
	char *path;
	char *name;
	char *id;
	int tier;
	char *created;
	int pid;
	char *evidence;
	bool sealed;
	json_t *command;
	char *outcome;
	int status;
	bool live;
};

#define RECORD_INIT	{ .dir = -1 }

/* Makes and locks the folder of a record whose fields are filled.  Its name must be free. */
int record_claim(struct record *record, struct pb_error *err);
int record_save(const struct record *record, struct pb_error *err);
/* Fills @dir, @path, @name and @live. */
int record_open(const char *name, struct record *record, struct pb_error *err);
/* Fills the rest. */
int record_load(struct record *record, struct pb_error *err);
/* Removes the folder, and whatever the session left on the host but its evidence. */
int record_remove(const struct record *record, struct pb_error *err);
void record_close(struct record *record);

/* The name that @id starts with, to be freed; or NULL if it is not of an id's form. */
char *record_name_in(const char *id);
/* Every session's name, for strings_free(). */
int record_names(char ***names, struct pb_error *err);

#endif /* PBOX_RECORD_H */
