// SPDX-License-Identifier: GPL-2.0
/*
 * Most sources cost start-up time that grows with the host, or a wake-up each second, and the
 * perf counters slow every context switch.  Only a session that is there to be measured has them.
 */
#include "session/alloc.h"
#include "session/session.h"
#include "telemetry/conditions.h"
#include "telemetry/conditions_pcm.h"
#include "telemetry/conditions_perf.h"
#include "telemetry/conditions_sensors.h"
#include "telemetry/conditions_shared.h"

#define POLL_MIN	NSEC_PER_SEC
#define POLL_MAX	(10 * NSEC_PER_SEC)
/* Some sensors are slow, and the loop waits for them: it then rests this many times as long. */
#define POLL_REST	50

#define NOT_ASKED	"it is looked for only with --level or --idle"
#define NO_SANDBOX	"Tier 0 has no cgroup, and programs none of the host's counters"

/**
 * struct conditions - what watches the host
 * @sensors: those of sys/
 * @timer: the next poll, or NULL if there is nothing to poll
 * @pcm: memory bandwidth, or NULL
 * @perf: the counters while they count, or NULL
 * @counted: what they came to, or NULL
 */
struct conditions {
	struct sensors sensors;
	struct event *timer;
	struct pcm *pcm;
	struct perf *perf;
	json_t *counted;
};

static void note(void *session, json_t *fields)
{
	session_note(session, "condition", fields);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct conditions *conditions = arg;
	uint64_t began = now_monotonic(), rest;

	sensors_read(&conditions->sensors, began);
	rest = (now_monotonic() - began) * POLL_REST;
	if (conditions->pcm)
		pcm_poll(conditions->pcm);
	timer_start(conditions->timer,
		    rest < POLL_MIN ? POLL_MIN : rest > POLL_MAX ? POLL_MAX : rest);
}

void conditions_start(struct session *session)
{
	struct conditions *conditions = xnew(struct conditions);
	bool asked = session->config->level || session->config->idle_time, polled;

	session->conditions = conditions;
	conditions->sensors = (struct sensors){
		.zones_only = !asked, .note = note, .arg = session,
	};
	polled = sensors_find(&conditions->sensors, "");
	sensors_read(&conditions->sensors, now_monotonic());
	if (!asked)
		return;
	if (session->cgroup >= 0) {
		conditions->perf = perf_start(session->cgroup);
		conditions->pcm = pcm_start(session->loop, "", SHARED_FOLDER);
		polled |= pcm_active(conditions->pcm);
	}
	if (polled) {
		conditions->timer = must(evtimer_new(session->loop->base, on_timer, conditions));
		timer_start(conditions->timer, POLL_MIN);
	}
}

void conditions_stop(struct session *session)
{
	struct conditions *conditions = session->conditions;

	event_drop(&conditions->timer);
	sensors_read(&conditions->sensors, now_monotonic());
	if (conditions->pcm)
		pcm_stop(conditions->pcm);
	if (conditions->perf)
		conditions->counted = perf_stop(conditions->perf);
	perf_free(conditions->perf);
	conditions->perf = NULL;
}

void conditions_describe(struct session *session, json_t *physical)
{
	const struct conditions *conditions = session->conditions;
	const char *reason = session->cgroup < 0 ? NO_SANDBOX : NOT_ASKED;

	sensors_describe(&conditions->sensors, NOT_ASKED, physical);
	xjson_set(physical, "memory_bandwidth",
		  conditions->pcm ? pcm_describe(conditions->pcm) :
				    evidence_unavailable("%s", reason));
	xjson_set(physical, "perf",
		  json_incref(conditions->counted) ?: evidence_unavailable("%s", reason));
}

void conditions_close(struct session *session)
{
	struct conditions *conditions = session->conditions;

	if (!conditions)
		return;
	event_drop(&conditions->timer);
	sensors_free(&conditions->sensors);
	pcm_free(conditions->pcm);
	perf_free(conditions->perf);
	json_decref(conditions->counted);
	free(conditions);
	session->conditions = NULL;
}
