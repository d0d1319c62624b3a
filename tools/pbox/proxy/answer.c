// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/decoder.h"
#include "proxy/exchange.h"
#include "proxy/parse/usage.h"
#include "proxy/proxy.h"

#define ARRIVED_FULL	(256 << 10)
/* A stream has no end of message at which to let go of what might begin a secret. */
#define QUIET		(50 * MILLISECOND)

const char *const outcome_names[] = {
	[OUTCOME_NONE] = "",
	[OUTCOME_COMPLETE] = "complete",
	[OUTCOME_DENIED] = "denied",
	[OUTCOME_FAILED] = "failed",
	[OUTCOME_CANCELLED] = "cancelled",
};

void answer_prepare(struct exchange *exchange)
{
	exchange->answer = (struct answer) {
		.framing = HTTP_UNTIL_CLOSE,
		.arrived = must(evbuffer_new()),
		.quiet.wake = exchange->conn->wake,
		.scrubber = secrets_scrubber(proxy.secrets, &exchange->conn->dest),
	};
}

void answer_release(struct answer *answer)
{
	evbuffer_free(answer->arrived);
	free(answer->error);
	json_decref(answer->tokens);
	deadline_release(&answer->quiet);
	decoder_free(answer->decoder);
	scrubber_free(answer->scrubber);
	usage_free(answer->usage);
}

bool answer_tell(struct exchange *exchange, int type, json_t *json, struct span data)
{
	bool counts = exchange->since && !exchange->answer.blocked &&
		      (!exchange->held || exchange->source);
	bool sent = proxy_send(&(struct message) {
		.type = type,
		.id = exchange->id,
		.wait_us = counts ? lived_time() - exchange->since : 0,
		.after = exchange->asks,
		.json = json,
		.data = data.data,
		.len = data.len,
	});

	exchange->since = lived_time();
	return sent;
}

void answer_record(struct exchange *exchange, struct span data)
{
	for (size_t at = 0; at < data.len; at += CHANNEL_DATA_MAX)
		answer_tell(exchange, MESSAGE_DOWN, NULL,
			    (struct span){ data.data + at, MIN(data.len - at, CHANNEL_DATA_MAX) });
	exchange->answer.received += data.len;
}

static void discard(struct answer *answer)
{
	evbuffer_drain(answer->arrived, evbuffer_get_length(answer->arrived));
	decoder_free(answer->decoder);
	answer->decoder = NULL;
}

void answer_finish(struct exchange *exchange, enum outcome outcome, const char *error)
{
	struct answer *answer = &exchange->answer;

	if (answer->outcome)
		return;
	if (outcome == OUTCOME_COMPLETE && !exchange->stream && (!answer->begun || answer->left)) {
		outcome = OUTCOME_FAILED;
		error = "the server's answer ended early";
	}
	answer->outcome = outcome;
	if (error) {
		answer->error = xstrdup(error);
		scrub_whole(answer->scrubber, answer->error, strlen(error));
		scrub_whole(redact_scrubber(exchange->redactor), answer->error, strlen(error));
	}
	if (!answer->begun && !exchange->stream && exchange->asks && outcome != OUTCOME_CANCELLED)
		answer_begin_local(exchange, outcome == OUTCOME_DENIED ? 403 : 502,
				   answer->error ?: "this request was not allowed");
	wake_now(exchange->conn->wake);
}

void answer_fail(struct exchange *exchange, const char *fmt, ...)
{
	char text[1024];
	va_list ap;

	va_start(ap, fmt);
	vsnprintf(text, sizeof(text), fmt, ap);
	va_end(ap);
	answer_finish(exchange, OUTCOME_FAILED, text);
}

void answer_deny(struct exchange *exchange)
{
	discard(&exchange->answer);
	answer_finish(exchange, OUTCOME_DENIED, NULL);
}

void answer_abandon(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;
	bool pending = evbuffer_get_length(answer->arrived) || answer->decoder;
	bool whole = exchange->frames ? frames_closed(exchange->frames) && !exchange->held :
		     answer->begun && answer->sized && !answer->left;

	discard(answer);
	if (pending && answer->outcome == OUTCOME_COMPLETE)
		answer->outcome = OUTCOME_NONE;
	answer_finish(exchange, whole && !pending ? OUTCOME_COMPLETE : OUTCOME_CANCELLED, NULL);
}

void answer_add(struct exchange *exchange, const void *data, size_t len)
{
	struct answer *answer = &exchange->answer;

	if (answer->sized && len > answer->left) {
		answer_fail(exchange, "the answer is longer than it said");
		return;
	}
	if (answer->sized)
		answer->left -= len;
	must(evbuffer_add(answer->arrived, data, len) ? NULL : answer);
	wake_now(exchange->conn->wake);
}

bool answer_full(const struct exchange *exchange)
{
	return evbuffer_get_length(exchange->answer.arrived) >= ARRIVED_FULL;
}

/* @data has been scrubbed. */
static void pass(struct exchange *exchange, struct span data)
{
	struct scrubber *credentials = redact_scrubber(exchange->redactor);
	bool chunked = exchange->answer.framing == HTTP_CHUNKED;
	struct wire *wire = &exchange->conn->wire;
	char size[24];

	if (!data.len)
		return;
	usage_feed(exchange->answer.usage, data.data, data.len);
	answer_record(exchange, scrub(credentials, data.data, data.len));
	/* A replay must not keep back from a stream what its client is waiting for. */
	if (exchange->stream)
		answer_record(exchange, scrub_end(credentials));
	if (chunked)
		wire_write(wire, size, snprintf(size, sizeof(size), "%zx\r\n", data.len));
	wire_write(wire, data.data, data.len);
	if (chunked)
		wire_write(wire, "\r\n", 2);
}

/* Whatever the source has reported, what it gave cannot be used. */
static void spoil(struct exchange *exchange, const char *error)
{
	discard(&exchange->answer);
	if (exchange->answer.outcome == OUTCOME_COMPLETE)
		exchange->answer.outcome = OUTCOME_NONE;
	answer_finish(exchange, OUTCOME_FAILED, error);
}

/* Returns false if there was nothing to pass on. */
static bool pass_some(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;
	static char data[CHANNEL_DATA_MAX];
	ssize_t len;

	len = answer->decoder ? decoder_read(answer->decoder, answer->arrived, data, sizeof(data)) :
				evbuffer_remove(answer->arrived, data, sizeof(data));
	if (len < 0)
		spoil(exchange, "the answer cannot be decompressed");
	if (len <= 0)
		return false;
	if (exchange->frames) {
		const char *error = frames_from_server(exchange, data, len);

		if (error)
			spoil(exchange, error);
		return true;
	}
	pass(exchange, scrub(answer->scrubber, data, len));
	if (exchange->stream && scrub_held(answer->scrubber))
		deadline_set(&answer->quiet, QUIET);
	else
		deadline_clear(&answer->quiet);
	return true;
}

/* Returns whether all that has arrived is passed on. */
static bool pump(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;
	struct wire *wire = &exchange->conn->wire;
	bool was_full = answer_full(exchange), drained;

	if (wire->broken && answer->outcome && !exchange->stream && answer->decoder)
		answer_abandon(exchange);
	if (answer->blocked && !wire_full(wire)) {
		answer->blocked = false;
		exchange->since = lived_time();
	}
	while (!wire_full(wire) && pass_some(exchange))
		;
	answer->blocked = wire_full(wire);
	drained = !answer->blocked || (!evbuffer_get_length(answer->arrived) && !answer->decoder);
	if (was_full && !answer_full(exchange))
		wake_soon(exchange->conn->wake);
	return drained;
}

static void tend_stream(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;

	if (answer->server_done || deadline_passed(&answer->quiet)) {
		deadline_clear(&answer->quiet);
		pass(exchange, scrub_end(answer->scrubber));
	}
	if (answer->server_done)
		wire_finish(&exchange->conn->wire, !answer->ragged);
}

static enum aftermath close_body(struct exchange *exchange)
{
	const struct answer *answer = &exchange->answer;
	struct wire *wire = &exchange->conn->wire;

	if (!answer->begun && !exchange->stream)
		return AFTER_RESET;
	/* An end that the scrubber holds may be most of a secret, so a cut answer loses it. */
	if (answer->outcome == OUTCOME_COMPLETE || answer->local) {
		pass(exchange, scrub_end(answer->scrubber));
		if (answer->framing == HTTP_CHUNKED)
			wire_write(wire, "0\r\n\r\n", 5);
		return exchange->head.keep_alive && answer->framing != HTTP_UNTIL_CLOSE &&
		       !wire->broken ? AFTER_KEEP : AFTER_CLOSE;
	}
	if (exchange->stream && proxy.replay && !exchange->allowed)
		return AFTER_UNRECORDED;
	if (answer->outcome == OUTCOME_CANCELLED || (answer->outcome == OUTCOME_DENIED && !proxy.replay))
		return AFTER_RESET;
	if (answer->framing == HTTP_UNTIL_CLOSE)
		return AFTER_CUT;
	wire_finish(wire, false);
	return AFTER_CLOSE;
}

static void tell_end(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;
	json_t *end = must(json_pack("{ss so* so*}", "outcome", outcome_names[answer->outcome],
				     "error", answer->error ? http_text_to_json(answer->error) : NULL,
				     "tokens", json_incref(answer->tokens) ?: usage_tokens(answer->usage)));

	answer_record(exchange, scrub_end(redact_scrubber(exchange->redactor)));
	answer_tell(exchange, MESSAGE_END, end, (struct span){ "", 0 });
}

enum aftermath answer_run(struct exchange *exchange)
{
	struct answer *answer = &exchange->answer;
	enum aftermath next = AFTER_CLOSE;

	if (!pump(exchange))
		return AFTER_GOING;
	if (exchange->stream)
		tend_stream(exchange);
	if (!answer->outcome)
		return AFTER_GOING;
	if (answer->decoder && !decoder_whole(answer->decoder))
		spoil(exchange, "the compressed answer ended early");
	if (exchange->frames)
		frames_end(exchange);
	else
		next = close_body(exchange);
	tell_end(exchange);
	return next;
}
