// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "meter/account.h"
#include "meter/reader.h"
#include "meter/sharing.h"
#include "session/alloc.h"
#include "session/gpus.h"
#include "session/session.h"
#include "telemetry/physical.h"
#include "vm/cores.h"
#include "vm/vfio.h"

#define PHYSICAL_FORMAT	1

/**
 * struct physical - session->physical
 * @reader: runs from the opening to the stop, if there are meters
 * @reading: it does
 * @found: what it said at first, or NULL
 * @figures: and at last, or NULL
 * @blank: stands for it where there is none, or it has failed: this has the tasks, and no meter
 * @stopped: the session has
 */
struct physical {
	struct reader reader;
	bool reading;
	json_t *found;
	json_t *figures;
	struct account blank;
	bool stopped;
};

int physical_open(struct session *session, struct pb_error *err)
{
	struct physical *physical = xnew(struct physical);
	__cleanup(meters_free) struct meters meters = {};
	char *const *cards = session->config->tier == 3 ? NULL : session->config->gpus;

	session->physical = physical;
	physical->reader.link = -1;
	meters_find_cpu(&meters, "/sys");
	vm_vfio_add_meters(session, &meters);
	if (!meters.count && !cards) {
		physical->blank.meters.no_cpu = xstrdup(meters.no_cpu);
		return 0;
	}
	physical->reading = true;
	return reader_open(&physical->reader, session->loop, &meters, cards, &physical->found, err);
}

const char *physical_lacks(const struct session *session)
{
	const struct physical *physical = session->physical;

	return physical->blank.meters.no_cpu ?:
	       json_string_value(json_object_get(physical->found, "lacks"));
}

const json_t *physical_cards(const struct session *session)
{
	return session->physical ? json_object_get(session->physical->found, "cards") : NULL;
}

static void stop_reading(struct physical *physical)
{
	reader_close(&physical->reader);
	physical->reading = false;
}

/* The session goes on without its meters, and its evidence says so. */
static void ask(struct session *session, enum reader_step step, json_t *fields, json_t **answer)
{
	struct physical *physical = session->physical;
	struct pb_error err;

	if (!physical->reading) {
		json_decref(fields);
	} else if (reader_ask(&physical->reader, step, fields, answer, &err)) {
		physical->blank.meters.no_cpu = xstrdup(err.text);
		stop_reading(physical);
		session_say(session, "%s", err.text);
	}
}

void physical_start_reading(struct session *session)
{
	struct physical *physical = session->physical;
	struct loop *loop = session->loop;
	uint64_t deadline;

	if (physical->reading && session->config->idle_time) {
		ask(session, READER_IDLE, NULL, NULL);
		deadline = now_monotonic() + session->config->idle_time;
		while (time_left(deadline) && !loop->signals)
			loop_wait(loop, time_left(deadline));
	}
	ask(session, READER_START, NULL, NULL);
	account_start(&physical->blank, now_monotonic());
}

int physical_start(struct session *session, struct pb_error *err)
{
	if (session->config->tier != 3)
		physical_start_reading(session);
	if (!session->config->tier)
		gpus_select(session);
	return 0;
}

void physical_task_begin(struct session *session, unsigned int task, const char *name)
{
	struct physical *physical = session->physical;

	if (physical->stopped)
		return;
	ask(session, READER_TASK_BEGIN,
	    must(json_pack("{so}", "name", evidence_text(name, strlen(name)))), NULL);
	account_task_begin(&physical->blank, name, now_monotonic());
}

void physical_task_end(struct session *session, unsigned int task)
{
	ask(session, READER_TASK_END, must(json_pack("{sI}", "task", (json_int_t)task)), NULL);
	account_task_end(&session->physical->blank, task, now_monotonic());
}

void physical_stop(struct session *session)
{
	struct physical *physical = session->physical;

	if (physical->stopped)
		return;
	physical->stopped = true;
	ask(session, READER_STOP, NULL, &physical->figures);
	stop_reading(physical);
	account_stop(&physical->blank, now_monotonic());
}

static int64_t figure(const json_t *object, const char *name)
{
	const json_t *value = json_object_get(object, name);

	return json_is_integer(value) ? json_integer_value(value) : -1;
}

static void judge_by_partition(json_t *device, const struct session *session)
{
	int package = sharing_package(json_string_value(json_object_get(device, "name")));
	__autojson json_t *finding = sharing_of_partition(vm_cores_had_package(session, package),
							  sharing_is_guest());

	json_object_update_missing(device, finding);
}

/* The reader has judged the cards.  With no meter, nothing rules out that it was shared. */
static void add_sharing(json_t *doc, const struct session *session)
{
	const json_t *devices = json_object_get(doc, "devices");
	__autojson json_t *cpu = sharing_of_cpu(&(struct cpu_use) {
		.wall = figure(doc, "wall_usec"),
		.host = figure(doc, "host_cpu_usec"),
		.session = figure(session->resource, "cpu_usec"),
		.guest = json_array_size(devices) && sharing_is_guest(),
	});
	bool counted = false, shared = false;

	for (size_t i = 0; i < json_array_size(devices); i++) {
		json_t *device = json_array_get(devices, i);

		if (session->config->tier == 3)
			judge_by_partition(device, session);
		json_object_update_missing(device, cpu);
		if (json_is_true(json_object_get(device, "in_total"))) {
			counted = true;
			shared |= json_is_true(json_object_get(device, "shared"));
		}
	}
	/* At Tier 3 the host keeps a core, whose package the total has or ought to have. */
	xjson_set(doc, "shared", json_boolean(shared || !counted || session->config->tier == 3));
}

static void add_facility(json_t *doc, uint64_t pue)
{
	__autojson json_t *unknown = evidence_unavailable("no PUE was given, by --pue");
	int64_t uj = figure(doc, "energy_uj");
	json_t *facility;

	if (uj < 0)
		facility = json_incref(json_object_get(doc, "energy_uj"));
	else if (!pue)
		facility = json_incref(unknown);
	else
		facility = account_energy((long double)uj * pue / CONFIG_PUE_UNIT);
	xjson_set(doc, "pue_milli", pue ? json_integer((json_int_t)pue) : json_incref(unknown));
	xjson_set(doc, "facility_energy_uj", facility);
}

json_t *physical_describe(struct session *session, bool *measured)
{
	struct physical *physical = session->physical;
	json_t *doc;

	physical_stop(session);
	doc = json_incref(physical->figures);
	if (!doc) {
		doc = account_to_json(&physical->blank, 0);
		xjson_set(doc, "power", json_incref(json_object_get(doc, "energy_uj")));
		xjson_set(doc, "idle_power_uw", json_incref(json_object_get(doc, "energy_uj")));
	}
	xjson_set(doc, "format", json_integer(PHYSICAL_FORMAT));
	add_sharing(doc, session);
	add_facility(doc, session->config->pue);
	*measured = figure(doc, "energy_uj") > 0;
	return doc;
}

void physical_close(struct session *session)
{
	struct physical *physical = session->physical;

	if (!physical)
		return;
	stop_reading(physical);
	json_decref(physical->found);
	json_decref(physical->figures);
	account_free(&physical->blank);
	free(physical);
	session->physical = NULL;
}
