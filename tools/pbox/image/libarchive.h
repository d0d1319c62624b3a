/* SPDX-License-Identifier: GPL-2.0 */
/*
 * libarchive, loaded on demand: it brings a dozen libraries with it, and a command that reads
 * no archive should not wait for them.  After libarchive_load(), archive_NAME() is la.NAME().
 */
#ifndef PBOX_IMAGE_LIBARCHIVE_H
#define PBOX_IMAGE_LIBARCHIVE_H

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include "error.h"

struct libarchive {
#define FUNCTION(member, symbol)	typeof(symbol)(*(member))
#include "image/libarchive_list.h"
};

extern struct libarchive la;

/* It may be called again. */
int libarchive_load(struct pb_error *err);

#endif /* PBOX_IMAGE_LIBARCHIVE_H */
