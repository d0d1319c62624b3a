/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a tar archive strictly. */
#ifndef PBOX_IMAGE_TAR_H
#define PBOX_IMAGE_TAR_H

#include "image/libarchive.h"

/* A reader that has yet to be opened. */
struct archive *tar_new(void);
void tar_free(struct archive **tar);
/* 1 with an entry, or 0 at the end. */
int tar_next(struct archive *tar, struct archive_entry **entry, struct pb_error *err);
/* At the end: an archive that was cut between two entries lacks only its last, empty block. */
int tar_check_end(struct archive *tar, struct pb_error *err);
/* For a call of libarchive's that failed. */
int tar_failure(struct archive *tar, struct pb_error *err);

#endif /* PBOX_IMAGE_TAR_H */
