// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <string.h>

#include "control/call.h"
#include "control/server.h"
#include "forward/forward.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/passing.h"
#include "tool/calls.h"

#define READ_SIZE	(16 << 10)
#define ACCEPT_RETRY	(100 * MSEC)

enum phase { PHASE_WAITING, PHASE_SERVED, PHASE_ENDED };

/* Only on_room() and server_close() free one, so a handler may end its call from anywhere. */
struct connection {
	LIST_ENTRY(connection) link;
	struct call call;
	struct server *server;
	enum phase phase;
	int fd;
	unsigned int nr_fds;
	struct event *on_input, *on_room;
	struct evbuffer *input, *output;
	size_t line_len;	/* so much of @input has no newline */
};

struct server {
	struct session *session;
	int listener;
	struct event *on_client, *retry;
	LIST_HEAD(, connection) connections;
	unsigned int count;
	bool draining;
};

#define for_each_connection(it, server) \
	for ((it) = LIST_FIRST(&(server)->connections); (it); (it) = LIST_NEXT(it, link))

static void put_line(struct connection *connection, json_t *object)
{
	__autofree char *line = protocol_line(object);

	must(evbuffer_add(connection->output, line, strlen(line)) ? NULL : line);
	event_add(connection->on_room, NULL);
}

static void close_fds(struct call *call)
{
	for (size_t i = 0; i < ARRAY_SIZE(call->fds); i++)
		close_fd(&call->fds[i]);
}

static void end_call(struct call *call, json_t *last)
{
	struct connection *connection = container_of(call, struct connection, call);

	connection->phase = PHASE_ENDED;
	close_fds(call);
	event_del(connection->on_input);
	put_line(connection, last);
}

void call_send(struct call *call, json_t *message)
{
	put_line(container_of(call, struct connection, call),
		 json_pack("{so}", "message", message));
}

void call_reply(struct call *call, json_t *reply)
{
	end_call(call, json_pack("{so}", "reply", reply));
}

void call_fail(struct call *call, const struct pb_error *err)
{
	end_call(call, protocol_error(err));
}

static void free_connection(struct connection *connection)
{
	struct server *server = connection->server;

	LIST_REMOVE(connection, link);
	if (server->count-- == CONTROL_CALLS_MAX && server->on_client)
		event_add(server->on_client, NULL);
	event_drop(&connection->on_input);
	event_drop(&connection->on_room);
	evbuffer_free(connection->input);
	evbuffer_free(connection->output);
	close_fds(&connection->call);
	json_decref(connection->call.request);
	close(connection->fd);
	free(connection);
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct connection *connection = arg;
	struct evbuffer *output = connection->output;

	if (evbuffer_write(output, fd) < 0 && errno != EAGAIN)
		evbuffer_drain(output, evbuffer_get_length(output));
	if (evbuffer_get_length(output))
		event_add(connection->on_room, NULL);
	else if (connection->phase == PHASE_ENDED)
		free_connection(connection);
}

static void cancel(struct connection *connection, enum call_cut why)
{
	if (connection->phase == PHASE_SERVED && connection->call.cancel)
		connection->call.cancel(&connection->call, why);
}

/* The client has gone, or cannot be understood. */
static void give_up(struct connection *connection, const struct pb_error *err)
{
	event_del(connection->on_input);
	if (connection->phase == PHASE_WAITING)
		call_fail(&connection->call, err);
	else
		cancel(connection, CALL_CLIENT_GONE);
}

static int start_call(struct connection *connection, struct pb_error *err)
{
	struct call *call = &connection->call;
	const struct request *request;
	const char *name;
	int version;

	if (json_unpack(call->request, "{si}", "version", &version))
		return pb_fail(err, EBADMSG, "the request is not a JSON object with a version");
	if (version != CONTROL_VERSION)
		return pb_fail(err, EPROTO, "the session is run by pbox %s; use that",
			       PBOX_VERSION);
	name = json_string_value(json_object_get(call->request, "request")) ?: "";
	request = request_find(name);
	if (!request)
		return pb_fail(err, EOPNOTSUPP, "the session's pbox %s has no '%.64s'",
			       PBOX_VERSION, name);
	if (connection->nr_fds != request->nr_fds)
		return pb_fail(err, EBADMSG, "'%s' takes %u descriptors", name, request->nr_fds);
	if ((connection->server->draining || call->session->reason) && !request->while_stopping)
		return session_why_ended(call->session, err);
	connection->phase = PHASE_SERVED;
	return request->start(call, err);
}

static void take_line(struct connection *connection)
{
	size_t len = connection->line_len + 1;
	json_t *object = json_loadb((char *)evbuffer_pullup(connection->input, (ssize_t)len), len,
				    JSON_REJECT_DUPLICATES, NULL);
	const json_t *message = json_object_get(object, "message");
	struct call *call = &connection->call;
	struct pb_error err;

	evbuffer_drain(connection->input, len);
	connection->line_len = 0;
	if (connection->phase == PHASE_WAITING) {
		call->request = object;
		if (start_call(connection, &err))
			call_fail(call, &err);
		return;
	}
	if (message && call->message)
		call->message(call, message);
	json_decref(object);
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct connection *connection = arg;
	unsigned int max = connection->phase == PHASE_WAITING ? CONTROL_FDS_MAX : 0;
	char buffer[READ_SIZE], *rest = buffer, *end;
	unsigned int none = 0;
	struct pb_error err;
	ssize_t got;

	got = receive_with_fds(fd, buffer, sizeof(buffer), connection->call.fds,
			       max ? &connection->nr_fds : &none, max);
	if (got < 0 && errno == EAGAIN)
		return;
	if (got <= 0) {
		errno = got ? errno : ECONNRESET;
		pb_fail_errno(&err, "the Supervisor cannot read the request");
		give_up(connection, &err);
		return;
	}
	must(evbuffer_add(connection->input, buffer, got) ? NULL : connection);
	while (connection->phase != PHASE_ENDED &&
	       (end = memchr(rest, '\n', buffer + got - rest))) {
		connection->line_len += end - rest;
		rest = end + 1;
		take_line(connection);
	}
	connection->line_len += buffer + got - rest;
	if (connection->line_len > CONTROL_LINE_MAX) {
		pb_fail(&err, E2BIG, "the request is longer than %d bytes", CONTROL_LINE_MAX);
		give_up(connection, &err);
	}
}

static void add_connection(struct server *server, int fd)
{
	struct connection *connection = xnew(struct connection);
	struct event_base *base = server->session->loop->base;
	struct call *call = &connection->call;
	socklen_t size = sizeof(call->peer);
	struct pb_error err;

	call->session = server->session;
	memset(call->fds, -1, sizeof(call->fds));
	connection->server = server;
	connection->fd = fd;
	connection->input = must(evbuffer_new());
	connection->output = must(evbuffer_new());
	connection->on_input = must(event_new(base, fd, EV_READ | EV_PERSIST, on_input,
					      connection));
	connection->on_room = must(event_new(base, fd, EV_WRITE, on_room, connection));
	LIST_INSERT_HEAD(&server->connections, connection, link);
	if (++server->count == CONTROL_CALLS_MAX)
		event_del(server->on_client);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &call->peer, &size) ||
	    (call->peer.uid && call->peer.uid != geteuid())) {
		pb_fail(&err, EPERM, "session '%s' is another user's; be that user, or root",
			server->session->record.name);
		call_fail(call, &err);
	} else {
		event_add(connection->on_input, NULL);
	}
}

static void on_client(evutil_socket_t listener, short what, void *arg)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct server *server = arg;

	if (fd >= 0) {
		add_connection(server, fd);
	} else if (errno != EAGAIN) {
		/* For want of descriptors or memory.  The client stays in the queue. */
		event_del(server->on_client);
		timer_start(server->retry, ACCEPT_RETRY);
	}
}

static void on_retry(evutil_socket_t fd, short what, void *arg)
{
	struct server *server = arg;

	event_add(server->on_client, NULL);
}

int server_open(struct session *session, struct server **opened, struct pb_error *err)
{
	int listener = unix_listen(session->record.dir, CONTROL_SOCKET);
	struct event_base *base = session->loop->base;
	struct server *server;

	if (listener < 0)
		return pb_fail_errno(err, "cannot make a socket in %s", session->record.path);
	server = xnew(struct server);
	server->session = session;
	server->listener = listener;
	server->on_client = must(event_new(base, listener, EV_READ | EV_PERSIST, on_client,
					   server));
	server->retry = must(evtimer_new(base, on_retry, server));
	event_add(server->on_client, NULL);
	*opened = server;
	return 0;
}

static bool is_busy(const struct server *server, bool with_lingering)
{
	const struct connection *connection;

	for_each_connection(connection, server) {
		if (connection->phase == PHASE_SERVED &&
		    (with_lingering || !connection->call.lingers))
			return true;
	}
	return false;
}

void server_drain(struct server *server)
{
	struct connection *connection;

	if (server->draining)
		return;
	server->draining = true;
	forwards_stop(server->session);
	for_each_connection(connection, server)
		cancel(connection, CALL_SESSION_STOPS);
	calls_drain(server->session);
	while (is_busy(server, false))
		loop_wait(server->session->loop, FOREVER);
}

void server_close(struct server *server, const struct pb_error *failure)
{
	struct connection *connection;

	if (!server)
		return;
	unlinkat(server->session->record.dir, CONTROL_SOCKET, 0);
	event_drop(&server->on_client);
	event_drop(&server->retry);
	close(server->listener);

	/* A client that is left without an answer finds it in the session's record. */
	for_each_connection(connection, server) {
		if (connection->phase == PHASE_WAITING)
			event_del(connection->on_input);
		else if (connection->phase == PHASE_SERVED && connection->call.sealed)
			connection->call.sealed(&connection->call, failure);
	}
	while (is_busy(server, true))
		loop_wait(server->session->loop, FOREVER);

	for (struct connection *next = LIST_FIRST(&server->connections), *it; (it = next);) {
		next = LIST_NEXT(it, link);
		if (evbuffer_get_length(it->output))
			evbuffer_write(it->output, it->fd);
		free_connection(it);
	}
	free(server);
}
