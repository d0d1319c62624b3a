// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/network.h"
#include "session/session.h"
#include "telemetry/resource.h"
#include "telemetry/span.h"

#define SAMPLE_STEP_US	100000
#define PEAK		"memory_peak_bytes"

static const char *const counters[] = {
	"cpu_usec", "io_read_bytes", "io_written_bytes", "network_received_bytes",
	"network_sent_bytes",
};

static json_t *read_figures(const struct session *session)
{
	__autofree char *devices = NULL;
	json_t *figures;
	bool measured;

	if (session->cgroup < 0)
		return NULL;
	figures = resource_from_cgroup(session->cgroup, &measured);
	/* Once PID 1 has died, its id may be another's. */
	if (session->read_devices)
		devices = session->read_devices(session);
	else if (!session->reason || strcmp(session->reason, "died") != 0)
		devices = resource_read_devices(session->init_pid);
	resource_add_network(figures, devices, NETWORK_LINK);
	return figures;
}

static void sample(evutil_socket_t fd, short what, void *arg)
{
	struct span *span = arg;
	uint64_t now;

	if (cgroup_figure(span->cgroup, "memory.current", NULL, &now))
		span->seen = MAX(span->seen, now);
}

void span_begin(struct span *span, struct session *session)
{
	*span = (struct span) {
		.began = now_monotonic(),
		.before = read_figures(session),
		.peak_file = -1,
		.cgroup = session->cgroup,
	};
	if (span->cgroup < 0)
		return;
	span->peak_file = openat(span->cgroup, "memory.peak", O_RDWR | O_CLOEXEC);
	if (span->peak_file >= 0 && write(span->peak_file, "0", 1) == 1)
		return;
	close_fd(&span->peak_file);
	sample(-1, 0, span);
	span->sampler = must(event_new(session->loop->base, -1, EV_PERSIST, sample, span));
	event_add(span->sampler, &(struct timeval){ .tv_usec = SAMPLE_STEP_US });
}

static void add_peak(struct span *span, json_t *after, json_t *figures)
{
	json_t *highest = json_object_get(after, PEAK);
	char text[32] = {};

	if (span->peak_file >= 0 && pread(span->peak_file, text, sizeof(text) - 1, 0) > 0) {
		xjson_set(figures, PEAK, json_integer(strtoll(text, NULL, 10)));
		return;
	}
	/* If the session's peak rose meanwhile, it is this span's too. */
	if (json_integer_value(highest) > json_integer_value(json_object_get(span->before, PEAK))) {
		xjson_set(figures, PEAK, json_incref(highest));
		return;
	}
	if (span->sampler)
		sample(-1, 0, span);
	if (!span->seen) {
		xjson_set(figures, PEAK, evidence_unavailable("there was no cgroup to count it"));
		return;
	}
	xjson_set(figures, PEAK, json_integer((json_int_t)span->seen));
	xjson_set(figures, "memory_peak_sampled", json_true());
}

static json_t *growth(const json_t *before, const json_t *after, const char *name)
{
	const json_t *first = json_object_get(before, name), *last = json_object_get(after, name);

	if (!before)
		return evidence_unavailable("there was no cgroup to count it");
	if (!json_is_integer(first) || !json_is_integer(last) ||
	    json_integer_value(last) < json_integer_value(first))
		return evidence_unavailable("the sandbox had no such counter throughout");
	return json_integer(json_integer_value(last) - json_integer_value(first));
}

void span_end(struct span *span, struct session *session, json_t *figures)
{
	__autojson json_t *after = read_figures(session);
	uint64_t wall = now_monotonic() - span->began;

	xjson_set(figures, "wall_usec", json_integer((json_int_t)(wall / 1000)));
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		xjson_set(figures, counters[i], growth(span->before, after, counters[i]));
	add_peak(span, after, figures);
	span_drop(span);
}

void span_drop(struct span *span)
{
	json_decref(span->before);
	span->before = NULL;
	close_fd(&span->peak_file);
	event_drop(&span->sampler);
}
