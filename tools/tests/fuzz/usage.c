// SPDX-License-Identifier: GPL-2.0
#include "fuzz.h"
#include "proxy/parse/usage.h"

static void count(const char *type, struct cutter *cutter, struct bytes *out)
{
	struct usage *usage = usage_new(type);
	__autojson json_t *tokens = NULL;
	__autofree char *text = NULL;

	while (next_piece(cutter))
		usage_feed(usage, cutter->piece, cutter->len);
	tokens = usage_tokens(usage);
	text = json_dumps(tokens, 0);
	assert(!text || (!strchr(text, '-') && strstr(text, "input") && strstr(text, "output")));
	bytes_add_text(out, text ?: "");
	usage_free(usage);
}

static void read_json(struct cutter *cutter, struct bytes *out)
{
	count("application/json", cutter, out);
}

static void read_events(struct cutter *cutter, struct bytes *out)
{
	count("text/event-stream", cutter, out);
}

/* Whatever a model writes, as text or as a tool's input, the counts are the server's. */
static void check_content(struct span input)
{
	__autofree char *text = must(strndup(input.data, input.len));
	__autojson json_t *answer =
		must(json_pack("{s:{s:i},s:o,s:o?}", "usage", "input_tokens", 7, "text",
			       http_text_to_json(text), "input", json_loads(text, 0, NULL)));
	__autofree char *dump = must(json_dumps(answer, 0));
	__autofree char *event = xasprintf("data: %s\n\n", dump);
	__autocutter struct cutter cutter = cutter_of((struct span){ event, strlen(event) }, false);
	__autobytes struct bytes out = {};

	read_events(&cutter, &out);
	assert(!strcmp(out.data, "{\"input\": 7, \"output\": 0}"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	check_cuts(read_json, span_of(data, size));
	check_cuts(read_events, span_of(data, size));
	check_content(span_of(data, size));
	return 0;
}
