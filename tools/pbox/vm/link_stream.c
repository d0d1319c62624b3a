// SPDX-License-Identifier: GPL-2.0
/*
 * The link's streams.  An end reads its descriptor only as far as the other has room, so one that
 * stalls holds up no other.  Frames may cross a stream's end; those for a stream that is over are
 * dropped, and no number is used twice.
 */
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"
#include "vm/link_frame.h"

/* More than a pseudo-terminal holds.  FIONREAD sees only a part of that. */
#define TERMINAL_QUEUE_MAX	(128 << 10)
#define PROBE_STEP		(200 * MSEC)
#define PROBE_STEPS		10

/**
 * struct stream - one end of one
 * @entry: in its bucket
 * @link: its owner
 * @number: from 1
 * @fd: its descriptor
 * @on_input: NULL once nothing more is to be read
 * @on_room: NULL once nothing more is to be written
 * @probe: for a socket, looks for an error after a write, once no read would show one
 * @probes: how many more times it is to
 * @credit: how much more may be sent; below 0 after link_flush_source()
 * @queue: what has come, and is yet to be written
 * @owed: what has been written, and is yet to be credited
 * @ended: no more will come
 * @flushed: link_flush_source() has been used
 */
struct stream {
	LIST_ENTRY(stream) entry;
	struct link *link;
	int number;
	int fd;
	struct event *on_input, *on_room;
	struct event *probe;
	unsigned int probes;
	int64_t credit;
	struct evbuffer *queue;
	size_t owed;
	bool ended;
	bool flushed;
};

static struct stream *find(const struct link *link, int number)
{
	struct stream *stream = LIST_FIRST(&link->streams[(unsigned int)number % LINK_BUCKETS]);

	while (stream && stream->number != number)
		stream = LIST_NEXT(stream, entry);
	return stream;
}

static void tell(const struct stream *stream, enum frame_type type, size_t length)
{
	link_put_frame(stream->link, type, stream->number, NULL, length);
}

static void stop_writing(struct stream *stream)
{
	size_t left = evbuffer_get_length(stream->queue);

	stream->link->queued -= left;
	evbuffer_drain(stream->queue, left);
	event_drop(&stream->on_room);
	event_drop(&stream->probe);
}

static void stream_free(struct stream *stream)
{
	stop_writing(stream);
	event_drop(&stream->on_input);
	evbuffer_free(stream->queue);
	close_fd(&stream->fd);
	LIST_REMOVE(stream, entry);
	stream->link->nr_streams--;
	free(stream);
}

/* A socket's peer must not take what it has read for the whole. */
static void abandon(struct stream *stream)
{
	const struct linger now = { .l_onoff = 1 };

	setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &now, sizeof(now));
	stream_free(stream);
}

static void free_if_over(struct stream *stream)
{
	if (!stream->on_input && !stream->on_room)
		stream_free(stream);
}

/* Returns how many bytes there were, or -1 if no more can come.  It may end both ways. */
static ssize_t pass(struct stream *stream, size_t most)
{
	char buffer[FRAME_DATA_MAX];
	ssize_t got = read(stream->fd, buffer, MIN(most, sizeof(buffer)));

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (got > 0) {
		link_put_frame(stream->link, FRAME_DATA, stream->number, buffer, got);
		stream->credit -= got;
		if (stream->credit <= 0)
			event_del(stream->on_input);
		return got;
	}
	/* A terminal's master ends with EIO. */
	if (got && errno != EIO) {
		tell(stream, FRAME_RESET, 0);
		stop_writing(stream);
	} else {
		tell(stream, FRAME_END, 0);
	}
	event_drop(&stream->on_input);
	return -1;
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct stream *stream = arg;

	pass(stream, (size_t)stream->credit);
	free_if_over(stream);
}

/* A peer that has closed, and not only ended its output, answers a write with a reset. */
static void on_probe(evutil_socket_t fd, short what, void *arg)
{
	struct stream *stream = arg;
	socklen_t len = sizeof(int);
	int code = 0;

	if (!getsockopt(stream->fd, SOL_SOCKET, SO_ERROR, &code, &len) && code) {
		tell(stream, FRAME_STOP, 0);
		stream_free(stream);
	} else if (--stream->probes) {
		timer_start(stream->probe, PROBE_STEP);
	}
}

static void write_queue(struct stream *stream)
{
	int put = evbuffer_get_length(stream->queue) ? evbuffer_write(stream->queue, stream->fd) : 0;

	if (put < 0 && errno != EAGAIN && errno != EINTR) {
		tell(stream, FRAME_STOP, 0);
		stop_writing(stream);
		return;
	}
	if (put > 0 && stream->probe && !stream->on_input) {
		stream->probes = PROBE_STEPS;
		timer_start(stream->probe, PROBE_STEP);
	}
	stream->link->queued -= MAX(put, 0);
	stream->owed += MAX(put, 0);
	if (stream->owed >= LINK_WINDOW / 2 && !stream->ended) {
		tell(stream, FRAME_CREDIT, stream->owed);
		stream->owed = 0;
	}
	if (evbuffer_get_length(stream->queue)) {
		event_add(stream->on_room, NULL);
	} else if (stream->ended) {
		/* A descriptor that goes one way may be a socket that others share. */
		if (stream->on_input)
			shutdown(stream->fd, SHUT_WR);
		stop_writing(stream);
	}
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	write_queue(arg);
	free_if_over(arg);
}

static int receive_data(struct stream *stream, size_t length, struct pb_error *err)
{
	struct link *link = stream->link;

	if (stream->ended)
		return pb_fail(err, EPROTO, "stream %d has bytes after its end", stream->number);
	if (evbuffer_get_length(stream->queue) + stream->owed + length > LINK_WINDOW + LINK_SLACK)
		return pb_fail(err, EPROTO, "stream %d overruns its window", stream->number);
	/* Copied: a few bytes that were moved could keep a large chunk alive. */
	if (evbuffer_add(stream->queue, must(evbuffer_pullup(link->in, (ssize_t)length)), length))
		must(NULL);
	link->queued += length;
	write_queue(stream);
	return 0;
}

static int receive_credit(struct stream *stream, uint32_t length, struct pb_error *err)
{
	stream->credit += length;
	if (stream->credit > LINK_WINDOW)
		return pb_fail(err, EPROTO, "stream %d is credited with more than was sent",
			       stream->number);
	if (stream->credit > 0 && stream->on_input)
		event_add(stream->on_input, NULL);
	return 0;
}

/* A socket's peer that has had all its bytes is reset, as the far end's was. */
static void receive_stop(struct stream *stream)
{
	const struct linger now = { .l_onoff = 1 };
	int unsent;

	if (stream->on_room)
		shutdown(stream->fd, SHUT_RD);
	else if (!ioctl(stream->fd, TIOCOUTQ, &unsent) && !unsent)
		setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &now, sizeof(now));
	event_drop(&stream->on_input);
}

int streams_receive(struct link *link, const struct frame *frame, struct pb_error *err)
{
	struct stream *stream = find(link, (int)frame->stream);
	int ret = 0;

	if (stream && frame->type == FRAME_DATA && stream->on_room)
		ret = receive_data(stream, frame->length, err);
	if (frame->type == FRAME_DATA)
		evbuffer_drain(link->in, frame->length);
	if (!stream)
		return 0;

	if (frame->type == FRAME_RESET) {
		abandon(stream);
		return 0;
	}
	if (frame->type == FRAME_CREDIT) {
		ret = receive_credit(stream, frame->length, err);
	} else if (frame->type == FRAME_STOP) {
		receive_stop(stream);
	} else if (frame->type == FRAME_END && stream->on_room) {
		stream->ended = true;
		write_queue(stream);
	}
	free_if_over(stream);
	return ret;
}

void streams_free(struct link *link)
{
	for (size_t i = 0; i < LINK_BUCKETS; i++) {
		for (struct stream *next = LIST_FIRST(&link->streams[i]), *it; (it = next);) {
			next = LIST_NEXT(it, entry);
			abandon(it);
		}
	}
}

static void add(struct link *link, int number, int fd, unsigned int ways)
{
	struct stream *stream = xnew(struct stream);

	stream->link = link;
	stream->number = number;
	stream->fd = fd;
	stream->credit = LINK_WINDOW;
	stream->queue = must(evbuffer_new());
	evutil_make_socket_nonblocking(fd);
	if (ways & LINK_WRITES)
		stream->on_room = must(event_new(link->base, fd, EV_WRITE, on_room, stream));
	if (ways == LINK_BOTH)
		stream->probe = must(evtimer_new(link->base, on_probe, stream));
	if (ways & LINK_READS) {
		stream->on_input = must(event_new(link->base, fd, EV_READ | EV_PERSIST, on_input,
						  stream));
		event_add(stream->on_input, NULL);
	}
	LIST_INSERT_HEAD(&link->streams[(unsigned int)number % LINK_BUCKETS], stream, entry);
	link->nr_streams++;
}

int link_open(struct link *link, int fd, unsigned int ways, struct pb_error *err)
{
	if (fd < 0)
		return pb_fail_errno(err, "cannot open a stream to the guest");
	if (!link->failure.code && link->nr_streams < LINK_STREAMS_MAX &&
	    link->last_stream < INT32_MAX) {
		add(link, ++link->last_stream, fd, ways);
		return link->last_stream;
	}
	close(fd);
	if (link->failure.code)
		return pb_fail(err, ESRCH, "the guest is gone");
	return pb_fail(err, EMFILE, "the guest has %u streams open; wait for some to end",
		       link->nr_streams);
}

void link_attach(struct link *link, int number, int fd, unsigned int ways)
{
	if (number > 0 && fd >= 0 && !link->failure.code && !find(link, number)) {
		add(link, number, fd, ways);
		return;
	}
	close_fd(&fd);
	if (number > 0)
		link_put_frame(link, FRAME_RESET, number, NULL, 0);
}

void link_reset(struct link *link, int number)
{
	struct stream *stream = find(link, number);

	if (!stream)
		return;
	tell(stream, FRAME_RESET, 0);
	abandon(stream);
}

void link_flush_source(struct link *link, int number)
{
	struct stream *stream = find(link, number);
	int left = TERMINAL_QUEUE_MAX;
	ssize_t got;

	if (!stream || !stream->on_input || stream->flushed ||
	    (!isatty(stream->fd) && ioctl(stream->fd, FIONREAD, &left)))
		return;
	stream->flushed = true;
	/* One read more, which finds the end if the writers have gone. */
	left = MIN(left, LINK_SLACK - FRAME_DATA_MAX);
	do {
		got = pass(stream, FRAME_DATA_MAX);
		left -= (int)got;
	} while (got > 0 && left >= 0);
	free_if_over(stream);
}

size_t link_flush_sink(struct link *link, int number)
{
	struct stream *stream = find(link, number);
	size_t left;

	if (!stream || !stream->on_room)
		return 0;
	write_queue(stream);
	left = evbuffer_get_length(stream->queue);
	free_if_over(stream);
	return left;
}

bool link_has_stream(const struct link *link, int number)
{
	return find(link, number);
}
