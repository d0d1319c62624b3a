// SPDX-License-Identifier: GPL-2.0
/* A command in a Tier 1 sandbox: a child of the Supervisor's, in a cgroup of its own. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/cgroup.h"
#include "session/container.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/oci.h"
#include "telemetry/resource.h"

/**
 * struct container_process - exec->process at Tier 1
 * @exec: its owner
 * @cgroup: its name within the sandbox's
 * @call: the runtime, which ends as soon as the command has started
 * @on_log: waits for its log to close, as it does at the command's execve()
 * @command: the command itself
 * @pending: a signal that came while the runtime ran, or 0
 * @oom_kills: the sandbox's count at the launch
 */
struct container_process {
	struct exec *exec;
	char *cgroup;
	struct runtime_call call;
	struct event *on_log;
	struct child command;
	int pending;
	uint64_t oom_kills;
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
	return user_find(box->root, exec->config->user ?: "0", &exec->user, err);
}

static uint64_t count_oom_kills(const struct container *box)
{
	uint64_t count;

	return cgroup_figure(box->cgroup, "memory.events", "oom_kill", &count) ? count : 0;
}

/* A PID 1 on its way out is reaped only after the command, but has dropped its root before. */
static bool sandbox_lives(const struct container *box)
{
	__autofree char *root = xasprintf("/proc/%d/root", box->init.pid);

	return box->init.running && !access(root, F_OK);
}

static void on_log(evutil_socket_t fd, short what, void *arg)
{
	struct container_process *process = arg;

	if (!runtime_call_read(&process->call))
		return;
	event_drop(&process->on_log);
	if (!process->call.error)
		exec_started(process->exec);
}

static void finish(struct container_process *process, int status, bool started)
{
	struct exec *exec = process->exec;
	struct container *box = exec->session->box;
	struct exec_end end = {
		.status = status,
		.oom_kills = count_oom_kills(box) - process->oom_kills,
	};
	const char *error;
	int code;

	event_drop(&process->on_log);
	runtime_call_read(&process->call);
	error = process->call.error;
	code = error ? runtime_exec_errno(error) : 0;
	if (started && !error)
		exec_started(exec);

	if (code) {
		exec_cannot_run(exec, code, &end);
	} else if (!started && process->pending == SIGKILL) {
		end.status = W_EXITCODE(0, SIGKILL);
	} else if (error || !started) {
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, EIO, "cannot start the command: %s",
			error ?: "the runtime gave no reason");
	} else if (WIFSIGNALED(status) && !end.oom_kills && !sandbox_lives(box)) {
		end.not_run = EXIT_SUPERVISOR;
		pb_fail(&end.error, ESRCH, "the sandbox died under the command: its PID 1 ended");
	}
	container_read_events(box);
	exec_ended(exec, &end);
}

static void on_command_end(struct child *command)
{
	finish(container_of(command, struct container_process, command), command->status, true);
}

static void on_runtime_end(struct child *runtime)
{
	struct container_process *process = container_of(runtime, struct container_process,
							 call.child);
	struct exec *exec = process->exec;
	const struct container *box = exec->session->box;
	pid_t pid = runtime->status ? 0 : runtime_call_pid(&process->call);

	if (pid) {
		process->on_log = must(event_new(exec->session->loop->base, process->call.log,
						 EV_READ | EV_PERSIST, on_log, process));
		event_add(process->on_log, NULL);
	}
	loop_adopt(exec->session->loop, &process->command, pid);
	if (!pid) {
		cgroup_kill(box->cgroup, process->cgroup);
		finish(process, 0, false);
	} else if (process->pending) {
		exec_signal(exec, process->pending);
	}
}

int container_launch(struct exec *exec, const int stdio[3], struct pb_error *err)
{
	struct container_process *process = xnew(struct container_process);
	struct container *box = exec->session->box;
	json_t *spec;

	exec->process = process;
	process->exec = exec;
	process->cgroup = xasprintf("job-%u", exec->number);
	process->call.log = -1;
	process->call.child.ended = on_runtime_end;
	process->command.ended = on_command_end;
	process->oom_kills = count_oom_kills(box);

	if (mkdirat(box->cgroup, process->cgroup, 0755))
		return pb_fail_errno(err, "cannot make a cgroup for the command");
	spec = oci_process(exec->argv, exec->env, exec->cwd, &exec->user);
	if (!spec)
		return pb_fail(err, EILSEQ, "the command, --env and --cwd must be UTF-8; %s",
			       "make other bytes inside, with printf");
	return runtime_exec(&box->runtime, spec, process->cgroup, stdio, &process->call, err);
}

void container_signal(struct exec *exec, int number)
{
	struct container_process *process = exec->process;
	const struct container *box = exec->session->box;
	pid_t group;

	if (number == SIGKILL)
		cgroup_kill(box->cgroup, process->cgroup);
	if (process->call.child.running) {
		process->pending = number;
		if (number == SIGKILL)
			kill(process->call.child.pid, SIGKILL);
	} else if (process->command.running && number != SIGKILL) {
		/* The runtime gave it a session of its own, so its group is all inside. */
		group = getpgid(process->command.pid);
		kill(group > 1 ? -group : process->command.pid, number);
	}
}

void container_forget(struct exec *exec)
{
	struct container_process *process = exec->process;
	const struct container *box = exec->session->box;

	if (!process)
		return;
	if (process->call.child.running) {
		kill(process->call.child.pid, SIGKILL);
		loop_adopt(exec->session->loop, NULL, 0);
	}
	event_drop(&process->on_log);
	runtime_call_free(&process->call);
	loop_unwatch(&process->command);
	/* It stays while anything is left in it. */
	unlinkat(box->cgroup, process->cgroup, AT_REMOVEDIR);
	free(process->cgroup);
	free(process);
}
