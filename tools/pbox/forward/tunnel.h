/* SPDX-License-Identifier: GPL-2.0 */
/* One connection from the host, joined to a port on a sandbox's loopback. */
#ifndef PBOX_FORWARD_TUNNEL_H
#define PBOX_FORWARD_TUNNEL_H

#include "session/loop.h"

struct tunnel;

/**
 * struct stream - one direction.  Its bytes wait in @from until @to has taken them.
 * @tunnel: its owner
 * @from: one of the owner's sockets
 * @to: the other
 * @on_data: waits for @from
 * @on_room: instead, waits for room in @to
 * @bytes: how many @to has taken
 * @over: no more will pass
 * @cut: the end of @from stands for a reset
 */
struct stream {
	struct tunnel *tunnel;
	int from, to;
	struct event *on_data, *on_room;
	uint64_t bytes;
	bool over;
	bool cut;
};

/**
 * struct tunnel - the caller fills the first six
 * @loop: runs it
 * @outer: the accepted, non-blocking socket, which becomes the tunnel's
 * @port: where to connect it
 * @make_socket: gives a non-blocking TCP socket in the sandbox's network, or -1 and errno
 * @ended: called once, when all is closed; it may free the tunnel
 * @inner: -1, and then the socket in the sandbox
 * @ipv6: that is the second try
 * @on_connect: waits for it
 * @addr: the address that answered, or NULL
 * @in: to the sandbox
 * @out: from it
 * @error: the first errno that it met, or 0
 * @connected: if it is set, hears that an address has answered
 * @lost: if it is set, and what it points to is not 0, every stream is cut
 */
struct tunnel {
	struct loop *loop;
	int outer;
	uint16_t port;
	int (*make_socket)(struct tunnel *tunnel, int family);
	void (*ended)(struct tunnel *tunnel);
	int inner;
	bool ipv6;
	struct event *on_connect;
	const char *addr;
	struct stream in, out;
	int error;
	void (*connected)(struct tunnel *tunnel);
	const int *lost;
};

/* Tries 127.0.0.1, then ::1.  It may end at once. */
void tunnel_start(struct tunnel *tunnel);
/* Instead, for an @inner that leads to another tunnel, once that has connected. */
void tunnel_join(struct tunnel *tunnel, bool ipv6);
/* That other one has met @code.  This one aborts when @stream has passed what it has. */
void tunnel_cut(struct tunnel *tunnel, struct stream *stream, int code);
/* Ends it with the errno @code, and resets both peers. */
void tunnel_abort(struct tunnel *tunnel, int code);

#endif /* PBOX_FORWARD_TUNNEL_H */
