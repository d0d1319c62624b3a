/* SPDX-License-Identifier: GPL-2.0 */
/* An image of the store, as a session uses it.  Documentation/images.rst describes the store. */
#ifndef PBOX_IMAGE_H
#define PBOX_IMAGE_H

#include <jansson.h>

#include "error.h"

#define IMAGE_LAYERS_MAX	128
#define IMAGE_DIGEST_PREFIX	"sha256:"
/* In a session's folder. */
#define IMAGE_PIN_FILE		"image.json"

/**
 * struct image - an open image
 * @digest: "sha256:" and hex; it covers the layers' contents and the five settings below
 * @name: the name in the store that it was opened by, or NULL if that was a digest
 * @user: USER, as USER[:GROUP] by name or number; or NULL
 * @workdir: WORKDIR, an absolute path that no layer need have; or NULL
 * @env: ENV, each NAME=VALUE; then NULL
 * @entrypoint: its words, perhaps none; then NULL
 * @cmd: likewise
 * @layers: overlayfs lower folders, the topmost first, all different; then NULL.  The first
 *	has the root folder's owner and mode.  Owners on disk are the image's own.
 * @nr_layers: from 1 to IMAGE_LAYERS_MAX
 * @summary: for the evidence: "digest", "name" or null, "layers" (diff ids, the lowest
 *	first) and "ids" (what Podman and Docker call it)
 *
 * All but @layers is UTF-8, and comes from whoever made the image.
 */
struct image {
	char *digest;
	char *name;
	char *user;
	char *workdir;
	char **env;
	char **entrypoint;
	char **cmd;
	char **layers;
	size_t nr_layers;
	json_t *summary;
};

/*
 * @reference is a name, or a digest or id: whole, or its first 12 digits or more.  An unknown
 * one is ENOENT.  @image starts zeroed, and needs image_close() whatever the result.
 */
int image_open(const char *reference, struct image *image, struct pb_error *err);
/*
 * Keeps the image in the store for as long as IMAGE_PIN_FILE is in the folder @session, which
 * is struct record's.  Use the layers only after this: it fails if the image has gone meanwhile.
 */
int image_pin(const struct image *image, int session, struct pb_error *err);
/* The image that the folder @session pins, wherever its name points by now. */
int image_open_pinned(int session, struct image *image, struct pb_error *err);
void image_close(struct image *image);

#endif /* PBOX_IMAGE_H */
