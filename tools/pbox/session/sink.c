// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/sink.h"
#include "text.h"

int reopen_nonblocking(int fd, int mode)
{
	int flags = fcntl(fd, F_GETFL), access_mode = flags & O_ACCMODE;
	char path[FD_PATH_SIZE];
	unsigned int number;
	struct stat st;

	/* Opening a terminal's master again would make a new terminal. */
	if ((access_mode != mode && access_mode != O_RDWR) || !ioctl(fd, TIOCGPTN, &number))
		return -1;
	/* /dev/tty is another terminal in the Supervisor, so a client sends it reopened. */
	if ((flags & O_NONBLOCK) && !fstat(fd, &st) && st.st_rdev == makedev(TTYAUX_MAJOR, 0))
		return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return open(fd_path(fd, path), mode | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct sink *sink = arg;
	struct evbuffer_iovec first;
	ssize_t put;

	if (evbuffer_peek(sink->queue, -1, NULL, &first, 1) < 1)
		return;
	if (first.iov_len > sink->burst)
		first.iov_len = sink->burst;
	if (sink->is_socket)
		put = send(fd, first.iov_base, first.iov_len, MSG_DONTWAIT);
	else
		put = write(fd, first.iov_base, first.iov_len);
	if (put < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (put < 0)
		sink->error = errno;
	evbuffer_drain(sink->queue, put < 0 ? sink_backlog(sink) : (size_t)put);
	if (sink_backlog(sink))
		return;
	event_del(sink->event);
	if (sink->emptied)
		sink->emptied(sink->arg);
}

int sink_open(struct sink *sink, struct loop *loop, int fd, struct pb_error *err)
{
	struct stat st;

	*sink = (struct sink){ .fd = -1, .burst = SSIZE_MAX };
	if (fstat(fd, &st))
		return pb_fail_errno(err, "cannot use descriptor %d", fd);
	sink->is_socket = S_ISSOCK(st.st_mode);
	if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
		/* Writes fail alike on this, but a pipe's reading end would never poll ready. */
		sink->fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	} else if (S_ISFIFO(st.st_mode) || isatty(fd)) {
		sink->fd = reopen_nonblocking(fd, O_WRONLY);
		if (sink->fd < 0)
			sink->burst = S_ISFIFO(st.st_mode) ? PIPE_BUF : _POSIX_MAX_INPUT;
	}
	if (sink->fd < 0)
		sink->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (sink->fd < 0)
		return pb_fail_errno(err, "cannot use descriptor %d", fd);
	sink->queue = must(evbuffer_new());
	sink->event = must(event_new(loop->base, sink->fd, EV_WRITE | EV_PERSIST, on_room, sink));
	return 0;
}

void sink_close(struct sink *sink)
{
	if (!sink->queue)
		return;
	event_drop(&sink->event);
	evbuffer_free(sink->queue);
	sink->queue = NULL;
	close_fd(&sink->fd);
}

void sink_write(struct sink *sink, const void *data, size_t len)
{
	if (sink->error || !len)
		return;
	must(evbuffer_add(sink->queue, data, len) ? NULL : sink);
	event_add(sink->event, NULL);
}

void sink_notice(struct sink *sink, const char *text)
{
	__autofree char *line = NULL;
	size_t len = 0;
	FILE *out = must(open_memstream(&line, &len));

	fputs("pbox: ", out);
	pb_put_escaped(out, text, strlen(text));
	fputs(sink->raw ? "\r\n" : "\n", out);
	fclose(out);
	sink_write(sink, line, len);
}

size_t sink_backlog(const struct sink *sink)
{
	return evbuffer_get_length(sink->queue);
}
