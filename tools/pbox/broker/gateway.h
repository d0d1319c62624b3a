/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The far end of a sandbox's link under --net record: a network namespace with no other link, in
 * which every address is local.  Each TCP connection ends at one listener, and each DNS query at
 * a socket.  Only the proxy keeps those, so without it nothing answers.
 */
#ifndef PBOX_GATEWAY_H
#define PBOX_GATEWAY_H

#include <sys/types.h>

#include "dest.h"
#include "error.h"

#define GATEWAY_DNS		"10.0.2.3"
#define GATEWAY_DNS_PORT	53
#define GATEWAY_RESOLV_CONF	"nameserver " GATEWAY_DNS "\n"
#define GATEWAY_SOCKETS		3

/**
 * struct gateway - its descriptors, each -1 until it is made
 * @netns: the namespace
 * @near: the one that is linked to it, if that is not a sandbox's
 * @steering: keeps the program that finds the listener
 * @table: the namespace's /proc/net table of the listener's connections
 */
struct gateway {
	int netns;
	int near;
	int steering;
	int table;
};

#define GATEWAY_INIT	{ .netns = -1, .near = -1, .steering = -1, .table = -1 }

/*
 * Links the namespace of @pid, or for 0 an empty one, to a new one.  Close @sockets, of which some
 * may be -1, either way.
 */
int gateway_open(struct gateway *gateway, pid_t pid, int sockets[GATEWAY_SOCKETS],
		 struct pb_error *err);
/*
 * Returns a socket in @gateway->near that does not block, from a @port of its own to @dest; or -1.
 * It refuses, with ENETUNREACH, a @dest that would not lead to the listener or a socket for DNS.
 */
int gateway_connect(const struct gateway *gateway, const struct pb_dest *dest, uint16_t *port);
/* Makes one for an empty namespace, and drops both. */
int gateway_check(struct pb_error *err);
/* Whether there is a connection that the proxy has not yet closed. */
bool gateway_busy(const struct gateway *gateway);
void gateway_close(struct gateway *gateway);

#endif /* PBOX_GATEWAY_H */
