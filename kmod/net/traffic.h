/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Traffic
 *
 * The payload that each kind of role has exchanged with the outside, by the role
 * that made or accepted the socket.  Loopback and the private network are not
 * the outside.  A packet that comes in has no socket yet, so a stream's bytes are
 * read from the stack's own counts whenever it sends, as it does to acknowledge
 * them, and a datagram is counted when it is read.
 */
#ifndef _PBOX_NET_TRAFFIC_H
#define _PBOX_NET_TRAFFIC_H

#include "flow.h"

/* For what the backstop lets out.  A segment is sent under its socket's lock. */
void pbox_traffic_segment(struct pbox_flow *flow, bool syn);
void pbox_traffic_datagram(struct pbox_flow *flow, u32 length);
/* recvmsg() of a datagram socket. */
int pbox_traffic_receive(struct pbox_flow *flow, struct msghdr *msg, size_t len, int flags);

#endif /* _PBOX_NET_TRAFFIC_H */
