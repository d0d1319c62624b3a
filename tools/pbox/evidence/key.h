/* SPDX-License-Identifier: GPL-2.0 */
/* Ed25519 keys.  Open the key before a session starts, so that a bad one costs nothing. */
#ifndef PBOX_EVIDENCE_KEY_H
#define PBOX_EVIDENCE_KEY_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "error.h"
#include "evidence/p256.h"

#define KEY_PUBLIC_SIZE		32
#define KEY_SIGNATURE_SIZE	64
#define KEY_DEVICE_SIZE		64
#define KEY_DEFAULT_NAME	"default.pem"

enum key_kind {
	KEY_SOFTWARE,
	KEY_TOKEN,
	KEY_TPM,
	KEY_KIND_COUNT
};

struct signing_key;

/* A key's URI is "pkcs11:...", "tpm:HANDLE" or the path of a PEM file.  These open nothing. */
enum key_kind key_uri_kind(const char *uri);
int key_check_uri(const char *uri, struct pb_error *err);
/* Whether opening it may ask the terminal for a PIN. */
bool key_may_ask(const char *uri);

/* Asks now, for a child that will open the key with no terminal.  Takes NULL. */
int key_ask(const char *uri, struct pb_error *err);
/* A key in a token or a TPM must be one that never leaves it, and has then signed once. */
int key_open(const char *uri, struct signing_key **key, struct pb_error *err);
/*
 * KEY_DEFAULT_NAME in @folder.  The key, and the last part of @folder, are made
 * on first use; callers that race all get the same key.
 */
int key_open_default(const char *folder, struct signing_key **key, struct pb_error *err);
/* A new key; a file has mode 0600.  Fails with EEXIST rather than overwrite. */
int key_create(const char *uri, struct signing_key **key, struct pb_error *err);
/* Takes NULL. */
void key_close(struct signing_key *key);

enum key_kind key_kind(const struct signing_key *key);
const char *key_kind_name(enum key_kind kind);
/* The absolute path of the key or its PIN, which no sandbox may see; NULL if there is none. */
const char *key_path(const struct signing_key *key);
const uint8_t *key_public(const struct signing_key *key);
/* It waits for a token that has gone; see device_patience(). */
int key_sign(struct signing_key *key, const void *data, size_t len,
	     uint8_t signature[KEY_SIGNATURE_SIZE], struct pb_error *err);
/* The maker and model of the token or TPM, as it gives them; "" for a software key. */
const char *key_device(const struct signing_key *key);

/* A KEY_TPM is a software key with a second key beside it.  These are for the second. */
const uint8_t *key_tpm_public(const struct signing_key *key);
int key_tpm_sign(struct signing_key *key, const void *data, size_t len,
		 struct p256_signature *signature, struct pb_error *err);

/* @text is 64 hex digits, a file with those or a PEM key, or a token's key.  It needs no PIN. */
int key_read_public(const char *text, uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err);
int key_print_pem(FILE *out, const uint8_t public[KEY_PUBLIC_SIZE], struct pb_error *err);
bool key_verify(const uint8_t public[KEY_PUBLIC_SIZE], const void *data, size_t len,
		const uint8_t signature[KEY_SIGNATURE_SIZE]);

#endif /* PBOX_EVIDENCE_KEY_H */
