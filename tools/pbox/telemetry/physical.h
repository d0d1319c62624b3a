/* SPDX-License-Identifier: GPL-2.0 */
/* physical.json: the energy of a session and of each of its tasks. */
#ifndef PBOX_TELEMETRY_PHYSICAL_H
#define PBOX_TELEMETRY_PHYSICAL_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

struct session;

/* Before anything is made: finds the meters and the cards of --gpu, as session->physical. */
int physical_open(struct session *session, struct pb_error *err);
/* Why no energy can be read here; or NULL if some can. */
const char *physical_lacks(const struct session *session);
/* An array of those cards, each as meter/card.h describes it; or NULL. */
const json_t *physical_cards(const struct session *session);
/* Before the sandbox is: measures idle power, and starts to poll. */
int physical_start(struct session *session, struct pb_error *err);
/* At Tier 3 that waits for this, so that no reading comes before the guest has its cores. */
void physical_start_reading(struct session *session);
/* Tasks are numbered from 0 as they begin, and may overlap.  Each ends before the session. */
void physical_task_begin(struct session *session, unsigned int task, const char *name);
void physical_task_end(struct session *session, unsigned int task);
/* As soon as the sandbox's processes are gone.  A second call does nothing. */
void physical_stop(struct session *session);
/* @measured says whether energy was really read. */
json_t *physical_describe(struct session *session, bool *measured);
/* Whether or not it was opened. */
void physical_close(struct session *session);

#endif /* PBOX_TELEMETRY_PHYSICAL_H */
