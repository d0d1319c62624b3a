/* SPDX-License-Identifier: GPL-2.0 */
/* How long ARL-S has evidence kept: 6 months at Tier 2, and 24 at Tier 3. */
#ifndef PBOX_EVIDENCE_RETENTION_H
#define PBOX_EVIDENCE_RETENTION_H

#include <stdint.h>

#include "units.h"

/* The last second of it, by the calendar in UTC; or 0 if @tier has no retention. */
int64_t retention_end(unsigned int tier, int64_t sealed_unix);

/* RFC 3339 in UTC.  Returns @buf. */
const char *format_second(int64_t second, char buf[PB_UNIT_SIZE]);

#endif /* PBOX_EVIDENCE_RETENTION_H */
