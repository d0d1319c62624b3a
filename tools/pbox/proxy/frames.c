// SPDX-License-Identifier: GPL-2.0
#include <openssl/rand.h>
#include <string.h>

#include "proxy/exchange.h"
#include "proxy/parse/usage.h"
#include "proxy/proxy.h"

/* A longer frame of the server's reaches the client in fragments. */
#define FRAGMENT_SIZE	(256 << 10)
#define OPCODE_BITS	0x0f

struct frames {
	struct ws_reader client, server;
	bool client_closed, server_closed;
	int refused_with;
	/* The client's input is within a frame; and that is a ping or a pong. */
	bool in_frame, in_ping;
	enum ws_opcode gathered;
	/* Of the server's message: what waits to be passed on, and whether some has been. */
	struct bytes fragment;
	bool continued;
	struct bytes ping;
	bool pinged;
};

struct frames *frames_new(void)
{
	struct frames *frames = xnew(struct frames);

	frames->client.from_client = true;
	frames->client.message_max = SPOOL_MAX;
	return frames;
}

void frames_free(struct frames *frames)
{
	if (!frames)
		return;
	bytes_release(&frames->fragment);
	bytes_release(&frames->ping);
	free(frames);
}

bool frames_closed(const struct frames *frames)
{
	return frames->client_closed || frames->server_closed;
}

static void write_frame(struct wire *wire, enum ws_opcode opcode, bool fin, const void *data,
			size_t len, const uint8_t *mask)
{
	uint8_t header[WS_HEADER_MAX];

	wire_write(wire, header, ws_write_header(header, opcode, fin, len, mask));
	wire_write(wire, data, len);
}

static void take_piece(struct exchange *exchange, const struct ws_piece *piece)
{
	struct frames *frames = exchange->frames;

	if (piece->opcode == WS_PING && !frames->server_closed)
		write_frame(&exchange->conn->wire, WS_PONG, true, piece->data, piece->len, NULL);
	if (piece->opcode == WS_PING || piece->opcode == WS_PONG)
		return;
	/* A message that a close interrupts will never be whole. */
	if (piece->opcode == WS_CLOSE) {
		spool_release(&exchange->piece);
		frames->client_closed = true;
	}
	if (spool_add(&exchange->piece, piece->data, piece->len)) {
		answer_fail(exchange, "cannot store the client's message: %s", strerror(errno));
	} else if (piece->last && piece->fin) {
		frames->gathered = piece->message;
		exchange->stage = STAGE_TELLING;
	}
}

static void refuse(struct exchange *exchange, int code, const char *reason, const char *detail)
{
	exchange->frames->refused_with = code;
	connection_report(exchange->conn, reason, detail);
	answer_fail(exchange, "%s", detail);
}

void frames_from_client(struct exchange *exchange)
{
	struct frames *frames = exchange->frames;
	struct wire *wire = &exchange->conn->wire;

	while (evbuffer_get_length(wire->in) && !exchange->answer.outcome) {
		struct ws_piece piece;
		size_t len;
		uint8_t *data = wire_input(wire, &len);
		ssize_t used = len;

		deadline_clear(&exchange->patience);
		if (frames->client_closed) {
			evbuffer_drain(wire->in, used);
			return;
		}
		if (!frames->in_frame)
			frames->in_ping = (*data & OPCODE_BITS) == WS_PING ||
					  (*data & OPCODE_BITS) == WS_PONG;
		if (frames->in_ping ? wire_full(wire) : exchange->stage != STAGE_GATHERING)
			return;
		used = ws_read(&frames->client, data, len, &piece);
		if (used < 0) {
			refuse(exchange, frames->client.close_code,
			       frames->client.close_code == WS_CLOSE_TOO_BIG ? "oversized" : "malformed",
			       frames->client.error);
			return;
		}
		frames->in_frame = !piece.last;
		if (piece.present)
			take_piece(exchange, &piece);
		evbuffer_drain(wire->in, used);
	}
	if (deadline_passed(&exchange->patience))
		refuse(exchange, WS_CLOSE_POLICY, "stalled", "a frame stopped for 30 seconds");
	else if (frames->in_frame && !exchange->patience.set)
		deadline_set(&exchange->patience, BODY_LIMIT);
}

static void make_mask(uint8_t mask[4])
{
	must(RAND_bytes(mask, 4) == 1 ? mask : NULL);
}

void frames_to_server(const struct exchange *exchange, struct wire *server, uint8_t mask[4])
{
	uint8_t header[WS_HEADER_MAX];

	make_mask(mask);
	wire_write(server, header, ws_write_header(header, exchange->frames->gathered, true,
						   exchange->piece.len, mask));
}

void frames_pong(struct frames *frames, struct wire *server)
{
	uint8_t mask[4];

	if (!frames->pinged || wire_full(server))
		return;
	frames->pinged = false;
	make_mask(mask);
	ws_mask(frames->ping.data, frames->ping.len, mask, 0);
	write_frame(server, WS_PONG, true, frames->ping.data, frames->ping.len, mask);
}

/* The payload has been scrubbed. */
static void pass_frame(struct exchange *exchange, enum ws_opcode opcode, bool fin, struct span payload)
{
	__autobytes struct bytes frame = {};
	uint8_t header[WS_HEADER_MAX];
	size_t header_len = ws_write_header(header, opcode, fin, payload.len, NULL);

	bytes_add(&frame, header, header_len);
	bytes_add(&frame, payload.data, payload.len);
	scrub_whole(redact_scrubber(exchange->redactor), frame.data + header_len, payload.len);
	answer_record(exchange, bytes_span(&frame));
	write_frame(&exchange->conn->wire, opcode, fin, payload.data, payload.len, NULL);
}

static void add_span(struct bytes *bytes, struct span span)
{
	bytes_add(bytes, span.data, span.len);
}

static void pass_data(struct exchange *exchange, const struct ws_piece *piece)
{
	struct answer *answer = &exchange->answer;
	struct frames *frames = exchange->frames;
	bool fin = piece->last && piece->fin;

	add_span(&frames->fragment, scrub(answer->scrubber, piece->data, piece->len));
	if (fin)
		add_span(&frames->fragment, scrub_end(answer->scrubber));
	if (!piece->last && frames->fragment.len < FRAGMENT_SIZE)
		return;
	usage_feed(answer->usage, frames->fragment.data, frames->fragment.len);
	if (fin)
		usage_next(answer->usage);
	pass_frame(exchange, frames->continued ? WS_CONTINUATION : piece->message, fin,
		   bytes_span(&frames->fragment));
	frames->continued = !fin;
	bytes_release(&frames->fragment);
}

const char *frames_from_server(struct exchange *exchange, void *data, size_t len)
{
	struct frames *frames = exchange->frames;

	for (size_t at = 0; at < len && !frames->server_closed;) {
		struct ws_piece piece;
		ssize_t used = ws_read(&frames->server, (char *)data + at, len - at, &piece);

		if (used < 0)
			return frames->server.error;
		at += used;
		if (!piece.present || piece.opcode == WS_PONG)
			continue;
		if (piece.opcode == WS_PING) {
			bytes_release(&frames->ping);
			bytes_add(&frames->ping, piece.data, piece.len);
			frames->pinged = true;
			wake_now(exchange->conn->wake);
		} else if (piece.opcode == WS_CLOSE) {
			scrub_whole(exchange->answer.scrubber, piece.data, piece.len);
			pass_frame(exchange, WS_CLOSE, true, (struct span){ (char *)piece.data, piece.len });
			frames->server_closed = true;
		} else {
			pass_data(exchange, &piece);
		}
	}
	return NULL;
}

void frames_end(struct exchange *exchange)
{
	const struct frames *frames = exchange->frames;
	int code = exchange->answer.outcome == OUTCOME_DENIED ? WS_CLOSE_POLICY : frames->refused_with;
	const uint8_t payload[] = { code >> 8, code };

	if (code && !frames->server_closed)
		write_frame(&exchange->conn->wire, WS_CLOSE, true, payload, sizeof(payload), NULL);
}
