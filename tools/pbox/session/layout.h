/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a sandbox's files are made of.  A layer shows one mount's worth of the
 * host at a path inside, and its mask hides names and adds pbox's own set-up.
 * The mask lies below the upper layer, so none of it counts as a change.
 */
#ifndef PBOX_LAYOUT_H
#define PBOX_LAYOUT_H

#include <jansson.h>
#include <sys/types.h>

#include "image/image.h"

/* Format 1 has no image, and 2 no mask that adds to a file. */
#define LAYOUT_FORMAT		3
#define LAYOUT_FILE		"layout.json"
/* With the sandbox's scratch mounts, within PBOX_MOUNTS_MAX. */
#define LAYOUT_LAYERS_MAX	240
/* The largest file that a mask adds to. */
#define MASK_BASE_MAX		(2 << 20)

enum mask_kind {
	MASK_HIDDEN,
	MASK_FOLDER,
	MASK_FILE,
	MASK_LINK,
	MASK_APPENDED,		/* the file below, with its attributes, and then the text */
	MASK_KEYSTORE,		/* the Java key store below, with the text as a certificate */
};

struct mask {
	enum mask_kind kind;
	char *path;		/* within the layer */
	mode_t mode;
	char *text;		/* a file's contents or a link's target */
};

enum layer_kind {
	LAYER_OVERLAY,
	LAYER_WRITABLE,		/* the host's folder itself */
	LAYER_FILE,		/* a file that is a mount of its own; read-only */
};

struct layer {
	enum layer_kind kind;
	char *path;
	char *source;		/* NULL for the root, which is its mask and @lowers */
	char **lowers;		/* the root's, from an image: in one folder, topmost first */
	size_t nr_lowers;
	struct mask *masks;
	size_t nr_masks;
};

/* The root is first, and a layer comes before those below it. */
struct layout {
	struct layer *layers;
	size_t count;
	char *image;		/* its digest, or NULL */
};

void layout_init(struct layout *layout);
void layout_free(struct layout *layout);
/* Puts the layers of @image below the root. */
void layout_set_image(struct layout *layout, const struct image *image);

/* Each of these covers whatever the layout had at or below @path, a path inside. */
void layout_add(struct layout *layout, enum layer_kind kind, const char *path, const char *source);
void layout_mask(struct layout *layout, enum mask_kind kind, const char *path, mode_t mode,
		 const char *text);

/* The layer that @path lies in. */
struct layer *layout_owner(const struct layout *layout, const char *path);
bool layout_hides(const struct layout *layout, const char *path);
/* The mask at @path itself, or NULL. */
const struct mask *layout_find_mask(const struct layout *layout, const char *path);

/* Its layers, without the image.  After the second, free @layout whatever the result. */
json_t *layout_to_json(const struct layout *layout);
bool layout_from_json(struct layout *layout, const json_t *layers);
int layout_save(const struct layout *layout, int dir, struct pb_error *err);
int layout_load(struct layout *layout, int dir, struct pb_error *err);

#endif /* PBOX_LAYOUT_H */
