/* SPDX-License-Identifier: GPL-2.0 */
/* All that a page tells of a bundle. */
#ifndef PBOX_REPORT_BUNDLE_H
#define PBOX_REPORT_BUNDLE_H

#include "report/session.h"

int view_put_bundle(const struct view *view, struct pb_error *err);

#endif /* PBOX_REPORT_BUNDLE_H */
