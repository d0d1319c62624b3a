/* SPDX-License-Identifier: GPL-2.0 */
/* Making a sandbox's TLS clients accept the session's CA.  See Documentation/trust.rst. */
#ifndef PBOX_TRUST_H
#define PBOX_TRUST_H

#include "session/plan.h"

/* How many of the sandbox's files are added to.  Each is a copy in memory. */
#define TRUST_STORES_MAX	32

/*
 * Adds masks to @plan, which has its root but no shares yet, and variables to @defaults, which has
 * the image's.  It fails only if @ca_pem is no certificate: a store that cannot be added to is
 * left alone, and whoever reads it refuses the proxy.
 */
int plan_trust(struct plan *plan, const char *ca_pem, struct exec_config *defaults,
	       struct pb_error *err);

#endif /* PBOX_TRUST_H */
