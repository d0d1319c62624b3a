/* SPDX-License-Identifier: GPL-2.0 */
/* Changes in the form that git apply takes, with no byte that a terminal would obey. */
#ifndef PBOX_CHANGES_PATCH_H
#define PBOX_CHANGES_PATCH_H

#include <stdio.h>

#include "changes/changes.h"

/* Both sides of a file are in memory. */
#define PATCH_FILE_MAX		(64 << 20)
#define PATCH_CPU_SECONDS	60

/**
 * struct patch - one being written
 * @out: where to
 * @for_eyes: @out is a terminal, so odd text is better escaped than made binary
 * @omit: the caller's, with @arg
 * @arg: for @omit
 * @refused: the last of git's own folders that @omit has heard of; free it
 */
struct patch {
	FILE *out;
	bool for_eyes;
	omission_fn omit;
	void *arg;
	char *refused;
};

/* @name is its path in the patch. */
int patch_add(struct patch *patch, const struct change *change, const char *name,
	      struct pb_error *err);

/* The rest is between patch.c and hunks.c. */

struct bytes {
	char *data;
	size_t len;
};

/* Unified hunks for two texts.  Free their data.  A diff that takes too long is ETIME. */
int hunks_of_text(const struct bytes *before, const struct bytes *now, struct bytes *hunks,
		  struct pb_error *err);
/* git's binary hunk for the whole of @contents. */
int hunk_put_literal(FILE *out, const struct bytes *contents, struct pb_error *err);

#endif /* PBOX_CHANGES_PATCH_H */
