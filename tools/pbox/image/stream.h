/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a blob from start to end: decompressed, counted and hashed. */
#ifndef PBOX_IMAGE_STREAM_H
#define PBOX_IMAGE_STREAM_H

#include "evidence/format.h"
#include "image/budget.h"
#include "image/libarchive.h"

#define STREAM_BLOCK	(128 << 10)

/* A file, or a member of an archive. */
struct blob {
	int fd;
	uint64_t offset;
	uint64_t size;
};

struct stream;

/* By gzip, bzip2, xz or zstd. */
bool blob_is_compressed(const struct blob *blob);
/* Of its bytes as they are.  Each that is read is added to *@progress. */
int blob_digest(const struct blob *blob, uint64_t *progress, char hex[SHA256_HEX_SIZE],
		struct pb_error *err);

struct stream *stream_open(const struct blob *blob, struct budget *budget, uint64_t *progress);
/* The length of the next piece, which lasts until the next call; 0 at the end. */
ssize_t stream_next(struct stream *stream, const void **data, struct pb_error *err);
/* Reads what is left, and gives the digest of the whole. */
int stream_finish(struct stream *stream, char hex[SHA256_HEX_SIZE], struct pb_error *err);
void stream_close(struct stream **stream);

#define __autostream	__cleanup(stream_close)

/* For archive_read_open2().  libarchive loses the reason for a failure: ask for it afterwards. */
la_ssize_t stream_callback(struct archive *archive, void *stream, const void **data);
int stream_failure(const struct stream *stream, struct pb_error *err);

#endif /* PBOX_IMAGE_STREAM_H */
