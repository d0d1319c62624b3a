/* SPDX-License-Identifier: GPL-2.0 */
/* The two signed documents, in the form of the ARL reference checker. */
#ifndef PBOX_EVIDENCE_ATTESTATION_H
#define PBOX_EVIDENCE_ATTESTATION_H

#include "evidence/evidence.h"
#include "evidence/jcs.h"

#define TIER_COUNT	4

/* session.json as read.  The strings point into the document, and @session.id has its hash. */
struct attested {
	struct evidence_session session;
	const char *supervisor_id;
	const char *manifest_sha256;
};

int attested_encode(const struct evidence_session *session, const char *manifest_sha256,
		    struct jcs_text *text, struct pb_error *err);
/* Leaves @attested->session.guarantees alone. */
int attested_decode(const json_t *doc, struct attested *attested, struct pb_error *err);

/* Makes attestation.json for the bytes of session.json. */
int attestation_sign(const struct jcs_text *session, struct signing_key *key,
		     struct jcs_text *text, struct pb_error *err);
/* Fails with EBADMSG unless @doc signs @session.  The message names the file at fault. */
int attestation_check(const json_t *doc, const struct jcs_text *session,
		      uint8_t signer[KEY_PUBLIC_SIZE], struct pb_error *err);

#endif /* PBOX_EVIDENCE_ATTESTATION_H */
