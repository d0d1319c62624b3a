/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Reaching a token or a TPM.  Each use is a visit by a child that loads the vendor's library,
 * does one thing and ends.  So a library that hangs, crashes, prints or starts threads cannot
 * harm the Supervisor, and a session holds nothing of the device between its start and its seal.
 */
#ifndef PBOX_EVIDENCE_KEY_DEVICE_H
#define PBOX_EVIDENCE_KEY_DEVICE_H

#include "evidence/key.h"

/* What a key signs to show that it can.  It is neither a session.json nor a DSSE message. */
#define KEY_TRIAL	"pbox: a trial of the key"

enum device_task {
	DEVICE_LOOK,			/* for the device's name alone */
	DEVICE_SHOW,
	DEVICE_SIGN,
	DEVICE_MAKE,
};

struct device_request {
	enum device_task task;
	const void *data;		/* to sign */
	size_t len;
	const char *uri;		/* of a token's key, as are the next two */
	const char *pin;		/* NULL if none is known */
	bool pin_typed;
	uint32_t handle;		/* of a TPM's, as is the next */
	const uint8_t *expected;	/* the public key, or NULL for any */
};

/* An Ed25519 key fills the start of @public.  A TPM's @signature is r, then s. */
struct device_answer {
	uint8_t public[P256_PUBLIC_SIZE];
	uint8_t signature[KEY_SIGNATURE_SIZE];
	char name[KEY_DEVICE_SIZE];
};

struct device {
	const char *noun;
	/* Runs in the child, whose end releases all but what the device itself would keep. */
	int (*serve)(const struct device_request *request, struct device_answer *answer,
		     struct pb_error *err);
};

/*
 * Fails with ENOKEY if it needs a PIN and has none, and with EKEYREJECTED if the PIN is wrong.
 * It makes a key only on the one token that the URI names, and tries a PIN on no other.
 */
extern const struct device pkcs11_device;
extern const struct device tpm_device;

int device_visit(const struct device *device, const struct device_request *request,
		 struct device_answer *answer, struct pb_error *err);

/* How long a seal waits for a device that has gone, in ns: $PBOX_KEY_WAIT. */
int device_patience(uint64_t *patience, struct pb_error *err);
/* Repeats @attempt until it succeeds, @patience is spent, or a signal says to end. */
int device_persist(int (*attempt)(void *arg, struct pb_error *err), void *arg, uint64_t patience,
		   struct pb_error *err);

/* For a device's name: "MAKER MODEL" in printable ASCII, from fields padded with spaces or NULs. */
void device_name(struct device_answer *answer, const void *maker, size_t maker_len,
		 const void *model, size_t model_len);

#endif /* PBOX_EVIDENCE_KEY_DEVICE_H */
