/* SPDX-License-Identifier: GPL-2.0 */
/* What a whole sandbox uses between two moments. */
#ifndef PBOX_TELEMETRY_SPAN_H
#define PBOX_TELEMETRY_SPAN_H

#include <jansson.h>
#include <stdint.h>

struct session;

/**
 * struct span - a span that has begun
 * @began: monotonic time
 * @before: the sandbox's figures then
 * @peak_file: its memory.peak, where Linux lets each reader start that afresh; or -1
 * @seen: otherwise, the most memory that it was seen to have
 * @sampler: and the timer that looks
 * @cgroup: at this folder, which is the session's
 */
struct span {
	uint64_t began;
	json_t *before;
	int peak_file;
	uint64_t seen;
	struct event *sampler;
	int cgroup;
};

void span_begin(struct span *span, struct session *session);
/* Adds resource.json's figures to @figures. */
void span_end(struct span *span, struct session *session, json_t *figures);
/* For one that has begun and not ended. */
void span_drop(struct span *span);

#endif /* PBOX_TELEMETRY_SPAN_H */
