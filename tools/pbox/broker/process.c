// SPDX-License-Identifier: GPL-2.0
#include <limits.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/process.h"
#include "session/alloc.h"
#include "session/fs.h"

#define EXIT_LIMIT	(10 * NSEC_PER_SEC)
/* In one turn of the loop, so that a download keeps nothing else waiting. */
#define BATCH		64
/* Each answers a question, so a proxy that lets more pile up has stopped reading. */
#define PARCELS_MAX	(8 * CHANNEL_CONNECTIONS_MAX)

struct parcel {
	STAILQ_ENTRY(parcel) link;
	struct message message;
	char data[];
};

int process_find(char **program, struct pb_error *err)
{
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return pb_fail_errno(err, "cannot find " PROXY_PROGRAM);
	*strrchr(self, '/') = '\0';
	*program = path_join(self, PROXY_PROGRAM);
	if (access(*program, X_OK))
		return pb_fail(err, errno, "cannot run %s: %m; run 'make install'", *program);
	return 0;
}

static void drop_parcel(struct process *process)
{
	struct parcel *parcel = STAILQ_FIRST(&process->parcels);

	STAILQ_REMOVE_HEAD(&process->parcels, link);
	process->nr_parcels--;
	explicit_bzero(parcel->data, parcel->message.len);
	message_release(&parcel->message);
	free(parcel);
}

static void hang_up(struct process *process)
{
	event_drop(&process->readable);
	event_drop(&process->writable);
	close_fd(&process->socket);
	while (process->nr_parcels)
		drop_parcel(process);
}

static void lose(struct process *process, int code)
{
	char log[256] = "";
	struct pb_error why;

	if (code == EBADMSG)
		strcpy(log, "it sent what is not a message");
	else if (read(process->log, log, sizeof(log) - 1) <= 0)
		strcpy(log, "it gave no reason");
	*strchrnul(log, '\n') = '\0';
	pb_fail(&why, ENETDOWN, "the proxy ended, and the sandbox's network with it: %s", log);
	hang_up(process);
	if (process->lost)
		process->lost(process, &why);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
	static struct channel_buffer buffer;
	struct process *process = arg;
	struct message message;

	for (int i = 0; i < BATCH; i++) {
		int got = channel_receive(fd, &buffer, &message);

		if (got < 0 && errno == EAGAIN)
			return;
		/* It left messages unread.  Its own come after this error. */
		if (got < 0 && errno == ECONNRESET)
			continue;
		if (got <= 0) {
			lose(process, got ? errno : 0);
			return;
		}
		process->received(process, &message);
		message_release(&message);
	}
}

/* Reading then finds the end. */
static void give_up(struct process *process)
{
	shutdown(process->socket, SHUT_RDWR);
}

/* Whether @message is dealt with. */
static bool try_send(struct process *process, const struct message *message)
{
	if (!channel_send(process->socket, message))
		return true;
	if (errno == EAGAIN)
		return false;
	if (errno != EPIPE)
		give_up(process);
	return true;
}

static void on_writable(evutil_socket_t fd, short what, void *arg)
{
	struct process *process = arg;

	while (process->nr_parcels && try_send(process, &STAILQ_FIRST(&process->parcels)->message))
		drop_parcel(process);
	if (!process->nr_parcels)
		event_del(process->writable);
}

static void keep(struct process *process, const struct message *message)
{
	struct parcel *parcel = must(malloc(sizeof(*parcel) + message->len));

	parcel->message = *message;
	parcel->message.data = memcpy(parcel->data, message->data ?: "", message->len);
	if (message->has_fd)
		parcel->message.fd = fcntl(message->fd, F_DUPFD_CLOEXEC, 0);
	json_incref(message->json);
	STAILQ_INSERT_TAIL(&process->parcels, parcel, link);
	process->nr_parcels++;
	event_add(process->writable, NULL);
}

void process_send(struct process *process, struct message *message)
{
	if (process->nr_parcels == PARCELS_MAX)
		give_up(process);
	else if (process->socket >= 0 && (process->nr_parcels || !try_send(process, message)))
		keep(process, message);
	json_decref(message->json);
}

int process_start(struct process *process, struct loop *loop, const char *program,
		  struct pb_error *err)
{
	int ends[2] = { -1, -1 }, log[2] = { -1, -1 }, ret = 0;

	STAILQ_INIT(&process->parcels);
	if (channel_open(ends) || fcntl(ends[0], F_SETFL, O_NONBLOCK) ||
	    pipe2(log, O_CLOEXEC | O_NONBLOCK))
		ret = pb_fail_errno(err, "cannot make a channel to the proxy");
	process->child.shielded = true;
	ret = ret ?: loop_spawn(loop, &process->child, (const char *[]){ program, NULL },
				(int[]){ -1, -1, log[1], ends[1] }, CHANNEL_FD + 1, err);
	process->socket = ends[0];
	process->log = log[0];
	close_fd(&ends[1]);
	close_fd(&log[1]);
	if (ret) {
		hang_up(process);
		return ret;
	}
	process->readable = must(event_new(loop->base, ends[0], EV_READ | EV_PERSIST, on_readable,
					   process));
	process->writable = must(event_new(loop->base, ends[0], EV_WRITE | EV_PERSIST, on_writable,
					   process));
	event_add(process->readable, NULL);
	return 0;
}

void process_stop(struct process *process, struct loop *loop)
{
	uint64_t limit = now_monotonic() + EXIT_LIMIT;

	process->lost = NULL;
	if (process->socket >= 0)
		shutdown(process->socket, SHUT_WR);
	while (process->socket >= 0 && time_left(limit))
		loop_wait(loop, time_left(limit));
	hang_up(process);
	loop_wait_child(loop, &process->child, time_left(limit));
	close_fd(&process->log);
}
