// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <string.h>

#include "cmd/cmd.h"
#include "session/exec.h"
#include "session/exit.h"

/* After a signal, the command has this long to end by itself. */
#define GRACE		(5 * NSEC_PER_SEC)
/* Once the run is cut short, output that nobody takes for this long is dropped. */
#define FLUSH_PATIENCE	(2 * NSEC_PER_SEC)

/**
 * struct run - the one command of a session that lasts as long as it does
 * @loop: the event loop
 * @output: the caller's stdout
 * @errors: and stderr
 * @session: the session
 * @reason: why it stops, for the evidence
 * @deadline: when the time-out comes, in monotonic time, or FOREVER
 * @status: what to exit with
 * @failed: instead, pbox's own error is to be printed
 * @error: that error; or, if not @failed and it has a code, why the command did not run
 */
struct run {
	struct loop loop;
	struct sink output, errors;
	struct session *session;
	const char *reason;
	uint64_t deadline;
	int status;
	bool failed;
	struct pb_error error;
};

static int configure(const struct cmd_args *args, struct config *config, struct pb_error *err)
{
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct cmd_given *given = &args->given[i];

		if (!strcmp(given->name, "config") && config_read(config, given->value, err))
			return -err->code;
	}
	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct setting *setting = setting_find(args->given[i].name);

		if (setting && config_set(config, setting, args->given[i].value, err))
			return pb_context(err, "--%s", setting->name);
	}
	return config_finish(config, now_real(), err);
}

static void fail(struct run *run, const struct pb_error *err)
{
	if (!run->failed)
		run->error = *err;
	run->failed = true;
}

/* The first signal is passed on.  A second, or the end of its grace, kills. */
static void await_command(struct run *run, struct exec *exec)
{
	uint64_t grace = FOREVER;
	bool killed = false;

	while (!exec->ended) {
		if (run->loop.signals && grace == FOREVER) {
			exec_signal(exec, run->loop.signal);
			grace = now_monotonic() + GRACE;
		}
		if (!killed &&
		    (run->session->failed || run->loop.signals > 1 || !time_left(grace))) {
			exec_signal(exec, SIGKILL);
			killed = true;
		}
		loop_wait(&run->loop, killed ? FOREVER : time_left(grace));
	}
	run->status = exec->status;
	run->deadline = exec->deadline;
}

static void cut_short(struct run *run, bool set_status)
{
	run->reason = run->loop.signals ? "interrupted" : "timed_out";
	if (set_status)
		run->status = run->loop.signals ? EXIT_SIGNAL_BASE + run->loop.signal :
						  EXIT_TIMED_OUT;
}

static int run_command(struct run *run, char *const *argv, struct pb_error *err)
{
	struct exec_streams streams = { STDIN_FILENO, &run->output, &run->errors };
	struct session *session = run->session;
	struct exec *exec;
	int ret;

	if (run->loop.signals) {
		cut_short(run, true);
		return 0;
	}
	ret = exec_start(session, &session->config->exec, argv, &streams, &exec, err);
	if (ret)
		return ret;
	await_command(run, exec);

	if (exec->outcome == OUTCOME_UNAVAILABLE)
		fail(run, &exec->end.error);
	else if (exec->end.not_run)
		run->error = exec->end.error;
	if (exec->outcome == OUTCOME_OOM)
		session_say(session, "the command ran out of memory; see --memory");

	if (run->loop.signals || exec->outcome == OUTCOME_TIMED_OUT)
		cut_short(run, false);
	else if (!session->tier->settle(session, exec->deadline))
		cut_short(run, true);
	exec_free(exec);
	return 0;
}

static void stop(struct run *run)
{
	struct session *session = run->session;
	struct pb_error err;
	int ret = session_stop(session, run->reason ?: "finished", &err);

	if (session->failed)
		fail(run, &session->failure);
	if (ret)
		fail(run, &err);
	session_say(session, "session %s: %s evidence in %s", session->record.name,
		    session->record.sealed ? "signed" : "unsealed", session->record.evidence);
	session_free(session);
}

static void check_sink(struct run *run, const struct sink *sink, const char *name)
{
	struct pb_error err;

	if (!sink->error || sink->error == EPIPE)
		return;
	pb_fail(&err, sink->error, "cannot write to standard %s: %s", name, strerror(sink->error));
	fail(run, &err);
}

/* After sealing, so that a reader who never reads cannot keep the evidence open. */
static void flush_output(struct run *run)
{
	size_t backlog, least = SIZE_MAX;
	uint64_t patience = FOREVER;

	while ((backlog = sink_backlog(&run->output) + sink_backlog(&run->errors))) {
		uint64_t left = time_left(run->deadline);

		if (backlog < least && (run->reason || run->loop.signals || !left)) {
			least = backlog;
			patience = now_monotonic() + FLUSH_PATIENCE;
		}
		if (!time_left(patience)) {
			cut_short(run, !run->reason);
			return;
		}
		loop_wait(&run->loop, patience == FOREVER ? left : time_left(patience));
	}
	check_sink(run, &run->output, "output");
	/* A terminal that has hung up fails pbox's own notices too. */
	if (!run->loop.signals)
		check_sink(run, &run->errors, "error");
}

static int supervise(struct run *run, struct config *config, const struct cmd_args *args,
		     struct pb_error *err)
{
	struct sink *notices = isatty(STDERR_FILENO) && !args->json ? &run->errors : NULL;
	int ret = loop_init(&run->loop, err) ?:
		  sink_open(&run->output, &run->loop, STDOUT_FILENO, err) ?:
		  sink_open(&run->errors, &run->loop, STDERR_FILENO, err) ?:
		  session_start(&run->loop, config, notices, &run->session, err);

	if (ret)
		return ret;
	ret = run_command(run, args->program, err);
	if (ret) {
		session_discard(run->session);
		return ret;
	}
	stop(run);
	flush_output(run);

	*err = run->error;
	return run->failed ? -err->code : run->status;
}

static int run_main(const struct cmd_args *args, struct pb_error *err)
{
	struct config config;
	struct run run = { .deadline = FOREVER };
	int ret;

	config_init(&config);
	ret = configure(args, &config, err) ?: supervise(&run, &config, args, err);
	sink_close(&run.output);
	sink_close(&run.errors);
	loop_free(&run.loop);
	config_free(&config);
	/* This may block, so it waits until signals can end the process again. */
	if (ret >= 0 && run.error.code)
		pb_error_print("pbox", &run.error, args->json);
	return ret;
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
		{ "config", "FILE", "YAML with the options below as keys; a flag wins" },
		{}
	},
	.runs_program = true,
	.run = run_main,
};
