/* SPDX-License-Identifier: GPL-2.0 */
/* session.json once more, as an in-toto statement in a DSSE envelope, which a TPM signs too. */
#ifndef PBOX_EVIDENCE_DSSE_H
#define PBOX_EVIDENCE_DSSE_H

#include "evidence/format.h"
#include "evidence/guarantees.h"
#include "evidence/jcs.h"

#define EVIDENCE_ENVELOPE	"attestation.dsse.json"
/* It holds session.json in base64. */
#define EVIDENCE_MAX_ENVELOPE	(2UL * EVIDENCE_MAX_DOCUMENT)

#define DSSE_PREDICATE_TYPE	"urn:pbox:session:v1"

/* Makes the envelope for the bytes of session.json. */
int dsse_sign(const struct jcs_text *session, struct signing_key *key, struct jcs_text *text,
	      struct pb_error *err);
/*
 * @envelope is the file's bytes, or NULL if there is no such file; the rest has been
 * authenticated.  Fails with EBADMSG unless it is exactly what @guarantees call for.  The
 * message does not name the file.
 */
int dsse_check(const struct jcs_text *envelope, json_t *session,
	       const struct guarantees *guarantees, const uint8_t signer[KEY_PUBLIC_SIZE],
	       struct pb_error *err);

#endif /* PBOX_EVIDENCE_DSSE_H */
