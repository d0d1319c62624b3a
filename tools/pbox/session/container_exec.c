// SPDX-License-Identifier: GPL-2.0
/* A command in a Tier 1 sandbox: a child of the Supervisor's, in a cgroup of its own. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/console.h"
#include "session/container.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/oci.h"
#include "telemetry/resource.h"
#include "tool/wasi.h"

/**
 * struct container_process - exec->process at Tier 1
 * @exec: its owner
 * @role: where it runs; NULL once that was a tool's, and is gone
 * @wake: while it waits for that to be up, goes on with it
 * @stdio: and the streams that it is to get, or -1
 * @notes: likewise
 * @job: its cgroup, or NULL
 * @console: where its terminal comes, or NULL
 * @call: the runtime, which ends as soon as the command has started
 * @on_log: waits for its log to close, as it does at the command's execve()
 * @command: the command itself
 * @pending: a signal that came before it had started, or 0
 * @end: a tool's, until the rest of its processes have ended too
 */
struct container_process {
	struct exec *exec;
	struct role *role;
	struct event *wake;
	int stdio[3];
	int notes;
	struct job *job;
	struct console *console;
	struct runtime_call call;
	struct event *on_log;
	struct child command;
	int pending;
	struct exec_end end;
};

static void on_runtime_end(struct child *runtime);
static void on_command_end(struct child *command);

static int check_cwd(const struct role *role, const char *cwd, struct pb_error *err)
{
	__autoclose int folder = open_in_root(role->root, cwd, O_PATH | O_DIRECTORY);

	if (folder < 0)
		return pb_fail(err, errno, "--cwd: cannot start in %s: %m; --share adds a folder",
			       cwd);
	return 0;
}

static struct container_process *new_process(struct exec *exec, struct role *role)
{
	struct container_process *process = xnew(struct container_process);

	*process = (struct container_process) {
		.exec = exec,
		.role = role,
		.stdio = { -1, -1, -1 },
		.notes = -1,
		.call = { .log = -1, .child.ended = on_runtime_end },
		.command.ended = on_command_end,
	};
	return process;
}

/* A tool's process comes this early, to own the role. */
static int find_role(struct exec *exec, struct role **role, struct pb_error *err)
{
	struct container *box = exec->session->box;

	*role = &box->roles[exec->request.role];
	if (exec->request.role != PBOX_ROLE_TOOL)
		return 0;
	if (sub_sandbox_new(box, &exec->config->tool, role, err))
		return -err->code;
	sub_sandbox_of(*role)->wasi = wasi_wanted(exec);
	exec->process = new_process(exec, *role);
	return 0;
}

int container_prepare(struct exec *exec, struct pb_error *err)
{
	struct container *box = exec->session->box;
	const char *cwd = exec->config->cwd ?: "/";
	struct role *role;
	int ret = find_role(exec, &role, err) ?: role_ask(role, err);

	/* The folder may be on a mount that the runtime has yet to make. */
	if (!ret && role->state == ROLE_UP)
		ret = check_cwd(role, cwd, err);
	if (ret)
		return ret;
	exec->cwd = path_join(*cwd == '/' ? "" : "/", cwd);
	return user_find(role->root, exec->config->user ?: "0", &exec->user, err) ?:
	       user_check_ids(&exec->user, &box->ids, err);
}

/* A PID 1 on its way out is reaped only after the command, but has dropped its root before. */
static bool role_lives(const struct role *role)
{
	__autofree char *root = xasprintf("/proc/%d/root", role->init.pid);

	return role->init.running && !access(root, F_OK);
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

	if (process->console && exec->slave < 0) {
		pb_fail(&err, EIO, "--tty: the runtime sent no terminal");
		exec_abort(exec, &err);
	}
	process->role->ran = true;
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

static void stop_waiting(struct container_process *process)
{
	event_drop(&process->wake);
	for (size_t i = 0; i < ARRAY_SIZE(process->stdio); i++)
		close_fd(&process->stdio[i]);
	close_fd(&process->notes);
}

/* Drops all that it has in its role. */
static void leave_role(struct container_process *process)
{
	stop_waiting(process);
	if (process->call.child.running) {
		kill(process->call.child.pid, SIGKILL);
		loop_adopt(process->exec->session->loop, NULL, 0);
	}
	event_drop(&process->on_log);
	runtime_call_free(&process->call);
	loop_unwatch(&process->command);
	console_close(process->console);
	if (process->job)
		job_give_back(&process->role->jobs, process->job);
	process->role = NULL;
}

static void on_emptied(void *arg)
{
	struct container_process *process = arg;

	container_read_events(process->role->box);
	exec_ended(process->exec, &process->end);
	leave_role(process);
}

/* Whoever hears of a tool's end may rely on it that nothing of the tool still writes. */
static void report_end(struct container_process *process, const struct exec_end *end)
{
	struct sub_sandbox *sub = sub_sandbox_of(process->role);

	if (sub) {
		process->end = *end;
		sub_sandbox_end(sub, on_emptied, process);
	} else {
		container_read_events(process->role->box);
		exec_ended(process->exec, end);
	}
}

/* All of a tool's cgroup is its command's: the victim may be the PID 1, and the rest with it. */
static uint64_t count_oom_kills(const struct container_process *process)
{
	const struct role *role = process->role;
	uint64_t count;

	if (!sub_sandbox_of(role))
		return job_oom_kills(&role->jobs, process->job);
	return cgroup_figure(role->cgroup, "memory.events", "oom_kill", &count) ? count : 0;
}

static void finish(struct container_process *process, int status, bool started)
{
	struct exec *exec = process->exec;
	const struct role *role = process->role;
	struct exec_end end = {
		.status = status,
		.oom_kills = count_oom_kills(process),
		.disk_full = status && role_disk_is_full(role),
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
		   !sub_sandbox_of(role) && !role_lives(role)) {
		session_wind_up(exec->session, "died");
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, ESRCH, "the sandbox died under the command: its PID 1 ended");
	} else if (error || !started) {
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, EIO, "cannot start the command: %s",
			error ?: "the runtime gave no reason");
	}
	report_end(process, &end);
}

static void on_command_end(struct child *command)
{
	finish(container_of(command, struct container_process, command), command->status, true);
}

/* If that fails, the tree ends with the session. */
static void kill_tree(struct container_process *process)
{
	struct session *session = process->exec->session;
	struct pb_error err;

	if (!process->job || !job_kill(&process->role->jobs, process->job) || errno == ENOENT)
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
	ret = console_open(exec->session->loop, process->role->stage, name, on_terminal, process,
			   &process->console, err);
	if (ret)
		return ret;
	process->call.console = console_path(process->console);
	xjson_set(spec, "terminal", json_true());
	xjson_set(spec, "consoleSize", json_pack("{si,si}", "height", exec->request.size.ws_row,
						 "width", exec->request.size.ws_col));
	return 0;
}

static int run(struct container_process *process, const int stdio[3], int notes,
	       struct pb_error *err)
{
	const struct exec *exec = process->exec;
	__autojson json_t *spec = oci_process(exec->argv, exec->env, exec->cwd, &exec->user,
					      exec->session->config->caps);
	struct role *role = process->role;
	int ret;

	if (!spec)
		return pb_fail(err, EILSEQ, "the command, --env and --cwd must be UTF-8; %s",
			       "make other bytes inside, with printf");
	ret = job_take(&role->jobs, &process->job, err);
	if (!ret && exec->session->config->has_seed)
		ret = job_number(&role->jobs, process->job, exec->number, err);
	if (!ret && !stdio)
		ret = ask_for_terminal(process, spec, err);
	return ret ?: runtime_exec(&role->oci, json_incref(spec), process->job->name, stdio, notes,
				   &process->call, err);
}

/* Fills @end if it is a .wasm tool that cannot start. */
static bool is_refused(const struct container_process *process, struct exec_end *end)
{
	const struct exec *exec = process->exec;

	if (exec->module && wasi_check_dirs(exec, process->role->root, &end->error))
		end->not_run = EXIT_SUPERVISOR;
	else if (exec->module && wasi_check_module(exec, process->role->root))
		exec_cannot_run(exec, errno, end);
	return end->not_run;
}

static void on_wake(evutil_socket_t fd, short what, void *arg)
{
	struct container_process *process = arg;
	struct exec *exec = process->exec;
	struct exec_end end = {};

	if (process->pending == SIGKILL)
		end.status = W_EXITCODE(0, SIGKILL);
	else if (role_ask(process->role, &end.error) ||
		 check_cwd(process->role, exec->cwd, &end.error) || is_refused(process, &end) ||
		 run(process, exec->request.tty ? NULL : process->stdio, process->notes, &end.error))
		end.not_run = end.not_run ?: EXIT_SUPERVISOR;
	stop_waiting(process);
	if (end.status || end.not_run)
		report_end(process, &end);
}

static void wake_commands(struct role *role)
{
	const struct session *session = role->box->session;

	for (struct exec *exec = LIST_FIRST(&session->execs); exec; exec = LIST_NEXT(exec, link)) {
		struct container_process *process = exec->process;

		if (process && process->role == role && process->wake)
			event_active(process->wake, 0, 0);
	}
}

static bool keep(int fd, int *copy)
{
	*copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 || *copy >= 0;
}

static int await_role(struct container_process *process, const int stdio[3], struct pb_error *err)
{
	bool kept = keep(process->exec->notes, &process->notes);

	for (size_t i = 0; kept && stdio && i < ARRAY_SIZE(process->stdio); i++)
		kept = keep(stdio[i], &process->stdio[i]);
	if (!kept)
		return pb_fail_errno(err, "cannot keep the command's streams");
	process->wake = must(event_new(process->exec->session->loop->base, -1, 0, on_wake, process));
	process->role->settled = wake_commands;
	return 0;
}

int container_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	struct container *box = exec->session->box;
	struct container_process *process = exec->process ?:
					    new_process(exec, &box->roles[exec->request.role]);

	exec->process = process;
	wasi_wrap(exec);
	if (sub_sandbox_of(process->role))
		sub_sandbox_of(process->role)->command = exec->number;
	if (!role_is_busy(process->role) && !exec->module)
		return run(process, stdio, exec->notes, err);
	if (await_role(process, stdio, err))
		return -err->code;
	/* A module that cannot run is an outcome, which only the loop may tell. */
	if (!role_is_busy(process->role))
		event_active(process->wake, 0, 0);
	return 0;
}

void container_signal(struct exec *exec, int number)
{
	struct container_process *process = exec->process;
	struct container *box = exec->session->box;
	pid_t group;

	/* A guest is asked even after the end, when a tool has nothing left. */
	if (!process->role)
		return;
	if (number == SIGKILL)
		kill_tree(process);
	if (box->runtime.kind == RUNTIME_RUNSC)
		runtime_signal(&process->role->oci, &process->call, number);
	if (process->wake || process->call.child.running) {
		if (process->pending != SIGKILL)
			process->pending = number;
		if (number == SIGKILL && process->wake)
			event_active(process->wake, 0, 0);
		else if (number == SIGKILL)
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

	if (process && process->role) {
		if (sub_sandbox_of(process->role))
			sub_sandbox_end(sub_sandbox_of(process->role), NULL, NULL);
		leave_role(process);
	}
	free(process);
}
