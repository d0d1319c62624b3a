// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "proxy/address.h"
#include "proxy/exchange.h"
#include "proxy/proxy.h"

/* A client that ends its input, and then gets nothing to object to for so long, has left. */
#define PATIENCE	SECOND

static struct exchange *exchange_new(struct connection *conn)
{
	struct exchange *exchange = xnew(struct exchange);
	static uint64_t last_id;

	exchange->id = ++last_id;
	exchange->conn = conn;
	exchange->stage = STAGE_TELLING;
	exchange->patience.wake = conn->wake;
	exchange->redactor = redactor_new(proxy.secrets);
	exchange->scrubber = secrets_scrubber(proxy.secrets, NULL);
	answer_prepare(exchange);
	return exchange;
}

static void drop_source(struct exchange *exchange)
{
	if (exchange->source)
		exchange->source->free(exchange->source);
	exchange->source = NULL;
}

static void exchange_free(struct exchange *exchange)
{
	drop_source(exchange);
	frames_free(exchange->frames);
	answer_release(&exchange->answer);
	resolve_put(exchange->resolution);
	scrubber_free(exchange->scrubber);
	redactor_free(exchange->redactor);
	if (exchange->key)
		request_key_free(exchange->key);
	deadline_release(&exchange->patience);
	spool_release(&exchange->piece);
	http_fields_release(&exchange->fields);
	http_request_release(&exchange->head);
	free(exchange->target);
	free(exchange->url);
	free(exchange);
}

static char *request_url(const struct connection *conn, const struct http_request *head)
{
	static const char *const schemes[2][2] = { { "http", "https" }, { "ws", "wss" } };
	bool tls = conn->wire.ssl;
	__autofree char *authority = address_authority(&conn->dest, tls ? 443 : 80);

	return xasprintf("%s://%s%s", schemes[head->websocket][tls], authority,
			 *head->target == '/' ? head->target : "");
}

struct exchange *exchange_open_request(struct connection *conn)
{
	static const char *const ranges[] = { "Range", "If-Range", "Request-Range" };
	struct exchange *exchange = exchange_new(conn);
	__autojson json_t *secrets = NULL;

	exchange->head = conn->request.head;
	exchange->piece = conn->request.body;
	conn->request = (struct request){};
	exchange->url = request_url(conn, &exchange->head);
	exchange->target = xstrdup(exchange->head.target);
	http_fields_copy(&exchange->fields, &exchange->head.fields);
	secrets = secrets_swap(proxy.secrets, &conn->dest, conn->wire.ssl, &exchange->target,
			       &exchange->fields);
	exchange->has_secrets = json_array_size(secrets);
	/* An echo in pieces would pass the scrubber. */
	for (size_t i = 0; exchange->has_secrets && i < ARRAY_SIZE(ranges); i++) {
		http_remove(&exchange->head.fields, ranges[i]);
		http_remove(&exchange->fields, ranges[i]);
	}
	if (tell_open(exchange, secrets))
		return exchange;
	exchange_free(exchange);
	connection_refuse(conn, (struct http_refusal){ 431, "oversized",
			  "the request's head is too large to record" });
	return NULL;
}

/* A stream's first piece may be empty. */
static void take_input(struct exchange *exchange)
{
	struct wire *wire = &exchange->conn->wire;
	size_t len;
	const void *data = wire_input(wire, &len);

	exchange->stage = STAGE_TELLING;
	if (spool_add(&exchange->piece, data, len))
		answer_fail(exchange, "cannot store what the client sent: %s", strerror(errno));
	evbuffer_drain(wire->in, len);
}

struct exchange *exchange_open_stream(struct connection *conn)
{
	__autofree char *authority = address_authority(&conn->dest, 0);
	struct exchange *exchange = exchange_new(conn);

	exchange->stream = true;
	exchange->half_closed = conn->wire.ended;
	exchange->url = xasprintf("%s://%s", conn->wire.ssl ? "tls" : "tcp", authority);
	tell_open(exchange, NULL);
	take_input(exchange);
	return exchange;
}

/*
 * A client that dials an address may know the server by a name.  That is sent only if the request
 * shows it too, and no secret is entrusted to a certificate for a name that the client chose.
 */
const char *exchange_server_name(const struct exchange *exchange)
{
	const struct connection *conn = exchange->conn;

	if (*conn->dest.host)
		return conn->dest.host;
	if (*conn->server_name && !exchange->has_secrets &&
	    !strcmp(conn->server_name, exchange->head.host.host))
		return conn->server_name;
	return NULL;
}

void exchange_piece_sent(struct exchange *exchange)
{
	spool_release(&exchange->piece);
	exchange->told = 0;
	exchange->stage = STAGE_GATHERING;
	wake_now(exchange->conn->wake);
}

bool exchange_all_sent(const struct exchange *exchange)
{
	const struct wire *wire = &exchange->conn->wire;

	return exchange->stage == STAGE_GATHERING && wire->ended && !evbuffer_get_length(wire->in);
}

static void connect_peer(struct exchange *exchange)
{
	exchange->source = exchange->stream || exchange->head.websocket ?
			   direct_start(exchange) : fetch_start(exchange);
}

static void ask_about_peer(struct exchange *exchange)
{
	char addr[PB_DEST_SIZE];

	exchange->stage = STAGE_ADDRESS_ASKED;
	proxy_tell(MESSAGE_ADDRESS, exchange->id,
		   must(json_pack("{ss}", "addr", pb_format_addr(&exchange->peer, addr))));
}

static void ask_address(struct exchange *exchange)
{
	struct resolution *found = exchange->resolution;
	unsigned int index;

	if (!found->count) {
		answer_fail(exchange, "cannot resolve %s: %s", exchange->conn->dest.host, found->error);
		return;
	}
	if (!exchange->tries)
		exchange->first_address = found->preferred;
	index = (exchange->first_address + exchange->tries++) % found->count;
	found->preferred = index;
	exchange->peer = (struct pb_dest) {
		.addr = found->addrs[index],
		.prefix = 128,
		.port = exchange->conn->dest.port,
	};
	ask_about_peer(exchange);
}

static void try_next_address(struct exchange *exchange)
{
	__autofree char *authority = address_authority(&exchange->conn->dest, 0);
	struct resolution *found = exchange->resolution;

	if (found && exchange->tries < found->count) {
		drop_source(exchange);
		ask_address(exchange);
		return;
	}
	if (found)
		found->preferred = 0;
	answer_fail(exchange, "cannot connect to %s: %s", authority, exchange->source->unreachable);
}

static void allow(struct exchange *exchange)
{
	const struct pb_dest *dest = &exchange->conn->dest;
	bool of_address = exchange->stage == STAGE_ADDRESS_ASKED;

	exchange->stage = STAGE_ALLOWED;
	exchange->allowed += !of_address;
	if (exchange->source) {
		/* The rules may have changed, and a verdict may have been for one piece. */
		if (exchange->resolution && !of_address)
			ask_about_peer(exchange);
	} else if (proxy.replay) {
		answer_fail(exchange, "the record has no answer to this request");
	} else if (of_address) {
		connect_peer(exchange);
	} else if (*dest->host) {
		exchange->stage = STAGE_RESOLVING;
		exchange->resolution = resolve_get(dest->host);
	} else {
		exchange->peer = *dest;
		connect_peer(exchange);
	}
}

void exchange_decide(struct exchange *exchange, const char *action, struct message *message)
{
	if (!exchange || exchange->answer.outcome ||
	    (exchange->stage != STAGE_ASKED && exchange->stage != STAGE_ADDRESS_ASKED))
		return;
	wake_now(exchange->conn->wake);
	if (!strcmp(action, "show")) {
		tell_show(exchange);
		return;
	}
	exchange->held = false;
	exchange->since = lived_time();
	if (!strcmp(action, "replay") && message->has_fd && !exchange->allowed) {
		message->has_fd = false;
		exchange->source = playback_start(exchange, message->fd);
		allow(exchange);
	} else if (!strcmp(action, "allow")) {
		allow(exchange);
	} else {
		answer_deny(exchange);
	}
}

/*
 * The end of a client's input does not say whether it still reads.  The first byte of the answer
 * finds out: a socket that has been closed answers it with a reset.
 */
static bool request_abandoned(struct exchange *exchange)
{
	const struct wire *wire = &exchange->conn->wire;

	if (wire->broken || !wire->ended || exchange->half_closed)
		return wire->broken;
	if (!exchange->answer.begun) {
		exchange->half_closed = true;
		answer_probe(exchange);
	} else if (!exchange->patience.set || evbuffer_get_length(exchange->answer.arrived) ||
		   evbuffer_get_length(wire->out)) {
		deadline_set(&exchange->patience, PATIENCE);
	}
	return deadline_passed(&exchange->patience);
}

static bool is_abandoned(struct exchange *exchange)
{
	const struct wire *wire = &exchange->conn->wire;

	if (exchange->frames)
		return exchange->held ? wire->ended : exchange_all_sent(exchange);
	if (!exchange->stream)
		return request_abandoned(exchange);
	/* What a client wrote before it left is still owed to the server. */
	if (exchange->held && !exchange->piece.len && !evbuffer_get_length(wire->in))
		return wire->broken || (wire->ended && !exchange->half_closed);
	return wire->broken && exchange_all_sent(exchange);
}

static void advance(struct exchange *exchange)
{
	struct connection *conn = exchange->conn;

	if (exchange->frames)
		frames_from_client(exchange);
	else if (exchange->stage == STAGE_GATHERING && conn->state == CONNECTION_STREAM &&
		 evbuffer_get_length(conn->wire.in))
		take_input(exchange);
	if (exchange->stage == STAGE_TELLING && !exchange->answer.outcome)
		tell_piece(exchange);
	if (exchange->stage == STAGE_RESOLVING && exchange->resolution->done)
		ask_address(exchange);
	if (!exchange->source || exchange->answer.outcome)
		return;
	exchange->source->run(exchange->source);
	if (exchange->source->unreachable)
		try_next_address(exchange);
}

enum aftermath exchange_run(struct exchange *exchange)
{
	enum aftermath next;

	if (!exchange->answer.outcome)
		advance(exchange);
	/* What a request came to is recorded, though its client has left. */
	if (!exchange->answer.outcome && exchange->stage != STAGE_TELLING && is_abandoned(exchange))
		answer_abandon(exchange);
	if (exchange->answer.outcome)
		drop_source(exchange);
	next = answer_run(exchange);
	if (next != AFTER_GOING)
		exchange_free(exchange);
	return next;
}

enum connection_state exchange_next_state(enum aftermath aftermath)
{
	switch (aftermath) {
	case AFTER_KEEP:
		return CONNECTION_HTTP;
	case AFTER_CLOSE:
		return CONNECTION_CLOSING;
	case AFTER_CUT:
		return CONNECTION_CUTTING;
	default:
		return CONNECTION_RESET;
	}
}

void exchange_cancel(struct exchange *exchange)
{
	answer_abandon(exchange);
	answer_run(exchange);
	exchange_free(exchange);
}
