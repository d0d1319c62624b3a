/* SPDX-License-Identifier: GPL-2.0 */
/* Finding one image in a source, by the formats of OCI, 'docker save' and skopeo's dir:. */
#ifndef PBOX_IMAGE_MANIFEST_H
#define PBOX_IMAGE_MANIFEST_H

#include "image/description.h"
#include "image/source.h"

/**
 * struct manifest - what to import
 * @description: of the image
 * @id: the digest of its configuration, or "" for a root file system
 * @name: what the source calls it, or ""
 * @layers: the lowest first; each @digest is the hex that the source claims, or ""
 * @count: how many are open
 */
struct manifest {
	json_t *description;
	char id[IMAGE_DIGEST_SIZE];
	char name[IMAGE_NAME_MAX + 1];
	struct {
		struct blob blob;
		char digest[SHA256_HEX_SIZE];
	} layers[IMAGE_LAYERS_MAX];
	size_t count;
};

/* Of several images, it takes the one named @wanted, which may be NULL. */
int manifest_find(const struct source *source, const char *wanted, struct manifest *manifest,
		  struct pb_error *err);
void manifest_free(struct manifest *manifest);

#endif /* PBOX_IMAGE_MANIFEST_H */
