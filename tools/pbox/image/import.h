/* SPDX-License-Identifier: GPL-2.0 */
/* Adding an image to the store: whole, or not at all. */
#ifndef PBOX_IMAGE_IMPORT_H
#define PBOX_IMAGE_IMPORT_H

#include "image/layer.h"
#include "image/name.h"

/**
 * struct import_request - what to import
 * @source: a path, "-" or a reference for skopeo
 * @name: or NULL, for the name that the source has, if any
 * @max_bytes: or 0, for the default
 * @max_entries: likewise
 * @show_progress: on stderr
 */
struct import_request {
	const char *source;
	const char *name;
	uint64_t max_bytes;
	uint64_t max_entries;
	bool show_progress;
};

/**
 * struct imported - what came of it
 * @digest: the image's
 * @name: the one that it was given, or ""
 * @layers: how many it has
 * @new_layers: how many of them the store lacked
 * @left_out: of those
 */
struct imported {
	char digest[IMAGE_DIGEST_SIZE];
	char name[IMAGE_NAME_MAX + 1];
	size_t layers;
	size_t new_layers;
	struct left_out left_out;
};

/* A signal that would end the process makes it fail with EINTR instead, until it commits. */
int image_import(const struct import_request *request, struct imported *imported,
		 struct pb_error *err);

#endif /* PBOX_IMAGE_IMPORT_H */
