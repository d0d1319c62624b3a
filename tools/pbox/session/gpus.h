/* SPDX-License-Identifier: GPL-2.0 */
/* Handing the cards of --gpu to a container. */
#ifndef PBOX_SESSION_GPUS_H
#define PBOX_SESSION_GPUS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

struct layout;
struct session;

/* Adds what of their drivers a root needs to its files. */
int gpus_plan(struct session *session, struct layout *layout, struct pb_error *err);
/* Adds their devices to an OCI @spec. */
int gpus_hand_in(struct session *session, json_t *spec, struct pb_error *err);
/* The numbers of those, for the module.  Returns how many: at most CONFIG_GPUS_MAX + 4. */
unsigned int gpus_devices(const struct session *session, uint32_t *devices);

#endif /* PBOX_SESSION_GPUS_H */
