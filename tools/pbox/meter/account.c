// SPDX-License-Identifier: GPL-2.0
#include "meter/account.h"
#include "session/alloc.h"

void account_poll(struct account *account, uint64_t time)
{
	uint64_t start = account->session.begin;

	for (unsigned int i = 0; i < account->meters.count; i++) {
		struct meter *meter = &account->meters.all[i];
		uint64_t then = meter->time, uj = meter->now.uj;
		bool counted = meter_read(meter, time, account->nr_open);

		if (!account->series)
			continue;
		series_reach(&account->series[i], time - start);
		if (counted && then >= start)
			series_add(&account->series[i], then - start, time - start,
				   meter->now.uj - uj);
	}
}

static struct meter_mark *marks(const struct account *account)
{
	struct meter_mark *all = must(calloc(account->meters.count + 1, sizeof(*all)));

	for (unsigned int i = 0; i < account->meters.count; i++)
		all[i] = account->meters.all[i].now;
	return all;
}

static void begin(const struct account *account, struct stretch *stretch, uint64_t time)
{
	stretch->begin = time;
	stretch->from = marks(account);
}

static bool end(const struct account *account, struct stretch *stretch, uint64_t time)
{
	if (!stretch->from || stretch->to)
		return false;
	stretch->end = time;
	stretch->to = marks(account);
	return true;
}

void account_idle(struct account *account, uint64_t time)
{
	account_poll(account, time);
	begin(account, &account->idle, time);
}

void account_start(struct account *account, uint64_t time)
{
	account_poll(account, time);
	end(account, &account->idle, time);
	begin(account, &account->session, time);
	account->series = must(calloc(account->meters.count + 1, sizeof(*account->series)));
}

void account_task_begin(struct account *account, const char *name, uint64_t time)
{
	unsigned int count = account->nr_tasks;
	struct stretch *task;

	if (count == ACCOUNT_TASKS_MAX)
		return;
	account_poll(account, time);
	for (unsigned int i = 0; account->nr_open && i < count; i++)
		account->tasks[i].overlapped |= !account->tasks[i].to;
	account->tasks = xgrow(account->tasks, count, sizeof(*account->tasks));
	task = &account->tasks[account->nr_tasks++];
	task->task = xstrdup(name);
	task->overlapped = account->nr_open++;
	begin(account, task, time);
}

void account_task_end(struct account *account, unsigned int task, uint64_t time)
{
	if (task >= account->nr_tasks)
		return;
	account_poll(account, time);
	account->nr_open -= end(account, &account->tasks[task], time);
}

void account_stop(struct account *account, uint64_t time)
{
	account_poll(account, time);
	for (unsigned int i = 0; i < account->nr_tasks; i++)
		account->nr_open -= end(account, &account->tasks[i], time);
	end(account, &account->session, time);
}

static void stretch_free(struct stretch *stretch)
{
	free(stretch->task);
	free(stretch->from);
	free(stretch->to);
}

void account_free(struct account *account)
{
	for (unsigned int i = 0; i < account->nr_tasks; i++)
		stretch_free(&account->tasks[i]);
	stretch_free(&account->idle);
	stretch_free(&account->session);
	free(account->tasks);
	free(account->series);
	meters_free(&account->meters);
	*account = (struct account){};
}
