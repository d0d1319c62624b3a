// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "session/alloc.h"
#include "session/exec_parts.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/pause.h"
#include "tool/door.h"
#include "tool/wasi.h"

/* The time-out counts from the command's start, but a launch that hangs must end too. */
#define LAUNCH_LIMIT	(120 * NSEC_PER_SEC)
/* After a signal, the command has this long to end by itself. */
#define GRACE		(5 * NSEC_PER_SEC)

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
	/* One that is still being prepared has not been allowed its time. */
	if (!exec->config->timeout || !exec->number || exec->timed_out || exec->ended)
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
	exec_make_environment(exec);
	ret = exec_note_command(exec, err) ?: exec_launch(exec, err);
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
	exec_note_resize(exec);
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

void exec_ended(struct exec *exec, const struct exec_end *end)
{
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
	exec_close_streams(exec);
	exec->ended = true;
	exec_note_exit(exec, end, fields);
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
	exec_close_streams(exec);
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
