/* SPDX-License-Identifier: GPL-2.0 */
/* Bringing into a draft a source that cannot be read where it is. */
#ifndef PBOX_IMAGE_FETCH_H
#define PBOX_IMAGE_FETCH_H

#include "image/progress.h"

/* It starts with a transport of skopeo's. */
bool fetch_is_reference(const char *source);
/* The part of such a reference that names an image, or NULL. */
const char *fetch_name_in(const char *reference);

/* For a child: copies a pipe or the like, or for "-" standard input, to the new file @to. */
int fetch_stream(const char *source, const char *to, uint64_t max_bytes, struct progress *progress,
		 struct pb_error *err);
/*
 * For a child: becomes skopeo, which fills the new folder @to, uses @scratch, and complains to
 * the file @log.
 */
int fetch_reference(const char *reference, const char *to, const char *scratch, uint64_t max_bytes,
		    int log, struct pb_error *err);
/* How many bytes it has put in @to so far. */
uint64_t fetch_size(const char *to);
/* Fills @err from that file. */
int fetch_failure(int log, struct pb_error *err);

#endif /* PBOX_IMAGE_FETCH_H */
