/* SPDX-License-Identifier: GPL-2.0 */
/* The part of an import that parses what it is given.  It runs in a child, in a jail. */
#ifndef PBOX_IMAGE_UNPACK_H
#define PBOX_IMAGE_UNPACK_H

#include "image/description.h"
#include "image/layer.h"
#include "image/progress.h"

/**
 * struct unpack_job - what the child is given
 * @source: a file or a folder
 * @layers: the store's layers, which stay there meanwhile
 * @work: an empty folder, for the layers that the store lacks
 * @wanted: the name to look for among several images, or NULL
 * @max_bytes: or 0, for a limit that follows the source's size
 * @max_entries: for struct budget
 */
struct unpack_job {
	const char *source;
	const char *layers;
	const char *work;
	const char *wanted;
	uint64_t max_bytes;
	uint64_t max_entries;
};

/**
 * struct unpack_result - what it gives back, in shared memory; its parent checks all of it
 * @progress: so far
 * @left_out: of the layers that were unpacked
 * @size: of all the layers, as plain tar archives
 * @id: as in struct manifest
 * @name: likewise
 * @description: as JSON
 */
struct unpack_result {
	struct progress progress;
	struct left_out left_out;
	uint64_t size;
	char id[IMAGE_DIGEST_SIZE];
	char name[IMAGE_NAME_MAX + 1];
	char description[DESCRIPTION_SIZE_MAX + 1];
};

/* The process can do little but exit afterwards. */
int unpack(const struct unpack_job *job, struct unpack_result *result, struct pb_error *err);

#endif /* PBOX_IMAGE_UNPACK_H */
