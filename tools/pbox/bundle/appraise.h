/* SPDX-License-Identifier: GPL-2.0 */
/* All that "pbox verify" finds out about a folder, be it a session's or a bundle. */
#ifndef PBOX_BUNDLE_APPRAISE_H
#define PBOX_BUNDLE_APPRAISE_H

#include "evidence/verify.h"

/**
 * struct appraisal - of an authentic folder; it is never copied
 * @verified: what the folder itself attests
 * @bundle: bundle.json, as worked out afresh from the sessions; NULL for a session's folder
 * @failed: an array of the gates that fail, each with "gate" and "reason" (escape it).  One that
 *	sessions of a bundle fail has their paths as "sessions".  Any at all disqualifies.
 * @retained_until: when its retention ends, or the last of its sessions'; 0 if there is none
 */
struct appraisal {
	struct verified verified;
	json_t *bundle;
	json_t *failed;
	int64_t retained_until;
};

/*
 * Fails as evidence_verify() does.  @trusted, which may be NULL, applies to each session of a
 * bundle too.  @level is 0 for none.  @result needs releasing either way.
 */
int appraise(const char *path, const struct signers *trusted, unsigned int level,
	     struct appraisal *result, struct pb_error *err);
void appraisal_release(struct appraisal *result);

#endif /* PBOX_BUNDLE_APPRAISE_H */
