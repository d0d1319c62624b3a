/* SPDX-License-Identifier: GPL-2.0 */
/* What the host went through during a session: heat, clocks, bandwidth and counters. */
#ifndef PBOX_TELEMETRY_CONDITIONS_H
#define PBOX_TELEMETRY_CONDITIONS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

struct session;

/* Once the sandbox is up, as session->conditions.  What cannot be read is no failure. */
void conditions_start(struct session *session);
/* Once its processes are gone, and before the last event. */
void conditions_stop(struct session *session);
/* Adds its fields to physical.json. */
void conditions_describe(struct session *session, json_t *physical);
/* Whether or not it was started. */
void conditions_close(struct session *session);

#endif /* PBOX_TELEMETRY_CONDITIONS_H */
