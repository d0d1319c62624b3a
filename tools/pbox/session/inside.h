/* SPDX-License-Identifier: GPL-2.0 */
/* How a session differs in the guest of Tier 3, where it has no evidence, image store or proxy. */
#ifndef PBOX_SESSION_INSIDE_H
#define PBOX_SESSION_INSIDE_H

#include <jansson.h>

#include "error.h"

struct container;
struct session;

/**
 * struct inside - session->inside there
 * @note: takes each event, and consumes @fields
 * @plan_files: fills the container's layout
 * @connect: under --net record, leads its network namespace to the host
 */
struct inside {
	void (*note)(struct session *session, const char *type, json_t *fields);
	int (*plan_files)(struct container *box, struct pb_error *err);
	int (*connect)(struct container *box, struct pb_error *err);
};

#endif /* PBOX_SESSION_INSIDE_H */
