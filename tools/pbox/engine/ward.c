// SPDX-License-Identifier: GPL-2.0
/*
 * The processes of an engine's container.  The request "process" is a foster's, with the engine's
 * three streams and a channel:
 *
 *	"process"	its OCI description
 *	"size"		for a terminal, [ROWS, COLUMNS]
 *
 * An empty message says that it is on the record.  The foster's messages have "pid", once the
 * channel has the process's streams; "size"; and its wait "status", or the "failure" to start it.
 * The reply lets the engine have its end.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/pidfd.h>

#include "engine/engine.h"
#include "engine/ward.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/passing.h"
#include "session/stored.h"
#include "telemetry/resource.h"

/* So long may the engine take over the last output, while it is not told of the end. */
#define DELIVERY_LIMIT	(30 * NSEC_PER_SEC)

static struct ward *ward_of(const struct exec *exec)
{
	return container_of(exec->request.arg, struct ward, caller);
}

static const json_t *field(const struct ward *ward, const char *name)
{
	return json_object_get(json_object_get(ward->call->request, "process"), name);
}

static char **texts_of(const json_t *list)
{
	char **texts = must(calloc(json_array_size(list) + 1, sizeof(*texts)));

	for (size_t i = 0; i < json_array_size(list); i++)
		texts[i] = xstrdup(json_string_value(json_array_get(list, i)) ?: "");
	return texts;
}

static uint64_t count_oom_kills(const struct session *session)
{
	uint64_t count;

	return cgroup_figure(session->cgroup, "memory.events", "oom_kill", &count) ? count : 0;
}

/* Given any path, crun joins the clock's namespace and then the user's, which is tampering. */
static bool can_join(const struct container *box)
{
	const json_t *section = json_object_get(box->session->engine->spec, "linux");
	const json_t *list = json_object_get(section, "namespaces");

	for (size_t i = 0; box->ids.first && i < json_array_size(list); i++) {
		if (json_string_length(json_object_get(json_array_get(list, i), "path")))
			return box->runtime.kind != RUNTIME_CRUN;
	}
	return true;
}

int engine_prepare(struct exec *exec, struct pb_error *err)
{
	struct session *session = exec->session;
	__autofree char *excess = NULL;
	const struct ward *ward;

	if (!exec->request.foreign)
		return pb_fail(err, EOPNOTSUPP, "session '%s' is an engine's container; %s",
			       session->record.name, "use the engine's 'exec'");
	if (session->commands && !can_join(session->box))
		return pb_fail(err, EOPNOTSUPP, "crun cannot enter a sandbox that has %s; %s",
			       "a user namespace and joined another namespace",
			       "give 'runtime: runc' in the host's file");
	ward = ward_of(exec);
	exec->env = texts_of(field(ward, "env"));
	exec->cwd = xstrdup(json_string_value(field(ward, "cwd")) ?: "/");
	exec->user.uid = json_integer_value(json_object_get(field(ward, "user"), "uid"));
	exec->user.gid = json_integer_value(json_object_get(field(ward, "user"), "gid"));
	excess = spec_excess(session->engine->spec,
			     json_object_get(ward->call->request, "process"));
	return engine_allow_excess(session->box, excess, err);
}

int engine_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	call_send(ward_of(exec)->call, json_object());
	return 0;
}

/* The runtime gave it a session of its own, so its group is all inside. */
void engine_signal(struct exec *exec, int number)
{
	struct ward *ward = ward_of(exec);

	if (!ward->pid) {
		ward->pending = number;
		return;
	}
	if (!pidfd_send_signal(ward->pidfd, 0, NULL, 0))
		kill(-ward->pid, number);
	pidfd_send_signal(ward->pidfd, number, NULL, 0);
}

static void free_ward(struct ward *ward)
{
	struct engine *engine = ward->call->session->engine;

	if (engine->first == ward)
		engine->first = NULL;
	caller_close(&ward->caller);
	strings_free(ward->argv);
	close_fd(&ward->pidfd);
	free(ward);
}

/* Whoever sees the container end finds its evidence sealed, unless the engine is in a hurry. */
void ward_review(struct ward *ward)
{
	struct call *call = ward->call;
	const struct engine *engine = call->session->engine;

	if (!ward->delivered || (engine->first == ward && !ward->sealed &&
				    !engine->signalled && !ward->orphaned))
		return;
	free_ward(ward);
	call_reply(call, json_object());
}

static void on_delivered(struct caller *caller)
{
	struct ward *ward = container_of(caller, struct ward, caller);

	ward->delivered = true;
	ward_review(ward);
}

static void on_sealed(struct call *call, const struct pb_error *failure)
{
	struct ward *ward = call->state;

	ward->sealed = true;
	ward_review(ward);
}

/* The process would have ended with all of this in the engine's pipe. */
static void make_room(const struct sink *sink)
{
	int size = fcntl(sink->fd, F_GETPIPE_SZ);

	if (size > 0 && sink_backlog(sink))
		fcntl(sink->fd, F_SETPIPE_SZ, size + 2 * (int)sink_backlog(sink));
}

static void end_container(struct session *session, const struct outcome *outcome)
{
	session->engine->over = true;
	session->engine->signalled |= !!time_left(session->engine->stop_window);
	session->record.outcome = xstrdup(outcome_name(outcome->kind));
	session->record.status = outcome->status;
	if (outcome->kind == OUTCOME_TIMED_OUT)
		session_wind_up(session, "timed_out");
	else if (outcome->kind == OUTCOME_UNAVAILABLE)
		session_wind_up(session, "died");
	else if (session->engine->signalled)
		session_wind_up(session, "stopped");
}

static void on_end(struct caller *caller)
{
	struct ward *ward = container_of(caller, struct ward, caller);
	struct session *session = ward->call->session;

	ward->call->lingers = true;
	if (session->engine->first == ward)
		end_container(session, &caller->outcome);
	make_room(&caller->output);
	make_room(&caller->errors);
	caller->deadline = now_monotonic() + DELIVERY_LIMIT;
	caller_deliver(caller);
}

static int take_streams(struct ward *ward, struct exec *exec, struct pb_error *err)
{
	unsigned int count = 0, wanted = exec->request.tty ? 1 : 3;
	int fds[3];
	char byte;

	ward->pidfd = pidfd_open(ward->pid, 0);
	if (ward->pidfd < 0 ||
	    receive_with_fds(ward->call->fds[3], &byte, 1, fds, &count, wanted) < 0)
		return pb_fail_errno(err, "cannot take the process over");
	if (count < wanted) {
		while (count)
			close(fds[--count]);
		return pb_fail(err, EBADMSG, "the process came without its streams");
	}
	if (exec->request.tty)
		return exec_take_terminal(exec, *fds,
					  container_host_id(exec->session->box, exec->user.uid), err);
	exec_take_pipes(exec, fds);
	return 0;
}

static void on_up(struct ward *ward, struct exec *exec, pid_t pid)
{
	struct pb_error err;

	ward->pid = pid;
	if (take_streams(ward, exec, &err))
		exec_abort(exec, &err);
	else if (exec->session->engine->first != ward)
		exec_started(exec);
	if (ward->pending)
		exec_signal(exec, ward->pending);
}

static void finish(struct ward *ward, struct exec *exec, struct exec_end *end)
{
	struct container *box = exec->session->box;
	uint64_t oom_kills = count_oom_kills(exec->session);

	end->oom_kills = oom_kills > ward->oom_kills ? oom_kills - ward->oom_kills : 0;
	end->disk_full = end->status && role_disk_is_full(box->sut);
	container_read_events(box);
	exec_ended(exec, end);
}

/* By the words that engines go by. */
static void explain(const struct exec *exec, const char *failure, struct exec_end *end)
{
	if (strcasestr(failure, "not found in $PATH") ||
	    (strstr(failure, exec->argv[0]) && strcasestr(failure, strerror(ENOENT)))) {
		exec_cannot_run(exec, ENOENT, end);
	} else {
		end->not_run = EXIT_SUPERVISOR;
		pb_fail(&end->error, EIO, "cannot start the command: %s", failure);
	}
}

static void on_message(struct call *call, const json_t *message)
{
	__autofree char *failure = stored_text(json_object_get(message, "failure"));
	json_int_t pid = json_integer_value(json_object_get(message, "pid"));
	const json_t *status = json_object_get(message, "status");
	struct exec_end end = { .status = (int)json_integer_value(status) };
	struct ward *ward = call->state;
	struct exec *exec = ward->caller.exec;
	struct winsize size;

	if (!exec || exec->ended)
		return;
	if (pid > 1 && !ward->pid)
		on_up(ward, exec, (pid_t)pid);
	if (protocol_size(message, &size))
		exec_resize(exec, &size);
	if (failure)
		explain(exec, failure, &end);
	if (status || failure)
		finish(ward, exec, &end);
}

static void on_cancel(struct call *call, enum call_cut why)
{
	struct exec_end end = { .not_run = EXIT_SUPERVISOR };
	struct ward *ward = call->state;
	struct exec *exec = ward->caller.exec;

	if (why == CALL_SESSION_STOPS) {
		session_why_ended(call->session, &end.error);
		if (exec && !exec->ended)
			caller_abort(&ward->caller, &end.error);
		return;
	}
	ward->orphaned = true;
	if (exec && !exec->ended) {
		pb_fail(&end.error, EOWNERDEAD, "its parent was killed, so its status is not known");
		exec_signal(exec, SIGKILL);
		finish(ward, exec, &end);
	}
	ward_review(ward);
}

int engine_check_session(const struct session *session, struct pb_error *err)
{
	if (!session->engine)
		return pb_fail(err, EOPNOTSUPP, "session '%s' is no engine's", session->record.name);
	return 0;
}

static int ward_start(struct call *call, struct pb_error *err)
{
	struct session *session = call->session;
	struct exec_request request = {
		.foreign = true,
		.pid = call->peer.pid,
		.input = call->fds[STDIN_FILENO],
	};
	struct ward *ward;
	int ret = engine_check_session(session, err) ?:
		  spec_harden_process(json_object_get(call->request, "process"), err);

	if (ret)
		return ret;
	ward = xnew(struct ward);
	*ward = (struct ward) {
		.call = call,
		.caller = { .ended = on_end, .delivered = on_delivered },
		.pidfd = -1,
		.oom_kills = count_oom_kills(session),
	};
	ward->argv = texts_of(field(ward, "args"));
	request.argv = ward->argv;
	request.tty = protocol_size(call->request, &request.size);
	if (!session->commands) {
		session->engine->first = ward;
		session->record.command = json_deep_copy(field(ward, "args"));
		ret = record_save(&session->record, err);
		record_reserve(&session->record);
	}
	ret = ret ?: caller_open(&ward->caller, session->loop, call->fds[STDOUT_FILENO],
				 call->fds[STDERR_FILENO], err) ?:
	      caller_start(&ward->caller, session, &request, err);
	if (ret) {
		free_ward(ward);
		return ret;
	}
	for (int i = 0; i < 3; i++)
		close_fd(&call->fds[i]);
	call->state = ward;
	call->message = on_message;
	call->cancel = on_cancel;
	call->sealed = on_sealed;
	return 0;
}

const struct request request_process = { .name = "process", .nr_fds = 4, .start = ward_start };
