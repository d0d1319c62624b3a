/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An open WebSocket.  Frames are made afresh in both directions.  Pings are answered here and go
 * no further, so that a hold fails neither end's keep-alive and a replay does not depend on them.
 */
#ifndef PBOX_PROXY_FRAMES_H
#define PBOX_PROXY_FRAMES_H

#include "proxy/parse/websocket.h"
#include "proxy/wire.h"

struct exchange;
struct frames;

struct frames *frames_new(void);
void frames_free(struct frames *frames);
/* Whether either end has sent its close. */
bool frames_closed(const struct frames *frames);

/* Gathers the client's next message as the exchange's piece. */
void frames_from_client(struct exchange *exchange);
/* Begins the frame of that message, and gives its @mask. */
void frames_to_server(const struct exchange *exchange, struct wire *server, uint8_t mask[4]);
/* Between frames: answers the server's last ping, if that is owed. */
void frames_pong(struct frames *frames, struct wire *server);
/* Returns NULL, or what is wrong.  It changes @data. */
const char *frames_from_server(struct exchange *exchange, void *data, size_t len);
/* Tells the client why, if the exchange has not ended well. */
void frames_end(struct exchange *exchange);

#endif /* PBOX_PROXY_FRAMES_H */
