// SPDX-License-Identifier: GPL-2.0
#include <sys/socket.h>

#include "copy/bridge.h"
#include "copy/wire.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"

#define PACKET_MAX	(sizeof(struct copy_header) + COPY_CHUNK)
/* Packets passed before the loop does anything else. */
#define BURST		16

struct frame {
	uint32_t len;
	char packet[PACKET_MAX];
};

/**
 * struct way - one direction, which holds one packet at most
 * @bridge: its owner
 * @from: one of the owner's sockets
 * @to: the other
 * @take: fills @frame.  It returns 1 once that is whole, 0 to wait and -1 at the end.
 * @give: empties it, and returns the same
 * @on_input: waits for @from; NULL once the way has ended
 * @on_room: instead, waits for room in @to
 * @whole: @frame is to be given
 * @moved: how many of its bytes the stream has given or taken
 * @frame: the packet
 */
struct way {
	struct bridge *bridge;
	int from, to;
	int (*take)(struct way *way);
	int (*give)(struct way *way);
	struct event *on_input, *on_room;
	bool whole;
	size_t moved;
	struct frame frame;
};

struct bridge {
	struct way ways[2];
	void (*done)(void *arg);
	void *arg;
};

static int wait_or_end(ssize_t result)
{
	return result < 0 && errno == EAGAIN ? 0 : -1;
}

static int take_packet(struct way *way)
{
	ssize_t got = recv(way->from, way->frame.packet, PACKET_MAX, MSG_TRUNC);

	/* A peer that closed with packets unread causes one reset, ahead of its last words. */
	if (got < 0 && errno == ECONNRESET)
		got = recv(way->from, way->frame.packet, PACKET_MAX, MSG_TRUNC);
	if (got <= 0 || (size_t)got > PACKET_MAX)
		return wait_or_end(got);
	way->frame.len = got;
	return 1;
}

static int give_packet(struct way *way)
{
	ssize_t put = send(way->to, way->frame.packet, way->frame.len, MSG_NOSIGNAL);

	return put < 0 ? wait_or_end(put) : 1;
}

static int take_up_to(struct way *way, size_t size)
{
	while (way->moved < size) {
		ssize_t got = read(way->from, (char *)&way->frame + way->moved, size - way->moved);

		if (got <= 0)
			return wait_or_end(got);
		way->moved += got;
	}
	return 1;
}

static int take_bytes(struct way *way)
{
	int ret = take_up_to(way, offsetof(struct frame, packet));

	if (ret <= 0)
		return ret;
	if (way->frame.len < sizeof(struct copy_header) || way->frame.len > PACKET_MAX)
		return -1;
	return take_up_to(way, offsetof(struct frame, packet) + way->frame.len);
}

static int give_bytes(struct way *way)
{
	size_t size = offsetof(struct frame, packet) + way->frame.len;

	while (way->moved < size) {
		ssize_t put = send(way->to, (char *)&way->frame + way->moved, size - way->moved,
				   MSG_NOSIGNAL);

		if (put < 0)
			return wait_or_end(put);
		way->moved += put;
	}
	return 1;
}

static void stop(struct way *way)
{
	event_drop(&way->on_input);
	event_drop(&way->on_room);
}

/* Whichever end is left learns that the other has gone. */
static void end(struct way *way)
{
	struct bridge *bridge = way->bridge;

	stop(way);
	shutdown(way->from, SHUT_RD);
	shutdown(way->to, SHUT_WR);
	if (!bridge->ways[0].on_input && !bridge->ways[1].on_input && bridge->done)
		bridge->done(bridge->arg);
}

static void pass(evutil_socket_t fd, short what, void *arg)
{
	struct way *way = arg;
	int ret = 1;

	for (int i = 0; ret > 0 && i < 2 * BURST; i++) {
		ret = way->whole ? way->give(way) : way->take(way);
		if (ret > 0) {
			way->whole = !way->whole;
			way->moved = 0;
		}
	}
	if (ret < 0)
		end(way);
	else
		event_add(way->whole ? way->on_room : way->on_input, NULL);
}

struct bridge *bridge_new(struct event_base *base, int packets, int bytes)
{
	struct bridge *bridge = xnew(struct bridge);

	for (size_t i = 0; i < ARRAY_SIZE(bridge->ways); i++) {
		struct way *way = &bridge->ways[i];

		way->bridge = bridge;
		way->from = i ? bytes : packets;
		way->to = i ? packets : bytes;
		way->take = i ? take_bytes : take_packet;
		way->give = i ? give_packet : give_bytes;
		evutil_make_socket_nonblocking(way->from);
		way->on_input = must(event_new(base, way->from, EV_READ, pass, way));
		way->on_room = must(event_new(base, way->to, EV_WRITE, pass, way));
		event_add(way->on_input, NULL);
	}
	return bridge;
}

void bridge_when_done(struct bridge *bridge, void (*done)(void *arg), void *arg)
{
	bridge->done = done;
	bridge->arg = arg;
}

void bridge_free(struct bridge *bridge)
{
	if (!bridge)
		return;
	stop(&bridge->ways[0]);
	stop(&bridge->ways[1]);
	close(bridge->ways[0].from);
	close(bridge->ways[1].from);
	free(bridge);
}
