// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "evidence/digest.h"
#include "image/stream.h"
#include "session/alloc.h"

#define GZIP_ONLY	(MAX_WBITS + 16)

/**
 * struct stream - a blob being read
 * @left: what has yet to be
 * @budget: is charged for the output
 * @progress: counts the input
 * @filter: ARCHIVE_FILTER_*
 * @digest: of the output
 * @error: the first failure, which every later call repeats
 * @zlib: for gzip, since libarchive does not check its CRC
 * @in_member: @zlib is between the start and the end of a gzip member
 * @archive: for the other kinds
 * @ended: @archive has no more
 * @input: what was last read
 * @output: what was last decompressed
 */
struct stream {
	struct blob left;
	struct budget *budget;
	uint64_t *progress;
	int filter;
	struct digest digest;
	struct pb_error error;
	z_stream zlib;
	bool in_member;
	struct archive *archive;
	bool ended;
	uint8_t input[STREAM_BLOCK];
	uint8_t output[STREAM_BLOCK];
};

static int find_filter(const struct blob *blob)
{
	uint8_t head[10];

	if (blob->size < sizeof(head) ||
	    pread(blob->fd, head, sizeof(head), blob->offset) != sizeof(head))
		return ARCHIVE_FILTER_NONE;
	if (!memcmp(head, "\x1f\x8b\x08", 3))
		return ARCHIVE_FILTER_GZIP;
	if (!memcmp(head, "BZh", 3) && !memcmp(head + 4, "1AY&SY", 6))
		return ARCHIVE_FILTER_BZIP2;
	if (!memcmp(head, "\3757zXZ", 6))
		return ARCHIVE_FILTER_XZ;
	/* The second is a frame to be skipped. */
	if (!memcmp(head, "\x28\xb5\x2f\xfd", 4) ||
	    (head[0] >> 4 == 5 && !memcmp(head + 1, "\x2a\x4d\x18", 3)))
		return ARCHIVE_FILTER_ZSTD;
	return ARCHIVE_FILTER_NONE;
}

bool blob_is_compressed(const struct blob *blob)
{
	return find_filter(blob) != ARCHIVE_FILTER_NONE;
}

static ssize_t read_input(struct stream *stream)
{
	struct blob *left = &stream->left;
	size_t wanted = MIN(left->size, STREAM_BLOCK);
	ssize_t got = wanted ? pread(left->fd, stream->input, wanted, left->offset) : 0;

	if (got < 0)
		return pb_fail_errno(&stream->error, "cannot read it");
	if (wanted && !got)
		return pb_fail(&stream->error, EBADMSG, "it is truncated");
	left->offset += got;
	left->size -= got;
	*stream->progress += got;
	return got;
}

static int damaged(struct stream *stream, const char *why)
{
	if (stream->error.code)
		return -stream->error.code;
	return pb_fail(&stream->error, EBADMSG, "its compressed data is truncated or damaged (%s)",
		       why ?: "no reason given");
}

static ssize_t read_gzip(struct stream *stream)
{
	z_stream *zlib = &stream->zlib;

	if (!zlib->state && la.inflateInit2_(zlib, GZIP_ONLY, ZLIB_VERSION, sizeof(*zlib)) != Z_OK)
		return pb_fail(&stream->error, ENOMEM, "cannot start zlib");
	zlib->next_out = stream->output;
	zlib->avail_out = STREAM_BLOCK;
	while (zlib->avail_out == STREAM_BLOCK) {
		int ret;

		if (!zlib->avail_in) {
			ssize_t got = read_input(stream);

			if (got < 0 || (!got && !stream->in_member))
				return got;
			zlib->next_in = stream->input;
			zlib->avail_in = got;
		}
		/* tar pads what it compresses into a pipe. */
		if (!stream->in_member && !*zlib->next_in) {
			zlib->next_in++;
			zlib->avail_in--;
			continue;
		}
		ret = la.inflate(zlib, Z_NO_FLUSH);
		stream->in_member = ret != Z_STREAM_END;
		if (ret == Z_STREAM_END)
			ret = la.inflateReset(zlib);
		if (ret != Z_OK)
			return damaged(stream, zlib->msg ?: "it ends too soon");
	}
	return STREAM_BLOCK - zlib->avail_out;
}

static la_ssize_t feed_filter(struct archive *archive, void *arg, const void **data)
{
	struct stream *stream = arg;
	ssize_t got = read_input(stream);

	*data = stream->input;
	return got < 0 ? ARCHIVE_FATAL : got;
}

static int start_filter(struct stream *stream)
{
	struct archive *archive = must(la.read_new());
	struct archive_entry *entry;
	int ret;

	stream->archive = archive;
	/* With a warning, it would look for a program to do the work. */
	if (la.read_support_filter_by_code(archive, stream->filter) != ARCHIVE_OK)
		return pb_fail(&stream->error, ENOTSUP, "this libarchive cannot decompress it");
	la.read_support_format_raw(archive);
	la.read_support_format_empty(archive);
	ret = la.read_open2(archive, stream, NULL, feed_filter, NULL, NULL) ?:
	      la.read_next_header(archive, &entry);
	stream->ended = ret == ARCHIVE_EOF;
	return ret < 0 ? damaged(stream, la.error_string(archive)) : 0;
}

static ssize_t read_filtered(struct stream *stream)
{
	ssize_t got = stream->archive ? 0 : start_filter(stream);

	if (got || stream->ended)
		return got;
	got = la.read_data(stream->archive, stream->output, STREAM_BLOCK);
	stream->ended = !got;
	return got < 0 ? damaged(stream, la.error_string(stream->archive)) : got;
}

struct stream *stream_open(const struct blob *blob, struct budget *budget, uint64_t *progress)
{
	struct stream *stream = xnew(struct stream);

	stream->left = *blob;
	stream->budget = budget;
	stream->progress = progress;
	stream->filter = find_filter(blob);
	return stream;
}

ssize_t stream_next(struct stream *stream, const void **data, struct pb_error *err)
{
	struct budget *budget = stream->budget;
	ssize_t got;

	*data = stream->filter == ARCHIVE_FILTER_NONE ? stream->input : stream->output;
	if (stream->error.code)
		got = -1;
	else if (stream->filter == ARCHIVE_FILTER_NONE)
		got = read_input(stream);
	else if (stream->filter == ARCHIVE_FILTER_GZIP)
		got = read_gzip(stream);
	else
		got = read_filtered(stream);
	if (got < 0 || budget_add_bytes(budget, &budget->streamed, got, &stream->error)) {
		*err = stream->error;
		return -err->code;
	}
	digest_add(&stream->digest, *data, got);
	return got;
}

int stream_finish(struct stream *stream, char hex[SHA256_HEX_SIZE], struct pb_error *err)
{
	const void *data;
	ssize_t got;

	do {
		got = stream_next(stream, &data, err);
	} while (got > 0);
	return got ?: digest_finish(&stream->digest, hex, err);
}

void stream_close(struct stream **stream)
{
	if ((*stream)->zlib.state)
		la.inflateEnd(&(*stream)->zlib);
	if ((*stream)->archive)
		la.read_free((*stream)->archive);
	digest_release(&(*stream)->digest);
	free(*stream);
}

int blob_digest(const struct blob *blob, uint64_t *progress, char hex[SHA256_HEX_SIZE],
		struct pb_error *err)
{
	struct budget whole = { .max_bytes = blob->size };
	__autostream struct stream *stream = stream_open(blob, &whole, progress);

	stream->filter = ARCHIVE_FILTER_NONE;
	return stream_finish(stream, hex, err);
}

la_ssize_t stream_callback(struct archive *archive, void *stream, const void **data)
{
	struct pb_error kept;
	ssize_t got = stream_next(stream, data, &kept);

	return got < 0 ? ARCHIVE_FATAL : got;
}

int stream_failure(const struct stream *stream, struct pb_error *err)
{
	if (stream->error.code)
		*err = stream->error;
	return -stream->error.code;
}
