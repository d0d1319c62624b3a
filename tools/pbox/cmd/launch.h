/* SPDX-License-Identifier: GPL-2.0 */
/* What "run", "exec" and "shell" do in the caller's process: its terminal, and the report. */
#ifndef PBOX_CMD_LAUNCH_H
#define PBOX_CMD_LAUNCH_H

#include <sys/ioctl.h>
#include <termios.h>

#include "cmd/cmd.h"
#include "names.h"

#define LAUNCH_OPTION_TTY	{ "tty", NULL, "give the command a terminal" }
#define LAUNCH_OPTION_ROLE	{ "role", "ROLE", "whose it is: sut (default), harness or tool" }
#define LAUNCH_OPTION_STATUS	{ "status-fd", "N", "write the outcome there, as JSON" }

/**
 * struct launch - the caller's side of a command
 * @json: errors are printed as JSON
 * @notices: stderr is a person's
 * @tty: the command gets a terminal
 * @role: whose it is
 * @status_fd: gets the outcome, or -1
 * @raw: the caller's terminal is in raw mode
 * @saved: its mode before that
 */
struct launch {
	bool json;
	bool notices;
	bool tty;
	enum pbox_role_id role;
	int status_fd;
	bool raw;
	struct termios saved;
};

/* Before anything is opened.  launch_finish() may follow whatever the result. */
int launch_init(struct launch *launch, const struct cmd_args *args, struct pb_error *err);
/* Of the caller's terminal; with none, 24 by 80. */
struct winsize launch_window(void);
/* With @tty, and in the foreground of a terminal, passes every key on until the second call. */
void launch_enter_raw(struct launch *launch);
void launch_leave_raw(struct launch *launch);
/* Between the two: the keys are the terminal's again, but output still passes unchanged. */
void launch_return_keys(const struct launch *launch);
/*
 * Consumes the JSON @outcome, or takes NULL for the failure in @err; reports it, and
 * returns what the command's run() should.  It may block.
 */
int launch_finish(struct launch *launch, json_t *outcome, struct pb_error *err);

#endif /* PBOX_CMD_LAUNCH_H */
