/* SPDX-License-Identifier: GPL-2.0 */
/* Adding a trusted certificate to a Java key store, of which only the outer frame is read. */
#ifndef PBOX_TRUST_KEYSTORE_H
#define PBOX_TRUST_KEYSTORE_H

#include <stdint.h>
#include <stdio.h>

/*
 * Writes @store, a JKS or PKCS #12 file, to @out with @pem added.  Anything else counts as an
 * empty store.  Returns -1 and sets errno if @pem is not PEM.
 */
int keystore_write(FILE *out, const uint8_t *store, size_t len, const char *pem);

#endif /* PBOX_TRUST_KEYSTORE_H */
