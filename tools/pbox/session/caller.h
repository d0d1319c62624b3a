/* SPDX-License-Identifier: GPL-2.0 */
/* Whoever asked for a command: "pbox run" itself, or a client. */
#ifndef PBOX_CALLER_H
#define PBOX_CALLER_H

#include "session/exec.h"

/**
 * struct caller - one command, and the delivery of its output
 * @loop: the event loop
 * @output: the caller's stdout
 * @errors: and stderr
 * @exec: the command, while it runs
 * @outcome: afterwards, what to report
 * @deadline: when its time-out comes, in monotonic time, or FOREVER
 * @cut_short: @outcome already says that it did not take its course
 * @signal: the first that the caller got, or 0
 * @abort: if this has a code, the reason not to wait for a slow reader
 * @patience: while output is delivered, says when to give up
 * @backlog: what was left when @patience began to run out; before that, 0
 * @ended: hears that @exec has; or NULL
 * @delivered: hears that the delivery has ended; or NULL.  It may close the caller.
 */
struct caller {
	struct loop *loop;
	struct sink output, errors;
	struct exec *exec;
	struct outcome outcome;
	uint64_t deadline;
	bool cut_short;
	int signal;
	struct pb_error abort;
	struct event *patience;
	size_t backlog;
	void (*ended)(struct caller *caller);
	void (*delivered)(struct caller *caller);
};

/* Takes a zeroed @caller, which needs caller_close() whatever the result. */
int caller_open(struct caller *caller, struct loop *loop, int output, int errors,
		struct pb_error *err);
void caller_close(struct caller *caller);

/* Fills the sinks and the callback of @request, and starts it. */
int caller_start(struct caller *caller, struct session *session, struct exec_request *request,
		 struct pb_error *err);
/* As exec_interrupt() and exec_abort().  Then output that nobody takes for a while is dropped. */
void caller_interrupt(struct caller *caller, int number);
void caller_abort(struct caller *caller, const struct pb_error *why);
/* Once the command has ended, writes out what is left.  @patience is NULL when that is done. */
void caller_deliver(struct caller *caller);

#endif /* PBOX_CALLER_H */
