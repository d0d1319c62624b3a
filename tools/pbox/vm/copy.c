// SPDX-License-Identifier: GPL-2.0
/*
 * The request "copy" has two streams.  One carries the packets.  On the other the guest sends the
 * worker's wait status, and it kills the worker if the host closes that first.
 */
#include <sys/socket.h>
#include <sys/wait.h>

#include "copy/bridge.h"
#include "session/alloc.h"
#include "session/exec.h"
#include "session/fs.h"
#include "session/stored.h"
#include "vm/copy.h"
#include "vm/link_frame.h"

/**
 * struct vm_worker - the host's view of one
 * @vm: where it runs
 * @errand: the caller's, as are the next two
 * @child: stands for its process
 * @prepared: hears the guest's answer
 * @call: the request, until then
 * @bridge: carries the packets
 * @streams: the two
 * @status: the host's end of the second, or -1
 * @on_status: reads it
 */
struct vm_worker {
	struct vm *vm;
	struct errand *errand;
	struct child *child;
	void (*prepared)(struct child *child, const struct pb_error *failure);
	struct vm_call *call;
	struct bridge *bridge;
	int streams[2];
	int status;
	struct event *on_status;
};

/* This may free @worker. */
static void end(struct vm_worker *worker, int status)
{
	struct child *child = worker->child;

	vm_call_forget(worker->call);
	worker->call = NULL;
	event_del(worker->on_status);
	child->running = false;
	child->status = status;
	child->ended(child);
}

void vm_worker_kill(struct vm_worker *worker)
{
	if (worker->child->running)
		end(worker, W_EXITCODE(0, SIGKILL));
}

static void on_status(evutil_socket_t fd, short what, void *arg)
{
	uint8_t status;

	/* One byte is all of it: the signal that killed the worker, or 0xff for a failure. */
	if (read(fd, &status, 1) != 1)
		vm_worker_kill(arg);
	else
		end(arg, status < NSIG ? W_EXITCODE(0, status) : W_EXITCODE(EXIT_FAILURE, 0));
}

static int take_ids(struct user *user, const json_t *reply, struct pb_error *err)
{
	json_int_t uid, gid;

	if (json_unpack((json_t *)reply, "{sI,sI}", "uid", &uid, "gid", &gid) ||
	    uid != (uid_t)uid || gid != (gid_t)gid)
		return pb_fail(err, EPROTO, "the guest gave no user for the copy");
	user->uid = (uid_t)uid;
	user->gid = (gid_t)gid;
	return 0;
}

static void on_reply(void *arg, const json_t *reply, const struct pb_error *failure)
{
	struct vm_worker *worker = arg;
	struct pb_error err;

	worker->call = NULL;
	if (!failure && take_ids(&worker->errand->user, reply, &err)) {
		vm_lose(worker->vm, &err);
		failure = &err;
	}
	if (!failure)
		event_add(worker->on_status, NULL);
	worker->prepared(worker->child, failure);
}

/* Returns the host's end. */
static int open_stream(struct vm_worker *worker, int which, struct pb_error *err)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair))
		return pb_fail_errno(err, "cannot start the copy");
	worker->streams[which] = link_open(worker->vm->link, pair[1], LINK_BOTH, err);
	if (worker->streams[which] >= 0)
		return pair[0];
	close(pair[0]);
	return -err->code;
}

/* The host has the session's defaults, and takes no path from the guest. */
static json_t *settle_errand(struct errand *errand, const struct session *session)
{
	const struct exec_config given = { .user = errand->user_name };
	__cleanup(exec_config_free) struct exec_config config = {};
	__autofree char *cwd = NULL, *path = errand->path;

	exec_settings(session, &given, NULL, &config);
	free(errand->user_name);
	errand->user_name = config.user ? xstrdup(config.user) : NULL;
	cwd = path_join(config.cwd && *config.cwd == '/' ? "" : "/", config.cwd ?: "");
	errand->path = *path == '/' ? xstrdup(path) : path_join(cwd, path);
	return must(json_pack("{sb,so,so,so,sb,sb,sI}", "inward", errand->inward,
			      "path", stored_string(path), "cwd", stored_string(cwd),
			      "user", stored_string(config.user), "parents", errand->parents,
			      "one_file", errand->one_file,
			      "max_size", (json_int_t)errand->max_size));
}

int vm_worker_start(struct vm *vm, struct errand *errand, struct child *child,
		    void (*prepared)(struct child *child, const struct pb_error *failure),
		    struct vm_worker **result, struct pb_error *err)
{
	struct event_base *base = vm->session->loop->base;
	struct vm_worker *worker = xnew(struct vm_worker);
	int bytes, packets[2];
	json_t *request;

	*worker = (struct vm_worker) {
		.vm = vm, .errand = errand, .child = child, .prepared = prepared
	};
	*result = worker;
	worker->status = open_stream(worker, 1, err);
	bytes = worker->status < 0 ? worker->status : open_stream(worker, 0, err);
	if (bytes < 0)
		return bytes;
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, packets)) {
		close_fd(&bytes);
		return pb_fail_errno(err, "cannot start the copy");
	}
	worker->bridge = bridge_new(base, packets[1], bytes);
	worker->on_status = must(event_new(base, worker->status, EV_READ, on_status, worker));
	child->running = true;
	request = settle_errand(errand, vm->session);
	xjson_set(request, "packets", json_integer(worker->streams[0]));
	xjson_set(request, "status", json_integer(worker->streams[1]));
	worker->call = vm_ask(vm, "copy", request, on_reply, worker);
	return packets[0];
}

bool vm_worker_explain(const struct vm_worker *worker, struct pb_error *failure)
{
	if (!worker || !worker->vm->link->failure.code)
		return false;
	if (worker->vm->gone.code)
		*failure = worker->vm->gone;
	else
		pb_fail(failure, ECONNRESET, "the guest is gone");
	return true;
}

void vm_worker_free(struct vm_worker *worker)
{
	if (!worker)
		return;
	vm_call_forget(worker->call);
	for (size_t i = 0; i < ARRAY_SIZE(worker->streams); i++)
		link_reset(worker->vm->link, worker->streams[i]);
	bridge_free(worker->bridge);
	event_drop(&worker->on_status);
	close_fd(&worker->status);
	free(worker);
}
