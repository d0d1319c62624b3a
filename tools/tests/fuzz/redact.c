// SPDX-License-Identifier: GPL-2.0
/* The input is a URL, the value of several fields, and a body; and then it surrounds a password. */
#include "fuzz.h"
#include "proxy/parse/redact.h"

#define HOLDER		"Placeholdr"
#define PASSWORD	"Hunter2Hunter3"

static struct secrets *secrets;

static void read_body(struct cutter *cutter, struct bytes *out)
{
	struct redactor *redactor = redactor_new(secrets);
	__autofields struct http_fields fields = {};
	__autobytes struct bytes echo = {};
	struct span input = cutter->rest;

	http_add(&fields, "Content-Type", "application/x-www-form-urlencoded");
	redact_fields(redactor, &fields);
	while (next_piece(cutter))
		add_span(out, redact_body(redactor, cutter->piece, cutter->len));
	add_span(out, redact_body_end(redactor));
	assert(!memmem(input.data, input.len, HOLDER, strlen(HOLDER)) ||
	       memmem(out->data, out->len, HOLDER, strlen(HOLDER)));

	add_span(&echo, input);
	scrub_whole(redact_scrubber(redactor), echo.data, echo.len);
	add_span(out, bytes_span(&echo));
	redactor_free(redactor);
}

static void check_head(const char *text)
{
	__autofree char *url = xasprintf("%s?&password=" PASSWORD "&%s", text, text);
	__autofree char *cookie = xasprintf("%s; id=" PASSWORD "; %s", text, text);
	__autofree char *bearer = xasprintf("%s " PASSWORD, text);
	struct redactor *redactor = redactor_new(secrets);
	__autofree char *shown = redact_url(redactor, url);
	__autofields struct http_fields fields = {};

	assert(!strstr(shown, PASSWORD));
	http_add(&fields, "Authorization", text);
	http_add(&fields, "Authorization", bearer);
	http_add(&fields, "Cookie", cookie);
	redact_fields(redactor, &fields);
	for (size_t i = 0; i < fields.count; i++)
		assert(!strstr(fields.at[i].value, PASSWORD));
	redactor_free(redactor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__autofree char *text = must(strndup((const char *)data, size));
	struct pb_error err;

	if (!secrets) {
		secrets = secrets_new();
		assert(!secrets_add(secrets, "KEY", HOLDER, "a", NULL, 0, &err));
	}
	check_cuts(read_body, span_of(data, size));
	if (!strstr(text, PASSWORD))
		check_head(text);
	return 0;
}
