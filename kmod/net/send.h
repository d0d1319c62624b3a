/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Calls that send
 *
 * Each finds its destination, and then goes to the kernel's own operation, fails,
 * or makes a hold.
 */
#ifndef _PBOX_NET_SEND_H
#define _PBOX_NET_SEND_H

#include "flow.h"

int pbox_stream_connect(struct pbox_flow *flow, struct sockaddr *addr, int len, int flags);
/* Gives a flow from accept() its peer. */
void pbox_stream_accepted(struct pbox_flow *flow);
/* Waits until the connection is no longer held; -EAGAIN after @timeo. */
int pbox_stream_await_connect(struct pbox_flow *flow, long timeo);
int pbox_stream_send(struct pbox_flow *flow, struct msghdr *msg);
int pbox_datagram_send(struct pbox_flow *flow, struct msghdr *msg);

#endif /* _PBOX_NET_SEND_H */
