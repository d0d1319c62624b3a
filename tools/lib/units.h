/* SPDX-License-Identifier: GPL-2.0 */
/* Numbers, durations, sizes and times as people write them.  Failures are usage errors. */
#ifndef PB_UNITS_H
#define PB_UNITS_H

#include <stdint.h>

#include "error.h"

#define PB_UNIT_SIZE	40

/* Decimal digits alone. */
int pb_parse_u64(const char *text, uint64_t *value, struct pb_error *err);
/* 250us, 10ms, 1.5s, 5m, 2h, 180d; a bare number is seconds. */
int pb_parse_duration(const char *text, uint64_t *ns, struct pb_error *err);
/* Bytes, or K, M, G or T, which are powers of 1024. */
int pb_parse_size(const char *text, uint64_t *bytes, struct pb_error *err);
/* RFC 3339, from 1970 on. */
int pb_parse_time(const char *text, uint64_t *ns, struct pb_error *err);

/* In the largest unit that is exact.  These return @buf. */
const char *pb_format_duration(uint64_t ns, char buf[PB_UNIT_SIZE]);
/* RFC 3339 in UTC, with nine decimals. */
const char *pb_format_time(uint64_t ns, char buf[PB_UNIT_SIZE]);

#endif /* PB_UNITS_H */
