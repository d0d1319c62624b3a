// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/http.h"

static void read_answer(struct cutter *cutter, struct bytes *out)
{
	struct http_answer answer = {};
	struct http_refusal refusal;
	ssize_t used = 0, total = 0;

	while (used >= 0 && !answer.complete && next_piece(cutter)) {
		used = http_answer_feed(&answer, cutter->piece, cutter->len, &refusal);
		total += used;
	}
	if (used < 0)
		bytes_add_text(out, refusal.detail);
	else
		add_number(out, total);
	if (answer.complete) {
		assert(answer.status >= 100 && answer.status <= 999);
		assert(!strpbrk(answer.reason, "\r\n"));
		add_number(out, answer.status);
		add_number(out, answer.framing);
		add_number(out, answer.length);
		check_fields(&answer.fields, out);
	}
	http_answer_release(&answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_cuts(read_answer, span_of(data, size));
	return 0;
}
