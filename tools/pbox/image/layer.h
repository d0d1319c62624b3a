/* SPDX-License-Identifier: GPL-2.0 */
/* Turning a layer's tar archive into a lower folder of overlayfs. */
#ifndef PBOX_IMAGE_LAYER_H
#define PBOX_IMAGE_LAYER_H

#include "image/stream.h"

#define WHITEOUT_PREFIX	".wh."
#define OPAQUE_MARKER	".wh..wh..opq"
#define OPAQUE_XATTR	"trusted.overlay.opaque"
/* Between the two steps, on a folder that had no entry of its own. */
#define IMPLIED_XATTR	"trusted.pbox.implied"

/* What layers held and the store does not. */
struct left_out {
	uint64_t devices;
	uint64_t xattrs;
};

/* Whether a file of that S_IFMT @type may bring the attribute from elsewhere. */
bool layer_keeps_xattr(const char *key, mode_t type);

/*
 * The first step fills the empty folder @root, with each whiteout as the empty file that the
 * archive has.  It changes the working folder.  With @needs_end, so must the archive have one.
 */
int layer_extract(struct stream *stream, int root, bool needs_end, struct budget *budget,
		  struct left_out *left_out, struct pb_error *err);

/* The second does what depends on the @count layers below, which are given lowest first. */
int layer_settle(int root, const int *lower, size_t count, struct pb_error *err);

#endif /* PBOX_IMAGE_LAYER_H */
