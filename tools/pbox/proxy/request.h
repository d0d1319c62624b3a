/* SPDX-License-Identifier: GPL-2.0 */
/* Reading a whole HTTP request, and making of it the one that is shown and sent. */
#ifndef PBOX_PROXY_REQUEST_H
#define PBOX_PROXY_REQUEST_H

#include "proxy/parse/http.h"
#include "proxy/spool.h"

#define REQUEST_CUT	"the request ended early"
#define REQUEST_STALLED	"the request's head took more than 20 seconds"

struct connection;

/* It starts zeroed.  @sniffed counts the bytes that did not tell whether it is a request at all. */
struct request {
	size_t sniffed;
	bool begun;
	struct http_request head;
	struct http_chunked chunked;
	struct spool body;
};

/*
 * Takes what it can of the connection's input.  Returns true once the request is whole, and its
 * fields are those for the server.  It refuses a bad one, and closes an idle connection.
 */
bool request_read(struct connection *conn);
/* Leaves it zeroed. */
void request_release(struct request *request);
/* Appends the head as HTTP/1.1 has it. */
void request_write(struct bytes *out, const char *method, const char *target,
		   const struct http_fields *fields);

#endif /* PBOX_PROXY_REQUEST_H */
