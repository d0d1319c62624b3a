/* SPDX-License-Identifier: GPL-2.0 */
/* What a Harness reports, from inside or through "pbox note". */
#ifndef PBOX_TELEMETRY_NOTES_H
#define PBOX_TELEMETRY_NOTES_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

struct session;

/* Returns a descriptor that only writes, for the command with this number to inherit. */
int notes_channel(struct session *session, unsigned int command, struct pb_error *err);

#endif /* PBOX_TELEMETRY_NOTES_H */
