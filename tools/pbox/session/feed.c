// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "session/alloc.h"
#include "session/feed.h"
#include "session/fs.h"

#define BUFFER_SIZE	(64 << 10)
#define RETRY		(200 * MSEC)
/* In /proc/PID/stat, from the parent's id. */
enum { STAT_PARENT, STAT_GROUP, STAT_SESSION, STAT_TERMINAL, STAT_FOREGROUND, STAT_COUNT };

/* Only one side is waited on at a time, so no more than the buffer is ever kept. */
struct feed {
	struct tape tape;
	int from;		/* polled: a FIFO that is opened again may never poll as ended */
	int reader;		/* the same, opened again so as not to block; or -1 */
	bool is_socket, is_terminal;
	pid_t owner;
	int to, slave;
	struct event *on_from, *on_room, *retry;
	void (*failed)(void *arg, int code);
	void *arg;
	uint64_t ended;		/* real time */
	size_t start, end;	/* what of @buffer is yet to be written */
	char buffer[BUFFER_SIZE];
};

static void shut_source(struct feed *feed)
{
	event_drop(&feed->on_from);
	close_fd(&feed->from);
	close_fd(&feed->reader);
}

static void shut(struct feed *feed)
{
	shut_source(feed);
	event_drop(&feed->on_room);
	event_drop(&feed->retry);
	close_fd(&feed->to);
}

/* The kernel would stop the owner from reading, but knows nothing of a Supervisor elsewhere. */
static bool in_background(const struct feed *feed)
{
	__autofree char *path = xasprintf("/proc/%d/stat", feed->owner);
	__autofree char *line = read_file(AT_FDCWD, path, 4096);
	char *at = line ? strrchr(line, ')') : NULL;
	long field[STAT_COUNT];
	unsigned int device;

	if (!at || strlen(at) < sizeof(") S") || ioctl(feed->from, TIOCGDEV, &device))
		return false;
	at += strlen(") S");
	for (size_t i = 0; i < ARRAY_SIZE(field); i++)
		field[i] = strtol(at, &at, 10);
	return (unsigned int)field[STAT_TERMINAL] == device &&
	       field[STAT_FOREGROUND] != field[STAT_GROUP];
}

/* A terminal has no lasting end, so its EOF character is typed whenever it has been read dry. */
static void type_end(struct feed *feed)
{
	struct pollfd unread = { feed->slave, POLLIN, 0 };
	struct termios mode;

	if (!poll(&unread, 1, 0) && !tcgetattr(feed->slave, &mode) &&
	    mode.c_cc[VEOF] != _POSIX_VDISABLE && write(feed->to, &mode.c_cc[VEOF], 1) < 0 &&
	    errno != EAGAIN)
		return;
	timer_start(feed->retry, RETRY);
}

static void on_retry(evutil_socket_t fd, short what, void *arg)
{
	struct feed *feed = arg;

	if (feed->on_from)
		event_add(feed->on_from, NULL);
	else
		type_end(feed);
}

static void end_input(struct feed *feed, int code)
{
	feed->ended = now_real();
	/* Only a file's failure loses bytes that the command should have had. */
	if (code && code != EBADF && lseek(feed->from, 0, SEEK_CUR) >= 0) {
		feed->failed(feed->arg, code);
	} else if (feed->slave < 0) {
		shut(feed);
	} else {
		shut_source(feed);
		timer_start(feed->retry, RETRY);
	}
}

static void on_input(evutil_socket_t fd, short what, void *arg)
{
	struct feed *feed = arg;
	ssize_t got;
	int code;

	if (feed->is_terminal && in_background(feed)) {
		timer_start(feed->retry, RETRY);
		return;
	}
	if (feed->is_socket)
		got = recv(fd, feed->buffer, BUFFER_SIZE, MSG_DONTWAIT);
	else
		got = read(feed->reader < 0 ? fd : feed->reader, feed->buffer, BUFFER_SIZE);
	code = got < 0 ? errno : 0;

	if (got > 0) {
		feed->start = 0;
		feed->end = got;
		event_add(feed->on_room, NULL);
	} else if (code == EAGAIN || code == EINTR) {
		event_add(feed->on_from, NULL);
	} else if (code == EIO && tcgetpgrp(fd) > 0) {
		timer_start(feed->retry, RETRY);
	} else {
		end_input(feed, code);
	}
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct feed *feed = arg;
	ssize_t put = write(fd, feed->buffer + feed->start, feed->end - feed->start);

	if (put < 0 && errno != EAGAIN) {
		shut(feed);
		return;
	}
	if (put > 0) {
		tape_write(&feed->tape, feed->buffer + feed->start, put);
		feed->start += put;
	}
	event_add(feed->start < feed->end ? feed->on_room : feed->on_from, NULL);
}

int feed_new(struct session *session, unsigned int command, int from, pid_t owner,
	     struct feed **made, struct pb_error *err)
{
	/* Not zeroed as a whole: most commands never touch the buffer's pages. */
	struct feed *feed = must(malloc(sizeof(*feed)));
	struct stat st;

	memset(feed, 0, offsetof(struct feed, buffer));
	*made = feed;
	feed->tape = (struct tape) {
		.session = session,
		.type = "input",
		.number = command,
		.stream = "stdin",
	};
	feed->owner = owner;
	feed->reader = -1;
	feed->to = -1;
	feed->slave = -1;
	feed->from = fcntl(from, F_DUPFD_CLOEXEC, 0);
	if (feed->from < 0 || fstat(from, &st))
		return pb_fail_errno(err, "cannot use standard input");
	feed->is_socket = S_ISSOCK(st.st_mode);
	feed->is_terminal = isatty(from);
	/* These have other readers, which may take what poll() saw. */
	if (feed->is_terminal || S_ISFIFO(st.st_mode))
		feed->reader = reopen_nonblocking(from, O_RDONLY);
	feed->on_from = must(event_new(session->loop->base, feed->from, EV_READ, on_input, feed));
	feed->retry = must(evtimer_new(session->loop->base, on_retry, feed));
	return 0;
}

void feed_on_failure(struct feed *feed, void (*failed)(void *arg, int code), void *arg)
{
	feed->failed = failed;
	feed->arg = arg;
}

void feed_connect(struct feed *feed, int fd, int slave)
{
	feed->to = fd;
	feed->slave = slave;
	feed->on_room = must(event_new(feed->tape.session->loop->base, fd, EV_WRITE, on_room,
				       feed));
}

void feed_start(struct feed *feed)
{
	event_add(feed->on_from, NULL);
}

json_t *feed_describe(const struct feed *feed)
{
	if (feed && feed->ended)
		return json_pack("{so}", "input_ended", evidence_time(feed->ended));
	return json_pack("{sb}", "input_open", true);
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	shut(feed);
	tape_flush(&feed->tape);
	free(feed);
}
