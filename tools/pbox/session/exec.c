// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "session/alloc.h"
#include "session/exec.h"
#include "session/exit.h"
#include "session/fs.h"

/* The time-out counts from the command's start, but a launch that hangs must end too. */
#define LAUNCH_LIMIT	(120 * NSEC_PER_SEC)

static const char *const outcome_names[] = {
	[OUTCOME_EXITED] = "exited",
	[OUTCOME_SIGNALLED] = "signalled",
	[OUTCOME_TIMED_OUT] = "timed_out",
	[OUTCOME_OOM] = "oom",
	[OUTCOME_UNAVAILABLE] = "unavailable",
};

static void make_environment(struct exec *exec)
{
	__autofree char *home = xasprintf("HOME=%s", exec->user.home);
	unsigned int count = 0;

	env_put(&exec->env, &count,
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
	env_put(&exec->env, &count, "LANG=C.UTF-8");
	env_put(&exec->env, &count, home);
	if (exec->user.name) {
		__autofree char *user = xasprintf("USER=%s", exec->user.name);
		__autofree char *logname = xasprintf("LOGNAME=%s", exec->user.name);

		env_put(&exec->env, &count, user);
		env_put(&exec->env, &count, logname);
	}
	for (unsigned int i = 0; i < exec->config->nr_env; i++)
		env_put(&exec->env, &count, exec->config->env[i]);
}

/* The command is on the record before it can do anything. */
static int note_command(struct exec *exec, struct pb_error *err)
{
	struct session *session = exec->session;
	struct record *record = &session->record;
	json_t *fields = json_pack("{si,sI,sI}", "command", exec->number,
				   "uid", (json_int_t)exec->user.uid,
				   "gid", (json_int_t)exec->user.gid);

	fields = evidence_with_strings(fields, "argv", exec->argv);
	fields = evidence_with_strings(fields, "env", exec->env);
	fields = evidence_with_string(fields, "cwd", exec->cwd);
	json_decref(record->command);
	record->command = json_incref(json_object_get(fields, "argv"));
	return evidence_append(session->evidence, "command", fields, err) ?:
	       evidence_flush(session->evidence, err) ?: record_save(record, err);
}

static void on_timeout(evutil_socket_t fd, short what, void *arg)
{
	struct exec *exec = arg;

	exec->timed_out = true;
	exec_signal(exec, SIGKILL);
}

static int launch(struct exec *exec, const struct exec_streams *streams, struct pb_error *err)
{
	struct session *session = exec->session;
	unsigned int number = exec->number;
	struct relay **relays = exec->relays;
	int ends[3] = { -1, -1, -1 };
	int ret;

	ret = relay_input(session, number, streams->input, &relays[0], &ends[0], err) ?:
	      relay_output(session, number, "stdout", streams->output, &relays[1], &ends[1], err) ?:
	      relay_output(session, number, "stderr", streams->errors, &relays[2], &ends[2], err) ?:
	      session->tier->launch(exec, ends, err);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		close_fd(&ends[i]);
	return ret;
}

int exec_start(struct session *session, const struct exec_config *config, char *const *argv,
	       const struct exec_streams *streams, struct exec **started, struct pb_error *err)
{
	struct exec *exec = xnew(struct exec);
	int ret;

	exec->session = session;
	exec->config = config;
	exec->argv = argv;
	exec->number = ++session->commands;
	exec->deadline = FOREVER;
	exec->timer = must(evtimer_new(session->loop->base, on_timeout, exec));

	ret = session->tier->prepare(exec, err);
	if (!ret) {
		make_environment(exec);
		ret = note_command(exec, err) ?: launch(exec, streams, err);
	}
	if (ret)
		exec_free(exec);
	else if (config->timeout && !exec->started)
		timer_start(exec->timer, config->timeout + LAUNCH_LIMIT);
	*started = ret ? NULL : exec;
	return ret;
}

void exec_started(struct exec *exec)
{
	if (exec->started)
		return;
	exec->started = true;
	for (size_t i = 0; i < ARRAY_SIZE(exec->relays); i++)
		relay_start(exec->relays[i]);
	if (!exec->config->timeout)
		return;
	exec->deadline = now_monotonic() + exec->config->timeout;
	timer_start(exec->timer, exec->config->timeout);
}

void exec_signal(struct exec *exec, int number)
{
	if (!exec->ended)
		exec->session->tier->signal(exec, number);
}

void exec_cannot_run(const struct exec *exec, int code, struct exec_end *end)
{
	bool searched = code == ENOENT && !strchr(exec->argv[0], '/');

	end->not_run = code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	pb_fail(&end->error, code, "cannot run '%s': %s", exec->argv[0],
		searched ? "command not found" : strerror(code));
}

static void judge(struct exec *exec)
{
	const struct exec_end *end = &exec->end;
	bool killed = WIFSIGNALED(end->status) && WTERMSIG(end->status) == SIGKILL;

	if (end->not_run) {
		exec->outcome = end->not_run == EXIT_SUPERVISOR ? OUTCOME_UNAVAILABLE :
								  OUTCOME_EXITED;
		exec->status = end->not_run;
	} else if (exec->timed_out && killed) {
		exec->outcome = OUTCOME_TIMED_OUT;
		exec->status = EXIT_TIMED_OUT;
	} else if (WIFSIGNALED(end->status)) {
		exec->outcome = killed && end->oom_kills ? OUTCOME_OOM : OUTCOME_SIGNALLED;
		exec->status = EXIT_SIGNAL_BASE + WTERMSIG(end->status);
	} else {
		exec->outcome = OUTCOME_EXITED;
		exec->status = WEXITSTATUS(end->status);
	}
}

static void close_streams(struct exec *exec)
{
	for (size_t i = 0; i < ARRAY_SIZE(exec->relays); i++) {
		relay_close(exec->relays[i]);
		exec->relays[i] = NULL;
	}
}

void exec_ended(struct exec *exec, const struct exec_end *end)
{
	struct record *record = &exec->session->record;
	json_t *fields;

	event_del(exec->timer);
	close_streams(exec);
	exec->end = *end;
	exec->ended = true;
	judge(exec);

	fields = json_pack("{si,ss,si}", "command", exec->number,
			   "outcome", outcome_names[exec->outcome], "status", exec->status);
	if (end->not_run)
		fields = evidence_with_string(fields, "error", end->error.text);
	else if (WIFSIGNALED(end->status))
		xjson_set(fields, "signal", json_integer(WTERMSIG(end->status)));
	if (end->oom_kills)
		xjson_set(fields, "oom_kills", json_integer((json_int_t)end->oom_kills));
	session_note(exec->session, "exit", fields);

	free(record->outcome);
	record->outcome = xstrdup(outcome_names[exec->outcome]);
	record->status = exec->status;
}

void exec_free(struct exec *exec)
{
	if (!exec)
		return;
	exec->session->tier->forget(exec);
	close_streams(exec);
	event_drop(&exec->timer);
	user_free(&exec->user);
	strings_free(exec->env);
	free(exec->cwd);
	free(exec);
}
