/* SPDX-License-Identifier: GPL-2.0 */
/* --harness: a configuration that is audited and hashed first, and must not change. */
#ifndef PBOX_SESSION_HARNESS_H
#define PBOX_SESSION_HARNESS_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "error.h"

/* Where a sandbox sees it.  The module knows the last name too. */
#define HARNESS_PATH	"/etc/agent"

struct layout;
struct session;

/* Audits it, puts it in the evidence and starts to watch it, as session->harness. */
int harness_open(struct session *session, struct pb_error *err);
/* In hex; or NULL without one. */
const char *harness_sha256(const struct session *session);
/*
 * These give a container its read-only copy: in its files, then in its OCI @spec.  The second
 * needs the Supervisor's own mount namespace, and the runtime must take @spec before its next call.
 */
int harness_plan(struct session *session, struct layout *layout, struct pb_error *err);
int harness_hand_in(struct session *session, json_t *spec, struct pb_error *err);
/* At Tier 3 the host fills the empty @dir with its copy, and the guest takes it from @path. */
int harness_write(const struct session *session, int dir, struct pb_error *err);
int harness_adopt(struct session *session, const char *path, struct pb_error *err);
/* Before the last event: a change sets session->tampering. */
void harness_finish(struct session *session);
/* Whether or not it was opened. */
void harness_close(struct session *session);

#endif /* PBOX_SESSION_HARNESS_H */
