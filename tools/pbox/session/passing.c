// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "session/fs.h"
#include "session/passing.h"

union rights {
	struct cmsghdr header;
	char room[CMSG_SPACE(PASSING_FDS_MAX * sizeof(int))];
};

static struct sockaddr_un address_in(int dir, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	char folder[FD_PATH_SIZE];

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", fd_path(dir, folder), name);
	return address;
}

int unix_listen(int dir, const char *name)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address = address_in(dir, name);

	if (fd >= 0 &&
	    (bind(fd, (struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN)))
		close_fd(&fd);
	return fd;
}

int unix_connect(int dir, const char *name)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = address_in(dir, name);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)))
		close_fd(&fd);
	return fd;
}

ssize_t send_with_fds(int socket, const void *data, size_t len, const int *fds,
		      unsigned int nr_fds)
{
	struct iovec bytes = { (void *)data, len };
	struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };
	union rights rights = { .room = {} };

	if (nr_fds > PASSING_FDS_MAX) {
		errno = EINVAL;
		return -1;
	}
	if (nr_fds) {
		rights.header.cmsg_level = SOL_SOCKET;
		rights.header.cmsg_type = SCM_RIGHTS;
		rights.header.cmsg_len = CMSG_LEN(nr_fds * sizeof(int));
		memcpy(CMSG_DATA(&rights.header), fds, nr_fds * sizeof(int));
		message.msg_control = &rights;
		message.msg_controllen = CMSG_SPACE(nr_fds * sizeof(int));
	}
	return sendmsg(socket, &message, MSG_NOSIGNAL);
}

ssize_t receive_with_fds(int socket, void *data, size_t len, int *fds, unsigned int *nr_fds,
			 unsigned int max)
{
	struct iovec bytes = { data, len };
	union rights rights;
	struct msghdr message = {
		.msg_iov = &bytes,
		.msg_iovlen = 1,
		.msg_control = &rights,
		.msg_controllen = sizeof(rights),
	};
	ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
	const struct cmsghdr *header = got < 0 ? NULL : CMSG_FIRSTHDR(&message);
	bool excess = got >= 0 && (message.msg_flags & MSG_CTRUNC);
	int came[PASSING_FDS_MAX];
	size_t count = 0;

	if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
		count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
		memcpy(came, CMSG_DATA(header), count * sizeof(int));
	}
	excess |= *nr_fds + count > max;
	for (size_t i = 0; i < count; i++) {
		if (excess)
			close(came[i]);
		else
			fds[(*nr_fds)++] = came[i];
	}
	if (excess)
		errno = EMFILE;
	return excess ? -1 : got;
}
