/* SPDX-License-Identifier: GPL-2.0 */
/* The sandbox's TCP connections: what each speaks, and how it ends. */
#ifndef PBOX_PROXY_CONNECTION_H
#define PBOX_PROXY_CONNECTION_H

#include <sys/queue.h>

#include "proxy/deadline.h"
#include "proxy/parse/dns.h"
#include "proxy/request.h"
#include "proxy/wire.h"

/* For a handshake or a head as a whole; between two pieces of a body; and between requests. */
#define HEAD_LIMIT	(20 * SECOND)
#define BODY_LIMIT	(30 * SECOND)
#define IDLE_LIMIT	(300 * SECOND)

enum connection_state {
	CONNECTION_SNIFFING,
	CONNECTION_HANDSHAKE,
	CONNECTION_DNS,
	CONNECTION_HTTP,
	CONNECTION_STREAM,
	CONNECTION_CLOSING,	/* the client gets all that was written, and then an end */
	CONNECTION_CUTTING,	/* the same, and then a reset */
	CONNECTION_RESET,
};

/**
 * struct connection - one from the sandbox
 * @id: from 1
 * @state: what its next turn does
 * @dest: a host, or else an address; and a port.  Nothing that the client sends changes it.
 * @source_port: the client's
 * @wire: the client's socket
 * @wake: gives it a turn
 * @deadline: what it means depends on @state
 * @server_name: what the client asked for in TLS, or empty
 * @misdirected: and that is not @dest's host
 * @silent: an exchange has been opened for the server to speak first
 * @last_exchange: the id of the latest, or 0
 * @request: the one being read
 * @exchange: the one in progress, or NULL
 * @link: among all
 */
struct connection {
	uint64_t id;
	enum connection_state state;
	struct pb_dest dest;
	uint16_t source_port;
	struct wire wire;
	struct event *wake;
	struct deadline deadline;
	char server_name[DNS_NAME_SIZE];
	bool misdirected, silent;
	uint64_t last_exchange;
	struct request request;
	struct exchange *exchange;

	LIST_ENTRY(connection) link;
};

/* Takes over a listener. */
void connections_serve(int fd);
/* The exchange with this id, or NULL if it has ended. */
struct exchange *connections_find(uint64_t id);
void connections_wake(void);
/* Ends every exchange, before the proxy exits. */
void connections_stop(void);

void connection_enter(struct connection *conn, enum connection_state state);
/* The fields that OPEN and REFUSAL share. */
json_t *connection_describe(const struct connection *conn);
void connection_report(const struct connection *conn, const char *reason, const char *detail);
/* Reports it, and answers with its status; or, if that is 0, with a reset. */
void connection_refuse(struct connection *conn, struct http_refusal refusal);

#endif /* PBOX_PROXY_CONNECTION_H */
