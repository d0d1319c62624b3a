// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/http.h"

/* Written afresh, it is the same request. */
static void check_request(struct http_request *request, struct bytes *out)
{
	__autofree char *line = xasprintf("%s %s HTTP/1.%d\r\n", request->method, request->target,
					  request->minor);
	const struct http_fields *fields = &request->fields;
	__autobytes struct bytes head = {};
	struct http_request again = {};
	struct http_refusal refusal;

	assert(*request->target == '/' || !strcmp(request->target, "*"));
	for (const char *c = request->target; *c; c++)
		assert(*c > ' ' && *c < 0x7f && *c != '#');
	assert(http_count(fields, "Content-Length") + http_count(fields, "Transfer-Encoding") ==
	       (request->framing != HTTP_NO_BODY));
	assert(http_count(fields, "Host") <= 1 && (request->has_host || !request->minor));

	bytes_add_text(&head, line);
	check_fields(fields, &head);
	assert(http_request_feed(&again, head.data, head.len, &refusal) == (ssize_t)head.len);
	assert(again.complete && !strcmp(again.target, request->target));
	assert(again.framing == request->framing && again.length == request->length);
	assert(!again.has_host || !strcmp(again.host.host, request->host.host));
	http_remove_hop_by_hop(&again.fields);
	assert(http_count(&again.fields, "Host") == http_count(fields, "Host"));
	add_span(out, bytes_span(&head));
	http_request_release(&again);
}

static void read_request(struct cutter *cutter, struct bytes *out)
{
	struct http_request request = {};
	struct http_refusal refusal;
	ssize_t used = 0, total = 0;

	while (used >= 0 && !request.complete && next_piece(cutter)) {
		used = http_request_feed(&request, cutter->piece, cutter->len, &refusal);
		assert(used < 0 || request.complete || used == (ssize_t)cutter->len);
		total += used;
	}
	if (used < 0)
		bytes_add_text(out, refusal.detail);
	else
		add_number(out, total);
	if (request.complete)
		check_request(&request, out);
	http_request_release(&request);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum sniff result = http_sniff(data, size);

	for (size_t len = 0; len < size; len += 1 + len / 4)
		assert(http_sniff(data, len) == SNIFF_MORE || http_sniff(data, len) == result);
	check_cuts(read_request, span_of(data, size));
	return 0;
}
