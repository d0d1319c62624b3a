/* SPDX-License-Identifier: GPL-2.0 */
/* What the whole kernel holds, for a test that has the machine to itself. */
#ifndef SELFTESTS_CENSUS_H
#define SELFTESTS_CENSUS_H

#include <stdbool.h>

#define CENSUS_MAX	48

struct census {
	long counts[CENSUS_MAX];
};

/*
 * Drops the kernel's caches first: a file in the page cache keeps the cgroup that
 * read it dying.  Waits until the counts that are exact stand still.
 */
void census_take(struct census *census);
/*
 * How many counts have grown since @before, after @rounds rounds of some work.  A
 * slab cache that the rest of the kernel shares has to have grown by an object a round.
 */
unsigned int census_grown(const struct census *before, const struct census *after, long rounds,
			  bool print);

#endif /* SELFTESTS_CENSUS_H */
