// SPDX-License-Identifier: GPL-2.0
/* The link's connection: its frames and messages. */
#include <poll.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/loop.h"
#include "vm/link_frame.h"

/* At a time, so that a peer who never stops cannot keep the loop. */
#define READ_SIZE	(256 << 10)

void link_break(struct link *link, const struct pb_error *why)
{
	if (link->failure.code)
		return;
	link->failure = *why;
	event_del(link->on_input);
	event_del(link->on_room);
	event_active(link->finish, 0, 0);
}

static void on_finish(evutil_socket_t fd, short what, void *arg)
{
	struct link *link = arg;

	streams_free(link);
	close_fd(&link->fd);
	link->ops->broken(link->arg, &link->failure);
}

static int check_room(const struct link *link, struct pb_error *err)
{
	if (evbuffer_get_length(link->out) + link->queued > LINK_QUEUED_MAX)
		return pb_fail(err, ENOBUFS, "more than %d MiB wait on the link",
			       LINK_QUEUED_MAX >> 20);
	return 0;
}

void link_put_frame(struct link *link, enum frame_type type, int stream, const void *data,
		    size_t length)
{
	const struct frame frame = { type, (uint32_t)stream, (uint32_t)length };
	struct pb_error err;

	if (link->failure.code || link->deaf)
		return;
	if (evbuffer_add(link->out, &frame, sizeof(frame)) ||
	    (data && evbuffer_add(link->out, data, length)))
		must(NULL);
	event_add(link->on_room, NULL);
	if (check_room(link, &err))
		link_break(link, &err);
}

void link_send(struct link *link, const char *kind, json_t *fields)
{
	__autojson json_t *message = fields ?: must(json_object());
	__autofree char *text = NULL;

	xjson_set(message, "kind", json_string(kind));
	text = must(json_dumps(message, JSON_COMPACT));
	link_put_frame(link, FRAME_MESSAGE, 0, text, strlen(text));
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct link *link = arg;

	if (evbuffer_write(link->out, fd) < 0 && errno != EAGAIN && errno != EINTR) {
		link->deaf = true;
		evbuffer_drain(link->out, evbuffer_get_length(link->out));
	}
	if (!evbuffer_get_length(link->out))
		event_del(link->on_room);
}

void link_push(struct link *link, size_t backlog)
{
	struct pollfd room = { link->fd, POLLOUT, 0 };

	while (!link->failure.code && evbuffer_get_length(link->out) > backlog) {
		poll(&room, 1, -1);
		on_room(link->fd, EV_WRITE, link);
	}
}

static int receive_message(struct link *link, size_t length, struct pb_error *err)
{
	const char *text = must(evbuffer_pullup(link->in, (ssize_t)length));
	__autojson json_t *fields = json_loadb(text, length,
					       JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
	__autojson json_t *kind = json_incref(json_object_get(fields, "kind"));

	evbuffer_drain(link->in, length);
	if (!json_is_string(kind))
		return pb_fail(err, EBADMSG, "a message is not a JSON object with a kind");
	json_object_del(fields, "kind");
	return link->ops->message(link->arg, json_string_value(kind), fields, err);
}

static bool is_valid(const struct link *link, const struct frame *frame)
{
	if (frame->type == FRAME_MESSAGE)
		return !frame->stream && frame->length && frame->length <= link->ops->message_max;
	if (!frame->stream || frame->stream > INT32_MAX)
		return false;
	if (frame->type == FRAME_DATA)
		return frame->length && frame->length <= FRAME_DATA_MAX;
	if (frame->type == FRAME_CREDIT)
		return frame->length;
	return frame->type >= FRAME_END && frame->type <= FRAME_RESET && !frame->length;
}

/* Returns 1 if there was a whole one. */
static int receive_frame(struct link *link, struct pb_error *err)
{
	struct frame frame;

	if (evbuffer_copyout(link->in, &frame, sizeof(frame)) != sizeof(frame))
		return 0;
	if (!is_valid(link, &frame))
		return pb_fail(err, EBADMSG, "a frame of type %u has stream %u and length %u",
			       frame.type, frame.stream, frame.length);
	if ((frame.type == FRAME_MESSAGE || frame.type == FRAME_DATA) &&
	    evbuffer_get_length(link->in) < sizeof(frame) + frame.length)
		return 0;
	evbuffer_drain(link->in, sizeof(frame));
	if (frame.type == FRAME_MESSAGE)
		return receive_message(link, frame.length, err) ?: 1;
	return streams_receive(link, &frame, err) ?: check_room(link, err) ?: 1;
}

/* evbuffer_read() takes 4 KiB at most. */
static int fill(struct link *link, struct pb_error *err)
{
	char buffer[READ_SIZE];
	ssize_t got = read(link->fd, buffer, sizeof(buffer));

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	if (got <= 0)
		return pb_fail(err, ECONNRESET, "the link was closed");
	if (evbuffer_add(link->in, buffer, got))
		must(NULL);
	return 1;
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct link *link = arg;
	struct pb_error err;
	int ret = fill(link, &err);

	while (ret > 0 && !link->failure.code)
		ret = receive_frame(link, &err);
	if (ret < 0)
		link_break(link, &err);
}

struct link *link_new(struct event_base *base, int fd, const struct link_ops *ops, void *arg)
{
	struct link *link = xnew(struct link);

	link->base = base;
	link->fd = fd;
	link->ops = ops;
	link->arg = arg;
	link->in = must(evbuffer_new());
	link->out = must(evbuffer_new());
	link->on_input = must(event_new(base, fd, EV_READ | EV_PERSIST, on_input, link));
	link->on_room = must(event_new(base, fd, EV_WRITE | EV_PERSIST, on_room, link));
	link->finish = must(event_new(base, -1, 0, on_finish, link));
	evutil_make_socket_nonblocking(fd);
	event_add(link->on_input, NULL);
	return link;
}

void link_free(struct link *link)
{
	if (!link)
		return;
	streams_free(link);
	event_drop(&link->on_input);
	event_drop(&link->on_room);
	event_drop(&link->finish);
	evbuffer_free(link->in);
	evbuffer_free(link->out);
	close_fd(&link->fd);
	free(link);
}
