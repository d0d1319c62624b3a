// SPDX-License-Identifier: GPL-2.0
/* A command in a Tier 1 sandbox: a child of the Supervisor's, in a cgroup of its own. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/console.h"
#include "session/container.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/oci.h"
#include "telemetry/resource.h"

/* A file system refuses writes while it still has a few blocks. */
#define DISK_SLACK		(1 << 20)
#define DISK_SLACK_SHARE	32

/**
 * struct container_process - exec->process at Tier 1
 * @exec: its owner
 * @job: its cgroup, or NULL
 * @console: where its terminal comes, or NULL
 * @call: the runtime, which ends as soon as the command has started
 * @on_log: waits for its log to close, as it does at the command's execve()
 * @command: the command itself
 * @pending: a signal that came while the runtime ran, or 0
 */
struct container_process {
	struct exec *exec;
	struct job *job;
	struct console *console;
	struct runtime_call call;
	struct event *on_log;
	struct child command;
	int pending;
};

int container_prepare(struct exec *exec, struct pb_error *err)
{
	const struct container *box = exec->session->box;
	const char *cwd = exec->config->cwd ?: "/";
	__autoclose int folder = open_in_root(box->root, cwd, O_PATH | O_DIRECTORY);

	if (folder < 0)
		return pb_fail(err, errno, "--cwd: cannot start in %s: %m; --share adds a folder",
			       cwd);
	exec->cwd = path_join(*cwd == '/' ? "" : "/", cwd);
	return user_find(box->root, exec->config->user ?: "0", &exec->user, err) ?:
	       user_check_ids(&exec->user, &box->ids, err);
}

static bool disk_is_full(const struct container *box)
{
	struct statvfs fs;

	if (fstatvfs(box->root, &fs))
		return false;
	return (fs.f_files && !fs.f_favail) ||
	       (fs.f_bavail * fs.f_frsize < DISK_SLACK &&
		fs.f_bavail < fs.f_blocks / DISK_SLACK_SHARE);
}

/* A PID 1 on its way out is reaped only after the command, but has dropped its root before. */
static bool sandbox_lives(const struct container *box)
{
	__autofree char *root = xasprintf("/proc/%d/root", box->init.pid);

	return box->init.running && !access(root, F_OK);
}

static void on_terminal(void *arg, int master)
{
	struct container_process *process = arg;
	struct exec *exec = process->exec;
	struct pb_error err;

	if (exec_take_terminal(exec, master, container_host_id(exec->session->box, exec->user.uid),
			       &err))
		exec_abort(exec, &err);
}

/* The runtime has ended, so a terminal that has not come never will. */
static void start_streams(struct container_process *process)
{
	struct exec *exec = process->exec;
	struct pb_error err;

	if (process->console && !exec->relays[0]) {
		pb_fail(&err, EIO, "--tty: the runtime sent no terminal");
		exec_abort(exec, &err);
	}
	if (!exec->aborted.code || !process->console)
		exec_started(exec);
}

static void on_log(evutil_socket_t fd, short what, void *arg)
{
	struct container_process *process = arg;

	if (!runtime_call_read(&process->call))
		return;
	event_drop(&process->on_log);
	if (!process->call.error)
		start_streams(process);
}

static void finish(struct container_process *process, int status, bool started)
{
	struct exec *exec = process->exec;
	struct container *box = exec->session->box;
	struct exec_end end = {
		.status = status,
		.oom_kills = job_oom_kills(&box->jobs, process->job),
		.disk_full = status && disk_is_full(box),
	};
	const char *error;
	int code;

	event_drop(&process->on_log);
	runtime_call_read(&process->call);
	error = process->call.error;
	code = error ? runtime_exec_errno(error) : 0;
	if (started && !error)
		start_streams(process);

	if (code) {
		exec_cannot_run(exec, code, &end);
	} else if (!started && (process->pending == SIGKILL || end.oom_kills)) {
		end.status = W_EXITCODE(0, SIGKILL);
	} else if ((error || !started || WIFSIGNALED(status)) && !end.oom_kills &&
		   !sandbox_lives(box)) {
		session_wind_up(exec->session, "died");
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, ESRCH, "the sandbox died under the command: its PID 1 ended");
	} else if (error || !started) {
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, EIO, "cannot start the command: %s",
			error ?: "the runtime gave no reason");
	}
	container_read_events(box);
	exec_ended(exec, &end);
}

static void on_command_end(struct child *command)
{
	finish(container_of(command, struct container_process, command), command->status, true);
}

/* If that fails, the tree ends with the session. */
static void kill_tree(struct container_process *process)
{
	struct session *session = process->exec->session;
	struct container *box = session->box;
	struct pb_error err;

	if (!job_kill(&box->jobs, process->job) || errno == ENOENT)
		return;
	pb_fail_errno(&err, "cannot kill the processes of command %u", process->exec->number);
	session_fail(session, &err);
}

static void on_runtime_end(struct child *runtime)
{
	struct container_process *process = container_of(runtime, struct container_process,
							 call.child);
	struct exec *exec = process->exec;
	pid_t pid = runtime->status ? 0 : runtime_call_pid(&process->call);

	if (process->console)
		console_poll(process->console);
	if (pid) {
		process->on_log = must(event_new(exec->session->loop->base, process->call.log,
						 EV_READ | EV_PERSIST, on_log, process));
		event_add(process->on_log, NULL);
	}
	loop_adopt(exec->session->loop, &process->command, pid);
	if (!pid) {
		kill_tree(process);
		finish(process, 0, false);
	} else if (process->pending) {
		exec_signal(exec, process->pending);
	}
}

static int ask_for_terminal(struct container_process *process, json_t *spec, struct pb_error *err)
{
	__autofree char *name = xasprintf("%s.tty", process->job->name);
	const struct exec *exec = process->exec;
	const struct container *box = exec->session->box;
	int ret;

	if (box->runtime.kind == RUNTIME_RUNSC)
		return pb_fail(err, EOPNOTSUPP, "--tty is not built for runsc; leave it out");
	ret = console_open(exec->session->loop, box->stage, name, on_terminal, process,
			   &process->console, err);
	if (ret)
		return ret;
	process->call.console = console_path(process->console);
	xjson_set(spec, "terminal", json_true());
	xjson_set(spec, "consoleSize", json_pack("{si,si}", "height", exec->request.size.ws_row,
						 "width", exec->request.size.ws_col));
	return 0;
}

int container_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	__autojson json_t *spec = oci_process(exec->argv, exec->env, exec->cwd, &exec->user,
					      exec->session->config->caps);
	struct container *box = exec->session->box;
	struct container_process *process;
	int ret;

	if (!spec)
		return pb_fail(err, EILSEQ, "the command, --env and --cwd must be UTF-8; %s",
			       "make other bytes inside, with printf");
	process = xnew(struct container_process);
	exec->process = process;
	process->exec = exec;
	process->call.log = -1;
	process->call.child.ended = on_runtime_end;
	process->command.ended = on_command_end;

	ret = job_take(&box->jobs, &process->job, err);
	if (!ret && exec->session->config->has_seed)
		ret = job_number(&box->jobs, process->job, exec->number, err);
	if (!ret && !stdio)
		ret = ask_for_terminal(process, spec, err);
	return ret ?: runtime_exec(&box->runtime, json_incref(spec), process->job->name, stdio,
				   &process->call, err);
}

void container_signal(struct exec *exec, int number)
{
	struct container_process *process = exec->process;
	struct container *box = exec->session->box;
	pid_t group;

	if (number == SIGKILL)
		kill_tree(process);
	if (box->runtime.kind == RUNTIME_RUNSC)
		runtime_signal(&box->runtime, &process->call, number);
	if (process->call.child.running) {
		if (process->pending != SIGKILL)
			process->pending = number;
		if (number == SIGKILL)
			kill(process->call.child.pid, SIGKILL);
	} else if (process->command.running && number == SIGKILL) {
		kill(process->command.pid, SIGKILL);
	} else if (process->command.running && box->runtime.kind != RUNTIME_RUNSC) {
		/* The runtime gave it a session of its own, so its group is all inside. */
		group = getpgid(process->command.pid);
		kill(group > 1 ? -group : process->command.pid, number);
	}
}

void container_forget(struct exec *exec)
{
	struct container_process *process = exec->process;
	struct container *box = exec->session->box;

	if (!process)
		return;
	if (process->call.child.running) {
		kill(process->call.child.pid, SIGKILL);
		loop_adopt(exec->session->loop, NULL, 0);
	}
	event_drop(&process->on_log);
	runtime_call_free(&process->call);
	loop_unwatch(&process->command);
	console_close(process->console);
	if (process->job)
		job_give_back(&box->jobs, process->job);
	free(process);
}

void container_describe(struct session *session, json_t *status)
{
	static const struct {
		const char *name, *file, *key;
	} figures[] = {
		{ "memory_bytes", "memory.current", NULL },
		{ "pids", "pids.current", NULL },
		{ "cpu_usec", "cpu.stat", "usage_usec" },
		{ "oom_kills", "memory.events", "oom_kill" },
	};
	const struct container *box = session->box;
	struct pb_status sandbox;
	struct pb_error ignored;
	uint64_t value;

	xjson_set(status, "init_pid", json_integer(box->init.pid));
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
		if (cgroup_figure(box->cgroup, figures[i].file, figures[i].key, &value))
			xjson_set(status, figures[i].name, json_integer((json_int_t)value));
	}
	if (session->config->network) {
		xjson_set(status, "network", json_string(session->config->network));
		xjson_set(status, "address", member_address(box->member.number));
	}
	xjson_set(status, "paused", json_boolean(box->pause.paused));
	xjson_set(status, "disk_full", json_boolean(disk_is_full(box)));
	if (box->registered &&
	    !pb_sandbox_get(box->client, session->config->name, &sandbox, &ignored))
		xjson_set(status, "holds_waiting",
			  json_integer((json_int_t)sandbox.counters[PBOX_COUNTER_HOLDS_WAITING]));
}
