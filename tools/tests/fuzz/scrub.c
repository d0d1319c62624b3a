// SPDX-License-Identifier: GPL-2.0
/* The first line is a secret's value.  The rest comes down, with echoes of that amid it. */
#include "fuzz.h"
#include "proxy/parse/secret.h"

/* No value has it, so no stand-in can complete one. */
#define FILLER	'Z'

static struct secrets *secrets;

static void read_stream(struct cutter *cutter, struct bytes *out)
{
	struct scrubber *scrubber = secrets_scrubber(secrets, &(struct pb_dest){ .host = "a" });
	struct span input = cutter->rest;
	__autobytes struct bytes whole = {};

	while (next_piece(cutter)) {
		add_span(out, scrub(scrubber, cutter->piece, cutter->len));
		assert(out->len + scrub_held(scrubber) == input.len - cutter->rest.len);
		assert(cutter->piece[cutter->len - 1] != '\n' || !scrub_held(scrubber));
	}
	add_span(out, scrub_end(scrubber));
	add_span(&whole, input);
	scrub_whole(scrubber, whole.data, whole.len);
	assert(same(&whole, out));
	scrubber_free(scrubber);
}

static void check_echo(struct span around, const char *echo, size_t len)
{
	struct scrubber *scrubber = secrets_scrubber(secrets, NULL);
	__autobytes struct bytes text = {};
	size_t half = around.len / 2;

	bytes_add(&text, around.data, half);
	bytes_add(&text, echo, len);
	bytes_add(&text, around.data + half, around.len - half);
	scrub_whole(scrubber, text.data, text.len);
	assert(memcmp(text.data + half, echo, len) != 0);
	scrubber_free(scrubber);
}

static void check_echoes(const char *value, struct span around)
{
	__autojson json_t *string = json_string(value);
	__autofree char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ESCAPE_SLASH);
	__autobytes struct bytes plain = {};
	__autobytes struct bytes encoded = {};
	__autobytes struct bytes escaped = {};
	size_t len = strlen(value);

	check_echo(around, value, len);
	check_echo(around, quoted, strlen(quoted));
	bytes_add_percent(&escaped, value, len, around.len % 2 ? "/\\&" : "");
	check_echo(around, escaped.data, escaped.len);

	bytes_add(&plain, around.data, around.len % 3);
	bytes_add(&plain, value, len);
	bytes_add_base64(&encoded, plain.data, plain.len);
	escaped.len = 0;
	bytes_add_percent(&escaped, encoded.data, encoded.len, around.len % 2 ? "+/=" : "");
	check_echo(around, escaped.data, escaped.len);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span input = span_of(data, size);
	__autofree char *value = take_line(&input);
	__autofree char *holder = xstrdup(value);
	struct pb_error err;

	memset(holder, FILLER, strlen(value));
	secrets = secrets_new();
	if (!strchr(value, FILLER) &&
	    !secrets_add(secrets, "KEY", holder, "a", value, strlen(value), &err)) {
		check_cuts(read_stream, input);
		check_echoes(value, input);
	}
	secrets_free(secrets);
	return 0;
}
