// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "session/alloc.h"
#include "session/caller.h"

#define PATIENCE	(2 * NSEC_PER_SEC)

int caller_open(struct caller *caller, struct loop *loop, int output, int errors,
		struct pb_error *err)
{
	caller->loop = loop;
	caller->deadline = FOREVER;
	return sink_open(&caller->output, loop, output, err) ?:
	       sink_open(&caller->errors, loop, errors, err);
}

void caller_close(struct caller *caller)
{
	event_drop(&caller->patience);
	sink_close(&caller->output);
	sink_close(&caller->errors);
}

static void on_end(void *arg)
{
	struct caller *caller = arg;
	struct exec *exec = caller->exec;

	caller->outcome = exec->outcome;
	caller->deadline = exec->deadline;
	caller->cut_short = exec->interrupted || exec->outcome.kind == OUTCOME_TIMED_OUT;
	if (exec->outcome.kind == OUTCOME_OOM)
		session_tell(&caller->errors, "the command ran out of memory; see --memory");
	else if (exec->outcome.disk_full && exec->outcome.kind != OUTCOME_UNAVAILABLE)
		session_tell(&caller->errors, "the sandbox's disk is full");
	caller->exec = NULL;
	exec_free(exec);
	if (caller->ended)
		caller->ended(caller);
}

int caller_start(struct caller *caller, struct session *session, struct exec_request *request,
		 struct pb_error *err)
{
	request->output = &caller->output;
	request->errors = &caller->errors;
	request->ended = on_end;
	request->arg = caller;
	return exec_start(session, request, &caller->exec, err);
}

static void review_soon(void *arg)
{
	struct caller *caller = arg;

	if (caller->patience)
		event_active(caller->patience, 0, 0);
}

void caller_interrupt(struct caller *caller, int number)
{
	caller->signal = caller->signal ?: number;
	if (caller->exec)
		exec_interrupt(caller->exec, number);
	review_soon(caller);
}

void caller_abort(struct caller *caller, const struct pb_error *why)
{
	caller->abort = *why;
	if (caller->exec)
		exec_abort(caller->exec, why);
	review_soon(caller);
}

static void check_sink(struct caller *caller, const struct sink *sink, const char *name)
{
	struct pb_error err;

	if (!sink->error || sink->error == EPIPE)
		return;
	pb_fail(&err, sink->error, "cannot write to standard %s: %s", name, strerror(sink->error));
	outcome_fail(&caller->outcome, &err);
}

static void end_delivery(struct caller *caller, bool whole)
{
	if (whole) {
		check_sink(caller, &caller->output, "output");
		/* A terminal that has hung up fails pbox's own notices too. */
		if (!caller->signal)
			check_sink(caller, &caller->errors, "error");
	} else if (!caller->cut_short && (caller->signal || !caller->abort.code)) {
		outcome_cut_short(&caller->outcome, caller->signal);
	} else if (!caller->cut_short) {
		outcome_fail(&caller->outcome, &caller->abort);
	}
	event_drop(&caller->patience);
	if (caller->delivered)
		caller->delivered(caller);
}

static void review(evutil_socket_t fd, short what, void *arg)
{
	struct caller *caller = arg;
	size_t backlog = sink_backlog(&caller->output) + sink_backlog(&caller->errors);
	uint64_t left = time_left(caller->deadline);

	if (!backlog || ((what & EV_TIMEOUT) && backlog == caller->backlog)) {
		end_delivery(caller, !backlog);
	} else if (caller->cut_short || caller->signal || caller->abort.code || !left) {
		caller->backlog = backlog;
		timer_start(caller->patience, PATIENCE);
	} else if (left != FOREVER) {
		timer_start(caller->patience, left);
	}
}

void caller_deliver(struct caller *caller)
{
	caller->patience = must(evtimer_new(caller->loop->base, review, caller));
	caller->output.emptied = review_soon;
	caller->output.arg = caller;
	caller->errors.emptied = review_soon;
	caller->errors.arg = caller;
	review_soon(caller);
}
