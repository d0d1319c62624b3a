/* SPDX-License-Identifier: GPL-2.0 */
/* An import's progress bar. */
#ifndef PBOX_IMAGE_PROGRESS_H
#define PBOX_IMAGE_PROGRESS_H

#include <stdint.h>

#include "units.h"

enum progress_step {
	PROGRESS_READING,
	PROGRESS_DECOMPRESSING,
	PROGRESS_CHECKING,
	PROGRESS_UNPACKING,
};

/* A child writes it, and may write anything.  @total is 0 if it is not known. */
struct progress {
	enum progress_step step;
	unsigned int layer, layers;
	uint64_t done, total;
};

/* On stderr, over the line that was there. */
void progress_draw(const struct progress *progress);
void progress_erase(void);

/* For people: 512, 1.5K, 20M.  Returns @buf. */
const char *format_size(uint64_t bytes, char buf[PB_UNIT_SIZE]);

#endif /* PBOX_IMAGE_PROGRESS_H */
