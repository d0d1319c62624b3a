/* SPDX-License-Identifier: GPL-2.0 */
/* Checking an evidence folder that may have been made to attack its reader. */
#ifndef PBOX_EVIDENCE_VERIFY_H
#define PBOX_EVIDENCE_VERIFY_H

#include "evidence/attestation.h"

/* Public keys, end to end. */
struct signers {
	const uint8_t *keys;
	size_t count;
};

/* An authentic folder.  It points into itself, so it is never copied. */
struct verified {
	json_t *document;		/* session.json */
	struct attested attested;
	struct guarantees guarantees;
	enum key_kind key_kind;		/* as the signer asserts it */
	uint8_t signer[KEY_PUBLIC_SIZE];
	bool bundle;			/* it lists EVIDENCE_BUNDLE */
	size_t files;			/* in the manifest */
	int64_t events;
	/* For whoever reads on: the hashes of the last event, and of config.json or "". */
	char last_event[SHA256_HEX_SIZE];
	char config[SHA256_HEX_SIZE];
};

/*
 * Fails with EBADMSG if the folder is forged, damaged, unsealed or not signed by one
 * of @trusted, which may be NULL; the message then starts with the file at fault.
 * Any other error leaves the question open.  @result needs releasing either way.
 * Of a bundle it checks the bytes alone: appraise() looks into the sessions.
 */
int evidence_verify(const char *path, const struct signers *trusted, struct verified *result,
		    struct pb_error *err);
void verified_release(struct verified *result);
/* Fails with EBADMSG if @signer is not among @trusted, unless that is NULL or empty. */
int signers_check(const struct signers *trusted, const uint8_t signer[KEY_PUBLIC_SIZE],
		  struct pb_error *err);

#endif /* PBOX_EVIDENCE_VERIFY_H */
