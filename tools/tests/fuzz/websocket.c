// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/websocket.h"

/* Writes the frames again, with no mask. */
static void read_frames(struct ws_reader reader, struct cutter *cutter, struct bytes *out)
{
	struct span input = cutter->rest;
	uint8_t header[WS_HEADER_MAX];
	struct ws_piece piece;
	uint64_t seen = 0;

	while (!reader.error && next_piece(cutter)) {
		for (size_t at = 0; at < cutter->len;) {
			ssize_t used = ws_read(&reader, cutter->piece + at, cutter->len - at, &piece);

			if (used < 0)
				break;
			assert(used);
			at += used;
			if (piece.first) {
				bytes_add(out, header, ws_write_header(header, piece.opcode, piece.fin,
								       piece.frame_len, NULL));
				seen = 0;
			}
			bytes_add(out, piece.data, piece.len);
			seen += piece.len;
			assert(!piece.present || piece.last == (seen == piece.frame_len));
			assert(!piece.present || piece.message != WS_CONTINUATION);
		}
	}
	/* A frame has one form, so a server's come out as they went in. */
	assert(reader.from_client || !out->len || !memcmp(out->data, input.data, out->len));
	bytes_add_text(out, reader.error ?: "");
}

static void read_client(struct cutter *cutter, struct bytes *out)
{
	read_frames((struct ws_reader){ .from_client = true, .message_max = 1 << 20 }, cutter, out);
}

static void read_server(struct cutter *cutter, struct bytes *out)
{
	read_frames((struct ws_reader){}, cutter, out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_cuts(read_client, span_of(data, size));
	check_cuts(read_server, span_of(data, size));
	return 0;
}
