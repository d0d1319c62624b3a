/* SPDX-License-Identifier: GPL-2.0 */
/* Where an exchange's answer comes from.  Each feeds answer.h. */
#ifndef PBOX_PROXY_SOURCE_H
#define PBOX_PROXY_SOURCE_H

#include "error.h"
#include "proxy/deadline.h"

/* For each address, with the TLS handshake. */
#define CONNECT_LIMIT	(15 * SECOND)

struct exchange;

/**
 * struct source - the start of each kind's own struct
 * @run: its part of the connection's turn
 * @free: it has ended, or is no longer wanted
 * @unreachable: why no connection came about, so that nothing was sent; or NULL
 */
struct source {
	void (*run)(struct source *source);
	void (*free)(struct source *source);
	const char *unreachable;
};

/* An HTTP request, by libcurl.  This and the next go to the exchange's @peer alone. */
int fetch_prepare(struct pb_error *err);
struct source *fetch_start(struct exchange *exchange);
/* A stream or a WebSocket, over a socket of its own. */
struct source *direct_start(struct exchange *exchange);
/* A recorded answer.  It takes @file. */
struct source *playback_start(struct exchange *exchange, int file);

#endif /* PBOX_PROXY_SOURCE_H */
