/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The energy of a session, of its tasks and of the idle time before it.  Each call that takes a
 * @time, in ns that count through a suspend, reads every meter.
 */
#ifndef PBOX_METER_ACCOUNT_H
#define PBOX_METER_ACCOUNT_H

#include "meter/meter.h"
#include "meter/series.h"

#define ACCOUNT_TASKS_MAX	10000

/* @from and @to have a mark for each meter, and are NULL until the time has come. */
struct stretch {
	char *task;
	bool overlapped;
	uint64_t begin, end;
	struct meter_mark *from, *to;
};

/**
 * struct account - zeroed, it has no meter
 * @meters: fixed from the first reading on
 * @series: one for each, from the session's beginning
 * @idle: before the session
 * @session: from before the sandbox is made until its processes are gone
 * @tasks: in the order in which they began
 * @nr_tasks: how many
 * @nr_open: how many have not ended
 */
struct account {
	struct meters meters;
	struct series *series;
	struct stretch idle, session;
	struct stretch *tasks;
	unsigned int nr_tasks, nr_open;
};

void account_poll(struct account *account, uint64_t time);
void account_idle(struct account *account, uint64_t time);
/* Ends the idle time too. */
void account_start(struct account *account, uint64_t time);
/* Tasks are numbered from 0 as they begin. */
void account_task_begin(struct account *account, const char *name, uint64_t time);
void account_task_end(struct account *account, unsigned int task, uint64_t time);
/* Ends the open tasks too. */
void account_stop(struct account *account, uint64_t time);
void account_free(struct account *account);

/* As a figure: rounded, or unavailable if it is too large. */
json_t *account_energy(long double uj);
/* What physical.json says of energy, once it has stopped.  @began is in real time. */
json_t *account_to_json(const struct account *account, uint64_t began);

#endif /* PBOX_METER_ACCOUNT_H */
