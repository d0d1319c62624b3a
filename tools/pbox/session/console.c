// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <sys/socket.h>

#include "session/alloc.h"
#include "session/console.h"
#include "session/fs.h"
#include "session/passing.h"

struct console {
	struct loop *loop;
	char *path;
	int fd;			/* the listener, then the connection, then -1 */
	bool connected;
	struct event *event;
	void (*arrived)(void *arg, int master);
	void *arg;
};

static void on_ready(evutil_socket_t fd, short what, void *arg)
{
	console_poll(arg);
}

static void watch(struct console *console, int fd)
{
	event_drop(&console->event);
	close_fd(&console->fd);
	console->fd = fd;
	if (fd < 0)
		return;
	console->event = must(event_new(console->loop->base, fd, EV_READ | EV_PERSIST, on_ready,
					console));
	event_add(console->event, NULL);
}

void console_poll(struct console *console)
{
	unsigned int count = 0;
	char name[PATH_MAX];
	int fd;

	if (console->fd >= 0 && !console->connected) {
		fd = accept4(console->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
		if (fd < 0 && errno == EAGAIN)
			return;
		console->connected = true;
		watch(console, fd);
	}
	if (console->fd < 0 ||
	    (receive_with_fds(console->fd, name, sizeof(name), &fd, &count, 1) < 0 &&
	     errno == EAGAIN))
		return;
	watch(console, -1);
	if (count)
		console->arrived(console->arg, fd);
}

int console_open(struct loop *loop, int dir, const char *name,
		 void (*arrived)(void *arg, int master), void *arg, struct console **opened,
		 struct pb_error *err)
{
	int fd = unix_listen(dir, name);
	struct console *console;

	if (fd < 0)
		return pb_fail_errno(err, "--tty: cannot make a socket for the runtime");
	console = xnew(struct console);
	*console = (struct console) {
		.loop = loop,
		.path = xasprintf("/proc/%d/fd/%d/%s", getpid(), dir, name),
		.fd = -1,
		.arrived = arrived,
		.arg = arg,
	};
	watch(console, fd);
	*opened = console;
	return 0;
}

const char *console_path(const struct console *console)
{
	return console->path;
}

void console_close(struct console *console)
{
	if (!console)
		return;
	watch(console, -1);
	unlink(console->path);
	free(console->path);
	free(console);
}
