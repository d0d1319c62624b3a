// SPDX-License-Identifier: GPL-2.0
/* An account's figures: what goes into the total, and the statistics of its tasks. */
#include <math.h>
#include <string.h>

#include "evidence/evidence.h"
#include "meter/account.h"
#include "session/alloc.h"

/* 9 GJ: the largest integer of canonical JSON. */
#define ENERGY_MAX_UJ	((1ULL << 53) - 1)

/* Tasks times devices.  Each may take two of the JCS_MAX_ITEMS that a document has. */
#define TASK_FIGURES_MAX	200000

/**
 * struct sums - an account, with what is in its totals
 * @account: that
 * @counted: by meter
 * @lacks: if none is, why
 */
struct sums {
	const struct account *account;
	bool counted[METERS_MAX];
	const char *lacks;
};

json_t *account_energy(long double uj)
{
	return uj > ENERGY_MAX_UJ ? evidence_unavailable("it is more than the evidence can hold") :
				    json_integer(llroundl(uj));
}

static bool has_moved(const struct account *account, unsigned int i)
{
	return account->session.to[i].uj != account->session.from[i].uj ||
	       account->session.to[i].gaps != account->session.from[i].gaps;
}

static bool kind_has_moved(const struct account *account, enum meter_kind kind, bool repeats)
{
	for (unsigned int i = 0; i < account->meters.count; i++) {
		const struct meter *meter = &account->meters.all[i];

		if (meter->kind == kind && meter->repeats == repeats && has_moved(account, i))
			return true;
	}
	return false;
}

/*
 * Hypervisors and some processors show a kind of counter that always stands still, which is as
 * good as none.  But one that stands still among its like, or a card's, leaves a hole in the sum.
 */
static void choose_counted(struct sums *sums)
{
	const struct account *account = sums->account;
	bool first = kind_has_moved(account, METER_PACKAGE, false);
	bool second = !first && kind_has_moved(account, METER_PACKAGE, true);
	bool dram = (first || second) && kind_has_moved(account, METER_DRAM, false);

	sums->lacks = account->meters.no_cpu ?: "no processor's energy counter moved";
	for (unsigned int i = 0; i < account->meters.count; i++) {
		const struct meter *meter = &account->meters.all[i];

		if (meter->kind == METER_PACKAGE)
			sums->counted[i] = meter->repeats ? second : first;
		else if (meter->kind == METER_GPU)
			sums->counted[i] = !meter->repeats || !(first || second);
		else
			sums->counted[i] = meter->kind == METER_DRAM && dram;
		if (sums->counted[i])
			sums->lacks = NULL;
	}
}

static json_t *energy_of(const struct account *account, const struct stretch *stretch,
			 unsigned int i)
{
	const char *lacks = meter_lacks(&account->meters.all[i], &stretch->from[i], &stretch->to[i]);

	return lacks ? evidence_unavailable("%s", lacks) :
		       account_energy(stretch->to[i].uj - stretch->from[i].uj);
}

static json_t *total_of(const struct sums *sums, const struct stretch *stretch, bool share)
{
	const struct meters *meters = &sums->account->meters;
	double share_uj = 0;
	uint64_t uj = 0;

	if (sums->lacks)
		return evidence_unavailable("%s", sums->lacks);
	for (unsigned int i = 0; i < meters->count; i++) {
		const struct meter_mark *from = &stretch->from[i], *to = &stretch->to[i];
		const char *lacks = meter_lacks(&meters->all[i], from, to);

		if (!sums->counted[i])
			continue;
		if (lacks)
			return evidence_unavailable("%s: %s", meters->all[i].name, lacks);
		uj += to->uj - from->uj;
		share_uj += to->share_uj - from->share_uj;
	}
	return share && stretch->overlapped ? account_energy(share_uj) : account_energy(uj);
}

/* Consumes @energy, which may be unavailable. */
static json_t *power_of(const struct stretch *stretch, json_t *energy)
{
	double uj = json_number_value(energy);

	if (!json_is_integer(energy))
		return energy;
	json_decref(energy);
	return json_integer(llround(uj * NSEC_PER_SEC / (double)(stretch->end - stretch->begin)));
}

static bool was_idle(const struct account *account)
{
	return account->idle.end > account->idle.begin;
}

static json_t *not_idle(void)
{
	return evidence_unavailable("no idle time was given, by --idle");
}

static json_t *devices_of(const struct sums *sums)
{
	const struct account *account = sums->account;
	const struct stretch *idle = &account->idle;
	json_t *devices = must(json_array());

	for (unsigned int i = 0; i < account->meters.count; i++) {
		const struct meter *meter = &account->meters.all[i];
		json_t *device = json_pack("{so,ss,ss,so,so,sb}",
					   "name", evidence_text(meter->name, strlen(meter->name)),
					   "kind", meter_kind_name(meter->kind),
					   "source", meter->source->name,
					   "energy_uj", energy_of(account, &account->session, i),
					   "idle_power_uw", !was_idle(account) ? not_idle() :
					   power_of(idle, energy_of(account, idle, i)),
					   "in_total", sums->counted[i]);

		if (meter->card) {
			json_object_update(device, meter->card);
			json_object_del(device, "access");
		}
		xjson_append(devices, device);
	}
	return devices;
}

static json_t *by_device(const struct account *account, const struct stretch *task)
{
	json_t *devices;

	if (account->nr_tasks * account->meters.count > TASK_FIGURES_MAX)
		return evidence_unavailable("there are too many tasks and devices to list");
	devices = must(json_object());
	for (unsigned int i = 0; i < account->meters.count; i++)
		xjson_set(devices, account->meters.all[i].name, energy_of(account, task, i));
	return devices;
}

static json_t *tasks_of(const struct sums *sums)
{
	const struct account *account = sums->account;
	json_t *tasks = must(json_array());

	for (unsigned int i = 0; i < account->nr_tasks; i++) {
		const struct stretch *task = &account->tasks[i];
		json_t *devices = by_device(account, task);

		xjson_append(tasks, json_pack("{so,so,so,sb,so}",
					      "task", evidence_text(task->task, strlen(task->task)),
					      "energy_uj", total_of(sums, task, false),
					      "share_uj", total_of(sums, task, true),
					      "overlapped", task->overlapped, "devices", devices));
	}
	return tasks;
}

/* Welford's method: a sum of squares would lose a small deviation beside a large mean. */
static json_t *statistics_of(const json_t *tasks)
{
	json_int_t count = 0, overlapped = 0;
	double mean = 0, squares = 0;

	for (size_t i = 0; i < json_array_size(tasks); i++) {
		const json_t *task = json_array_get(tasks, i);
		const json_t *energy = json_object_get(task, "energy_uj");
		double uj = json_number_value(energy), step = uj - mean;

		if (!json_is_integer(energy))
			continue;
		overlapped += json_is_true(json_object_get(task, "overlapped"));
		count++;
		mean += step / (double)count;
		squares += step * (uj - mean);
	}
	return json_pack("{sI,sI,sI,so,so}", "count", count, "overlapped", overlapped,
			 "unmeasured", (json_int_t)json_array_size(tasks) - count,
			 "mean_uj", count ? json_integer(llround(mean)) :
					    evidence_unavailable("no task was measured"),
			 "deviation_uj", count > 1 ?
			 json_integer(llround(sqrt(squares / (double)(count - 1)))) :
			 evidence_unavailable("fewer than two tasks were measured"));
}

static json_t *series_of(const struct account *account, uint64_t began)
{
	uint64_t length = account->session.end - account->session.begin;
	json_t *devices = must(json_object());

	for (unsigned int i = 0; i < account->meters.count; i++) {
		if (has_moved(account, i))
			xjson_set(devices, account->meters.all[i].name,
				  series_to_json(&account->series[i], length));
	}
	return json_pack("{so,sI,so}", "start", evidence_time(began), "interval_usec",
			 (json_int_t)(series_interval(account->series) / 1000), "devices", devices);
}

static json_t *cpu_of(const struct sums *sums)
{
	const struct meters *meters = &sums->account->meters;

	for (unsigned int i = 0; i < meters->count; i++) {
		if (sums->counted[i] && meters->all[i].kind == METER_PACKAGE)
			return json_true();
	}
	return evidence_unavailable("%s", meters->no_cpu ?: "no processor's energy counter moved");
}

json_t *account_to_json(const struct account *account, uint64_t began)
{
	const struct stretch *idle = &account->idle;
	__autojson json_t *as_one = NULL;
	struct sums sums = { .account = account };
	json_t *total, *tasks;

	choose_counted(&sums);
	total = total_of(&sums, &account->session, false);
	tasks = tasks_of(&sums);
	if (!account->nr_tasks)
		as_one = must(json_pack("[{sO}]", "energy_uj", total));
	return must(json_pack("{so,so,sI,so,so,so,so,so}", "energy_uj", total,
			      "cpu_in_total", cpu_of(&sums), "wall_usec",
			      (json_int_t)((account->session.end - account->session.begin) / 1000),
			      "idle_power_uw", !was_idle(account) ? not_idle() :
			      power_of(idle, total_of(&sums, idle, false)),
			      "devices", devices_of(&sums), "tasks", tasks,
			      "per_task", statistics_of(as_one ?: tasks),
			      "power", series_of(account, began)));
}
