/* SPDX-License-Identifier: GPL-2.0 */
/* Names and digests of images. */
#ifndef PBOX_IMAGE_NAME_H
#define PBOX_IMAGE_NAME_H

#include "error.h"

#define IMAGE_NAME_MAX		255
/* Fewer digits do not stand for a digest, and so many are no name. */
#define IMAGE_SHORT_DIGITS	12
#define IMAGE_DIGEST_SIZE	(sizeof("sha256:") + 64)

int image_name_check(const char *name, struct pb_error *err);
/*
 * 0 if @reference does not mean @name, and otherwise less the closer it is.  It is 1 if they
 * differ by ":latest" at most, and more if @name has a prefix that Podman or Docker adds.
 */
unsigned int image_name_distance(const char *name, const char *reference);

/* The hex of a whole "sha256:HEX", or NULL.  Takes NULL. */
const char *image_digest_hex(const char *digest);
/* The hex of what may be a digest, or its start, with or without "sha256:"; or NULL. */
const char *image_digest_start(const char *reference);

#endif /* PBOX_IMAGE_NAME_H */
