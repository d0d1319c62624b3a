// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "proxy/address.h"
#include "proxy/authority.h"
#include "proxy/connection.h"
#include "proxy/exchange.h"
#include "proxy/headers.h"
#include "proxy/lookup.h"
#include "proxy/proxy.h"

/* After this long without a byte, the client may be waiting for the server. */
#define SILENCE		(300 * MILLISECOND)
/* And after this long, bytes that could have begun a request are taken for something else. */
#define HESITATION	SECOND
/* Closing a socket that is still being written to would reset it, and lose the answer. */
#define LINGER		(5 * SECOND)
#define DELIVERY_POLL	(10 * MILLISECOND)
#define ACCEPTS_A_TURN	32

static LIST_HEAD(, connection) connections;
static unsigned int nr_connections;

json_t *connection_describe(const struct connection *conn)
{
	const char *host = conn->dest.host;
	char addr[PB_DEST_SIZE];

	return must(json_pack("{sI si ss si}", "connection", (json_int_t)conn->id,
			      "source_port", conn->source_port, *host ? "host" : "addr",
			      *host ? host : pb_format_addr(&conn->dest, addr),
			      "port", conn->dest.port));
}

void connection_report(const struct connection *conn, const char *reason, const char *detail)
{
	json_t *fields = connection_describe(conn);

	xjson_set(fields, "reason", json_string(reason));
	xjson_set(fields, "detail", http_text_to_json(detail));
	proxy_tell(MESSAGE_REFUSAL, 0, fields);
}

void connection_enter(struct connection *conn, enum connection_state state)
{
	conn->state = state;
	deadline_clear(&conn->deadline);
	if (state != CONNECTION_HTTP)
		request_release(&conn->request);
}

void connection_refuse(struct connection *conn, struct http_refusal refusal)
{
	__autofields struct http_fields fields = {};
	__autobytes struct bytes text = {};
	__autofree char *body = NULL;

	connection_report(conn, refusal.reason, refusal.detail);
	connection_enter(conn, refusal.status ? CONNECTION_CLOSING : CONNECTION_RESET);
	if (!refusal.status)
		return;
	body = headers_local(&fields, refusal.detail);
	http_add(&fields, "Connection", "close");
	headers_write(&text, refusal.status, "", &fields);
	bytes_add_text(&text, body);
	wire_write(&conn->wire, text.data, text.len);
}

static void turn_away(struct connection *conn, const char *reason, const char *detail)
{
	connection_refuse(conn, (struct http_refusal){ 0, reason, detail });
}

/* Where the client is sure to speak first. */
static bool expects_http(const struct connection *conn)
{
	static const uint16_t ports[] = { 80, 443, 8000, 8080, 8443 };
	const unsigned char *protocol;
	unsigned int len = 0;

	if (conn->wire.ssl)
		SSL_get0_alpn_selected(conn->wire.ssl, &protocol, &len);
	for (size_t i = 0; i < ARRAY_SIZE(ports); i++) {
		if (conn->dest.port == ports[i])
			return true;
	}
	return len;
}

static void drop_exchange(struct connection *conn)
{
	if (conn->exchange)
		exchange_cancel(conn->exchange);
	conn->exchange = NULL;
}

static void open_stream(struct connection *conn, enum connection_state state)
{
	if (conn->misdirected) {
		turn_away(conn, "misdirected", "the TLS server name is not the host that was dialled");
		return;
	}
	connection_enter(conn, state);
	conn->exchange = conn->exchange ?: exchange_open_stream(conn);
}

/*
 * The server may speak first.  Until it does the client may merely be slow, so the connection goes
 * on sniffing, and the exchange is dropped if the client turns out to speak TLS or HTTP.
 */
static void await_either(struct connection *conn)
{
	struct exchange *exchange = conn->exchange;
	enum aftermath next = exchange_run(exchange);

	if (next == AFTER_GOING) {
		if (exchange->answer.received || exchange->answer.server_done)
			connection_enter(conn, CONNECTION_STREAM);
		return;
	}
	conn->exchange = NULL;
	/* The recorded client may have been quicker, so that the record has no such exchange. */
	if (next == AFTER_UNRECORDED)
		deadline_set(&conn->deadline, HEAD_LIMIT);
	else
		connection_enter(conn, exchange_next_state(next));
}

static void sniff_nothing(struct connection *conn)
{
	bool patient = conn->silent || expects_http(conn);

	if (conn->exchange) {
		await_either(conn);
	} else if (conn->wire.broken || (conn->wire.ended && patient)) {
		connection_enter(conn, CONNECTION_CLOSING);
	} else if (!conn->deadline.set) {
		deadline_set(&conn->deadline, patient ? HEAD_LIMIT : SILENCE);
	} else if (deadline_passed(&conn->deadline) && patient) {
		connection_report(conn, "stalled", "the client sent nothing for 20 seconds");
		connection_enter(conn, CONNECTION_CLOSING);
	} else if (deadline_passed(&conn->deadline)) {
		conn->silent = true;
		open_stream(conn, CONNECTION_SNIFFING);
		wake_now(conn->wake);
	}
}

static void sniff_unsure(struct connection *conn, size_t len)
{
	bool patient = expects_http(conn);

	if (conn->request.sniffed != len && (!conn->request.sniffed || !patient))
		deadline_set(&conn->deadline, patient ? HEAD_LIMIT : HESITATION);
	conn->request.sniffed = len;
	if (!conn->wire.ended && !deadline_passed(&conn->deadline))
		return;
	if (!patient)
		open_stream(conn, CONNECTION_STREAM);
	else if (conn->wire.ended)
		connection_refuse(conn, (struct http_refusal){ 400, "malformed", REQUEST_CUT });
	else
		connection_refuse(conn, (struct http_refusal){ 408, "stalled", REQUEST_STALLED });
}

static void sniff(struct connection *conn)
{
	size_t len;
	const void *data = wire_input(&conn->wire, &len);
	enum sniff found = http_sniff(data, len);

	if (!len) {
		sniff_nothing(conn);
	} else if (found == SNIFF_MORE) {
		sniff_unsure(conn, len);
	} else if (found == SNIFF_OTHER || (found == SNIFF_TLS && conn->wire.ssl)) {
		open_stream(conn, CONNECTION_STREAM);
	} else {
		drop_exchange(conn);
		if (found == SNIFF_HTTP2) {
			turn_away(conn, "unsupported", "the client insists on HTTP/2");
			return;
		}
		connection_enter(conn, found == SNIFF_TLS ? CONNECTION_HANDSHAKE : CONNECTION_HTTP);
		if (found != SNIFF_TLS)
			return;
		wire_start_tls(&conn->wire, authority_serve(&conn->dest));
		deadline_set(&conn->deadline, HEAD_LIMIT);
		wire_receive(&conn->wire);
	}
}

static void handshake(struct connection *conn)
{
	const char *asked = SSL_get_servername(conn->wire.ssl, TLSEXT_NAMETYPE_host_name);

	if (!conn->wire.handshaking) {
		if (asked && !dns_host_name(asked, strlen(asked), conn->server_name))
			*conn->server_name = '\0';
		conn->misdirected = asked && *conn->dest.host &&
				    strcmp(conn->server_name, conn->dest.host) != 0;
		conn->silent = false;
		connection_enter(conn, CONNECTION_SNIFFING);
	} else if (conn->wire.broken) {
		connection_report(conn, "handshake", conn->wire.error);
		connection_enter(conn, CONNECTION_CLOSING);
	} else if (deadline_passed(&conn->deadline)) {
		turn_away(conn, "stalled", "the TLS handshake took more than 20 seconds");
	}
}

static void serve_dns(struct connection *conn)
{
	uint8_t answer[2 + DNS_ANSWER_MAX];

	while (!wire_full(&conn->wire)) {
		size_t have, answer_len;
		const uint8_t *data = wire_input(&conn->wire, &have);
		size_t len = have < 2 ? 0 : data[0] << 8 | data[1];

		if (len > LOOKUP_QUERY_MAX) {
			turn_away(conn, "oversized", "the DNS query is longer than 4 KiB");
			return;
		}
		if (have < 2 + len)
			break;
		answer_len = lookup_answer(data + 2, len, conn->id, conn->source_port, answer + 2);
		if (!answer_len) {
			connection_enter(conn, CONNECTION_RESET);
			return;
		}
		answer[0] = answer_len >> 8;
		answer[1] = answer_len;
		wire_write(&conn->wire, answer, 2 + answer_len);
		evbuffer_drain(conn->wire.in, 2 + len);
		deadline_clear(&conn->deadline);
	}
	if (!conn->deadline.set)
		deadline_set(&conn->deadline, HEAD_LIMIT);
	if (deadline_passed(&conn->deadline) && evbuffer_get_length(conn->wire.in))
		turn_away(conn, "stalled", "the DNS query took more than 20 seconds");
	else if (deadline_passed(&conn->deadline) || (conn->wire.ended && !wire_full(&conn->wire)))
		connection_enter(conn, CONNECTION_CLOSING);
}

static void run_exchange(struct connection *conn)
{
	enum aftermath next = exchange_run(conn->exchange);

	if (next == AFTER_GOING)
		return;
	conn->exchange = NULL;
	connection_enter(conn, exchange_next_state(next));
	wake_now(conn->wake);
}

static void serve_http(struct connection *conn)
{
	if (!conn->exchange && !wire_full(&conn->wire) && request_read(conn)) {
		deadline_clear(&conn->deadline);
		conn->exchange = exchange_open_request(conn);
	}
	if (conn->exchange)
		run_exchange(conn);
}

static void linger(struct connection *conn)
{
	evbuffer_drain(conn->wire.in, evbuffer_get_length(conn->wire.in));
	wire_finish(&conn->wire, true);
	if (conn->wire.shut && !conn->deadline.set)
		deadline_set(&conn->deadline, LINGER);
}

static void cut(struct connection *conn)
{
	evbuffer_drain(conn->wire.in, evbuffer_get_length(conn->wire.in));
	if (wire_delivered(&conn->wire))
		connection_enter(conn, CONNECTION_RESET);
	else
		deadline_set(&conn->deadline, DELIVERY_POLL);
}

static bool is_over(const struct connection *conn)
{
	if (conn->state != CONNECTION_CLOSING)
		return conn->state == CONNECTION_RESET;
	return conn->wire.broken ||
	       (conn->wire.shut && (conn->wire.ended || deadline_passed(&conn->deadline)));
}

static void connection_free(struct connection *conn)
{
	drop_exchange(conn);
	if (conn->last_exchange)
		proxy_tell(MESSAGE_CLOSE, 0, must(json_pack("{sI}", "connection", (json_int_t)conn->id)));
	wire_close(&conn->wire, conn->state == CONNECTION_RESET);
	deadline_release(&conn->deadline);
	event_free(conn->wake);
	LIST_REMOVE(conn, link);
	nr_connections--;
	free(conn);
}

static void take_turn(evutil_socket_t fd, short what, void *arg)
{
	static void (*const steps[])(struct connection *conn) = {
		[CONNECTION_SNIFFING] = sniff,
		[CONNECTION_HANDSHAKE] = handshake,
		[CONNECTION_DNS] = serve_dns,
		[CONNECTION_HTTP] = serve_http,
		[CONNECTION_STREAM] = run_exchange,
		[CONNECTION_CLOSING] = linger,
		[CONNECTION_CUTTING] = cut,
	};
	struct connection *conn = arg;
	enum connection_state before = CONNECTION_RESET;

	wire_receive(&conn->wire);
	while (conn->state != before && conn->state != CONNECTION_RESET) {
		before = conn->state;
		steps[conn->state](conn);
	}
	wire_flush(&conn->wire);
	if (is_over(conn))
		connection_free(conn);
}

static void connection_new(int fd, const union address *own, const union address *peer)
{
	struct connection *conn = xnew(struct connection);
	static uint64_t last_id;

	conn->id = ++last_id;
	conn->dest = address_to_dest(&own->any);
	conn->source_port = address_to_dest(&peer->any).port;
	conn->wake = must(evtimer_new(proxy.base, take_turn, conn));
	conn->deadline.wake = conn->wake;
	wire_open(&conn->wire, fd, conn->wake);
	LIST_INSERT_HEAD(&connections, conn, link);
	nr_connections++;

	if (conn->dest.port == LOOKUP_PORT)
		conn->state = CONNECTION_DNS;
	else if (!lookup_name(&conn->dest))
		turn_away(conn, "unassigned", "no name has been given this address");
	if (conn->state != CONNECTION_RESET && nr_connections > CHANNEL_CONNECTIONS_MAX)
		turn_away(conn, "overloaded", "512 connections are open already");
	if (conn->state == CONNECTION_RESET)
		connection_free(conn);
	else
		wake_now(conn->wake);
}

static void on_connections(evutil_socket_t listener, short what, void *arg)
{
	for (int i = 0; i < ACCEPTS_A_TURN; i++) {
		socklen_t own_len = sizeof(union address), peer_len = own_len;
		union address own = {}, peer = {};
		int fd = accept4(listener, &peer.any, &peer_len, SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0)
			return;
		if (getsockname(fd, &own.any, &own_len))
			close(fd);
		else
			connection_new(fd, &own, &peer);
	}
}

void connections_serve(int fd)
{
	event_add(must(event_new(proxy.base, fd, EV_READ | EV_PERSIST, on_connections, NULL)), NULL);
}

struct exchange *connections_find(uint64_t id)
{
	struct connection *conn = LIST_FIRST(&connections);

	while (conn && conn->last_exchange != id)
		conn = LIST_NEXT(conn, link);
	return conn ? conn->exchange : NULL;
}

void connections_wake(void)
{
	for (struct connection *conn = LIST_FIRST(&connections); conn; conn = LIST_NEXT(conn, link))
		wake_now(conn->wake);
}

void connections_stop(void)
{
	for (struct connection *conn = LIST_FIRST(&connections); conn; conn = LIST_NEXT(conn, link))
		drop_exchange(conn);
}
