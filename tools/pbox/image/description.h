/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A description is an OCI image configuration cut down to what decides how a sandbox behaves,
 * with every field present.  Tools rewrite the rest when they convert an image, so the image's
 * digest is that of its description.
 */
#ifndef PBOX_IMAGE_DESCRIPTION_H
#define PBOX_IMAGE_DESCRIPTION_H

#include "evidence/format.h"
#include "evidence/jcs.h"
#include "image/image.h"
#include "image/name.h"

#define IMAGE_OS		"linux"
#define IMAGE_ARCHITECTURE	"amd64"
#define DESCRIPTION_SIZE_MAX	(256 << 10)

/* Checks an image's configuration, and cuts it down.  A description comes out as it went in. */
int description_make(const json_t *config, json_t **description, struct pb_error *err);
int description_digest(const json_t *description, char digest[IMAGE_DIGEST_SIZE],
		       struct pb_error *err);
/* The lowest first. */
json_t *description_diff_ids(const json_t *description);

/*
 * What a layer's folder holds depends on the layers below, so its name is its OCI chain id,
 * which covers them.
 */
struct chain {
	char ids[IMAGE_LAYERS_MAX][SHA256_HEX_SIZE];
	size_t count;
};

int description_chain(const json_t *description, struct chain *chain, struct pb_error *err);

#endif /* PBOX_IMAGE_DESCRIPTION_H */
