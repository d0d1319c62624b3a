/* SPDX-License-Identifier: GPL-2.0 */
/* identity.json: what was measured, what drove it and what recorded it; and the claim. */
#ifndef PBOX_TELEMETRY_IDENTITY_H
#define PBOX_TELEMETRY_IDENTITY_H

#include "evidence/evidence.h"

#define IDENTITY_FORMAT		1
#define IDENTITY_FILE		"identity.json"
#define IDENTITY_CLAIM_MAX	(1 << 20)

struct session;

/* Hashes what was declared, and puts the claim in the evidence, as session->identity. */
int identity_open(struct session *session, struct pb_error *err);
/*
 * Writes the file, and fills the ids and the claim of @summary, which last until
 * identity_close().  If what was hashed has changed since, it clears @summary->logical.
 */
int identity_write(struct session *session, struct evidence_session *summary,
		   struct pb_error *err);
void identity_close(struct session *session);

#endif /* PBOX_TELEMETRY_IDENTITY_H */
