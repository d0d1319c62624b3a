// SPDX-License-Identifier: GPL-2.0
/* "exec" and "shell".  The Supervisor relays the streams; this passes on signals, and waits. */
#include <fcntl.h>

#include "cmd/launch.h"
#include "control/remote.h"
#include "session/alloc.h"
#include "session/config.h"
#include "session/exit.h"
#include "session/fs.h"
#include "session/sink.h"
#include "session/stored.h"

/* Two kill the command, so one more says that the Supervisor does not answer. */
#define SIGNALS_MAX	2

struct client {
	struct launch launch;
	struct remote remote;
	struct loop loop;
	unsigned int signals;	/* how many of the loop's have been passed on */
	bool answered;
};

static int list_options(const struct cmd_args *args, json_t *options, struct pb_error *err)
{
	__cleanup(config_free) struct config checked = {};

	for (unsigned int i = 0; i < args->nr_given; i++) {
		const struct cmd_given *given = &args->given[i];
		const struct setting *setting = setting_find(given->name);

		if (!setting)
			continue;
		if (config_set(&checked, setting, given->value, err))
			return pb_context(err, "--%s", given->name);
		xjson_append(options, json_pack("[so]", given->name, stored_string(given->value)));
	}
	return 0;
}

static json_t *window_size(void)
{
	struct winsize size = launch_window();

	return json_pack("[ii]", size.ws_row, size.ws_col);
}

static int send_request(struct client *client, char *const *argv, json_t *options,
			struct pb_error *err)
{
	const struct launch *launch = &client->launch;
	__autofree char *here = getcwd(NULL, 0);
	json_t *words = json_array();
	int fds[3], own[3], ret;

	/* Among the options, which a Supervisor refuses if it does not know them. */
	if (launch->role != PBOX_ROLE_SUT)
		xjson_append(options, json_pack("[ss]", "role", pb_role_name(launch->role)));
	for (; *argv; argv++)
		xjson_append(words, stored_string(*argv));
	for (int fd = 0; fd < 3; fd++) {
		own[fd] = isatty(fd) ? reopen_nonblocking(fd, fd ? O_WRONLY : O_RDONLY) : -1;
		fds[fd] = own[fd] < 0 ? fd : own[fd];
	}
	ret = remote_request(&client->remote, "exec",
			     json_pack("{so,sO,so,so,sb,sb}", "argv", words, "options", options,
				       "here", stored_string(here),
				       "size", launch->tty ? window_size() : json_null(),
				       "notices", launch->notices, "raw", launch->raw),
			     fds, ARRAY_SIZE(fds), err);
	for (int fd = 0; fd < 3; fd++)
		close_fd(&own[fd]);
	return ret;
}

static int pass_signals(struct client *client, struct pb_error *err)
{
	struct loop *loop = &client->loop;
	int ret = 0;

	if (loop->signals > SIGNALS_MAX)
		return pb_fail(err, EINTR, "gave up waiting for session '%s' to kill the command",
			       client->remote.record.name);
	for (; !ret && client->signals < loop->signals; client->signals++)
		ret = remote_send(&client->remote, json_pack("{si}", "signal", loop->signal), err);
	if (!ret && loop->resized && client->launch.tty)
		ret = remote_send(&client->remote, json_pack("{so}", "size", window_size()), err);
	loop->resized = false;
	return ret;
}

static void on_answer(evutil_socket_t fd, short what, void *arg)
{
	((struct client *)arg)->answered = true;
}

static int await_outcome(struct client *client, json_t **outcome, struct pb_error *err)
{
	struct event *event = must(event_new(client->loop.base, client->remote.fd,
					     EV_READ | EV_PERSIST, on_answer, client));
	int ret;

	event_add(event, NULL);
	do {
		json_decref(*outcome);
		*outcome = NULL;
		client->answered = false;
		while (!(ret = pass_signals(client, err)) && !client->answered)
			loop_wait(&client->loop, FOREVER);
		if (client->answered)
			ret = remote_receive(&client->remote, outcome, err);
	} while (ret == REMOTE_MESSAGE);
	event_free(event);
	return ret;
}

static int run_remotely(const struct cmd_args *args, char *const *argv, bool tty,
			struct pb_error *err)
{
	__autojson json_t *options = must(json_array());
	struct client client = { .remote = REMOTE_INIT };
	json_t *outcome = NULL;
	int ret = launch_init(&client.launch, args, err) ?: list_options(args, options, err) ?:
		  remote_open(args->operands[0], &client.remote, err) ?:
		  loop_init(&client.loop, err);

	if (!ret) {
		client.launch.tty |= tty;
		launch_enter_raw(&client.launch);
		if (!send_request(&client, argv, options, err))
			await_outcome(&client, &outcome, err);
		launch_leave_raw(&client.launch);
	}
	remote_close(&client.remote);
	loop_free(&client.loop);
	return launch_finish(&client.launch, outcome, err);
}

static int exec_main(const struct cmd_args *args, struct pb_error *err)
{
	return run_remotely(args, args->program, false, err);
}

const struct command cmd_exec = {
	.name = "exec",
	.synopsis = "[OPTION]... NAME -- COMMAND [ARGUMENT]...",
	.summary = "Run a command in a sandbox that is up",
	.details = "It exits as 'pbox run' does.  What the command leaves running lives on, unless\n"
		   "it times out or this is killed.  NAME may be the session's id, which no later\n"
		   "session has.  The defaults are those given to 'pbox create'.\n",
	.example = "pbox exec work --cwd /work --timeout 10m -- make",
	.options = (const struct cmd_option[]) {
		LAUNCH_OPTION_TTY, LAUNCH_OPTION_ROLE, LAUNCH_OPTION_STATUS, {}
	},
	.min_operands = 1,
	.max_operands = 1,
	.settings = CMD_SETTINGS_EXEC,
	.runs_program = true,
	.run = exec_main,
};

static int shell_main(const struct cmd_args *args, struct pb_error *err)
{
	static char *const argv[] = {
		"/bin/sh", "-c", "command -v bash >/dev/null && exec bash; exec /bin/sh", NULL
	};

	return run_remotely(args, argv, isatty(STDIN_FILENO), err);
}

const struct command cmd_shell = {
	.name = "shell",
	.synopsis = "[OPTION]... NAME",
	.summary = "Open a shell in a sandbox that is up",
	.details = "It is bash, or else /bin/sh, and has a terminal if standard input is one.\n"
		   "All that is typed goes into the evidence.\n",
	.example = "pbox shell work --user nobody",
	.options = (const struct cmd_option[]) {
		LAUNCH_OPTION_TTY, LAUNCH_OPTION_ROLE, LAUNCH_OPTION_STATUS, {}
	},
	.min_operands = 1,
	.max_operands = 1,
	.settings = CMD_SETTINGS_EXEC,
	.failure_status = EXIT_SUPERVISOR,
	.run = shell_main,
};
