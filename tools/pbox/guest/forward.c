// SPDX-License-Identifier: GPL-2.0
/* Joins a forwarded connection to the sandbox's loopback.  vm/forward.c is the other end. */
#include "forward/forward.h"
#include "forward/tunnel.h"
#include "guest/transfer.h"
#include "session/alloc.h"

struct guest_tunnel {
	LIST_ENTRY(guest_tunnel) entry;
	struct guest *guest;
	json_int_t number;
	struct tunnel tunnel;
};

static LIST_HEAD(, guest_tunnel) tunnels;

static struct guest_tunnel *owner_of(struct tunnel *tunnel)
{
	return container_of(tunnel, struct guest_tunnel, tunnel);
}

static int make_socket(struct tunnel *tunnel, int family)
{
	return forwards_socket(owner_of(tunnel)->guest->session, family);
}

static void tell(const struct guest_tunnel *own, const char *name, json_t *value)
{
	link_send(own->guest->link, "forward",
		  must(json_pack("{sI,so}", "connection", own->number, name, value)));
}

static void on_connected(struct tunnel *tunnel)
{
	tell(owner_of(tunnel), "ipv6", json_boolean(tunnel->ipv6));
}

/* The link has yet to find that the socket is closed, so this comes before the stream's end. */
static void on_end(struct tunnel *tunnel)
{
	struct guest_tunnel *own = owner_of(tunnel);

	if (tunnel->error)
		tell(own, "errno", json_integer(tunnel->error));
	LIST_REMOVE(own, entry);
	free(own);
}

int guest_forward(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	struct guest_tunnel *own = xnew(struct guest_tunnel);

	own->guest = guest;
	own->number = json_integer_value(json_object_get(fields, "connection"));
	own->tunnel = (struct tunnel) {
		.loop = &guest->loop,
		.outer = guest_attach(guest, fields, "stream", err),
		.port = json_integer_value(json_object_get(fields, "port")),
		.make_socket = make_socket,
		.connected = on_connected,
		.ended = on_end,
		.inner = -1,
	};
	LIST_INSERT_HEAD(&tunnels, own, entry);
	if (own->tunnel.outer < 0)
		tunnel_abort(&own->tunnel, err->code);
	else
		tunnel_start(&own->tunnel);
	return 0;
}

int guest_forward_cut(struct guest *guest, const json_t *fields, json_t *reply,
		      struct pb_error *err)
{
	json_int_t number = json_integer_value(json_object_get(fields, "connection"));
	struct guest_tunnel *own = LIST_FIRST(&tunnels);

	while (own && own->number != number)
		own = LIST_NEXT(own, entry);
	if (own && json_is_true(json_object_get(fields, "now")))
		tunnel_abort(&own->tunnel, ECANCELED);
	else if (own)
		tunnel_cut(&own->tunnel, &own->tunnel.in, ECONNRESET);
	return 0;
}
