// SPDX-License-Identifier: GPL-2.0
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "session/ids.h"
#include "session/passing.h"
#include "tool/door.h"

#define DOOR_FOLDER	"dev"
#define DOOR_NAME	"tools"
#define ACCEPT_RETRY	(100 * MSEC)

struct door {
	struct session *session;
	int listener;
	struct event *on_caller, *retry;
};

static void on_caller(evutil_socket_t listener, short what, void *arg)
{
	int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct door *door = arg;

	if (fd >= 0 && !door->session->tool_caller) {
		close(fd);
	} else if (fd >= 0) {
		door->session->tool_caller(door->session, fd);
	} else if (errno != EAGAIN) {
		/* For want of descriptors or memory.  The caller stays in the queue. */
		event_del(door->on_caller);
		timer_start(door->retry, ACCEPT_RETRY);
	}
}

static void on_retry(evutil_socket_t fd, short what, void *arg)
{
	struct door *door = arg;

	event_add(door->on_caller, NULL);
}

static void listen_at(struct session *session, int listener)
{
	struct event_base *base = session->loop->base;
	struct door *door = xnew(struct door);

	door->session = session;
	door->listener = listener;
	door->on_caller = must(event_new(base, listener, EV_READ | EV_PERSIST, on_caller, door));
	door->retry = must(evtimer_new(base, on_retry, door));
	event_add(door->on_caller, NULL);
	session->door = door;
}

/* In the child, which shares the Supervisor's descriptors, and puts the socket at @place. */
static int make_listener(int folder, const struct ids *ids, int place)
{
	const struct sockaddr_un address = { .sun_family = AF_UNIX, .sun_path = DOOR_NAME };
	__autoclose int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	/* Every user of the Harness may call. */
	umask(0111);
	if (fd < 0 || fchdir(folder) || ids_act_as_root(ids) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) || listen(fd, SOMAXCONN) ||
	    dup3(fd, place, O_CLOEXEC) < 0)
		return errno;
	return 0;
}

/*
 * The module lets a sandbox reach only a socket that was made in its cgroup, so a child makes it
 * there.  That child is also the peer whose credentials a caller can ask for, and is gone by then.
 */
static int make_inside(int folder, int cgroup, const struct ids *ids, int place)
{
	struct clone_args args = {
		.flags = CLONE_FILES | CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
		.cgroup = cgroup,
	};
	pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof(args));
	int status;

	/* Not _exit(), where a sanitizer would take this for the process that it knows. */
	if (!pid)
		syscall(SYS_exit_group, make_listener(folder, ids, place));
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return -1;
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : ESRCH;
	return status ? -1 : 0;
}

int door_open_inside(struct session *session, int root, int cgroup, const struct ids *ids,
		     struct pb_error *err)
{
	__autoclose int folder = open_beneath(root, DOOR_FOLDER, O_PATH | O_DIRECTORY);
	int place = folder < 0 ? -1 : fcntl(folder, F_DUPFD_CLOEXEC, 0);

	if (place < 0 || make_inside(folder, cgroup, ids, place)) {
		close_fd(&place);
		return pb_fail_errno(err, "cannot make its socket for tools");
	}
	listen_at(session, place);
	return 0;
}

int door_open_on_host(struct session *session, struct pb_error *err)
{
	int listener;

	if (session->door)
		return 0;
	listener = unix_listen(session->record.dir, DOOR_NAME);
	if (listener < 0)
		return pb_fail_errno(err, "cannot make a socket in %s", session->record.path);
	listen_at(session, listener);
	return 0;
}

char *door_path(const struct session *session)
{
	if (session->config->tier)
		return xstrdup("/" DOOR_FOLDER "/" DOOR_NAME);
	/* The folder's own path may be too long for a socket's. */
	return xasprintf("/proc/%d/fd/%d/" DOOR_NAME, getpid(), session->record.dir);
}

void door_close(struct session *session)
{
	struct door *door = session->door;

	if (!door)
		return;
	if (!session->config->tier)
		unlinkat(session->record.dir, DOOR_NAME, 0);
	event_drop(&door->on_caller);
	event_drop(&door->retry);
	close(door->listener);
	free(door);
	session->door = NULL;
}
