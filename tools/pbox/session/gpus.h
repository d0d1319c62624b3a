/* SPDX-License-Identifier: GPL-2.0 */
/* Handing a container the cards of --gpu; in a guest, the devices that were passed through. */
#ifndef PBOX_SESSION_GPUS_H
#define PBOX_SESSION_GPUS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

struct layout;
struct session;

/* At Tier 0, sets the variables by which the vendors' runtimes choose cards. */
void gpus_select(struct session *session);
/* Adds what of their drivers a root needs to its files. */
int gpus_plan(struct session *session, struct layout *layout, struct pb_error *err);
/* Adds their devices to an OCI @spec. */
int gpus_hand_in(struct session *session, json_t *spec, struct pb_error *err);
/* The numbers of those, for the module.  Returns how many: at most PBOX_DEVICES_MAX. */
unsigned int gpus_devices(const struct session *session, uint32_t *devices);
/* Once the tier has set the guarantees: says what a card gets past them. */
void gpus_qualify(struct session *session);

#endif /* PBOX_SESSION_GPUS_H */
