/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The roots that real servers are verified by.  OpenSSL takes a millisecond to parse a certificate,
 * so each is parsed only when a chain names it.
 */
#ifndef PBOX_PROXY_ROOTS_H
#define PBOX_PROXY_ROOTS_H

#include <openssl/x509.h>

#include "error.h"

/* A host may have none. */
int roots_read_host(struct pb_error *err);
int roots_read(int fd, const char *name, struct pb_error *err);
X509_STORE *roots_store(void);

#endif /* PBOX_PROXY_ROOTS_H */
