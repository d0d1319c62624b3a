/* SPDX-License-Identifier: GPL-2.0 */
/* One command in a session, from its launch to its outcome. */
#ifndef PBOX_EXEC_H
#define PBOX_EXEC_H

#include "session/relay.h"
#include "session/session.h"
#include "session/user.h"

enum outcome {
	OUTCOME_EXITED,
	OUTCOME_SIGNALLED,
	OUTCOME_TIMED_OUT,
	OUTCOME_OOM,
	OUTCOME_UNAVAILABLE,
};

/**
 * struct exec_end - what a tier knows of a command's end
 * @status: its wait status
 * @not_run: it never started: EXIT_CANNOT_RUN, EXIT_NOT_FOUND or, if that is
 *	not the command's fault or the sandbox died under it, EXIT_SUPERVISOR
 * @error: with @not_run, why
 * @oom_kills: processes of the sandbox killed for memory while it ran
 */
struct exec_end {
	int status;
	int not_run;
	struct pb_error error;
	uint64_t oom_kills;
};

/**
 * struct exec - a command
 * @session: where it runs
 * @config: the caller's, as is @argv
 * @argv: its words
 * @number: within the session, from 1
 * @user: who runs it
 * @cwd: where, as an absolute path
 * @env: its whole environment
 * @process: the tier's own state
 * @relays: its standard streams, until it ends
 * @started: they flow
 * @timer: its time-out
 * @deadline: when that is, in monotonic time, or FOREVER
 * @timed_out: it came
 * @ended: the rest is filled
 * @end: from the tier
 * @outcome: how it ended
 * @status: what pbox exits with for that
 */
struct exec {
	struct session *session;
	const struct exec_config *config;
	char *const *argv;
	unsigned int number;
	struct user user;
	char *cwd;
	char **env;
	void *process;
	struct relay *relays[3];
	bool started;
	struct event *timer;
	uint64_t deadline;
	bool timed_out;
	bool ended;
	struct exec_end end;
	enum outcome outcome;
	int status;
};

struct exec_streams {
	int input;
	struct sink *output, *errors;
};

/* Returns at once; the loop does the rest.  On failure nothing has run. */
int exec_start(struct session *session, const struct exec_config *config, char *const *argv,
	       const struct exec_streams *streams, struct exec **exec, struct pb_error *err);
void exec_signal(struct exec *exec, int number);
/* Takes NULL. */
void exec_free(struct exec *exec);

/* For tiers. */
void exec_started(struct exec *exec);
void exec_ended(struct exec *exec, const struct exec_end *end);
/* Fills @end for an execve() that failed with @code. */
void exec_cannot_run(const struct exec *exec, int code, struct exec_end *end);

#endif /* PBOX_EXEC_H */
