/* SPDX-License-Identifier: GPL-2.0 */
/**
 * DOC: Sockets
 *
 * A TCP or UDP socket that a sandboxed task makes gets a flow, and a copy of the
 * kernel's proto_ops with the module's own in it.  That copy pins the module
 * until the socket is closed.  On no other socket that could reach a network may
 * the task send.
 */
#ifndef _PBOX_NET_SOCKET_H
#define _PBOX_NET_SOCKET_H

int pbox_sockets_init(void);

#endif /* _PBOX_NET_SOCKET_H */
