/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What pbox itself reads of a key's URI; p11-kit reads the rest.  No message repeats any part
 * of one, since people put PINs in the wrong place.
 */
#ifndef PBOX_EVIDENCE_KEY_URI_H
#define PBOX_EVIDENCE_KEY_URI_H

#include <stdint.h>

#include "error.h"

#define PKCS11_SCHEME	"pkcs11:"
#define TPM_SCHEME	"tpm:"
#define KEY_URI_MAX	4096

/* Refuses a PIN, even in what is otherwise a path. */
int key_uri_check_pin(const char *uri, struct pb_error *err);
/* Refuses what RFC 7512 does not name.  *@pin_file is pin-source's path, or NULL.  Free it. */
int pkcs11_uri_parse(const char *uri, char **pin_file, struct pb_error *err);
/* A good @uri, with a relative pin-source made to start from @folder.  Free it. */
char *pkcs11_uri_from(const char *uri, const char *folder);
int tpm_uri_parse(const char *uri, uint32_t *handle, struct pb_error *err);

#endif /* PBOX_EVIDENCE_KEY_URI_H */
