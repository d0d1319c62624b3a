// SPDX-License-Identifier: GPL-2.0
/* Runs a copy's worker for the host.  vm/copy.c is the other end. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "copy/bridge.h"
#include "copy/worker.h"
#include "guest/transfer.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"

/**
 * struct guest_copy - lives until both of the first two have ended
 * @worker: its process
 * @bridge: carries the packets; or NULL
 * @status: the host's stream for the worker's end
 * @on_close: hears that the host has closed it
 */
struct guest_copy {
	struct child worker;
	struct bridge *bridge;
	int status;
	struct event *on_close;
};

int guest_attach(struct guest *guest, const json_t *fields, const char *name, struct pb_error *err)
{
	int pair[2] = { -1, -1 };

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair))
		pair[0] = pb_fail_errno(err, "cannot make a socket");
	link_attach(guest->link, guest_stream(fields, name), pair[1], LINK_BOTH);
	return pair[0];
}

static void free_if_over(struct guest_copy *copy)
{
	if (!copy->bridge && !copy->worker.running)
		free(copy);
}

static void on_bridge_done(void *arg)
{
	struct guest_copy *copy = arg;

	bridge_free(copy->bridge);
	copy->bridge = NULL;
	free_if_over(copy);
}

static void on_worker_end(struct child *worker)
{
	struct guest_copy *copy = container_of(worker, struct guest_copy, worker);
	uint8_t status = worker->status ? UINT8_MAX : 0;

	if (WIFSIGNALED(worker->status))
		status = WTERMSIG(worker->status);
	send(copy->status, &status, 1, MSG_NOSIGNAL);
	event_drop(&copy->on_close);
	close_fd(&copy->status);
	free_if_over(copy);
}

static void on_close(evutil_socket_t fd, short what, void *arg)
{
	const struct guest_copy *copy = arg;

	kill(copy->worker.pid, SIGKILL);
}

static int read_errand(const json_t *fields, struct errand *errand, struct pb_error *err)
{
	errand->inward = json_is_true(json_object_get(fields, "inward"));
	errand->parents = json_is_true(json_object_get(fields, "parents"));
	errand->one_file = json_is_true(json_object_get(fields, "one_file"));
	errand->path = stored_text(json_object_get(fields, "path"));
	errand->cwd = stored_text(json_object_get(fields, "cwd"));
	errand->user_name = stored_text(json_object_get(fields, "user"));
	errand->max_size = json_integer_value(json_object_get(fields, "max_size"));
	return errand->path ? 0 : pb_fail(err, EPROTO, "the request to copy is malformed");
}

int guest_copy(struct guest *guest, const json_t *fields, json_t *reply, struct pb_error *err)
{
	__autoclose int bytes = guest_attach(guest, fields, "packets", err);
	__autoclose int status = guest_attach(guest, fields, "status", err);
	__cleanup(errand_free) struct errand errand = {};
	struct guest_copy *copy;
	int packets;

	if (bytes < 0 || status < 0 || read_errand(fields, &errand, err) ||
	    errand_prepare(&errand, guest->session, err))
		return -err->code;
	copy = xnew(struct guest_copy);
	copy->worker.ended = on_worker_end;
	packets = worker_start(&errand, guest->session, &copy->worker, err);
	if (packets < 0) {
		free(copy);
		return packets;
	}
	copy->bridge = bridge_new(guest->loop.base, packets, take_fd(&bytes));
	bridge_when_done(copy->bridge, on_bridge_done, copy);
	copy->status = take_fd(&status);
	copy->on_close = must(event_new(guest->loop.base, copy->status, EV_READ, on_close, copy));
	event_add(copy->on_close, NULL);
	xjson_set(reply, "uid", json_integer(errand.user.uid));
	xjson_set(reply, "gid", json_integer(errand.user.gid));
	return 0;
}
