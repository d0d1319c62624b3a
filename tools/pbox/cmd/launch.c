// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#include "cmd/launch.h"
#include "evidence/io.h"
#include "session/alloc.h"
#include "session/outcome.h"
#include "units.h"

static int take_status_fd(struct launch *launch, const char *text, struct pb_error *err)
{
	uint64_t number;
	int flags;

	if (pb_parse_u64(text, &number, err))
		return pb_context(err, "--status-fd");
	flags = number > INT_MAX ? -1 : fcntl((int)number, F_GETFL);
	if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
		return pb_fail_usage(err, "--status-fd: %s is not open for writing; add '%s>FILE'",
				     text, text);
	launch->status_fd = (int)number;
	return 0;
}

int launch_init(struct launch *launch, const struct cmd_args *args, struct pb_error *err)
{
	const char *status_fd = cmd_value(args, "status-fd");

	*launch = (struct launch) {
		.json = args->json,
		.notices = isatty(STDERR_FILENO) && !args->json,
		.tty = cmd_value(args, "tty"),
		.status_fd = -1,
	};
	if (status_fd && take_status_fd(launch, status_fd, err))
		return -err->code;
	if (pb_parse_role(cmd_value(args, "role") ?: "sut", &launch->role, err))
		return pb_context(err, "--role");
	return 0;
}

struct winsize launch_window(void)
{
	struct winsize size;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		if (!ioctl(fd, TIOCGWINSZ, &size) && size.ws_row && size.ws_col)
			return size;
	}
	return (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

void launch_enter_raw(struct launch *launch)
{
	struct termios raw;
	pid_t foreground;

	if (!launch->tty || tcgetattr(STDIN_FILENO, &launch->saved))
		return;
	/* A terminal that is not the controlling one has no foreground. */
	foreground = tcgetpgrp(STDIN_FILENO);
	if (foreground > 0 && foreground != getpgrp())
		return;
	raw = launch->saved;
	cfmakeraw(&raw);
	launch->raw = !tcsetattr(STDIN_FILENO, TCSANOW, &raw);
}

void launch_return_keys(const struct launch *launch)
{
	struct termios mode = launch->saved;

	mode.c_oflag &= ~OPOST;
	if (launch->raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &mode);
}

void launch_leave_raw(struct launch *launch)
{
	if (launch->raw)
		tcsetattr(STDIN_FILENO, TCSANOW, &launch->saved);
	launch->raw = false;
}

static int put_status(int fd, const json_t *outcome)
{
	__autofree char *text = must(json_dumps(outcome, JSON_COMPACT | JSON_ENSURE_ASCII));
	__autofree char *line = xasprintf("%s\n", text);

	signal(SIGPIPE, SIG_IGN);
	return io_write(fd, line, strlen(line));
}

int launch_finish(struct launch *launch, json_t *reported, struct pb_error *err)
{
	const char *error = json_string_value(json_object_get(reported, "error"));
	__autojson json_t *outcome = reported;
	struct outcome failure = {};
	const char *kind = "";
	int status = 0;

	if (reported && json_unpack(reported, "{ss,si}", "outcome", &kind, "status", &status)) {
		pb_fail(err, EPROTO, "the Supervisor gave no outcome");
		json_decref(reported);
		reported = NULL;
	} else if (error) {
		pb_fail(err, (int)json_integer_value(json_object_get(reported, "errno")), "%s",
			error);
	}
	if (!reported) {
		outcome_fail(&failure, err);
		outcome = outcome_to_json(&failure);
	}

	if (launch->status_fd >= 0 && put_status(launch->status_fd, outcome) && reported)
		return pb_fail_errno(err, "cannot write to --status-fd %d", launch->status_fd);
	if (!reported || !strcmp(kind, outcome_name(OUTCOME_UNAVAILABLE)))
		return -err->code;
	if (error)
		pb_error_print("pbox", err, launch->json);
	return status;
}
