/* SPDX-License-Identifier: GPL-2.0 */
/* Making a bundle. */
#ifndef PBOX_BUNDLE_CREATE_H
#define PBOX_BUNDLE_CREATE_H

#include <jansson.h>

#include "evidence/key.h"

/**
 * struct bundle_order - what to make
 * @path: a new or empty folder
 * @sessions: evidence folders, then NULL
 * @attachments: files, then NULL; or NULL
 * @plan: a file, or NULL
 * @claim: likewise
 * @valid_for: seconds from its first measurement, or 0; it never outlasts one of its sessions
 * @key: signs it
 */
struct bundle_order {
	const char *path;
	char *const *sessions;
	const char *const *attachments;
	const char *plan;
	const char *claim;
	int64_t valid_for;
	struct signing_key *key;
};

/**
 * struct bundle_made - what came of it
 * @doc: bundle.json, for the caller to drop
 * @valid_through_unix: as attested
 * @cut_short: that is sooner than @valid_for asked
 */
struct bundle_made {
	json_t *doc;
	int64_t valid_through_unix;
	bool cut_short;
};

/* A failure leaves @order->path as it was, and a crash leaves it unsealed. */
int bundle_create(const struct bundle_order *order, struct bundle_made *made, struct pb_error *err);

#endif /* PBOX_BUNDLE_CREATE_H */
