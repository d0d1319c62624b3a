// SPDX-License-Identifier: GPL-2.0
#include <time.h>

#include "evidence/retention.h"

#define TIER2_MONTHS	6
#define TIER3_MONTHS	24

int64_t retention_end(unsigned int tier, int64_t sealed_unix)
{
	time_t sealed = sealed_unix;
	struct tm tm;

	if (tier < 2)
		return 0;
	if (!gmtime_r(&sealed, &tm))
		return INT64_MAX;
	/* A day that the month lacks runs on into the next, so the time is never short. */
	tm.tm_mon += tier == 2 ? TIER2_MONTHS : TIER3_MONTHS;
	return timegm(&tm);
}

const char *format_second(int64_t second, char buf[PB_UNIT_SIZE])
{
	time_t time = second;
	struct tm tm;

	if (!gmtime_r(&time, &tm) || !strftime(buf, PB_UNIT_SIZE, "%Y-%m-%dT%H:%M:%SZ", &tm))
		snprintf(buf, PB_UNIT_SIZE, "the end of time");
	return buf;
}
