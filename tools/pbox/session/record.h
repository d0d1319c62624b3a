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
 * @labels: an object of strings, or NULL
 * @reason: why it stopped, or NULL
 * @error: what failed, if something of pbox's own did; or NULL
 * @commands: once it has stopped, how many it had started
 * @command: the words of the command of "pbox run", or NULL
 * @outcome: how that ended, or NULL
 * @status: with @outcome, its exit status
 * @has_socket: its Supervisor is one that takes requests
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
	json_t *labels;
	char *reason;
	char *error;
	int commands;
	json_t *command;
	char *outcome;
	int status;
	bool has_socket;
	bool live;
};

#define RECORD_INIT	{ .dir = -1 }

/* Makes and locks the folder of a record whose fields are filled.  Its name must be free. */
int record_claim(struct record *record, struct pb_error *err);
int record_save(const struct record *record, struct pb_error *err);
/* Sets room aside for the next record_save(), which may have to tell of a full disk. */
void record_reserve(const struct record *record);
/*
 * Fills @dir, @path, @name and @live.  @session is a name or, failing that, an id;
 * one whose name has passed to another session is ESTALE.
 */
int record_open(const char *session, struct record *record, struct pb_error *err);
/* Fills the rest, or fills it afresh. */
int record_load(struct record *record, struct pb_error *err);
/* Clears @live if the Supervisor has let go of the folder.  With @wait, it waits for that. */
void record_check_live(struct record *record, bool wait);
/* Of a record that was loaded, or failed to be: running, stopped, dead or damaged. */
const char *record_state(const struct record *record);
/* What "pbox ls --json" says of it. */
json_t *record_to_json(const struct record *record);
/* Removes the folder, and whatever the session left on the host but its evidence. */
int record_remove(const struct record *record, struct pb_error *err);
void record_close(struct record *record);

/* The name that @id starts with, to be freed; or NULL if it is not of an id's form. */
char *record_name_in(const char *id);
/* Every session's name, for strings_free(). */
int record_names(char ***names, struct pb_error *err);

#endif /* PBOX_RECORD_H */
