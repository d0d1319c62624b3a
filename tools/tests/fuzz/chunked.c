// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/http.h"

static void read_chunks(struct cutter *cutter, struct bytes *out)
{
	struct http_chunked chunked = {};
	struct http_refusal refusal;
	size_t total = 0;

	while (!chunked.complete && next_piece(cutter)) {
		for (size_t at = 0; at < cutter->len && !chunked.complete;) {
			struct span content;
			ssize_t used = http_chunked_feed(&chunked, cutter->piece + at,
							 cutter->len - at, &content, &refusal);

			if (used < 0) {
				bytes_add_text(out, refusal.detail);
				return;
			}
			assert(used && (size_t)used >= content.len);
			add_span(out, content);
			at += used;
			total += used;
		}
	}
	add_number(out, total);
	add_number(out, chunked.complete);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_cuts(read_chunks, span_of(data, size));
	return 0;
}
