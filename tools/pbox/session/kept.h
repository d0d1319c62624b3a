/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The evidence that this host keeps, and when it may go.  All is read from the folder itself, which
 * outlives the session's record.  Nothing is verified: this guards against mistakes, not root.
 */
#ifndef PBOX_KEPT_H
#define PBOX_KEPT_H

#include <stdbool.h>
#include <stdint.h>

#include "error.h"

/**
 * struct kept - a session's evidence folder
 * @id: the session's
 * @tier: its tier
 * @image: the digest of the image that it ran on, or NULL
 * @has_claim: it attests a claim
 * @valid_through: as it attests; 0 if it is unsealed
 * @retained_until: counted from its seal, or else from its last event; 0 below Tier 2
 */
struct kept {
	char *id;
	unsigned int tier;
	char *image;
	bool has_claim;
	int64_t valid_through;
	int64_t retained_until;
};

/* ENOENT means that there is no such folder.  @kept starts zeroed, and needs releasing. */
int kept_read(const char *path, struct kept *kept, struct pb_error *err);
void kept_release(struct kept *kept);
bool kept_is_retained(const struct kept *kept);

/*
 * Deletes the evidence of the ended session @id, unless it is under retention (EPERM) or other
 * evidence would go with it (ENOTEMPTY).
 */
int kept_remove(const char *path, const char *id, struct pb_error *err);

/*
 * Of the evidence under retention that ran on that image, @path gets the folder that needs it
 * most: one with a claim, and then the one kept longest.  It gets NULL if there is none.
 */
int kept_find_by_image(const char *digest, char **path, struct kept *kept, struct pb_error *err);

#endif /* PBOX_KEPT_H */
