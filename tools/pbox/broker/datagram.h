/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram at a gateway's socket, whose answer comes from the address that was asked. */
#ifndef PBOX_DATAGRAM_H
#define PBOX_DATAGRAM_H

#include <netinet/in.h>

/**
 * struct datagram - the way back
 * @fd: the socket
 * @peer: who sent it, in either family
 * @peer_len: the size of that
 * @control: where it was sent to
 * @control_len: the size of that
 */
struct datagram {
	int fd;
	struct sockaddr_in6 peer;
	socklen_t peer_len;
	size_t control[CMSG_SPACE(sizeof(struct in6_pktinfo)) / sizeof(size_t)];
	size_t control_len;
};

/* Once for each socket. */
void datagram_prepare(int fd);
/* Neither waits.  The first returns the length, or -1. */
ssize_t datagram_receive(struct datagram *datagram, int fd, void *bytes, size_t size);
void datagram_answer(struct datagram *datagram, void *bytes, size_t len);

#endif /* PBOX_DATAGRAM_H */
