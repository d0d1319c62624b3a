// SPDX-License-Identifier: GPL-2.0
/*
 * The two ends of a forwarded port.
 *
 *	forward_peer serve PORT PORT6	returns once it listens on 127.0.0.1 and on ::1
 *	forward_peer refuse PORT	likewise, and then greets one client and resets it
 *	forward_peer talk PORT BYTES	checks the greeting, the echo and the farewell
 *	forward_peer crowd PORT COUNT	checks that COUNT are served at once, and one more waits
 *	forward_peer reset PORT		checks that the connection ends in a reset
 *
 * The server greets, echoes, and says farewell once the client has finished sending.
 */
#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define GREETING	'<'
#define FAREWELL	'>'
#define PEERS_MAX	512

#define CHECK(condition) do {							\
	if (!(condition)) {							\
		fprintf(stderr, "line %d: not true: %s (%m)\n", __LINE__, #condition); \
		exit(1);							\
	}									\
} while (0)

static char buffer[1 << 16];

static int open_socket(int family, const char *port, int (*use)(int, const struct sockaddr *,
								socklen_t))
{
	struct sockaddr_in in = { AF_INET, htons(atoi(port)), { htonl(INADDR_LOOPBACK) } };
	struct sockaddr_in6 in6 = { AF_INET6, in.sin_port, 0, in6addr_loopback };
	int fd = socket(family, SOCK_STREAM, 0);

	CHECK(fd >= 0);
	if (family == AF_INET ? use(fd, (void *)&in, sizeof(in)) :
				use(fd, (void *)&in6, sizeof(in6)))
		return -1;
	return fd;
}

/* Both take a transparent union under _GNU_SOURCE. */
static int do_bind(int fd, const struct sockaddr *addr, socklen_t len)
{
	return bind(fd, addr, len) ?: listen(fd, PEERS_MAX);
}

static int do_connect(int fd, const struct sockaddr *addr, socklen_t len)
{
	return connect(fd, addr, len);
}

static void put(int fd, char byte)
{
	send(fd, &byte, 1, MSG_NOSIGNAL);
}

static void expect(int fd, char wanted)
{
	char byte;

	CHECK(read(fd, &byte, 1) == 1 && byte == wanted);
}

static void serve(const char *port, const char *port6)
{
	struct pollfd fds[PEERS_MAX] = {
		{ open_socket(AF_INET, port, do_bind), POLLIN },
		{ open_socket(AF_INET6, port6, do_bind), POLLIN },
	};
	int count = 2;

	CHECK(fds[0].fd >= 0 && fds[1].fd >= 0 && !daemon(0, 0));
	while (poll(fds, count, -1) > 0) {
		for (int i = count; i--;) {
			ssize_t got;

			if (!fds[i].revents)
				continue;
			if (i < 2) {
				CHECK(count < PEERS_MAX);
				fds[count].fd = accept(fds[i].fd, NULL, NULL);
				fds[count].events = POLLIN;
				put(fds[count++].fd, GREETING);
				continue;
			}
			got = read(fds[i].fd, buffer, sizeof(buffer));
			if (got > 0) {
				send(fds[i].fd, buffer, got, MSG_NOSIGNAL);
				continue;
			}
			put(fds[i].fd, FAREWELL);
			close(fds[i].fd);
			fds[i] = fds[--count];
		}
	}
}

static void refuse(const char *port)
{
	int listener = open_socket(AF_INET, port, do_bind), fd;

	CHECK(listener >= 0 && !daemon(0, 0));
	fd = accept(listener, NULL, NULL);
	put(fd, GREETING);
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ .l_onoff = 1 },
		   sizeof(struct linger));
}

/* It sends until nothing more is taken before it reads, so that every buffer on the way fills. */
static void talk(int fd, long total)
{
	static char pattern[sizeof(buffer) + 251];
	long sent = 0, received = 0;

	for (size_t i = 0; i < sizeof(pattern); i++)
		pattern[i] = i % 251;
	expect(fd, GREETING);

	while (received < total) {
		struct pollfd ready = { fd, POLLIN | (sent < total ? POLLOUT : 0) };
		long left = total - (sent < total ? sent : received), len;

		CHECK(poll(&ready, 1, -1) == 1);
		if (ready.revents & POLLOUT) {
			len = send(fd, pattern + sent % 251, MIN(left, 65536),
				   MSG_DONTWAIT);
			CHECK(len > 0);
			sent += len;
			CHECK(sent < total || !shutdown(fd, SHUT_WR));
		} else {
			len = read(fd, buffer, left < 65536 && sent == total ? left : 65536);
			CHECK(len > 0 && !memcmp(buffer, pattern + received % 251, len));
			received += len;
		}
	}
	expect(fd, FAREWELL);
	CHECK(!read(fd, buffer, 1));
}

static void crowd(const char *port, int count)
{
	int fds[PEERS_MAX];

	CHECK(count > 1 && count < PEERS_MAX);
	for (int i = 0; i <= count; i++)
		fds[i] = open_socket(AF_INET, port, do_connect);
	for (int i = 0; i < count; i++)
		expect(fds[i], GREETING);

	/* Had the last been let in, its greeting would have come by the end of these. */
	for (int i = 0; i < 8; i++) {
		put(fds[0], 'x');
		expect(fds[0], 'x');
	}
	CHECK(recv(fds[count], buffer, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
	close(fds[1]);
	expect(fds[count], GREETING);
}

static void await_reset(int fd)
{
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, buffer, sizeof(buffer))) > 0)
		CHECK(write(STDOUT_FILENO, buffer, got) == got);
	CHECK(got < 0 && errno == ECONNRESET);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "serve"))
		serve(argv[2], argv[3]);
	else if (argc == 3 && !strcmp(argv[1], "refuse"))
		refuse(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "talk"))
		talk(open_socket(AF_INET, argv[2], do_connect), atol(argv[3]));
	else if (argc == 4 && !strcmp(argv[1], "crowd"))
		crowd(argv[2], atoi(argv[3]));
	else if (argc == 3 && !strcmp(argv[1], "reset"))
		await_reset(open_socket(AF_INET, argv[2], do_connect));
	else
		return 2;
	return 0;
}
