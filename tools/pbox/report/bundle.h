/* SPDX-License-Identifier: GPL-2.0 */
/* All that a page tells of a bundle. */
#ifndef PBOX_REPORT_BUNDLE_H
#define PBOX_REPORT_BUNDLE_H

#include "report/session.h"

/* @bundle is bundle.json, as verifying worked it out. */
int view_put_bundle(const struct view *view, const json_t *bundle, struct pb_error *err);

#endif /* PBOX_REPORT_BUNDLE_H */
