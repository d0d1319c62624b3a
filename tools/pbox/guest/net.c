// SPDX-License-Identifier: GPL-2.0
#include <netinet/tcp.h>

#include "broker/datagram.h"
#include "evidence/digest.h"
#include "guest/net.h"
#include "session/alloc.h"
#include "session/container.h"
#include "session/fs.h"
#include "session/stored.h"
#include "vm/net.h"

/**
 * struct guest_net - guest->net.  An id is a place in one of the two arrays.
 * @guest: its owner
 * @box: the sandbox
 * @gateway: where it sends
 * @on_socket: for the listener, and then the sockets for DNS; each waits while its array is full
 * @connections: those that have no stream yet; or -1
 * @lookups: those that have no answer yet; or with an fd of -1
 * @waiting: how many there are of both
 */
struct guest_net {
	struct guest *guest;
	struct container *box;
	struct gateway gateway;
	struct event *on_socket[GATEWAY_SOCKETS];
	int connections[NET_WAITING_MAX];
	struct datagram lookups[NET_WAITING_MAX];
	unsigned int waiting;
};

static void watch_sockets(struct guest_net *net)
{
	for (int i = 0; i < GATEWAY_SOCKETS; i++) {
		if (net->on_socket[i])
			event_add(net->on_socket[i], NULL);
	}
}

/* The port lies at the same place in both families. */
static struct pb_dest to_dest(const struct sockaddr_in6 *address)
{
	struct pb_dest dest = { .proto = IPPROTO_TCP, .prefix = 128 };

	dest.port = ntohs(address->sin6_port);
	if (address->sin6_family == AF_INET6) {
		dest.addr = address->sin6_addr;
	} else {
		dest.addr.s6_addr16[5] = 0xffff;
		dest.addr.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
	}
	return dest;
}

static void tell_connection(struct guest_net *net, int id, const struct sockaddr_in6 *peer)
{
	struct pb_request request = { .source_port = ntohs(peer->sin6_port), .payload = -1 };
	struct sockaddr_in6 own = {};
	socklen_t len = sizeof(own);
	char addr[PB_DEST_SIZE];
	struct pb_ruling ruling;
	struct pb_error ignored;
	json_t *fields;

	getsockname(net->connections[id], (struct sockaddr *)&own, &len);
	request.dest = to_dest(&own);
	fields = must(json_pack("{si,ss,si}", "id", id, "addr", pb_format_addr(&request.dest, addr),
				"port", request.dest.port));
	/* This module has no rules, and is asked only who connected. */
	if (!pb_request(net->box->client, net->guest->config.name, &request, &ruling, &ignored)) {
		xjson_set(fields, "pid", json_integer(ruling.pid));
		xjson_set(fields, "exe", stored_string(ruling.exe));
	}
	link_send(net->guest->link, "connect", fields);
}

static void take_connections(struct guest_net *net, int listener)
{
	const int on = 1;

	for (int id = 0; id < NET_WAITING_MAX; id++) {
		struct sockaddr_in6 peer = {};
		int *fd = &net->connections[id];
		socklen_t len = sizeof(peer);

		if (*fd >= 0)
			continue;
		*fd = accept4(listener, (struct sockaddr *)&peer, &len, SOCK_CLOEXEC);
		if (*fd < 0)
			return;
		setsockopt(*fd, SOL_TCP, TCP_NODELAY, &on, sizeof(on));
		net->waiting++;
		tell_connection(net, id, &peer);
	}
	event_del(net->on_socket[0]);
}

static void take_lookups(struct guest_net *net, struct event *on_socket)
{
	uint8_t query[NET_DATAGRAM_MAX];
	char hex[2 * sizeof(query) + 1];

	for (int id = 0; id < NET_WAITING_MAX; id++) {
		struct datagram *lookup = &net->lookups[id];
		ssize_t len;

		if (lookup->fd >= 0)
			continue;
		len = datagram_receive(lookup, event_get_fd(on_socket), query, sizeof(query));
		if (len < 0) {
			lookup->fd = -1;
			return;
		}
		net->waiting++;
		hex_encode(hex, query, len);
		link_send(net->guest->link, "lookup",
			  must(json_pack("{si,ss}", "id", id, "query", hex)));
	}
	event_del(on_socket);
}

static void take_all(evutil_socket_t fd, short what, void *arg)
{
	struct guest_net *net = arg;

	take_connections(net, event_get_fd(net->on_socket[0]));
	for (int i = 1; i < GATEWAY_SOCKETS; i++) {
		if (net->on_socket[i])
			take_lookups(net, net->on_socket[i]);
	}
}

static int id_of(const struct guest *guest, const json_t *fields, struct pb_error *err)
{
	json_int_t id = json_integer_value(json_object_get(fields, "id"));

	if (!guest->net || id < 0 || id >= NET_WAITING_MAX)
		return pb_fail(err, EPROTO, "that answers nothing that the guest asked");
	guest->net->waiting--;
	watch_sockets(guest->net);
	return (int)id;
}

int guest_net_connected(struct guest *guest, const json_t *fields, json_t *reply,
			struct pb_error *err)
{
	int id = id_of(guest, fields, err), stream = guest_stream(fields, "stream");
	const struct linger reset = { .l_onoff = 1 };
	int *fd;

	if (id < 0)
		return id;
	fd = &guest->net->connections[id];
	if (!stream)
		setsockopt(*fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	link_attach(guest->link, stream, *fd, LINK_BOTH);
	*fd = -1;
	return 0;
}

int guest_net_looked_up(struct guest *guest, const json_t *fields, json_t *reply,
			struct pb_error *err)
{
	const json_t *hex = json_object_get(fields, "answer");
	size_t len = json_string_length(hex) / 2;
	int id = id_of(guest, fields, err);
	uint8_t answer[NET_DATAGRAM_MAX];

	if (id < 0)
		return id;
	if (len && len <= sizeof(answer) && hex_decode(answer, len, json_string_value(hex)))
		datagram_answer(&guest->net->lookups[id], answer, len);
	guest->net->lookups[id].fd = -1;
	return 0;
}

int guest_net_pause(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	const struct container *box = guest->session ? guest->session->box : NULL;
	bool paused = json_is_true(json_object_get(fields, "paused"));
	struct pb_status status;

	/* A hold may outlast the sandbox. */
	if (!box || !box->registered)
		return 0;
	if (pb_sandbox_pause(box->client, guest->config.name, paused, &status, err))
		return -err->code;
	xjson_set(reply, "offset", json_integer(status.clock_offset));
	return 0;
}

/* Once the host has each connection, it can tell by itself when the proxy is done with them. */
void guest_net_settle(struct container *box)
{
	struct guest *guest = guest_of(box->session);

	while (guest->net) {
		take_all(-1, 0, guest->net);
		if (!guest->net->waiting)
			return;
		loop_wait(&guest->loop, FOREVER);
	}
}

int guest_net_connect(struct container *box, struct pb_error *err)
{
	struct guest *guest = guest_of(box->session);
	struct guest_net *net = xnew(struct guest_net);
	int sockets[GATEWAY_SOCKETS];
	struct pb_status status;

	*net = (struct guest_net){ .guest = guest, .box = box, .gateway = GATEWAY_INIT };
	/* On failure the guest ends. */
	if (gateway_open(&net->gateway, box->sut->init.pid, sockets, err) ||
	    pb_sandbox_get(box->client, guest->config.name, &status, err)) {
		free(net);
		return -err->code;
	}
	for (int id = 0; id < NET_WAITING_MAX; id++) {
		net->connections[id] = -1;
		net->lookups[id].fd = -1;
	}
	for (int i = 0; i < GATEWAY_SOCKETS && sockets[i] >= 0; i++) {
		if (i)
			datagram_prepare(sockets[i]);
		net->on_socket[i] = must(event_new(guest->loop.base, sockets[i],
						   EV_READ | EV_PERSIST, take_all, net));
	}
	watch_sockets(net);
	guest->net = net;
	link_send(guest->link, "clock", must(json_pack("{sI}", "offset", status.clock_offset)));
	return 0;
}
