// SPDX-License-Identifier: GPL-2.0
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "forward/tunnel.h"
#include "session/alloc.h"
#include "session/fs.h"

#define BURST_SIZE	(64 << 10)

union address {
	struct sockaddr any;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

static void try_next(struct tunnel *tunnel, int code);

static void finish(struct tunnel *tunnel)
{
	event_drop(&tunnel->on_connect);
	event_drop(&tunnel->in.on_data);
	event_drop(&tunnel->in.on_room);
	event_drop(&tunnel->out.on_data);
	event_drop(&tunnel->out.on_room);
	close_fd(&tunnel->inner);
	close_fd(&tunnel->outer);
	tunnel->ended(tunnel);
}

/* An orderly end would tell a peer that it had been sent everything. */
static void reset_on_close(int fd)
{
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
}

void tunnel_abort(struct tunnel *tunnel, int code)
{
	tunnel->error = tunnel->error ?: code;
	reset_on_close(tunnel->outer);
	if (tunnel->inner >= 0)
		reset_on_close(tunnel->inner);
	finish(tunnel);
}

void tunnel_cut(struct tunnel *tunnel, struct stream *stream, int code)
{
	tunnel->error = tunnel->error ?: code;
	stream->cut = true;
	if (stream->over || !tunnel->addr)
		tunnel_abort(tunnel, code);
}

static void end_stream(struct stream *stream)
{
	struct tunnel *tunnel = stream->tunnel;
	bool both;

	stream->over = true;
	both = tunnel->in.over && tunnel->out.over;
	if (stream->cut || (tunnel->lost && *tunnel->lost) || (both && tunnel->error == ECONNRESET))
		tunnel_abort(tunnel, ECONNRESET);
	else if (!both)
		shutdown(stream->to, SHUT_WR);
	else
		finish(tunnel);
}

static void pass_bytes(evutil_socket_t fd, short what, void *arg)
{
	struct stream *stream = arg;
	char buffer[BURST_SIZE];
	ssize_t got = recv(stream->from, buffer, sizeof(buffer), MSG_PEEK), put;

	if (got <= 0) {
		if (!got)
			end_stream(stream);
		else if (errno == EAGAIN)
			event_add(stream->on_data, NULL);
		else
			tunnel_abort(stream->tunnel, errno);
		return;
	}

	/* What a peer said before it stopped listening is still for the other to read. */
	put = send(stream->to, buffer, got, MSG_NOSIGNAL);
	if (put < 0 && errno != EAGAIN) {
		stream->tunnel->error = stream->tunnel->error ?: errno;
		end_stream(stream);
		return;
	}

	if (put > 0) {
		stream->bytes += put;
		recv(stream->from, buffer, put, MSG_TRUNC);
	}
	event_add(put < got ? stream->on_room : stream->on_data, NULL);
}

static void start_stream(struct tunnel *tunnel, struct stream *stream, int from, int to)
{
	struct event_base *base = tunnel->loop->base;

	*stream = (struct stream){ .tunnel = tunnel, .from = from, .to = to };
	stream->on_data = must(event_new(base, from, EV_READ, pass_bytes, stream));
	stream->on_room = must(event_new(base, to, EV_WRITE, pass_bytes, stream));
	event_add(stream->on_data, NULL);
	/* The peers have already chosen when to send. */
	setsockopt(to, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
}

void tunnel_join(struct tunnel *tunnel, bool ipv6)
{
	tunnel->addr = ipv6 ? "::1" : "127.0.0.1";
	start_stream(tunnel, &tunnel->in, tunnel->outer, tunnel->inner);
	start_stream(tunnel, &tunnel->out, tunnel->inner, tunnel->outer);
}

static void on_connect(evutil_socket_t fd, short what, void *arg)
{
	struct tunnel *tunnel = arg;
	union address own = {};
	int code = 0;

	event_drop(&tunnel->on_connect);
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){ sizeof(code) }) ||
	    getsockname(fd, &own.any, &(socklen_t){ sizeof(own) }))
		code = errno;
	/* With no listener, a socket that is given the port that it wants connects to itself. */
	if (!code && ntohs(own.in.sin_port) == tunnel->port) {
		reset_on_close(fd);
		code = ECONNREFUSED;
	}
	/* These come from a server that had accepted, and may have spoken. */
	if (code && code != ECONNRESET && code != EPIPE) {
		try_next(tunnel, code);
		return;
	}

	tunnel->error = code;
	tunnel_join(tunnel, tunnel->ipv6);
	/* The socket tells of a reset only once, and would now seem to end in order. */
	tunnel->out.cut = code == ECONNRESET;
	if (tunnel->connected)
		tunnel->connected(tunnel);
}

/* Returns an errno. */
static int start_connecting(struct tunnel *tunnel)
{
	union address to = {};

	if (tunnel->ipv6)
		to.in6 = (struct sockaddr_in6){ AF_INET6, htons(tunnel->port), 0,
						in6addr_loopback, 0 };
	else
		to.in = (struct sockaddr_in){ AF_INET, htons(tunnel->port),
					      { htonl(INADDR_LOOPBACK) }, {} };

	tunnel->inner = tunnel->make_socket(tunnel, to.any.sa_family);
	if (tunnel->inner < 0 ||
	    (connect(tunnel->inner, &to.any, sizeof(to)) && errno != EINPROGRESS))
		return errno;
	tunnel->on_connect = must(event_new(tunnel->loop->base, tunnel->inner, EV_WRITE, on_connect,
					    tunnel));
	event_add(tunnel->on_connect, NULL);
	return 0;
}

/* IPv4's error is the one that is kept: a sandbox may have no IPv6. */
static void try_next(struct tunnel *tunnel, int code)
{
	close_fd(&tunnel->inner);
	if (!tunnel->ipv6) {
		tunnel->error = code;
		tunnel->ipv6 = true;
		code = start_connecting(tunnel);
	}
	if (code)
		tunnel_abort(tunnel, code);
}

void tunnel_start(struct tunnel *tunnel)
{
	int code = start_connecting(tunnel);

	if (code)
		try_next(tunnel, code);
}
