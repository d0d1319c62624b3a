/* SPDX-License-Identifier: GPL-2.0 */
/* The files of a saved image, whether they lie in a folder or in a tar archive. */
#ifndef PBOX_IMAGE_SOURCE_H
#define PBOX_IMAGE_SOURCE_H

#include <jansson.h>

#include "image/stream.h"

#define SOURCE_MEMBERS_MAX	65536

/**
 * struct source - where they lie
 * @fd: the folder, or the archive, which is not compressed; the caller's
 * @members: of an archive: each path, to [offset, size] or to the path that it links to
 * @is_root: the archive is a root file system, and no saved image
 */
struct source {
	int fd;
	json_t *members;
	bool is_root;
};

/* Lists the archive at @source->fd. */
int source_scan(struct source *source, struct pb_error *err);
bool source_has(const struct source *source, const char *path);
/* Close @blob->fd. */
int source_open(const struct source *source, const char *path, struct blob *blob,
		struct pb_error *err);
void source_free(struct source *source);

#endif /* PBOX_IMAGE_SOURCE_H */
