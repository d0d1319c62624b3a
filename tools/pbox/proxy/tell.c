// SPDX-License-Identifier: GPL-2.0
/* The client's side of an exchange: redacted for the record, and whole for a hold. */
#include <string.h>
#include <sys/param.h>

#include "proxy/exchange.h"
#include "proxy/proxy.h"

/* Of a large body, so that other connections get their turns. */
#define READS_A_TURN	16

static char buffer[CHANNEL_DATA_MAX];

static const char *method_of(const struct exchange *exchange)
{
	if (exchange->stream)
		return "STREAM";
	return exchange->frames ? "MESSAGE" : exchange->head.method;
}

bool tell_open(struct exchange *exchange, json_t *secrets)
{
	json_t *open = connection_describe(exchange->conn);
	__autofields struct http_fields fields = {};
	__autofree char *url = NULL;

	scrub_whole(exchange->scrubber, exchange->url, strlen(exchange->url));
	scrub_fields(exchange->scrubber, &exchange->head.fields);
	url = redact_url(exchange->redactor, exchange->url);
	http_fields_copy(&fields, &exchange->head.fields);
	redact_fields(exchange->redactor, &fields);
	exchange->key = request_key_new(method_of(exchange), url, http_find(&fields, "Content-Type"));

	xjson_set(open, "tls", json_boolean(exchange->conn->wire.ssl));
	xjson_set(open, "method", json_string(method_of(exchange)));
	xjson_set(open, "url", http_text_to_json(url));
	if (!exchange->stream)
		xjson_set(open, "headers", http_fields_to_json(&fields));
	if (json_array_size(secrets))
		xjson_set(open, "secrets", json_incref(secrets));
	if (!proxy_tell(MESSAGE_OPEN, exchange->id, open))
		return false;
	exchange->conn->last_exchange = exchange->id;
	return true;
}

static void tell_up(struct exchange *exchange, struct span span)
{
	/* Where a stream is cut into pieces depends on timing, so its key has none of it. */
	if (exchange->key && !exchange->stream)
		request_key_feed(exchange->key, span.data, span.len);
	for (size_t at = 0; at < span.len; at += CHANNEL_DATA_MAX) {
		proxy_send(&(struct message) {
			.type = MESSAGE_UP,
			.id = exchange->id,
			.data = span.data + at,
			.len = MIN(span.len - at, CHANNEL_DATA_MAX),
		});
	}
}

static void redact_up(struct exchange *exchange, struct span span)
{
	tell_up(exchange, redact_body(exchange->redactor, span.data, span.len));
}

static void ask(struct exchange *exchange)
{
	char key[REQUEST_KEY_SIZE];
	json_t *fields = NULL;

	redact_up(exchange, scrub_end(exchange->scrubber));
	tell_up(exchange, redact_body_end(exchange->redactor));
	if (exchange->key) {
		request_key_end(exchange->key, key);
		request_key_free(exchange->key);
		exchange->key = NULL;
		fields = must(json_pack("{ss}", "key", key));
	}
	proxy_tell(MESSAGE_ASK, exchange->id, fields);
	exchange->asks++;
	exchange->stage = STAGE_ASKED;
}

void tell_piece(struct exchange *exchange)
{
	for (int i = 0; i < READS_A_TURN; i++) {
		ssize_t len = spool_read(&exchange->piece, exchange->told, buffer, sizeof(buffer));

		if (len < 0)
			answer_fail(exchange, "cannot read the stored request: %s", strerror(errno));
		if (!len)
			ask(exchange);
		if (len <= 0)
			return;
		exchange->told += len;
		redact_up(exchange, scrub(exchange->scrubber, buffer, len));
	}
	wake_soon(exchange->conn->wake);
}

static int write_span(int file, struct span span)
{
	return spool_write_file(file, span.data, span.len);
}

static int write_shown(struct exchange *exchange, int file)
{
	__autobytes struct bytes head = {};
	uint64_t at = 0;
	ssize_t len;

	if (!exchange->stream && !exchange->frames) {
		request_write(&head, exchange->head.method, exchange->head.target,
			      &exchange->head.fields);
		scrub_whole(exchange->scrubber, head.data, head.len);
		if (write_span(file, bytes_span(&head)))
			return -1;
	}
	while ((len = spool_read(&exchange->piece, at, buffer, sizeof(buffer))) > 0) {
		if (write_span(file, scrub(exchange->scrubber, buffer, len)))
			return -1;
		at += len;
	}
	return len || write_span(file, scrub_end(exchange->scrubber)) || lseek(file, 0, SEEK_SET);
}

void tell_show(struct exchange *exchange)
{
	__autoclose int file = spool_open_file();
	struct message show = {
		.type = MESSAGE_SHOW,
		.id = exchange->id,
		.has_fd = true,
		.fd = file,
	};

	if (file < 0 || write_shown(exchange, file)) {
		answer_fail(exchange, "cannot store the request for its hold: %s", strerror(errno));
		return;
	}
	exchange->held = true;
	show.json = must(json_pack("{ss so}", "method", method_of(exchange),
				   "url", http_text_to_json(exchange->url)));
	if (!proxy_send(&show))
		answer_fail(exchange, "the URL is too long for a hold");
}
