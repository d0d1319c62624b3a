/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A TCP socket with bounded buffers, and TLS if it is asked for.  Its two directions end apart,
 * under TLS as well, and a reset is seen after the end of its input: a bufferevent has neither.
 *
 * Its owner's turn is wire_receive(), any work on the buffers, and wire_flush().
 */
#ifndef PBOX_PROXY_WIRE_H
#define PBOX_PROXY_WIRE_H

#include <event2/buffer.h>
#include <openssl/ssl.h>
#include <stdbool.h>

#define WIRE_IN_MAX	(64 << 10)
#define WIRE_OUT_FULL	(128 << 10)

/**
 * struct wire - a connection's socket
 * @in: what has come
 * @out: what is to go
 * @ssl: or NULL
 * @connecting: the peer has yet to accept
 * @handshaking: TLS has yet to be agreed
 * @ended: nothing more will come
 * @ragged: and TLS had no close_notify
 * @broken: nothing more can go
 * @shut: all has gone, and the end after it
 * @error: why it is broken
 */
struct wire {
	struct evbuffer *in, *out;
	SSL *ssl;
	bool connecting, handshaking, ended, ragged, broken, shut;
	const char *error;
	/* private: */
	int fd;
	struct event *ready, *wake;
	bool stirred, finishing, notify;
};

/* Takes @fd, which does not block.  @wake is woken whenever there may be work. */
void wire_open(struct wire *wire, int fd, struct event *wake);
/* Takes @ssl.  What is in @in is the start of the handshake. */
void wire_start_tls(struct wire *wire, SSL *ssl);
void wire_close(struct wire *wire, bool reset);

void wire_receive(struct wire *wire);
void wire_flush(struct wire *wire);

/* What has come, in one piece that lasts until @in changes. */
void *wire_input(struct wire *wire, size_t *len);
void wire_write(struct wire *wire, const void *data, size_t len);
/* Whether a writer should wait. */
bool wire_full(const struct wire *wire);
/* Ends the output after what has been written; under TLS, with close_notify if @notify. */
void wire_finish(struct wire *wire, bool notify);
/* Whether the peer has taken all that was written. */
bool wire_delivered(const struct wire *wire);

#endif /* PBOX_PROXY_WIRE_H */
