// SPDX-License-Identifier: GPL-2.0
/* The first line is the Content-Type, and the rest is the body. */
#include "fuzz.h"
#include "proxy/parse/key.h"

static char *type;

static void read_body(struct cutter *cutter, struct bytes *out)
{
	struct request_key *key = request_key_new("POST", "https://a/", type);
	char hex[REQUEST_KEY_SIZE];

	while (next_piece(cutter))
		request_key_feed(key, cutter->piece, cutter->len);
	request_key_end(key, hex);
	request_key_free(key);
	bytes_add_text(out, hex);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = span_of(data, size);

	type = take_line(&input);
	check_cuts(read_body, input);
	free(type);
	return 0;
}
