// SPDX-License-Identifier: GPL-2.0
#include <stdbool.h>
#include <stddef.h>

#include "broker/datagram.h"

void datagram_prepare(int fd)
{
	const int on = 1, off = 0;
	bool v6 = !setsockopt(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, &on, sizeof(on));

	/* One kind of control message: that of IPv6 has mapped addresses too. */
	setsockopt(fd, IPPROTO_IP, IP_PKTINFO, v6 ? &off : &on, sizeof(on));
	setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &on, sizeof(on));
}

static struct msghdr message_of(struct datagram *datagram, struct iovec *bytes)
{
	return (struct msghdr) {
		.msg_name = &datagram->peer, .msg_namelen = datagram->peer_len,
		.msg_iov = bytes, .msg_iovlen = 1,
		.msg_control = datagram->control, .msg_controllen = datagram->control_len,
	};
}

ssize_t datagram_receive(struct datagram *datagram, int fd, void *bytes, size_t size)
{
	struct iovec room = { bytes, size };
	struct msghdr message;
	ssize_t len;

	*datagram = (struct datagram) {
		.fd = fd,
		.peer_len = sizeof(datagram->peer),
		.control_len = sizeof(datagram->control),
	};
	message = message_of(datagram, &room);
	len = recvmsg(fd, &message, MSG_DONTWAIT);
	datagram->peer_len = message.msg_namelen;
	datagram->control_len = message.msg_controllen;
	return len;
}

/* It goes by whichever interface leads back. */
void datagram_answer(struct datagram *datagram, void *bytes, size_t len)
{
	struct iovec answer = { bytes, len };
	struct msghdr message = message_of(datagram, &answer);
	struct cmsghdr *control = CMSG_FIRSTHDR(&message);

	if (control && control->cmsg_level == IPPROTO_IP) {
		struct in_pktinfo *info = (void *)CMSG_DATA(control);

		info->ipi_spec_dst = info->ipi_addr;
		info->ipi_ifindex = 0;
	} else if (control) {
		((struct in6_pktinfo *)CMSG_DATA(control))->ipi6_ifindex = 0;
	}
	sendmsg(datagram->fd, &message, MSG_DONTWAIT);
}
