// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "evidence/format.h"
#include "session/alloc.h"
#include "session/exec.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/pause.h"
#include "session/settings.h"
#include "telemetry/notes.h"
#include "tool/door.h"
#include "tool/wasi.h"

/* The time-out counts from the command's start, but a launch that hangs must end too. */
#define LAUNCH_LIMIT	(120 * NSEC_PER_SEC)
/* After a signal, the command has this long to end by itself. */
#define GRACE		(5 * NSEC_PER_SEC)
/* What is left of an event once it has its type, number, time and link. */
#define COMMAND_SIZE_MAX	(EVIDENCE_MAX_LINE - 1024)

void exec_settings(const struct session *session, const struct exec_config *given,
		   const char *here, struct exec_config *merged)
{
	*merged = (struct exec_config){};
	if (here && !session->config->tier)
		merged->cwd = xstrdup(here);
	exec_config_merge(merged, &session->defaults);
	exec_config_merge(merged, &session->config->exec);
	if (given)
		exec_config_merge(merged, given);
}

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
	if (exec->request.tty)
		env_put(&exec->env, &count, "TERM=xterm");
	for (unsigned int i = 0; i < exec->config->nr_env; i++)
		env_put(&exec->env, &count, exec->config->env[i]);
	if (role_kinds[exec->request.role].takes_notes)
		env_put(&exec->env, &count, ROLE_NOTES_VARIABLE);
	if (exec->request.role == PBOX_ROLE_HARNESS) {
		__autofree char *path = door_path(exec->session);
		__autofree char *pair = xasprintf(DOOR_VARIABLE "=%s", path);

		env_put(&exec->env, &count, pair);
	}
}

static json_t *terminal_size(const struct exec *exec)
{
	return json_pack("[ii]", exec->request.size.ws_row, exec->request.size.ws_col);
}

static int settle_tool(struct exec *exec, struct pb_error *err)
{
	const struct config *session = exec->session->config;
	const struct exec_config *own = exec->request.config;
	const char *given = own ? tool_config_given(&own->tool) : NULL;

	if (given && exec->request.role == PBOX_ROLE_SUT)
		return pb_fail_usage(err, "--%s is for a tool; give --role tool", given);
	if (given && exec->request.role == PBOX_ROLE_HARNESS)
		return pb_fail_usage(err, "a Harness's tools have the session's --%s; %s", given,
				     "give it to 'pbox create'");
	if (exec->request.role == PBOX_ROLE_TOOL)
		tool_config_fill(&exec->settings.tool, session);
	return tool_config_check(&exec->settings.tool, session, err);
}

static int prepare_calls(struct exec *exec, struct pb_error *err)
{
	struct session *session = exec->session;

	if (exec->request.role == PBOX_ROLE_TOOL)
		return jitter_open(session, err);
	if (exec->request.role == PBOX_ROLE_HARNESS && !session->config->tier)
		return door_open_on_host(session, err);
	return 0;
}

/* For both ends of a command, as a reader may look at either alone. */
static void name_caller(const struct exec *exec, json_t *fields)
{
	if (exec->request.role == PBOX_ROLE_TOOL)
		xjson_set(fields, "caller",
			  json_string(exec->request.by_harness ? "harness" : "operator"));
}

/* The command is on the record before it can do anything. */
static int note_command(struct exec *exec, struct pb_error *err)
{
	struct session *session = exec->session;
	json_t *fields = json_pack("{si,ss,sI,sI}", "command", session->commands + 1,
				   "role", pb_role_name(exec->request.role),
				   "uid", (json_int_t)exec->user.uid,
				   "gid", (json_int_t)exec->user.gid);

	if (exec->request.tty) {
		xjson_set(fields, "tty", json_true());
		xjson_set(fields, "size", terminal_size(exec));
	}
	if (exec->config->timeout)
		xjson_set(fields, "timeout", get_duration(exec->config->timeout));
	name_caller(exec, fields);
	if (wasi_wanted(exec))
		xjson_set(fields, "wasi", json_true());
	if (exec->request.role == PBOX_ROLE_TOOL)
		xjson_set(fields, "tool", tool_config_to_json(&exec->config->tool));
	if (exec->config->user)
		fields = evidence_with_string(fields, "user", exec->config->user);
	fields = evidence_with_strings(fields, "argv", exec->argv);
	fields = evidence_with_strings(fields, "env", exec->env);
	fields = must(evidence_with_string(fields, "cwd", exec->cwd));
	/* An event that is too long would spoil the evidence of the whole session. */
	if (json_dumpb(fields, NULL, 0, JSON_COMPACT) > COMMAND_SIZE_MAX) {
		json_decref(fields);
		return pb_fail(err, E2BIG, "the command is too long to record; %s",
			       "pass its data on standard input");
	}
	exec->number = ++session->commands;
	return session_record(session, "command", fields, err);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct exec *exec = arg;

	if (exec->ended) {
		exec->request.ended(exec->request.arg);
		return;
	}
	exec->timed_out = true;
	exec_signal(exec, SIGKILL);
}

static void on_grace_end(evutil_socket_t fd, short what, void *arg)
{
	exec_interrupt(arg, SIGKILL);
}

/* The command would take a failed read for the end of its input. */
static void on_input_failure(void *arg, int code)
{
	struct pb_error err;

	pb_fail(&err, code, "cannot read standard input: %s", strerror(code));
	exec_abort(arg, &err);
}

/* Nobody takes the terminal's output.  It hangs up once the feed's master is closed too. */
static void hang_up(void *arg)
{
	struct exec *exec = arg;

	feed_free(exec->feed);
	exec->feed = NULL;
	if (exec->session->tier->set_terminal && !exec->ended)
		exec->session->tier->set_terminal(exec, NULL);
}

int exec_take_terminal(struct exec *exec, int master, uid_t owner, struct pb_error *err)
{
	__autoclose int given = master;
	int twin;

	exec->slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (exec->slave < 0 || fcntl(master, F_SETFL, O_NONBLOCK) ||
	    ioctl(master, TIOCSWINSZ, &exec->request.size) || fchown(exec->slave, owner, -1))
		return pb_fail_errno(err, "--tty: cannot set up the terminal");
	twin = fcntl(master, F_DUPFD_CLOEXEC, 0);
	if (twin < 0)
		return pb_fail_errno(err, "--tty: cannot set up the terminal");
	if (exec->feed)
		feed_connect(exec->feed, twin, exec->slave);
	else
		close(twin);
	given = -1;
	if (exec->session->inside) {
		exec->session->inside->take_terminal(exec, master);
		return 0;
	}
	exec->relays[0] = relay_new(exec->session, exec->number, "stdout", master,
				    exec->request.output);
	relay_on_break(exec->relays[0], hang_up, exec);
	return 0;
}

static int connect_pipe(struct exec *exec, int stream, int *theirs, struct pb_error *err)
{
	int ends[2], ours = stream == STDIN_FILENO;

	if (pipe2(ends, O_CLOEXEC))
		return pb_fail_errno(err, "cannot make a pipe");
	/* Any user inside may then open it again, as /dev/stdout. */
	fchmod(ends[0], 0666);
	fcntl(ends[ours], F_SETFL, O_NONBLOCK);
	*theirs = ends[!ours];
	if (stream == STDIN_FILENO)
		feed_connect(exec->feed, ends[ours], -1);
	else if (stream == STDOUT_FILENO)
		exec->relays[0] = relay_new(exec->session, exec->number, "stdout", ends[ours],
					    exec->request.output);
	else
		exec->relays[1] = relay_new(exec->session, exec->number, "stderr", ends[ours],
					    exec->request.errors);
	return 0;
}

static int open_notes(struct exec *exec, struct pb_error *err)
{
	if (!role_kinds[exec->request.role].takes_notes)
		return 0;
	exec->notes = notes_channel(exec->session, exec->number, err);
	if (exec->notes < 0)
		return exec->notes;
	/* Any user may open it again, to write.  With this mode, the module lets nobody read. */
	return fchmod(exec->notes, 0222) ? pb_fail_errno(err, "cannot make a pipe for notes") : 0;
}

static int launch(struct exec *exec, struct pb_error *err)
{
	const struct exec_request *request = &exec->request;
	struct session *session = exec->session;
	bool piped = !request->tty || session->tier->set_terminal;
	int ends[3] = { -1, -1, -1 };
	int ret = feed_new(session, exec->number, request->input, request->pid, &exec->feed, err);

	feed_on_failure(exec->feed, on_input_failure, exec);
	for (int stream = 0; !ret && piped && stream < 3; stream++)
		ret = connect_pipe(exec, stream, &ends[stream], err);
	if (!ret && piped && request->tty)
		relay_on_break(exec->relays[0], hang_up, exec);
	ret = ret ?: open_notes(exec, err) ?:
	      session->tier->launch(exec, piped ? ends : NULL, err);
	close_fd(&exec->notes);
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		close_fd(&ends[i]);
	return ret;
}

static int check_room(const struct session *session, struct pb_error *err)
{
	if (session->nr_execs >= EXEC_RUNNING_MAX)
		return pb_fail(err, EAGAIN, "session '%s' is running %d commands; wait for one",
			       session->record.name, EXEC_RUNNING_MAX);
	if (session->nr_background >= EXEC_BACKGROUND_MAX)
		return pb_fail(err, EMFILE, "session '%s' reads %d streams of %s",
			       session->record.name, EXEC_BACKGROUND_MAX,
			       "background processes; stop it, and redirect their output");
	return 0;
}

static bool is_paused(const struct session *session)
{
	return session->pause && session->pause->paused;
}

void exec_set_paused(struct exec *exec, bool paused)
{
	if (!exec->config->timeout || exec->timed_out || exec->ended)
		return;
	if (paused) {
		exec->left = time_left(exec->deadline);
		event_del(exec->timer);
	} else {
		exec->deadline = now_monotonic() + exec->left;
		timer_start(exec->timer, exec->left);
	}
}

/* If it has a time-out, that comes when the sandbox has run for @left. */
static void allow_time(struct exec *exec, uint64_t left)
{
	exec->left = left;
	if (!is_paused(exec->session))
		exec_set_paused(exec, false);
}

struct exec *exec_new(struct session *session, const struct exec_request *request)
{
	struct exec *exec = xnew(struct exec);

	exec->session = session;
	exec->request = *request;
	exec->config = &exec->settings;
	exec->argv = request->argv;
	exec->created = now_real();
	exec->input = -1;
	exec->slave = -1;
	exec->notes = -1;
	exec->deadline = FOREVER;
	exec->timer = must(evtimer_new(session->loop->base, on_timer, exec));
	exec_settings(session, request->config, request->here, &exec->settings);
	LIST_INSERT_HEAD(&session->execs, exec, link);
	session->nr_execs++;
	return exec;
}

static void end_unstarted(struct exec *exec, const struct pb_error *why)
{
	exec_ended(exec, &(struct exec_end){ .not_run = EXIT_SUPERVISOR, .error = *why });
}

static int record_and_launch(struct exec *exec, struct pb_error *err)
{
	int ret = prepare_calls(exec, err);

	if (ret)
		return ret;
	make_environment(exec);
	ret = note_command(exec, err) ?: launch(exec, err);
	if (!ret && exec->request.role == PBOX_ROLE_TOOL)
		exec->jitter_usec = jitter_usec(&exec->session->jitter, exec->number);
	if (!ret && !exec->started)
		allow_time(exec, exec->config->timeout + LAUNCH_LIMIT);
	return ret;
}

/* The caller may close its own once exec_start() has returned. */
static int keep_input(struct exec *exec, struct pb_error *err)
{
	exec->input = fcntl(exec->request.input, F_DUPFD_CLOEXEC, 0);
	exec->request.input = exec->input;
	return exec->input < 0 ? pb_fail_errno(err, "cannot use standard input") : 0;
}

int exec_start(struct session *session, const struct exec_request *request, struct exec **started,
	       struct pb_error *err)
{
	int ret = check_room(session, err);
	struct exec *exec;

	*started = NULL;
	if (ret)
		return ret;
	exec = exec_new(session, request);
	ret = settle_tool(exec, err) ?: wasi_prepare(exec, err) ?: session->tier->prepare(exec, err);
	if (ret >= 0)
		ret = ret == EXEC_LATER ? keep_input(exec, err) : record_and_launch(exec, err);
	if (ret) {
		if (exec->number)
			end_unstarted(exec, err);
		exec_free(exec);
		return ret;
	}
	*started = exec;
	return 0;
}

void exec_prepared(struct exec *exec, const struct pb_error *failure)
{
	struct pb_error err;

	if (failure || record_and_launch(exec, &err))
		end_unstarted(exec, failure ?: &err);
	close_fd(&exec->input);
}

void exec_started(struct exec *exec)
{
	if (exec->started)
		return;
	exec->started = true;
	if (exec->session->inside) {
		exec->session->inside->started(exec);
		return;
	}
	feed_start(exec->feed);
	for (size_t i = 0; i < ARRAY_SIZE(exec->relays); i++) {
		if (exec->relays[i])
			relay_start(exec->relays[i]);
	}
	allow_time(exec, exec->config->timeout);
}

void exec_signal(struct exec *exec, int number)
{
	if (!exec->ended)
		exec->session->tier->signal(exec, number);
}

void exec_interrupt(struct exec *exec, int number)
{
	if (exec->ended)
		return;
	if (exec->interrupted)
		number = SIGKILL;
	if (exec->number)
		session_note(exec->session, "signal",
			     json_pack("{si,si}", "command", exec->number, "signal", number));
	exec_signal(exec, number);
	if (exec->interrupted)
		return;
	exec->interrupted = true;
	exec->grace = must(evtimer_new(exec->session->loop->base, on_grace_end, exec));
	timer_start(exec->grace, GRACE);
	pause_review(exec->session->pause);
}

void exec_abort(struct exec *exec, const struct pb_error *why)
{
	if (exec->aborted.code)
		return;
	exec->aborted = *why;
	exec_signal(exec, SIGKILL);
}

void exec_resize(struct exec *exec, const struct winsize *size)
{
	exec->request.size = *size;
	if (!exec->request.tty || exec->ended || !exec->number)
		return;
	session_note(exec->session, "resize",
		     json_pack("{si,so}", "command", exec->number, "size", terminal_size(exec)));
	if (exec->session->tier->set_terminal)
		exec->session->tier->set_terminal(exec, size);
	else if (exec->slave >= 0)
		ioctl(exec->slave, TIOCSWINSZ, size);
}

void exec_cannot_run(const struct exec *exec, int code, struct exec_end *end)
{
	const char *name = exec->module ?: exec->argv[0];
	bool searched = code == ENOENT && !strchr(name, '/');

	end->not_run = code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
	pb_fail(&end->error, code, "cannot run '%s': %s", name,
		searched ? "command not found" : strerror(code));
}

static void judge(struct exec *exec, const struct exec_end *end)
{
	int signal = WIFSIGNALED(end->status) ? WTERMSIG(end->status) : 0;
	struct outcome *outcome = &exec->outcome;

	*outcome = (struct outcome) {
		.command = exec->number,
		.kind = signal ? OUTCOME_SIGNALLED : OUTCOME_EXITED,
		.status = signal ? EXIT_SIGNAL_BASE + signal : WEXITSTATUS(end->status),
		.signal = signal,
		.oom_kills = end->oom_kills,
	};
	if (end->not_run == EXIT_SUPERVISOR) {
		outcome_fail(outcome, &end->error);
	} else if (end->not_run) {
		outcome->kind = OUTCOME_EXITED;
		outcome->status = end->not_run;
		outcome->signal = 0;
		outcome->error = end->error;
	} else if (exec->timed_out && signal == SIGKILL) {
		outcome->kind = OUTCOME_TIMED_OUT;
		outcome->status = EXIT_TIMED_OUT;
	} else if (exec->aborted.code && (signal == SIGKILL || !exec->session->reason)) {
		outcome_fail(outcome, &exec->aborted);
	} else if (end->oom_kills && outcome->status == EXIT_SIGNAL_BASE + SIGKILL) {
		/* A shell whose child was the victim exits with that status too. */
		outcome->kind = OUTCOME_OOM;
	}
	outcome->disk_full |= end->disk_full && outcome->status;
}

static void close_streams(struct exec *exec)
{
	feed_free(exec->feed);
	exec->feed = NULL;
	close_fd(&exec->slave);
	for (size_t i = 0; i < ARRAY_SIZE(exec->relays); i++) {
		relay_finish(exec->relays[i]);
		exec->relays[i] = NULL;
	}
}

void exec_ended(struct exec *exec, const struct exec_end *end)
{
	struct pb_error err;
	json_t *fields;

	if (exec->session->inside) {
		exec->session->inside->ended(exec, end);
		return;
	}
	fields = must(feed_describe(exec->feed));
	if (exec->interrupted) {
		exec_signal(exec, SIGKILL);
		pause_review(exec->session->pause);
	}
	/* Its caller goes on by the deadline. */
	if (is_paused(exec->session))
		exec_set_paused(exec, false);
	event_drop(&exec->grace);
	close_streams(exec);
	exec->ended = true;
	judge(exec, end);
	must(json_object_update_new(fields, outcome_to_json(&exec->outcome)) ? NULL : fields);
	name_caller(exec, fields);
	if (exec->jitter_usec)
		xjson_set(fields, "jitter_usec", json_integer(exec->jitter_usec));
	/* A caller is told no outcome that the evidence lacks. */
	if (!exec->number)
		json_decref(fields);
	else if (session_record(exec->session, "exit", fields, &err))
		outcome_fail(&exec->outcome, &err);
	/* Not at once: the tier may yet use what the callback frees. */
	event_del(exec->timer);
	if (exec->jitter_usec)
		timer_start(exec->timer, exec->jitter_usec * 1000ULL);
	else
		event_active(exec->timer, EV_TIMEOUT, 0);
}

void exec_free(struct exec *exec)
{
	if (!exec)
		return;
	exec->session->tier->forget(exec);
	close_streams(exec);
	close_fd(&exec->input);
	LIST_REMOVE(exec, link);
	exec->session->nr_execs--;
	event_drop(&exec->timer);
	event_drop(&exec->grace);
	exec_config_free(&exec->settings);
	user_free(&exec->user);
	strings_free(exec->env);
	strings_free(exec->runtime_argv);
	free(exec->module);
	free(exec->cwd);
	free(exec);
}
