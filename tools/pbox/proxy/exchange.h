/* SPDX-License-Identifier: GPL-2.0 */
/* An exchange: asking the Supervisor about what the client sent, and acting on its decisions. */
#ifndef PBOX_PROXY_EXCHANGE_H
#define PBOX_PROXY_EXCHANGE_H

#include "broker/channel.h"
#include "proxy/answer.h"
#include "proxy/connection.h"
#include "proxy/frames.h"
#include "proxy/parse/key.h"
#include "proxy/parse/redact.h"
#include "proxy/resolve.h"
#include "proxy/source.h"

/* What is happening to the exchange's piece.  A source sends it only in STAGE_ALLOWED. */
enum stage {
	STAGE_GATHERING,	/* from the client; an HTTP request has no second piece */
	STAGE_TELLING,		/* to the Supervisor */
	STAGE_ASKED,
	STAGE_RESOLVING,
	STAGE_ADDRESS_ASKED,
	STAGE_ALLOWED,
};

/**
 * struct exchange - a request and its answer, or all of a stream
 * @id: from 1
 * @conn: its connection, which outlives it
 * @stream: it is not HTTP, and has no @head
 * @head: the request as it is shown
 * @url: the same
 * @target: as it is sent, with secrets
 * @fields: the same
 * @has_secrets: any were swapped in
 * @stage: of @piece
 * @piece: a request's body, a WebSocket message, or some of a stream
 * @told: how much of it the Supervisor has
 * @asks: how many pieces have been asked about
 * @allowed: and how many allowed
 * @held: the piece has been shown, and waits for a person
 * @half_closed: the client's input had ended before the answer was awaited, yet it may be reading
 * @since: when the server's time began to count, for wait_us
 * @patience: for a client whose input ends while the answer is coming, or stops within a frame
 * @key: until the first ASK
 * @redactor: of the sandbox's credentials
 * @scrubber: of secrets from what the client sent, for the record and for a hold
 * @resolution: of the host, once it is allowed
 * @first_address: the index there of the first that was tried
 * @tries: how many have been
 * @peer: the address and port that were last asked about
 * @source: or NULL
 * @answer: on its way to the client
 * @frames: once a WebSocket is open, or NULL
 */
struct exchange {
	uint64_t id;
	struct connection *conn;
	bool stream;
	struct http_request head;
	char *url, *target;
	struct http_fields fields;
	bool has_secrets;

	enum stage stage;
	struct spool piece;
	uint64_t told;
	uint32_t asks, allowed;
	bool held, half_closed;
	uint64_t since;
	struct deadline patience;
	struct request_key *key;
	struct redactor *redactor;
	struct scrubber *scrubber;

	struct resolution *resolution;
	unsigned int first_address, tries;
	struct pb_dest peer;
	struct source *source;
	struct answer answer;
	struct frames *frames;
};

/* It takes the connection's request.  Returns NULL if it has refused that. */
struct exchange *exchange_open_request(struct connection *conn);
struct exchange *exchange_open_stream(struct connection *conn);
/* Its part of the connection's turn.  Unless it returns AFTER_GOING, it has been freed. */
enum aftermath exchange_run(struct exchange *exchange);
enum connection_state exchange_next_state(enum aftermath aftermath);
/* Ends and frees it. */
void exchange_cancel(struct exchange *exchange);
/* @exchange may be NULL. */
void exchange_decide(struct exchange *exchange, const char *action, struct message *message);

/* For sources: the piece has gone, and the next may come. */
void exchange_piece_sent(struct exchange *exchange);
/* Whether the client has ended its input, and all of that has gone. */
bool exchange_all_sent(const struct exchange *exchange);
/* The name that the server is asked for and verified by, or NULL for the address itself. */
const char *exchange_server_name(const struct exchange *exchange);

/* In tell.c, what the Supervisor learns of the client's side.  OPEN may be too large to send. */
bool tell_open(struct exchange *exchange, json_t *secrets);
/* Some of the piece; at its end, ASK. */
void tell_piece(struct exchange *exchange);
void tell_show(struct exchange *exchange);

#endif /* PBOX_PROXY_EXCHANGE_H */
