/* SPDX-License-Identifier: GPL-2.0 */
/* A session's tasks and counts, as its Harness's notes give them. */
#ifndef PBOX_TELEMETRY_TASKS_H
#define PBOX_TELEMETRY_TASKS_H

#include "telemetry/note.h"

#define TASKS_MAX	10000
#define TASKS_OPEN_MAX	256
/* Bytes of a score in resource.json.  Its note has all of a longer one. */
#define TASK_SCORE_MAX	1024
/* Of all the scores.  With some 50 for each task, resource.json stays within JCS_MAX_ITEMS. */
#define TASKS_SCORE_ITEMS_MAX	200000

struct session;

/* Counts @note, or refuses it.  One that names no task gets the name of the only open one. */
int tasks_take(struct session *session, struct note *note, struct pb_error *err);
/* The proxy saw these counts of tokens go by. */
void tasks_count_proxied(struct session *session, json_t *counts);
/* Before the sandbox stops: cuts the tasks that are open.  No other can begin. */
void tasks_stop(struct session *session);
/* Adds the tasks and counts to session->resource. */
void tasks_describe(struct session *session);
void tasks_close(struct session *session);

#endif /* PBOX_TELEMETRY_TASKS_H */
