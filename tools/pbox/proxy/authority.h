/* SPDX-License-Identifier: GPL-2.0 */
/* The session's certificate authority, and the TLS that the sandbox's clients meet. */
#ifndef PBOX_PROXY_AUTHORITY_H
#define PBOX_PROXY_AUTHORITY_H

#include <openssl/ssl.h>

#include "dest.h"
#include "proxy/parse/bytes.h"

/* Makes the key, and appends the certificate to @pem. */
int authority_make(struct bytes *pem, struct pb_error *err);
/* The server's end of a connection to @dest, which must outlive it. */
SSL *authority_serve(const struct pb_dest *dest);

#endif /* PBOX_PROXY_AUTHORITY_H */
