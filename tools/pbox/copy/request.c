// SPDX-License-Identifier: GPL-2.0
/* A copy in the Supervisor, which passes each packet from one end to the other and records it. */
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "control/call.h"
#include "copy/ledger.h"
#include "copy/side.h"
#include "copy/worker.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"
#include "vm/copy.h"

/* Packets passed before the loop does anything else. */
#define BURST		16
/* When the session stops, a worker has this long to finish a file or take back its draft. */
#define STOP_GRACE	(30 * NSEC_PER_SEC)

/**
 * struct copy - one copy.  It keeps no packet: one is read only when there is room for it.
 * @call: the client's
 * @ledger: its record
 * @errand: what it is
 * @top: for a copy out, the name of what was asked for
 * @worker: the sandbox's end
 * @remote: at Tier 3, what stands behind that; else NULL
 * @worker_link: the link to that
 * @from: the sender's link: @worker_link, or the call's descriptor
 * @to: the receiver's
 * @on_packet: waits for @from
 * @on_room: instead, waits for room in @to
 * @on_verdict: waits for the receiver's word
 * @grace: kills @worker
 * @sent: the receiver has been given all of it
 * @over: the links are closed, and only @worker's end is awaited
 * @failure: why, if it has a code
 */
struct copy {
	struct call *call;
	struct ledger ledger;
	struct errand errand;
	char *top;
	struct child worker;
	struct vm_worker *remote;
	int worker_link;
	int from, to;
	struct event *on_packet, *on_room, *on_verdict, *grace;
	bool sent;
	bool over;
	struct pb_error failure;
};

static void copy_free(struct copy *copy)
{
	close_fd(&copy->worker_link);
	vm_worker_free(copy->remote);
	event_drop(&copy->grace);
	errand_free(&copy->errand);
	free(copy->top);
	free(copy);
}

/* For a copy that has not come to be recorded. */
static void refuse(struct copy *copy, const struct pb_error *why)
{
	call_fail(copy->call, why);
	copy_free(copy);
}

static void conclude(struct copy *copy)
{
	struct pb_error *failure = &copy->failure;
	struct call *call = copy->call;
	json_t *totals;

	/* What was on its way when the copy was cancelled may have been all of it. */
	if (copy->errand.inward && copy->sent && !copy->worker.status)
		failure->code = 0;
	else if (failure->code == ECANCELED && !vm_worker_explain(copy->remote, failure) &&
		 WIFSIGNALED(copy->worker.status))
		pb_fail(failure, ECANCELED, "the copy's worker was killed by signal %d",
			WTERMSIG(copy->worker.status));

	totals = ledger_close(&copy->ledger, failure);
	if (failure->code) {
		json_decref(totals);
		call_fail(call, failure);
	} else {
		call_reply(call, totals);
	}
	copy_free(copy);
}

/* @failure is NULL for success.  This may free @copy. */
static void finish(struct copy *copy, const struct pb_error *failure)
{
	if (failure)
		copy->failure = *failure;
	copy->over = true;
	event_drop(&copy->on_packet);
	event_drop(&copy->on_room);
	event_drop(&copy->on_verdict);
	close_fd(&copy->worker_link);
	close_fd(&copy->call->fds[0]);
	if (!copy->worker.running)
		conclude(copy);
	else if (copy->remote && !evtimer_pending(copy->grace, NULL))
		timer_start(copy->grace, VM_REPLY_LIMIT);
}

/* A COPY_FAILED is the failure that it tells of. */
static int take_packet(int link, struct copy_packet *packet, struct pb_error *err)
{
	int ret = copy_get(link, packet, err);

	if (ret || packet->header.type != COPY_FAILED)
		return ret;
	return pb_fail(err, packet->header.mode > EHWPOISON ? EPROTO : (int)packet->header.mode,
		       "%s", packet->data);
}

static void on_verdict(evutil_socket_t fd, short what, void *arg)
{
	struct copy *copy = arg;
	struct copy_packet packet;
	struct pb_error err;
	int ret = take_packet(fd, &packet, &err);

	if (!ret && (packet.header.type != COPY_DONE || !copy->sent))
		ret = pb_fail(&err, EPROTO, "the copy's receiver spoke out of turn");
	finish(copy, ret ? &err : NULL);
}

static bool is_ready(int fd, short event)
{
	return poll(&(struct pollfd){ fd, event, 0 }, 1, 0) > 0;
}

static void pass_packets(evutil_socket_t fd, short what, void *arg)
{
	struct copy *copy = arg;
	struct copy_packet packet;
	struct pb_error err;

	for (int i = 0; i < BURST && is_ready(copy->from, POLLIN); i++) {
		int ret;

		if (!is_ready(copy->to, POLLOUT)) {
			event_add(copy->on_room, NULL);
			return;
		}
		if (take_packet(copy->from, &packet, &err) ||
		    ledger_add(&copy->ledger, &packet, &err)) {
			finish(copy, &err);
			return;
		}

		/* The two kernels number their files apart. */
		if (copy->remote)
			packet.header.inode = 0;
		/* A receiver that has gone has left its reason for on_verdict(). */
		ret = copy_put(copy->to, &packet.header, packet.data, packet.len, &err);
		copy->sent = !ret && packet.header.type == COPY_END;
		if (ret && ret != -ECANCELED)
			finish(copy, &err);
		if (ret || packet.header.type == COPY_END)
			return;
	}
	event_add(copy->on_packet, NULL);
}

static void on_worker_end(struct child *worker)
{
	struct copy *copy = container_of(worker, struct copy, worker);

	if (copy->over)
		conclude(copy);
}

static void kill_worker(evutil_socket_t fd, short what, void *arg)
{
	const struct copy *copy = arg;

	if (copy->remote)
		vm_worker_kill(copy->remote);
	else
		kill(copy->worker.pid, SIGKILL);
}

static void cancel(struct call *call, enum call_cut why)
{
	struct copy *copy = call->state;
	struct pb_error err;

	if (why == CALL_SESSION_STOPS) {
		session_why_ended(call->session, &err);
		pb_context(&err, "the copy was cut short");
		timer_start(copy->grace, STOP_GRACE);
	} else {
		pb_fail(&err, ECANCELED, "'pbox cp' ended during the copy");
	}
	if (!copy->ledger.tape.session)
		refuse(copy, &err);
	else if (!copy->over)
		finish(copy, &err);
}

static int read_errand(const struct call *call, struct errand *errand, struct pb_error *err)
{
	const json_t *request = call->request;
	json_int_t max_size = json_integer_value(json_object_get(request, "max_size"));
	int type = 0;

	errand->inward = json_is_true(json_object_get(request, "inward"));
	errand->parents = json_is_true(json_object_get(request, "parents"));
	errand->one_file = json_is_true(json_object_get(request, "one_file"));
	errand->path = stored_text(json_object_get(request, "path"));
	errand->here = stored_text(json_object_get(request, "here"));
	errand->user_name = stored_text(json_object_get(request, "user"));
	errand->max_size = max_size;

	getsockopt(call->fds[0], SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	if (!errand->path || strlen(errand->path) >= PATH_MAX || errand->max_size > COPY_SIZE_MAX ||
	    type != SOCK_SEQPACKET || fcntl(call->fds[0], F_SETFL, O_NONBLOCK))
		return pb_fail(err, EPROTO, "the request to copy is malformed");
	return 0;
}

static json_t *describe(const struct call *call, const struct errand *errand)
{
	__autofree char *host = stored_text(json_object_get(call->request, "host_path"));
	json_t *fields = json_pack("{ss,sI,sI,sb,sI}", "direction", errand->inward ? "in" : "out",
				   "uid", (json_int_t)errand->user.uid,
				   "gid", (json_int_t)errand->user.gid, "parents", errand->parents,
				   "max_size", (json_int_t)errand->max_size);

	if (errand->user_name && strlen(errand->user_name) < PATH_MAX)
		fields = evidence_with_string(fields, "user", errand->user_name);
	if (host && strlen(host) < PATH_MAX)
		fields = evidence_with_string(fields, "host_path", host);
	return evidence_with_string(fields, "path", errand->path);
}

/* With its errand prepared. */
static void begin(struct copy *copy)
{
	const struct errand *errand = &copy->errand;
	struct call *call = copy->call;
	struct event_base *base = call->session->loop->base;
	struct pb_error err;
	int ret = ledger_open(&copy->ledger, call->session, describe(call, errand), &err);

	if (!ret && !copy->remote)
		copy->worker_link = worker_start(errand, call->session, &copy->worker, &err);
	if (ret || copy->worker_link < 0) {
		finish(copy, &err);
		return;
	}
	copy->top = errand->inward ? NULL : copy_top_name(errand->path);
	copy->ledger.top = copy->top;
	copy->ledger.max_size = errand->max_size;
	copy->from = errand->inward ? call->fds[0] : copy->worker_link;
	copy->to = errand->inward ? copy->worker_link : call->fds[0];
	copy->on_packet = must(event_new(base, copy->from, EV_READ, pass_packets, copy));
	copy->on_room = must(event_new(base, copy->to, EV_WRITE, pass_packets, copy));
	copy->on_verdict = must(event_new(base, copy->to, EV_READ, on_verdict, copy));
	event_add(copy->on_packet, NULL);
	event_add(copy->on_verdict, NULL);
}

static void on_prepared(struct child *worker, const struct pb_error *failure)
{
	struct copy *copy = container_of(worker, struct copy, worker);

	if (failure)
		refuse(copy, failure);
	else
		begin(copy);
}

static int prepare(struct copy *copy, struct session *session, struct pb_error *err)
{
	if (!vm_of(session))
		return errand_prepare(&copy->errand, session, err);
	copy->worker_link = vm_worker_start(vm_of(session), &copy->errand, &copy->worker,
					    on_prepared, &copy->remote, err);
	return MIN(copy->worker_link, 0);
}

static int start_copy(struct call *call, struct pb_error *err)
{
	struct copy *copy = xnew(struct copy);

	copy->call = call;
	copy->worker_link = -1;
	copy->worker.ended = on_worker_end;
	if (read_errand(call, &copy->errand, err) || prepare(copy, call->session, err)) {
		copy_free(copy);
		return -err->code;
	}
	copy->grace = must(evtimer_new(call->session->loop->base, kill_worker, copy));
	call->state = copy;
	call->cancel = cancel;
	if (!copy->remote)
		begin(copy);
	return 0;
}

const struct request request_copy = { .name = "copy", .nr_fds = 1, .start = start_copy };
