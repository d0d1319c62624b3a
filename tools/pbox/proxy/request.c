// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "proxy/address.h"
#include "proxy/connection.h"
#include "proxy/proxy.h"

#define TOO_LARGE	"the request's body is larger than 1 GiB"

static bool refuse(struct connection *conn, int status, const char *reason, const char *detail)
{
	connection_refuse(conn, (struct http_refusal){ status, reason, detail });
	return false;
}

static bool has_body(const struct http_request *head)
{
	return head->framing == HTTP_CHUNKED || head->length;
}

static bool check_head(struct connection *conn)
{
	const struct http_request *head = &conn->request.head;

	if (conn->misdirected)
		return refuse(conn, 421, "misdirected",
			      "the TLS server name is not the host that was dialled");
	if (*conn->dest.host && head->has_host && strcmp(head->host.host, conn->dest.host) != 0)
		return refuse(conn, 421, "misdirected",
			      "the request's host is not the host that was dialled");
	if (head->scheme && strcmp(head->scheme, conn->wire.ssl ? "https" : "http") != 0)
		return refuse(conn, 421, "misdirected", "the request's scheme is not its connection's");
	if (head->framing == HTTP_LENGTH && head->length > SPOOL_MAX)
		return refuse(conn, 413, "oversized", TOO_LARGE);
	if (has_body(head) && (head->websocket || !strcmp(head->method, "HEAD")))
		return refuse(conn, 400, "ambiguous", "such a request can have no body");
	return true;
}

static bool read_head(struct connection *conn)
{
	static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
	struct request *request = &conn->request;
	struct http_refusal refusal;
	size_t len;
	const char *data = wire_input(&conn->wire, &len);
	ssize_t used = http_request_feed(&request->head, data, len, &refusal);

	if (used < 0)
		return refuse(conn, refusal.status, refusal.reason, refusal.detail);
	/* Some clients send an empty line after a body. */
	for (ssize_t i = 0; i < used && !request->begun; i++) {
		request->begun = data[i] != '\r' && data[i] != '\n';
		if (request->begun)
			deadline_set(&conn->deadline, HEAD_LIMIT);
	}
	evbuffer_drain(conn->wire.in, used);
	if (!request->head.complete || !check_head(conn))
		return false;
	if (has_body(&request->head)) {
		deadline_set(&conn->deadline, BODY_LIMIT);
		if (request->head.expects_continue)
			wire_write(&conn->wire, go_on, strlen(go_on));
	}
	return true;
}

static bool has_whole_body(const struct request *request)
{
	if (request->head.framing == HTTP_CHUNKED)
		return request->chunked.complete;
	return request->body.len == request->head.length;
}

static bool keep(struct connection *conn, struct span content)
{
	if (!spool_add(&conn->request.body, content.data, content.len))
		return true;
	if (errno == EFBIG)
		return refuse(conn, 413, "oversized", TOO_LARGE);
	return refuse(conn, 507, "overloaded", errno == EDQUOT ?
		      "the bodies that wait have filled 4 GiB" : "the request's body cannot be stored");
}

static bool read_body(struct connection *conn)
{
	struct request *request = &conn->request;

	while (!has_whole_body(request) && evbuffer_get_length(conn->wire.in)) {
		struct http_refusal refusal;
		size_t len;
		const char *data = wire_input(&conn->wire, &len);
		struct span content = { data, MIN(len, request->head.length - request->body.len) };
		ssize_t used = content.len;

		if (request->head.framing == HTTP_CHUNKED)
			used = http_chunked_feed(&request->chunked, data, len, &content, &refusal);
		if (used < 0)
			return refuse(conn, refusal.status, refusal.reason, refusal.detail);
		if (!keep(conn, content))
			return false;
		evbuffer_drain(conn->wire.in, used);
		if ((size_t)used == len)
			deadline_set(&conn->deadline, BODY_LIMIT);
	}
	return has_whole_body(request);
}

/* Host comes first, where libcurl puts it. */
static void normalize(struct connection *conn)
{
	struct http_request *head = &conn->request.head;
	const char *host = head->scheme ? NULL : http_find(&head->fields, "Host");
	__autofree char *named = NULL, *length = NULL;
	struct http_fields fields = {};

	if (!host || !head->has_host) {
		named = head->has_host ? address_authority(&head->host, 0) :
			address_authority(&conn->dest, conn->wire.ssl ? 443 : 80);
		host = named;
	}
	http_add(&fields, "Host", host);
	http_remove(&head->fields, "Host");
	http_remove(&head->fields, "Expect");
	http_remove(&head->fields, "Sec-WebSocket-Extensions");
	http_remove_hop_by_hop(&head->fields);
	http_fields_copy(&fields, &head->fields);
	/* A compressed answer could be neither scrubbed nor counted as it passes. */
	http_set(&fields, "Accept-Encoding", "identity");
	if (head->framing != HTTP_NO_BODY) {
		length = xasprintf("%" PRIu64, conn->request.body.len);
		http_set(&fields, "Content-Length", length);
	}
	if (head->websocket) {
		http_add(&fields, "Connection", "Upgrade");
		http_add(&fields, "Upgrade", "websocket");
	}
	http_fields_release(&head->fields);
	head->fields = fields;
}

static void await_more(struct connection *conn)
{
	const struct request *request = &conn->request;
	bool late = deadline_passed(&conn->deadline);

	if (!request->begun && (conn->wire.ended || late))
		connection_enter(conn, CONNECTION_CLOSING);
	else if (conn->wire.ended)
		refuse(conn, 400, "malformed", REQUEST_CUT);
	else if (late)
		refuse(conn, 408, "stalled", !request->head.complete ? REQUEST_STALLED :
		       "the request's body stopped for 30 seconds");
	else if (!conn->deadline.set)
		deadline_set(&conn->deadline, IDLE_LIMIT);
}

bool request_read(struct connection *conn)
{
	if ((conn->request.head.complete || read_head(conn)) && read_body(conn)) {
		normalize(conn);
		return true;
	}
	if (conn->state == CONNECTION_HTTP)
		await_more(conn);
	return false;
}

void request_release(struct request *request)
{
	http_request_release(&request->head);
	spool_release(&request->body);
	*request = (struct request){};
}

void request_write(struct bytes *out, const char *method, const char *target,
		   const struct http_fields *fields)
{
	bytes_add_text(out, method);
	bytes_add_char(out, ' ');
	bytes_add_text(out, target);
	bytes_add_text(out, " HTTP/1.1\r\n");
	http_fields_write(fields, out);
}
