// SPDX-License-Identifier: GPL-2.0
#include <strings.h>
#include <zlib.h>

#include "proxy/decoder.h"
#include "session/alloc.h"

#define ANY_HEADER	32

struct decoder {
	z_stream stream;
	bool inside;
};

struct decoder *decoder_new(const char *coding)
{
	struct decoder *decoder;

	if (strcasecmp(coding, "gzip") != 0 && strcasecmp(coding, "x-gzip") != 0 &&
	    strcasecmp(coding, "deflate") != 0)
		return NULL;
	decoder = xnew(struct decoder);
	return must(inflateInit2(&decoder->stream, MAX_WBITS + ANY_HEADER) == Z_OK ? decoder : NULL);
}

void decoder_free(struct decoder *decoder)
{
	if (decoder)
		inflateEnd(&decoder->stream);
	free(decoder);
}

ssize_t decoder_read(struct decoder *decoder, struct evbuffer *input, void *data, size_t room)
{
	z_stream *stream = &decoder->stream;

	stream->next_out = data;
	stream->avail_out = room;
	do {
		size_t len = evbuffer_get_length(input);
		int result;

		stream->next_in = evbuffer_pullup(input, -1);
		stream->avail_in = len;
		decoder->inside |= len > 0;
		result = inflate(stream, Z_SYNC_FLUSH);
		evbuffer_drain(input, len - stream->avail_in);
		if (result == Z_STREAM_END) {
			decoder->inside = false;
			inflateReset(stream);
		} else if (result != Z_OK && result != Z_BUF_ERROR) {
			return -1;
		}
	} while (stream->avail_out && evbuffer_get_length(input));
	return room - stream->avail_out;
}

bool decoder_whole(const struct decoder *decoder)
{
	return !decoder->inside;
}
