/* SPDX-License-Identifier: GPL-2.0 */
/* What held during a session and what did not: guarantees.json. */
#ifndef PBOX_EVIDENCE_GUARANTEES_H
#define PBOX_EVIDENCE_GUARANTEES_H

#include <jansson.h>
#include <stdbool.h>

#include "error.h"
#include "evidence/key.h"

enum guarantee {
	GUARANTEE_FILES,
	GUARANTEE_CLOCK,
	GUARANTEE_SENDS,
	GUARANTEE_GUARD,
	GUARANTEE_USER_NAMESPACE,
	GUARANTEE_RECORDING_PROXY,
	GUARANTEE_NO_LOST_EVENTS,
	GUARANTEE_SUT_INSIDE,
	GUARANTEE_HARNESS_INSIDE,
	GUARANTEE_TOOL_SUB_SANDBOX,
	GUARANTEE_KVM,
	GUARANTEE_EXCLUSIVE_CORES,
	GUARANTEE_COUNT
};

/**
 * struct seal_terms - what the Ed25519 signature says of the rest of the seal
 * @has_envelope: attestation.dsse.json was written, so that its removal shows
 * @has_tpm: it is signed by @tpm_public too
 * @tpm_public: the TPM's key
 * @device: as key_device()
 */
struct seal_terms {
	bool has_envelope;
	bool has_tpm;
	uint8_t tpm_public[P256_PUBLIC_SIZE];
	char device[KEY_DEVICE_SIZE];
};

/* Zeroed, it says that nothing held. */
struct guarantees {
	struct {
		bool held;
		char reason[256];
	} of[GUARANTEE_COUNT];
	struct seal_terms seal;		/* evidence_seal() fills it */
};

/* The reason says how it held, or why it did not.  The last call counts. */
void guarantee_set(struct guarantees *all, enum guarantee which, bool held, const char *fmt, ...)
	__printf(4, 5);

/* Its name in guarantees.json. */
const char *guarantee_name(enum guarantee which);

json_t *guarantees_to_json(const struct guarantees *all, enum key_kind kind);
/* A guarantee that @doc does not name did not hold. */
int guarantees_from_json(const json_t *doc, struct guarantees *all, enum key_kind *kind,
			 struct pb_error *err);

#endif /* PBOX_EVIDENCE_GUARANTEES_H */
