/* SPDX-License-Identifier: GPL-2.0 */
/* Settings of the kernel's that a test changes for a while.  Failures are negative errnos. */
#ifndef SELFTESTS_KNOB_H
#define SELFTESTS_KNOB_H

#include <stddef.h>

struct knob {
	const char *path;
	const char *value;
	char old[32];		/* given only for a file that does not read as it is written */
};

int knob_read(const char *path, char *text, size_t size);
int knob_write(const char *path, const char *text);
/* These print the cause of a failure. */
int knobs_set(struct knob *knobs, size_t count);
void knobs_restore(const struct knob *knobs, size_t count);

/* With these a suspend freezes every task, thaws them at once, and does nothing else. */
#define NR_FREEZER_KNOBS	3
extern struct knob freezer_knobs[NR_FREEZER_KNOBS];

#endif /* SELFTESTS_KNOB_H */
