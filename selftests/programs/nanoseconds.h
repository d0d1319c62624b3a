/* SPDX-License-Identifier: GPL-2.0 */
/* For the clock's tests, and for their programs, which musl builds without the kernel's headers. */
#ifndef SELFTESTS_NANOSECONDS_H
#define SELFTESTS_NANOSECONDS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define USEC	1000LL
#define MSEC	1000000LL
#define SECOND	1000000000LL
#define HOUR	(3600 * SECOND)

#define YEAR_2001	(978307200 * SECOND)
#define YEAR_2035	(2051222400 * SECOND)
#define YEAR_2200	(7258118400 * SECOND)

#ifndef ARRAY_SIZE
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#endif

#define MUST(condition) do {							\
	if (!(condition)) {							\
		fprintf(stderr, "# %s:%d: not true: %s (%m)\n", __FILE__, __LINE__, #condition); \
		exit(2);							\
	}									\
} while (0)

static inline int64_t to_ns(struct timespec ts)
{
	return ts.tv_sec * SECOND + ts.tv_nsec;
}

static inline struct timespec to_timespec(int64_t ns)
{
	return (struct timespec){ .tv_sec = ns / SECOND, .tv_nsec = ns % SECOND };
}

static inline int64_t now(clockid_t id)
{
	struct timespec ts;

	MUST(!clock_gettime(id, &ts));
	return to_ns(ts);
}

#endif /* SELFTESTS_NANOSECONDS_H */
