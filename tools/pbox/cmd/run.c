// SPDX-License-Identifier: GPL-2.0
#include "cmd/launch.h"
#include "control/server.h"
#include "forward/forward.h"
#include "session/alloc.h"
#include "session/caller.h"

/**
 * struct run - a session that lasts as long as its first command does
 * @launch: the caller's terminal
 * @loop: the event loop
 * @signals: how many of the loop's have been passed on
 * @caller: the command, and its output
 * @session: the session, until it has stopped
 * @server: its socket
 * @id: its id
 * @farewell: the last notice, which follows all of the output
 */
struct run {
	struct launch launch;
	struct loop loop;
	unsigned int signals;
	struct caller caller;
	struct session *session;
	struct server *server;
	char *id;
	char *farewell;
};

static void pass_signals(struct run *run)
{
	for (; run->signals < run->loop.signals; run->signals++)
		caller_interrupt(&run->caller, run->loop.signal);
}

static void await_command(struct run *run)
{
	struct caller *caller = &run->caller;
	struct pb_error why;

	while (caller->exec) {
		pass_signals(run);
		if (run->session->reason && !caller->abort.code) {
			forwards_stop(run->session);
			session_why_ended(run->session, &why);
			caller_abort(caller, &why);
		}
		if (run->loop.resized) {
			struct winsize size = launch_window();

			run->loop.resized = false;
			exec_resize(caller->exec, &size);
		}
		loop_wait(&run->loop, FOREVER);
	}
}

static int start_command(struct run *run, char *const *argv, struct pb_error *err)
{
	struct record *record = &run->session->record;
	__autojson json_t *words = must(evidence_with_strings(json_object(), "argv", argv));
	__autofree char *here = getcwd(NULL, 0);
	struct exec_request request = {
		.argv = argv,
		.role = run->launch.role,
		.here = here,
		.tty = run->launch.tty,
		.size = launch_window(),
		.pid = getpid(),
		.input = STDIN_FILENO,
	};

	record->command = json_incref(json_object_get(words, "argv"));
	if (record_save(record, err))
		return -err->code;
	record_reserve(record);
	return caller_start(&run->caller, run->session, &request, err);
}

static void cut_short(struct run *run)
{
	session_wind_up(run->session, run->loop.signals ? "interrupted" : "timed_out");
	if (!run->caller.cut_short)
		outcome_cut_short(&run->caller.outcome, run->loop.signal);
	run->caller.cut_short = true;
}

static int run_command(struct run *run, char *const *argv, struct pb_error *err)
{
	struct session *session = run->session;
	struct caller *caller = &run->caller;
	int ret;

	if (run->loop.signals) {
		cut_short(run);
		return 0;
	}
	ret = start_command(run, argv, err);
	if (ret)
		return ret;
	launch_enter_raw(&run->launch);
	caller->errors.raw = run->launch.raw;
	await_command(run);
	launch_return_keys(&run->launch);
	server_drain(run->server);
	/* A tier may refuse it only now.  What other clients have done meanwhile is kept. */
	if (!session->commands && !session->copies && caller->outcome.kind == OUTCOME_UNAVAILABLE) {
		launch_leave_raw(&run->launch);
		*err = caller->outcome.error;
		return -err->code;
	}
	session->record.outcome = xstrdup(outcome_name(caller->outcome.kind));
	session->record.status = caller->outcome.status;

	if (caller->cut_short || !session->tier->settle(session, caller->deadline))
		cut_short(run);
	return 0;
}

static void stop(struct run *run)
{
	struct session *session = run->session;
	struct pb_error err;
	int ret;

	server_drain(run->server);
	ret = session_stop(session, &err);
	if (session->failed)
		outcome_fail(&run->caller.outcome, &session->failure);
	if (ret)
		outcome_fail(&run->caller.outcome, &err);
	server_close(run->server, ret ? &err : NULL);
	run->farewell = xasprintf("session %s: %s evidence in %s", session->record.name,
				  session->record.sealed ? "signed" : "unsealed",
				  session->record.evidence);
	run->id = xstrdup(session->record.id);
	session_free(session);
}

/* After sealing, so that a reader who never reads cannot keep the evidence open. */
static void deliver(struct run *run)
{
	caller_deliver(&run->caller);
	while (run->caller.patience) {
		pass_signals(run);
		loop_wait(&run->loop, FOREVER);
	}
}

static int supervise(struct run *run, struct config *config, char *const *argv,
		     struct pb_error *err)
{
	struct sink *notices = run->launch.notices ? &run->caller.errors : NULL;
	int ret = loop_init(&run->loop, err) ?:
		  caller_open(&run->caller, &run->loop, STDOUT_FILENO, STDERR_FILENO, err) ?:
		  session_start(&run->loop, config, notices, &run->session, err);

	if (ret)
		return ret;
	ret = server_open(run->session, &run->server, err) ?: run_command(run, argv, err);
	if (ret) {
		server_close(run->server, err);
		session_discard(run->session);
		return ret;
	}
	stop(run);
	deliver(run);
	if (notices) {
		sink_notice(notices, run->farewell);
		deliver(run);
	}
	launch_leave_raw(&run->launch);
	return 0;
}

static int run_main(const struct cmd_args *args, struct pb_error *err)
{
	json_t *outcome = NULL;
	struct config config;
	struct run run = {};

	config_init(&config);
	if (!launch_init(&run.launch, args, err) && !cmd_configure(args, &config, err) &&
	    !supervise(&run, &config, args->program, err)) {
		outcome = outcome_to_json(&run.caller.outcome);
		xjson_set(outcome, "id", json_string(run.id));
	}
	caller_close(&run.caller);
	loop_free(&run.loop);
	config_free(&config);
	free(run.id);
	free(run.farewell);
	/* This may block, so it waits until signals can end the process again. */
	return launch_finish(&run.launch, outcome, err);
}

const struct command cmd_run = {
	.name = "run",
	.synopsis = "[OPTION]... -- COMMAND [ARGUMENT]...",
	.summary = "Run a command in a new sandbox, and sign the record",
	.details = "It exits with the command's status; 128+N for signal N; 124 on a time-out;\n"
		   "125 if pbox itself failed; 126 if the command cannot run; 127 if it is not\n"
		   "found.  Answer its held sends with pbctl.\n",
	.example = "pbox run --name build --share .:/work --cwd /work --net off -- make",
	.options = (const struct cmd_option[]) {
		CMD_OPTION_CONFIG, LAUNCH_OPTION_TTY, LAUNCH_OPTION_ROLE, LAUNCH_OPTION_STATUS, {}
	},
	.settings = CMD_SETTINGS_ALL,
	.runs_program = true,
	.run = run_main,
};
