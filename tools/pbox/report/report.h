/* SPDX-License-Identifier: GPL-2.0 */
/* An evidence folder as one HTML page.  Documentation/report.rst describes it. */
#ifndef PBOX_REPORT_H
#define PBOX_REPORT_H

#include "bundle/appraise.h"
#include "report/html.h"

/**
 * struct report - what verifying a folder found
 * @path: the folder
 * @signer_checked: it was signed by a key that the reader gave
 * @level: the ARL whose gates were applied, or 0
 * @appraisal: the result
 */
struct report {
	const char *path;
	bool signer_checked;
	unsigned int level;
	const struct appraisal *appraisal;
};

/* Fails with EBADMSG if the folder has changed since.  @page is then empty. */
int report_authentic(struct html *page, const struct report *report, struct pb_error *err);
void report_invalid(struct html *page, const char *path, const char *reason);

#endif /* PBOX_REPORT_H */
