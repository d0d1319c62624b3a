// SPDX-License-Identifier: GPL-2.0
/*
 * The host keeps a command's streams, time-out and record, and the guest runs it: see
 * guest/command.c.  The guest may lie about a command, but cannot keep one from ending.
 */
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "evidence/jcs.h"
#include "session/alloc.h"
#include "session/exit.h"
#include "session/stored.h"
#include "telemetry/notes.h"
#include "vm/call.h"
#include "vm/exec.h"
#include "vm/settings.h"

/* What is left of the wait for a killed command, once the Supervisor has had another signal. */
#define LAST_PATIENCE	(2 * NSEC_PER_SEC)

enum { STREAM_NOTES = 3, STREAM_COUNT };

/**
 * struct vm_process - exec->process at Tier 3
 * @exec: its owner
 * @vm: where it runs
 * @id: by which the guest knows it
 * @call: its "prepare" or "launch", until that is answered
 * @launched: the guest has been told to start it
 * @over: the exec has been told of its end
 * @signal: one that came before it was launched, or 0
 * @signals: the Supervisor's count of those, at the last kill
 * @streams: its stdin, stdout, stderr and notes; or 0
 * @timer: ends it without the guest
 */
struct vm_process {
	struct exec *exec;
	struct vm *vm;
	json_int_t id;
	struct vm_call *call;
	bool launched;
	bool over;
	int signal;
	unsigned int signals;
	int streams[STREAM_COUNT];
	struct event *timer;
};

static struct vm_call *ask(struct vm_process *process, const char *kind, json_t *fields,
			   vm_reply_fn *done)
{
	xjson_set(must(fields), "id", json_integer(process->id));
	return vm_ask(process->vm, kind, fields, done, process);
}

static void finish(struct vm_process *process, const struct exec_end *end)
{
	vm_call_forget(process->call);
	process->call = NULL;
	process->over = true;
	event_del(process->timer);
	exec_ended(process->exec, end);
}

static void fail(struct vm_process *process, const struct pb_error *why)
{
	finish(process, &(struct exec_end){ .not_run = EXIT_SUPERVISOR, .error = *why });
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct vm_process *process = arg;
	struct pb_error err;

	if (process->signal && !process->vm->gone.code) {
		finish(process, &(struct exec_end){ .status = W_EXITCODE(0, process->signal) });
		return;
	}
	pb_fail(&err, ETIMEDOUT, "the guest did not end command %u when it was killed",
		process->exec->number);
	vm_lose(process->vm, &err);
	fail(process, &process->vm->gone);
}

static char *take_text(const json_t *reply, const char *name)
{
	const json_t *value = json_object_get(reply, name);

	return json_string_length(value) < 3UL * PATH_MAX ? stored_text(value) : NULL;
}

static int take_user(struct exec *exec, const json_t *reply, struct pb_error *err)
{
	json_int_t uid, gid;

	exec->cwd = take_text(reply, "cwd");
	exec->user.home = take_text(reply, "home");
	exec->user.name = take_text(reply, "name");
	if (json_unpack((json_t *)reply, "{sI,sI}", "uid", &uid, "gid", &gid) ||
	    uid != (uid_t)uid || gid != (gid_t)gid || !exec->cwd || *exec->cwd != '/' ||
	    !exec->user.home)
		return pb_fail(err, EPROTO, "the guest gave no user or folder for the command");
	exec->user.uid = (uid_t)uid;
	exec->user.gid = (gid_t)gid;
	return 0;
}

static void on_prepared(void *arg, const json_t *reply, const struct pb_error *failure)
{
	struct vm_process *process = arg;
	struct pb_error err;

	process->call = NULL;
	if (process->signal)
		return;
	if (!failure && take_user(process->exec, reply, &err)) {
		vm_lose(process->vm, &err);
		failure = &err;
	}
	exec_prepared(process->exec, failure);
	process->over = !process->launched;
}

int vm_exec_prepare(struct exec *exec, struct pb_error *err)
{
	struct vm_process *process = xnew(struct vm_process);
	const struct exec_config *config = exec->config;
	struct vm *vm = vm_of(exec->session);

	process->exec = exec;
	process->vm = vm;
	process->id = ++vm->last_command;
	process->timer = must(evtimer_new(exec->session->loop->base, on_timer, process));
	exec->process = process;
	process->call = ask(process, "prepare",
			    json_pack("{so,si,sb,so,so,so}", "argv", vm_texts_pack(exec->argv),
				      "role", exec->request.role, "tty", exec->request.tty,
				      "user", stored_string(config->user),
				      "cwd", stored_string(config->cwd),
				      "tool", tool_config_to_json(&config->tool)), on_prepared);
	return EXEC_LATER;
}

static void on_launched(void *arg, const json_t *reply, const struct pb_error *failure)
{
	struct vm_process *process = arg;

	process->call = NULL;
	if (failure)
		fail(process, failure);
}

static json_t *pack_size(const struct winsize *size)
{
	return size ? json_pack("[ii]", size->ws_row, size->ws_col) : json_null();
}

static int open_streams(struct vm_process *process, const int stdio[3], struct pb_error *err)
{
	const struct exec *exec = process->exec;
	const int fds[STREAM_COUNT] = {
		stdio[0], stdio[1], exec->request.tty ? -1 : stdio[2], exec->notes
	};

	for (int i = 0; i < STREAM_COUNT; i++) {
		int ret = fds[i] < 0 ? 0 : link_open(process->vm->link,
						     fcntl(fds[i], F_DUPFD_CLOEXEC, 0),
						     i ? LINK_WRITES : LINK_READS, err);

		if (ret < 0) {
			while (i--)
				link_reset(process->vm->link, process->streams[i]);
			return ret;
		}
		process->streams[i] = ret;
	}
	return 0;
}

int vm_exec_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	struct vm_process *process = exec->process;
	const int *streams = process->streams;
	int ret = open_streams(process, stdio, err);

	if (ret)
		return ret;
	process->launched = true;
	process->vm->has_harness |= exec->request.role == PBOX_ROLE_HARNESS;
	process->call = ask(process, "launch",
			    json_pack("{si,so,so,s[iiii]}", "number", exec->number,
				      "env", vm_texts_pack(exec->env),
				      "size", pack_size(&exec->request.size),
				      "streams", streams[0], streams[1], streams[2], streams[3]),
			    on_launched);
	return 0;
}

void vm_exec_set_terminal(struct exec *exec, const struct winsize *size)
{
	ask(exec->process, "terminal", json_pack("{so}", "size", pack_size(size)), NULL);
}

static void await_kill(struct vm_process *process)
{
	unsigned int signals = process->exec->session->loop->signals;

	if (!evtimer_pending(process->timer, NULL))
		timer_start(process->timer, VM_REPLY_LIMIT);
	else if (signals > MAX(process->signals, 1U) && !process->vm->gone.code)
		timer_start(process->timer, LAST_PATIENCE);
	process->signals = signals;
}

void vm_exec_signal(struct exec *exec, int number)
{
	struct vm_process *process = exec->process;

	if (!process->launched) {
		process->signal = number;
		if (!process->over)
			timer_start(process->timer, 0);
		return;
	}
	ask(process, "signal", json_pack("{si}", "signal", number), NULL);
	if (number == SIGKILL && !process->over)
		await_kill(process);
}

void vm_exec_forget(struct exec *exec)
{
	struct vm_process *process = exec->process;

	if (!process)
		return;
	vm_call_forget(process->call);
	ask(process, "forget", json_object(), NULL);
	event_drop(&process->timer);
	free(process);
}

/* NULL for one that the host has ended by itself. */
static struct vm_process *find_running(const struct vm *vm, const json_t *fields)
{
	json_int_t id = json_integer_value(json_object_get(fields, "id"));

	for (struct exec *exec = LIST_FIRST(&vm->session->execs); exec; exec = LIST_NEXT(exec, link)) {
		struct vm_process *process = exec->process;

		if (process && process->id == id)
			return process->launched && !process->over ? process : NULL;
	}
	return NULL;
}

int vm_exec_started(struct vm *vm, json_t *fields, struct pb_error *err)
{
	struct vm_process *process = find_running(vm, fields);

	if (process)
		exec_started(process->exec);
	return 0;
}

/* The guest sent all that the command wrote before it told of the end. */
static void drain_output(struct vm_process *process)
{
	for (size_t i = 0; i < ARRAY_SIZE(process->exec->relays); i++) {
		while (link_flush_sink(process->vm->link, process->streams[i + 1]) &&
		       relay_drain(process->exec->relays[i]))
			;
	}
	/* A session that stops next reads only what is in the pipe. */
	while (link_flush_sink(process->vm->link, process->streams[STREAM_NOTES]))
		notes_drain(process->exec->session);
}

static bool is_end(const struct exec_end *end)
{
	if (end->not_run)
		return end->error.code && end->not_run >= EXIT_SUPERVISOR &&
		       end->not_run <= EXIT_NOT_FOUND;
	return end->status == (uint16_t)end->status &&
	       (WIFEXITED(end->status) || (WIFSIGNALED(end->status) && WTERMSIG(end->status) < NSIG));
}

int vm_exec_ended(struct vm *vm, json_t *fields, struct pb_error *err)
{
	struct vm_process *process = find_running(vm, fields);
	struct exec_end end = {};
	json_int_t oom_kills;
	int disk_full;

	vm_take_error(fields, &end.error);
	if (json_unpack(fields, "{si,si,sI,sb}", "status", &end.status, "not_run", &end.not_run,
			"oom_kills", &oom_kills, "disk_full", &disk_full) ||
	    oom_kills < 0 || oom_kills > JCS_MAX_INTEGER || !is_end(&end))
		return pb_fail(err, EPROTO, "it tells of no possible end of a command");
	if (!process)
		return 0;
	/* The time-out is the host's, so a guest gains nothing by overlooking the kill. */
	if (process->exec->timed_out && !end.not_run)
		end.status = W_EXITCODE(0, SIGKILL);
	end.oom_kills = oom_kills;
	end.disk_full = disk_full;
	drain_output(process);
	finish(process, &end);
	return 0;
}

void vm_execs_expire(struct vm *vm)
{
	for (struct exec *exec = LIST_FIRST(&vm->session->execs); exec; exec = LIST_NEXT(exec, link)) {
		struct vm_process *process = exec->process;

		if (process && process->launched && !process->over)
			timer_start(process->timer, 0);
	}
}
