/* SPDX-License-Identifier: GPL-2.0 */
/* A record of the events that a client gets. */
#ifndef SELFTESTS_EVENTS_H
#define SELFTESTS_EVENTS_H

#include "box.h"

/* What a test needs of a struct pb_event, with copies of what it points to. */
struct seen {
	enum pbox_cmd type;
	uint32_t pid, ppid, uid, euid;
	enum pbox_role_id role;
	char *sandbox, *exe, *path, *data;
	size_t data_len;
	bool truncated;
	enum pbox_file_class file_class;
	enum pbox_file_op file_op;
};

struct record {
	struct pb_client *client;
	struct seen *events;
	unsigned int count;
};

/* From now on @client's events go to @record. */
void record_start(struct record *record, struct pb_client *client);
/* Starts @box as an owned sandbox, and records it. */
int record_start_box(struct record *record, struct box *box);
/* Takes in those that are waiting.  Returns 0, or pb_client_dispatch()'s error. */
int record_drain(struct record *record);
/* How many have @type and, unless it is NULL, @path. */
unsigned int record_count(const struct record *record, enum pbox_cmd type, const char *path);
/* The first such, or NULL. */
const struct seen *record_find(const struct record *record, enum pbox_cmd type, const char *path);

#endif /* SELFTESTS_EVENTS_H */
