// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "proxy/decoder.h"
#include "proxy/exchange.h"
#include "proxy/headers.h"
#include "proxy/parse/usage.h"
#include "proxy/proxy.h"

static bool has_no_body(const struct exchange *exchange, int status)
{
	return status < 200 || status == 204 || status == 304 ||
	       !strcmp(exchange->head.method, "HEAD");
}

static bool record_head(struct exchange *exchange, const struct http_answer *head, bool local)
{
	const struct scrubber *credentials = redact_scrubber(exchange->redactor);
	__autofree char *reason = xstrdup(*head->reason ? head->reason : headers_reason(head->status));
	__autofields struct http_fields fields = {};
	json_t *told;

	http_fields_copy(&fields, &head->fields);
	headers_hide_cookies(&fields);
	scrub_fields(credentials, &fields);
	scrub_whole(credentials, reason, strlen(reason));
	told = must(json_pack("{si, so, so, ss*, so*}", "status", head->status,
			      "reason", http_text_to_json(reason),
			      "headers", http_fields_to_json(&fields),
			      "version", *head->version ? head->version : NULL,
			      "local", local ? json_true() : NULL));
	return answer_tell(exchange, MESSAGE_HEAD, told, (struct span){ "", 0 });
}

/* The fields of the client's own connection, which are not recorded. */
static void add_framing(struct exchange *exchange, struct http_answer *head)
{
	struct answer *answer = &exchange->answer;

	if (head->status == 101) {
		http_add(&head->fields, "Connection", "Upgrade");
		http_add(&head->fields, "Upgrade", "websocket");
		answer->framing = HTTP_UNTIL_CLOSE;
		return;
	}
	if (has_no_body(exchange, head->status))
		answer->framing = HTTP_NO_BODY;
	else if (answer->sized)
		answer->framing = HTTP_LENGTH;
	else
		answer->framing = exchange->head.minor ? HTTP_CHUNKED : HTTP_UNTIL_CLOSE;
	if (answer->framing == HTTP_CHUNKED)
		http_add(&head->fields, "Transfer-Encoding", "chunked");
	if (!exchange->head.keep_alive || answer->framing == HTTP_UNTIL_CLOSE)
		http_add(&head->fields, "Connection", "close");
	else if (!exchange->head.minor)
		http_add(&head->fields, "Connection", "keep-alive");
}

static bool pass_head(struct exchange *exchange, struct http_answer *head, bool local)
{
	const char *length = http_find(&head->fields, "Content-Length");
	struct answer *answer = &exchange->answer;
	bool bodiless = has_no_body(exchange, head->status);
	__autobytes struct bytes text = {};

	answer->sized = head->status != 101 && (length || bodiless);
	answer->left = length && !bodiless ? strtoull(length, NULL, 10) : 0;
	scrub_fields(answer->scrubber, &head->fields);
	scrub_whole(answer->scrubber, head->reason, strlen(head->reason));
	if (!record_head(exchange, head, local)) {
		answer_fail(exchange, "the answer's head is too large to record");
		return false;
	}
	answer->begun = true;
	answer->local = local;
	answer->usage = usage_new(head->status == 101 ? "application/json" :
				  http_find(&head->fields, "Content-Type"));
	if (head->status == 101)
		exchange->frames = frames_new();
	add_framing(exchange, head);
	headers_write(&text, head->status, head->reason, &head->fields);
	wire_write(&exchange->conn->wire, text.data + answer->probed, text.len - answer->probed);
	wake_now(exchange->conn->wake);
	return true;
}

static void expected_accept(const struct exchange *exchange, char accept[WS_ACCEPT_SIZE])
{
	ws_accept(http_find(&exchange->fields, "Sec-WebSocket-Key") ?: "", accept);
}

static const char *check_upgrade(const struct exchange *exchange, const struct http_fields *fields)
{
	char accept[WS_ACCEPT_SIZE];

	if (!exchange->head.websocket)
		return "the server changed protocols unasked";
	expected_accept(exchange, accept);
	if (!http_has_token(fields, "Upgrade", "websocket") ||
	    strcmp(http_find(fields, "Sec-WebSocket-Accept") ?: "", accept) != 0 ||
	    http_find(fields, "Sec-WebSocket-Extensions"))
		return "the server's WebSocket handshake is not valid";
	return NULL;
}

static bool only_has(const struct http_fields *fields, const char *name, const char *value)
{
	for (size_t i = 0; i < fields->count; i++) {
		const struct http_field *field = &fields->at[i];

		if (!strcasecmp(field->name, name) && *field->value &&
		    strcasecmp(field->value, value) != 0)
			return false;
	}
	return true;
}

/* Returns NULL, or why the body cannot pass.  An encoding would hide a secret from the scrubber. */
static const char *check_codings(struct exchange *exchange, struct http_fields *fields)
{
	if (!only_has(fields, "Transfer-Encoding", "chunked"))
		return "the answer has a transfer coding other than chunked";
	if (!secrets_have_values(proxy.secrets) || only_has(fields, "Content-Encoding", "identity"))
		return NULL;
	if (http_count(fields, "Content-Encoding") == 1)
		exchange->answer.decoder = decoder_new(http_find(fields, "Content-Encoding"));
	if (!exchange->answer.decoder)
		return "the answer has an encoding in which secrets cannot be sought";
	http_remove(fields, "Content-Encoding");
	return NULL;
}

bool answer_begin(struct exchange *exchange, struct http_answer *head)
{
	bool bodiless = has_no_body(exchange, head->status);
	__autofree char *length = NULL;
	const char *fault = NULL;

	if (head->status == 101)
		fault = check_upgrade(exchange, &head->fields);
	else if (!bodiless)
		fault = check_codings(exchange, &head->fields);
	if (fault) {
		answer_fail(exchange, "%s", fault);
		return false;
	}
	if (head->framing == HTTP_LENGTH && !exchange->answer.decoder) {
		length = xasprintf("%" PRIu64, head->length);
		http_set(&head->fields, "Content-Length", length);
	} else if (head->status != 304) {
		http_remove(&head->fields, "Content-Length");
	}
	http_remove_hop_by_hop(&head->fields);
	/* It would send the client to UDP or HTTP/2, which lead nowhere. */
	http_remove(&head->fields, "Alt-Svc");
	headers_shift_dates(&head->fields);
	return pass_head(exchange, head, false);
}

bool answer_begin_recorded(struct exchange *exchange, struct http_answer *head, bool local)
{
	char accept[WS_ACCEPT_SIZE];

	if (exchange->stream || exchange->answer.begun ||
	    (head->status < 200 && (head->status != 101 || !exchange->head.websocket))) {
		answer_fail(exchange, "the recorded answer does not fit the request");
		return false;
	}
	if (head->status == 101) {
		expected_accept(exchange, accept);
		http_set(&head->fields, "Sec-WebSocket-Accept", accept);
	}
	http_remove_hop_by_hop(&head->fields);
	return pass_head(exchange, head, local);
}

void answer_begin_local(struct exchange *exchange, int status, const char *text)
{
	struct http_answer head = { .status = status, .reason = xstrdup("") };
	__autofree char *body = headers_local(&head.fields, text);

	decoder_free(exchange->answer.decoder);
	exchange->answer.decoder = NULL;
	pass_head(exchange, &head, true);
	if (exchange->answer.left)
		answer_add(exchange, body, strlen(body));
	http_answer_release(&head);
}

void answer_probe(struct exchange *exchange)
{
	wire_write(&exchange->conn->wire, HEADERS_START, 1);
	exchange->answer.probed = true;
}
