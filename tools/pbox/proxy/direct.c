// SPDX-License-Identifier: GPL-2.0
/* Streams and WebSockets to real servers. */
#include <openssl/x509v3.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/address.h"
#include "proxy/exchange.h"
#include "proxy/proxy.h"
#include "proxy/roots.h"

struct direct {
	struct source source;
	struct exchange *exchange;
	struct wire wire;
	struct deadline deadline;
	/* The wire is open; and ready for the first piece. */
	bool open, ready;
	/* Of the piece that is being written. */
	bool writing;
	uint64_t offset;
	uint8_t mask[4];
	/* The answer to an upgrade, which may be any. */
	struct http_answer head;
	struct http_chunked chunked;
	uint64_t body_len;
};

static SSL *new_client(const struct exchange *exchange)
{
	static const unsigned char http[] = "\x08http/1.1";
	const char *name = exchange_server_name(exchange);
	static SSL_CTX *context;
	char addr[PB_DEST_SIZE];
	bool good;
	SSL *ssl;

	if (!context) {
		context = must(SSL_CTX_new(TLS_client_method()));
		SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
		SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
		SSL_CTX_set1_cert_store(context, roots_store());
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	}
	ssl = must(SSL_new(context));
	SSL_set_connect_state(ssl);
	SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
	if (name)
		good = SSL_set_tlsext_host_name(ssl, name) && SSL_set1_host(ssl, name);
	else
		good = X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl),
						     pb_format_addr(&exchange->peer, addr));
	if (!exchange->stream)
		good = good && !SSL_set_alpn_protos(ssl, http, sizeof(http) - 1);
	return must(good ? ssl : NULL);
}

static void establish(struct direct *direct)
{
	struct exchange *exchange = direct->exchange;
	struct wire *wire = &direct->wire;

	if (!wire->connecting && !wire->ssl && exchange->conn->wire.ssl) {
		wire_start_tls(wire, new_client(exchange));
		wire_receive(wire);
	}
	if (!wire->connecting && !wire->handshaking) {
		direct->ready = true;
		deadline_clear(&direct->deadline);
	} else if (wire->broken && wire->handshaking) {
		answer_fail(exchange, "TLS with the server failed: %s", wire->error);
	} else if (wire->broken || deadline_passed(&direct->deadline)) {
		direct->source.unreachable = wire->error ?: strerror(ETIMEDOUT);
	}
}

static void begin_piece(struct direct *direct)
{
	const struct exchange *exchange = direct->exchange;
	__autobytes struct bytes head = {};

	direct->writing = true;
	direct->offset = 0;
	if (exchange->frames) {
		frames_to_server(exchange, &direct->wire, direct->mask);
	} else if (!exchange->stream) {
		request_write(&head, exchange->head.method, exchange->target, &exchange->fields);
		wire_write(&direct->wire, head.data, head.len);
	}
}

static void write_piece(struct direct *direct)
{
	struct exchange *exchange = direct->exchange;
	static char data[WIRE_IN_MAX];

	if (!direct->writing)
		begin_piece(direct);
	while (direct->offset < exchange->piece.len && !wire_full(&direct->wire)) {
		ssize_t len = spool_read(&exchange->piece, direct->offset, data, sizeof(data));

		if (len < 0) {
			answer_fail(exchange, "cannot read the stored message: %s", strerror(errno));
			return;
		}
		if (exchange->frames)
			ws_mask(data, len, direct->mask, direct->offset);
		wire_write(&direct->wire, data, len);
		direct->offset += len;
	}
	wire_flush(&direct->wire);
	if (direct->offset == exchange->piece.len && !evbuffer_get_length(direct->wire.out)) {
		direct->writing = false;
		exchange_piece_sent(exchange);
	}
}

static bool has_whole_body(const struct direct *direct)
{
	switch (direct->head.framing) {
	case HTTP_NO_BODY:
		return direct->head.complete && !direct->exchange->frames;
	case HTTP_LENGTH:
		return direct->body_len == direct->head.length;
	default:
		return direct->chunked.complete;
	}
}

/* Returns how much it used, or -1. */
static ssize_t read_http(struct direct *direct, const char *data, size_t len,
			 struct http_refusal *refusal)
{
	struct http_answer *head = &direct->head;
	struct span content = { data, len };
	ssize_t used;

	if (!head->complete) {
		used = http_answer_feed(head, data, len, refusal);
		if (used >= 0 && head->complete && head->status < 200 && head->status != 101)
			http_answer_release(head);
		if (used >= 0 && head->complete)
			answer_begin(direct->exchange, head);
		return used;
	}
	if (head->framing == HTTP_LENGTH)
		content.len = MIN(len, head->length - direct->body_len);
	used = content.len;
	if (head->framing == HTTP_CHUNKED)
		used = http_chunked_feed(&direct->chunked, data, len, &content, refusal);
	if (used >= 0)
		answer_add(direct->exchange, content.data, content.len);
	direct->body_len += content.len;
	return used;
}

static void read_answer(struct direct *direct)
{
	struct exchange *exchange = direct->exchange;

	while (evbuffer_get_length(direct->wire.in) && !answer_full(exchange) &&
	       !exchange->answer.outcome) {
		struct http_refusal refusal;
		size_t len;
		const char *data = wire_input(&direct->wire, &len);
		ssize_t used = len;

		if (exchange->stream || exchange->frames)
			answer_add(exchange, data, len);
		else
			used = read_http(direct, data, len, &refusal);
		if (used < 0) {
			answer_fail(exchange, "%s", refusal.detail);
			return;
		}
		evbuffer_drain(direct->wire.in, used);
		if (has_whole_body(direct))
			answer_finish(exchange, OUTCOME_COMPLETE, NULL);
	}
}

/* A stream's client may go on sending to a server that has ended its own output. */
static void server_ended(struct direct *direct)
{
	struct exchange *exchange = direct->exchange;
	const struct wire *wire = &direct->wire;

	if (wire->broken && !wire->ragged) {
		answer_fail(exchange, "the connection to the server failed: %s", wire->error);
		return;
	}
	if (direct->head.framing == HTTP_CHUNKED) {
		answer_fail(exchange, "the server's answer ended early");
		return;
	}
	exchange->answer.server_done = true;
	exchange->answer.ragged = wire->ragged;
	if (!exchange->stream || wire->broken || exchange_all_sent(exchange))
		answer_finish(exchange, OUTCOME_COMPLETE, NULL);
}

static void direct_run(struct source *source)
{
	struct direct *direct = (struct direct *)source;
	struct exchange *exchange = direct->exchange;
	struct wire *wire = &direct->wire;

	if (!direct->open)
		return;
	wire_receive(wire);
	if (!direct->ready)
		establish(direct);
	if (!direct->ready)
		return;
	if (exchange->stage == STAGE_ALLOWED && !wire->broken)
		write_piece(direct);
	if (exchange->frames && !direct->writing)
		frames_pong(exchange->frames, wire);
	if (exchange->stream && exchange_all_sent(exchange) && !exchange->conn->wire.broken)
		wire_finish(wire, true);
	read_answer(direct);
	wire_flush(wire);
	if (wire->ended && !evbuffer_get_length(wire->in))
		server_ended(direct);
}

static void direct_free(struct source *source)
{
	struct direct *direct = (struct direct *)source;
	bool denied = direct->exchange->answer.outcome == OUTCOME_DENIED;

	/* The server must not take what it has had for the whole. */
	if (direct->open)
		wire_close(&direct->wire, denied && direct->exchange->stream);
	deadline_release(&direct->deadline);
	http_answer_release(&direct->head);
	free(direct);
}

struct source *direct_start(struct exchange *exchange)
{
	struct direct *direct = xnew(struct direct);
	union address peer;
	socklen_t len = address_from_dest(&exchange->peer, &peer);
	int fd = socket(peer.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);

	direct->source = (struct source){ .run = direct_run, .free = direct_free };
	direct->exchange = exchange;
	direct->deadline.wake = exchange->conn->wake;
	if (fd < 0 || (connect(fd, &peer.any, len) && errno != EINPROGRESS)) {
		direct->source.unreachable = strerror(errno);
		pb_close_p(&fd);
		return &direct->source;
	}
	wire_open(&direct->wire, fd, exchange->conn->wake);
	direct->wire.connecting = true;
	direct->open = true;
	deadline_set(&direct->deadline, CONNECT_LIMIT);
	return &direct->source;
}
