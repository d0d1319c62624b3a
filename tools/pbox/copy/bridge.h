/* SPDX-License-Identifier: GPL-2.0 */
/* Carries a copy's packets over a stream of bytes, which is all that a guest's link has. */
#ifndef PBOX_COPY_BRIDGE_H
#define PBOX_COPY_BRIDGE_H

#include <event2/event.h>

struct bridge;

/*
 * Takes @packets, a SOCK_SEQPACKET socket, and @bytes, a SOCK_STREAM one, where each packet has
 * its length before it.  Each way ends by itself, at the first length that no packet has.
 */
struct bridge *bridge_new(struct event_base *base, int packets, int bytes);
/* @done is called once both ways have ended, and may free the bridge. */
void bridge_when_done(struct bridge *bridge, void (*done)(void *arg), void *arg);
/* Takes NULL. */
void bridge_free(struct bridge *bridge);

#endif /* PBOX_COPY_BRIDGE_H */
